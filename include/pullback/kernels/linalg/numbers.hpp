// Arithmetic that the linear algebra shares between real numbers, complex numbers and packs.
#pragma once

#include <limits>

#include "pullback/kernels/math/complex.hpp"
#include "pullback/kernels/math/pack_basic.hpp"
#include "pullback/kernels/math/scalar.hpp"
#include "pullback/support/type.hpp"

// Loops over a fixed number of rows must vanish, or their arrays would not live in registers.
#define PULLBACK_UNROLL _Pragma("GCC unroll 16")
// Other short loops would be unrolled at a cost in compile time alone.
#define PULLBACK_ROLLED _Pragma("GCC unroll 1")

namespace pullback::detail::linalg {

template <class V>
PULLBACK_INLINE constexpr auto real_part(V x) {
  if constexpr (Complex<V>) return x.real();
  else return x;
}
template <class V>
using RealPart = decltype(real_part(V{}));

template <class V>
PULLBACK_INLINE constexpr V conjugated(V x) {
  if constexpr (Complex<V>) return {x.real(), -x.imag()};
  else return x;
}

// Within a factor of 1.5 of the absolute value, and free of square roots.
template <class V>
PULLBACK_INLINE constexpr RealPart<V> magnitude(V x) {
  if constexpr (Complex<V>) return math::abs(x.real()) + math::abs(x.imag());
  else return math::abs(x);
}

// Skips the standard's search for infinities in a complex product.
template <class V>
PULLBACK_INLINE constexpr V times(V a, V b) {
  if constexpr (Complex<V>)
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  else return a * b;
}

template <class V>
PULLBACK_INLINE constexpr V minus_times(V c, V a, V b) {
  if constexpr (Complex<V>) return c - times(a, b);
  else return c - a * b;
}

// Exactly 1 for equal numbers, so that a repeated row leaves an exactly zero pivot.
template <class V>
PULLBACK_INLINE constexpr V quotient(V x, V pivot) {
  if constexpr (Complex<V>) return x == pivot ? V(1) : x / pivot;
  else return x / pivot;
}

// x / pivot without a division, where that is faster. Exact wherever the quotient is representable, so that a multiple
// of a row cancels.
template <class V>
PULLBACK_INLINE constexpr V exact_quotient(V x, V pivot, [[maybe_unused]] V inverse) {
  if constexpr (Packed<V> && math::has_fma) {
    const V estimate = x * inverse;
    return math::mul_add(math::mul_add(-estimate, pivot, x), inverse, estimate);
  } else {
    return quotient(x, pivot);
  }
}

template <class T>
inline constexpr int max_exponent = std::numeric_limits<RealPart<T>>::max_exponent;
template <class T>
inline constexpr RealPart<T> epsilon = std::numeric_limits<RealPart<T>>::epsilon();
template <class T>
inline constexpr T not_a_number = T(std::numeric_limits<RealPart<T>>::quiet_NaN());
template <class T, int n>
inline constexpr RealPart<T> two_to = RealPart<T>(math::constant::power_of_two(n));

// Four numbers between 1 / moderate and moderate have a product in range.
template <class T>
inline constexpr RealPart<T> moderate = two_to<T, max_exponent<T> / 4 - 2>;

using math::is_finite;

template <class T>
constexpr bool is_moderate(T x) {
  return is_finite(x) && magnitude(x) <= moderate<T> && magnitude(x) >= 1 / moderate<T>;
}

// The least e with both parts of x below 2^e; 0 for zero and for what is not finite.
template <class T>
constexpr int exponent_of(T x) {
  if constexpr (Complex<T>) {
    return exponent_of(math::max(math::abs(x.real()), math::abs(x.imag())));
  } else {
    int exponent = 0;
    if (is_finite(x)) math::frexp(x, &exponent);
    return exponent;
  }
}

// x 2^n
template <class T>
constexpr T shifted(T x, Index n) {
  if constexpr (Complex<T>) return {shifted(x.real(), n), shifted(x.imag(), n)};
  else return n == 0 ? x : math::ldexp(x, int(n < -9999 ? -9999 : n > 9999 ? 9999 : n));
}

// A product that neither overflows nor underflows on the way: fraction 2^exponent.
template <class T>
struct LongProduct {
  T fraction = T(1);
  Index exponent = 0;

  constexpr void multiply(T x) { fraction = tamed(times(fraction, tamed(x))); }
  constexpr T value() const { return shifted(fraction, exponent); }

 private:
  constexpr T tamed(T x) {
    if (is_moderate(x)) return x;
    const int own = exponent_of(x);
    exponent += own;
    return shifted(x, -own);
  }
};

}  // namespace pullback::detail::linalg
