// The sine and cosine of a scalar, and the constants that packs share.
#pragma once

#include <bit>
#include <concepts>

#include "pullback/kernels/math/pack_basic.hpp"

namespace pullback::detail::math {

// pi / 2 as a sum, subtracted piece by piece (Cody and Waite).
inline constexpr Constants<3, 3> half_pi_pieces{{1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33},
                                                {1.5707964F, -4.371139e-08F, -1.7151245e-15F}};

// (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2 in r^2, for |r| <= pi / 4.
inline constexpr Constants<6, 3> sin_fit{{-0.1666666666666663, 0.008333333333321815, -0.00019841269829316838,
                                          2.755731351734591e-06, -2.505073012035319e-08, 1.5895135709953255e-10},
                                         {-0.16666654F, 0.0083321165F, -0.00019509955F}};
inline constexpr Constants<7, 4> cos_fit{{-0.5, 0.041666666666666595, -0.0013888888888873318, 2.480158728896353e-05,
                                          -2.7557314198173806e-07, 2.087570175489604e-09, -1.1358505833293013e-11},
                                         {-0.5F, 0.041666646F, -0.0013887308F, 2.4432025e-05F}};

template <class V>
struct SinCos {
  V sin;
  V cos;
};

// Needs a fused multiply-add. A derivative wants both, and the C library's call for both takes about twice as long.
// Unlike a pack, it carries what rounding takes from the reduced angle, which keeps the error near one ulp.
template <std::same_as<double> T>
PULLBACK_INLINE SinCos<T> fused_sincos(T x) {
  const T size = math::abs(x);
  if (size <= pi / 4) {
    const T z = x * x;
    return {math::copysign(__builtin_fma(x * z, polynomial(z, sin_fit), x), x),
            __builtin_fma(z, polynomial(z, cos_fit), 1)};
  }
  if (!(size <= 1e9)) return {__builtin_sin(x), __builtin_cos(x)};

  const auto& pieces = half_pi_pieces.for_double;
  const T shifted = __builtin_fma(x, 2 / pi, integer_shifter<T>);
  const T minus_n = integer_shifter<T> - shifted;
  const T rough = __builtin_fma(minus_n, pieces[0], x);
  const T fine = __builtin_fma(minus_n, pieces[1], 0);  // A plain product might be fused into the sums below.
  const T r = rough + fine;
  const T lost = (rough - r + fine) + __builtin_fma(minus_n, pieces[2], __builtin_fma(minus_n, pieces[1], -fine));
  const T z = r * r;
  const SinCos<T> y{r + __builtin_fma(r * z, polynomial(z, sin_fit), lost * __builtin_fma(z, -0.5, 1)),
                    1 + __builtin_fma(z, polynomial(z, cos_fit), -r * lost)};

  // Bit 0 of n swaps the two, and bit 1 of n or of n + 1 gives the sign.
  const auto bits = [](T value) { return std::bit_cast<std::uint64_t>(value); };
  const std::uint64_t n = bits(shifted);
  const std::uint64_t swap = (bits(y.sin) ^ bits(y.cos)) & -(n & 1);
  return {std::bit_cast<T>(bits(y.sin) ^ swap ^ (n >> 1 << 63)),
          std::bit_cast<T>(bits(y.cos) ^ swap ^ ((n + 1) >> 1 << 63))};
}

// As a pack, since GCC merges two equal calls only if their result is no struct.
template <std::same_as<double> T>
[[gnu::noinline, gnu::const]] Pack<T, 2> sin_and_cos(T x) {
  const SinCos<T> y = fused_sincos(x);
  return Pack<T, 2>{y.sin, y.cos};
}

template <RealScalar T>
PULLBACK_INLINE constexpr T sin(T x) {
  if (__builtin_is_constant_evaluated()) return constant::narrow<T>(constant::sin(x));
  if constexpr (!is_double<T>) return __builtin_sinf(x);
  else if constexpr (has_fma) return sin_and_cos(x)[0];
  else return __builtin_sin(x);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T cos(T x) {
  if (__builtin_is_constant_evaluated()) return constant::narrow<T>(constant::cos(x));
  if constexpr (!is_double<T>) return __builtin_cosf(x);
  else if constexpr (has_fma) return sin_and_cos(x)[1];
  else return __builtin_cos(x);
}

}  // namespace pullback::detail::math
