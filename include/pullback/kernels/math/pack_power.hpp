// pow and hypot on packs.
#pragma once

#include "pullback/kernels/math/pack_exp.hpp"
#include "pullback/kernels/math/pack_log.hpp"

namespace pullback::detail::math {

// 2/3 as a sum, and (2 (atanh(s) / s - 1) / s^2 - 2/3) / s^2 in s^2 for |s| <= 3 - sqrt(8).
inline constexpr Constants<2, 2> two_thirds_pieces{{0.6666666666666666, 3.700743415417188e-17},
                                                   {0.6666667F, -1.9868216e-08F}};
inline constexpr Constants<8, 3> wide_atanh_fit{
    {0.39999999999999974, 0.28571428571446683, 0.22222222217215662, 0.18181818904281935, 0.15384554830366254,
     0.13336387637309277, 0.11673527832353815, 0.11998844174713265},
    {0.40000156F, 0.28546837F, 0.23424852F}};

template <class V>
struct WidePack {
  V high;
  V low;
};

// log x with about ten more bits than V has, since y log x turns its relative error into an absolute one. Each `_low`
// is the rounding error of its namesake, which takes a fused multiply-add to find.
template <RealPack V>
PULLBACK_INLINE WidePack<V> wide_log(V x) {
  const auto [k, f] = reduce_log(x);
  const V divisor = 2 + f;
  const V inverse = 1 / divisor;
  const V s = f * inverse;
  const V s_low = mul_add(s, (divisor - 2) - f, mul_add(-s, divisor, f)) * inverse;
  const V z = s * s;
  const V cube = s * z;
  const V cube_low = mul_add(s, mul_add(s, s, -z), mul_add(s, z, -cube));

  const auto& two_thirds = list_for<V>(two_thirds_pieces);
  const V fit = polynomial(z, wide_atanh_fit);
  const V series = mul_add(z, fit, splat<V>(two_thirds[0]));
  const V series_low = mul_add(z, fit, two_thirds[0] - series) + two_thirds[1];
  const V term = cube * series;
  const V term_low = mul_add(cube_low, series, mul_add(cube, series_low, mul_add(cube, series, -term)));

  // k ln 2 + 2 s + term, in falling order of size. The slope of atanh, 1 + z + z^2 + ..., carries s_low.
  const auto& ln2 = list_for<V>(ln2_pieces);
  const V head = mul_add(k, splat<V>(ln2[0]), s + s);
  const V head_low = mul_add(k, splat<V>(ln2[0]), -head) + (s + s);
  const V high = head + term;
  const V small = mul_add(s_low + s_low, mul_add(z, z, 1 + z), mul_add(k, splat<V>(ln2[1]), term_low));
  return {high, ((head - high) + term) + head_low + small};
}

template <RealPack V>
PULLBACK_INLINE V pow(V x, V y) {
  if constexpr (!has_fma) {
    return lanewise([](auto base, auto exponent) { return math::pow(base, exponent); }, x, y);
  } else {
    const WidePack<V> logarithm = wide_log(math::abs(x));
    const V high = y * logarithm.high;
    const V low = mul_add(y, logarithm.low, mul_add(y, logarithm.high, -high));
    auto reduced = reduce_exp(at_least(-exp_limit<V>(), at_most(exp_limit<V>(), high)));
    reduced.r += select(math::abs(high) < exp_limit<V>(), low, V{});
    const V one = splat<V>(1);
    const V magnitude =
        select(y == 0, one, select(math::abs(x) == 1, one, exp_product<0>(reduced, exp_excess<true>(reduced))));
    if (!any(x <= 0)) return magnitude;
    const V half = y * splat<V>(0.5);
    const V of_whole = select(math::trunc(half) == half, magnitude, flip_sign(magnitude, sign_bits(x)));
    const V of_fraction = select((x < 0) & math::is_finite(x), splat<V>(not_a_number), magnitude);
    return select(math::trunc(y) == y, of_whole, of_fraction);
  }
}

// Scaling by a power of two keeps the squares in range.
template <RealPack V>
PULLBACK_INLINE V hypot(V x, V y) {
  const V a = math::abs(x);
  const V b = math::abs(y);
  const V size = at_least(splat<V>(smallest_normal<V>), at_most(by_type<V>(0x1p1022, 0x1p126), at_least(a, b)));
  const BitsOf<V> power = BitsOf<V>(size) & BitsOf<V>(splat<V>(infinity));
  const V inverse = V(BitsOf<V>(splat<V>(2)) + BitsOf<V>(splat<V>(0.5)) - power);
  const V u = a * inverse;
  const V v = b * inverse;
  const V endless = splat<V>(infinity);  // It wins even over NaN.
  return select(a == endless, a, select(b == endless, b, math::sqrt(mul_add(u, u, v * v)) * V(power)));
}

}  // namespace pullback::detail::math
