// What the standard library offers for a double: <cmath>, numeric_limits and streaming.
//
// The library's own element-wise functions take Vars as they take any operand (static_call.hpp, names.hpp). Here are
// the others of <cmath>, written in terms of those, and the ones that inspect a value.
#pragma once

#include <cmath>
#include <iosfwd>
#include <limits>

#include "pullback/ops/complex.hpp"
#include "pullback/ops/special.hpp"
#include "pullback/support/scalar_limits.hpp"
#include "pullback/tape/arithmetic.hpp"

namespace pullback {
namespace detail {

// The derivatives of `smooth`, with the C library's own value.
template <class X>
X with_value(X smooth, RealIn<X> value) {
  smooth.value_ = value;
  return smooth;
}

}  // namespace detail

namespace on_tape {

#define PULLBACK_OF_VALUE(name)                                                                  \
  template <detail::VarLike X>                                                                   \
  auto name(const X& x) {                                                                        \
    using Y = decltype(std::name(x.value()));                                                    \
    return std::conditional_t<detail::Real<Y>, Var<detail::RealIn<X>>, Y>(std::name(x.value())); \
  }
PULLBACK_OF_VALUE(isinf)
PULLBACK_OF_VALUE(isnormal)
PULLBACK_OF_VALUE(signbit)
PULLBACK_OF_VALUE(fpclassify)
PULLBACK_OF_VALUE(trunc)
PULLBACK_OF_VALUE(rint)
PULLBACK_OF_VALUE(nearbyint)
PULLBACK_OF_VALUE(lrint)
PULLBACK_OF_VALUE(llrint)
PULLBACK_OF_VALUE(lround)
PULLBACK_OF_VALUE(llround)
PULLBACK_OF_VALUE(logb)
PULLBACK_OF_VALUE(ilogb)
#undef PULLBACK_OF_VALUE

auto fabs(const detail::VarLike auto& x) { return pullback::abs(x); }

template <detail::VarLike X>
auto exp2(const X& x) {
  return detail::with_value(pullback::pow(2, x), std::exp2(x.value()));
}
template <detail::VarLike X>
auto tgamma(const X& x) {
  const auto value = std::tgamma(x.value());
  return detail::with_value(pullback::exp(pullback::lgamma(x)) * std::copysign(1, value), value);
}
template <detail::VarLike X>
auto ldexp(const X& x, int exponent) {
  return detail::with_value(x * std::ldexp(1.0, exponent), std::ldexp(x.value(), exponent));
}
auto scalbn(const detail::VarLike auto& x, int exponent) { return ldexp(x, exponent); }
auto frexp(const detail::VarLike auto& x, int* exponent) {
  std::frexp(x.value(), exponent);
  return ldexp(x, -*exponent);
}
template <detail::VarLike X, class Whole>
auto modf(const X& x, Whole* whole) {
  detail::RealIn<X> part = 0;
  const auto rest = detail::with_value(x + 0, std::modf(x.value(), &part));
  *whole = part;
  return rest;
}

// In `expression`, a and b are the operands, x and y their values, and V is their Var type.
#define PULLBACK_OF_TWO(name, expression)                      \
  template <class A, class B>                                  \
    requires detail::VarOperands<A, B>                         \
  auto name(const A& a, const B& b) {                          \
    using T = detail::RealIn<A, B>;                            \
    using V = Var<T>;                                          \
    const T x = detail::number_in<T>(a);                       \
    const T y = detail::number_in<T>(b);                       \
    return detail::with_value(V(expression), std::name(x, y)); \
  }
// Unlike `max` and `min`, these two ignore a NaN.
PULLBACK_OF_TWO(fmax, x != x ? V(b) : y != y ? V(a) : V(pullback::max(a, b)))
PULLBACK_OF_TWO(fmin, x != x ? V(b) : y != y ? V(a) : V(pullback::min(a, b)))
PULLBACK_OF_TWO(fdim, pullback::relu(a - b))
PULLBACK_OF_TWO(fmod, a - std::round((x - std::fmod(x, y)) / y) * b)
PULLBACK_OF_TWO(remainder, a - std::round((x - std::remainder(x, y)) / y) * b)
PULLBACK_OF_TWO(copysign, V(a) * (std::signbit(x) == std::signbit(y) ? 1 : -1))
PULLBACK_OF_TWO(nextafter, a)
#undef PULLBACK_OF_TWO

template <class A, class B, class C>
  requires detail::VarOperands<A, B, C>
auto fma(const A& a, const B& b, const C& c) {
  using detail::number_in;
  using T = detail::RealIn<A, B, C>;
  return detail::with_value(a * b + c, std::fma(number_in<T>(a), number_in<T>(b), number_in<T>(c)));
}
template <class A, class B, class C>
  requires detail::VarOperands<A, B, C>
auto hypot(const A& a, const B& b, const C& c) {
  return pullback::hypot(pullback::hypot(a, b), c);
}

template <class Char, class Traits>
std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, const detail::VarLike auto& x) {
  return out << x.value();
}
// Reads a constant.
template <class Char, class Traits, class T>
std::basic_istream<Char, Traits>& operator>>(std::basic_istream<Char, Traits>& in, Var<T>& x) {
  T value = x.value();
  in >> value;
  x = value;
  return in;
}

}  // namespace on_tape
}  // namespace pullback

template <class T>
struct std::numeric_limits<pullback::Var<T>>
    : pullback::detail::ScalarLimits<T, std::numeric_limits<pullback::Var<T>>> {
  static constexpr pullback::Var<T> constant(T x) { return x; }
};
template <class T, int N>
struct std::numeric_limits<pullback::VarExpr<T, N>> : std::numeric_limits<pullback::Var<T>> {};
