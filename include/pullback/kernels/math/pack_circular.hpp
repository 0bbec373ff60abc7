// Circular functions and their inverses on packs.
//
// sin, cos and tan all start from |x| = n pi / 2 + r and polynomials for sin r and cos r. The branch for huge
// arguments comes last, so the compiler merges all the work before it when a loop needs two of them.
#pragma once

#include "pullback/kernels/math/scalar_circular.hpp"

namespace pullback::detail::math {

// Without a fused multiply-add the leading pieces are short, so that their products with n are exact.
inline constexpr Constants<4, 5> short_half_pi_pieces{
    {1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32},
    {1.5708008F, -4.4535846e-06F, -8.706138e-10F, 6.2228e-14F, 5.721189e-18F}};

// Whether the pieces of pi / 2 are too few for some lane.
template <RealPack V>
PULLBACK_INLINE bool has_huge_angle(V x) {
  return any(math::abs(x) > (has_fma ? by_type<V>(1e9, 1e5) : by_type<V>(1e6, 6e3)));
}

// Replaces the lanes with huge angles. The others keep their bits, so that no result depends on its neighbours.
template <RealPack V, class F>
[[gnu::noinline, gnu::cold, gnu::const]] V with_huge_angles(V x, V result, F f) {
  for (int i = 0; i < lanes<V>; ++i) {
    if (has_huge_angle(splat<V>(x[i]))) result[i] = f(x[i]);
  }
  return result;
}

template <RealPack V>
PULLBACK_INLINE SinCos<V> moderate_sincos(V x) {
  const V shifter = splat<V>(integer_shifter<V>);
  V r = math::abs(x);
  const V shifted = mul_add(r, splat<V>(2 / pi), shifter);
  const V minus_n = shifter - shifted;
  const auto* const pieces = has_fma ? &list_for<V>(half_pi_pieces)[0] : &list_for<V>(short_half_pi_pieces)[0];
  r = mul_add(minus_n, splat<V>(pieces[0]), r);
  r = mul_add(minus_n, splat<V>(pieces[1]), r);
  r = mul_add(minus_n, splat<V>(pieces[2]), r);
  if constexpr (!has_fma) r += minus_n * pieces[3];
  if constexpr (!has_fma && !is_double<V>) r += minus_n * pieces[4];

  const V z = r * r;
  const V sine = mul_add(r * z, polynomial(z, sin_fit), r);
  const V cosine = mul_add(z, polynomial(z, cos_fit), splat<V>(1));

  // Bit 0 of n swaps the two, and bit 1 of n or of n + 1 gives the sign.
  const BitsOf<V> n = BitsOf<V>(shifted);
  const BitsOf<V> swap = (BitsOf<V>(sine) ^ BitsOf<V>(cosine)) & -(n & 1);
  constexpr int to_sign = 8 * sizeof(ElementOf<V>) - 2;
  return {flip_sign(sine, swap ^ sign_bits(V((n << to_sign) ^ BitsOf<V>(x)))),
          flip_sign(cosine, swap ^ sign_bits(V((n + 1) << to_sign)))};
}

template <RealPack V>
PULLBACK_INLINE V sin(V x) {
  const V result = moderate_sincos(x).sin;
  if (has_huge_angle(x)) [[unlikely]]
    return with_huge_angles(x, result, [](auto lane) { return math::sin(lane); });
  return result;
}

template <RealPack V>
PULLBACK_INLINE V cos(V x) {
  const V result = moderate_sincos(x).cos;
  if (has_huge_angle(x)) [[unlikely]]
    return with_huge_angles(x, result, [](auto lane) { return math::cos(lane); });
  return result;
}

template <RealPack V>
PULLBACK_INLINE V tan(V x) {
  const SinCos<V> both = moderate_sincos(x);
  const V result = both.sin / both.cos;
  if (has_huge_angle(x)) [[unlikely]]
    return with_huge_angles(x, result, [](auto lane) { return math::tan(lane); });
  return result;
}

// (atan(t) / t - 1) / t^2 in t^2, for |t| <= 1/2.
inline constexpr Constants<12, 5> atan_fit{
    {-0.33333333333332965, 0.19999999999899948, -0.1428571427616201, 0.11111110651424826, -0.09090896065646017,
     0.07692071418988398, -0.06663787631657701, 0.05858156937432103, -0.05121424455084457, 0.041849904597902145,
     -0.027412249848442764, 0.010101927317969262},
    {-0.3333323F, 0.19994085F, -0.14173456F, 0.101530984F, -0.051217962F}};

// The angle of the point (x, y), for y >= 0. |x| + y must be neither zero nor an overflow, and one may be infinite.
// It is a multiple of pi / 4, plus or minus atan(t) with |t| <= 1/2.
template <RealPack V>
PULLBACK_INLINE V upper_angle(V y, V x) {
  const V a = math::abs(x);
  const V low = at_most(y, a);  // Between them, these two keep a NaN from either side.
  const V high = at_least(a, y);
  const auto diagonal = low + low > high;
  const V t = select(diagonal, low - high, low) / select(diagonal, low + high, high);
  V rest = mul_add(t * (t * t), polynomial(t * t, atan_fit), t);
  V quarters = select(diagonal, splat<V>(0.5), V{});
  rest = flip_sign(rest, sign_bits(a - y) ^ sign_bits(x));
  quarters = select(y > a, 1 - quarters, quarters);
  quarters = 1 - flip_sign(1 - quarters, sign_bits(x));
  const auto& right_angle = list_for<V>(half_pi_pieces);
  return mul_add(quarters, splat<V>(right_angle[0]), mul_add(quarters, splat<V>(right_angle[1]), rest));
}

template <RealPack V>
PULLBACK_INLINE V atan(V x) {
  return math::copysign(upper_angle(math::abs(x), splat<V>(1)), x);
}

template <RealPack V>
PULLBACK_INLINE V atan2(V y, V x) {
  V a = math::abs(y);
  V b = math::abs(x);
  const V size = a + b;
  if (any(size == 0) || any(size == splat<V>(infinity))) [[unlikely]] {
    // Points with the same angle: (1, 0) for the origin, and finite ones for an overflow or two infinities.
    const auto equal = a == b;
    const V scale = select(size == splat<V>(infinity), splat<V>(0.25), splat<V>(1));
    a = select(equal, math::sign(a), a * scale);
    b = select(equal, splat<V>(1), b * scale);
  }
  return math::copysign(upper_angle(a, math::copysign(b, x)), y);
}

// sqrt(1 - x^2), without cancellation near 1.
template <RealPack V>
PULLBACK_INLINE V other_leg(V x) {
  return math::sqrt(has_fma ? mul_add(x, -x, splat<V>(1)) : (1 - x) * (1 + x));
}

template <RealPack V>
PULLBACK_INLINE V asin(V x) {
  return math::copysign(upper_angle(math::abs(x), other_leg(x)), x);
}

template <RealPack V>
PULLBACK_INLINE V acos(V x) {
  return upper_angle(other_leg(x), x);
}

}  // namespace pullback::detail::math
