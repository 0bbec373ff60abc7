// Logarithms on packs, and the inverse hyperbolic functions.
//
// All start from x = 2^k m. In general m = 1 + f lies around 1, and log m = 2 atanh(f / (2 + f)) is a polynomial after
// one division. With AVX-512 a table gives a c near 1 / m, and log m = log1p(m c - 1) - log c needs no division.
#pragma once

#include "pullback/kernels/math/pack_avx512.hpp"
#include "pullback/kernels/math/pack_basic.hpp"
#include "pullback/kernels/math/pack_exp.hpp"

namespace pullback::detail::math {

// 2 (atanh(s) / s - 1) / s^2 in s^2, for |s| <= 3 - sqrt(8) and for |s| <= 1/3.
inline constexpr Constants<7, 3> atanh_fit{
    {0.6666666666666736, 0.39999999999405034, 0.2857142874423165, 0.22222198403083, 0.18183572504150583,
     0.1531385313789698, 0.14797840067142343},
    {0.66666776F, 0.39977583F, 0.2987084F}};
inline constexpr Constants<10, 4> long_atanh_fit{
    {0.666666666666663, 0.4000000000015859, 0.2857142854777162, 0.22222223971452873, 0.1818174394379469,
     0.1538655833949619, 0.13301005545359565, 0.1210576839252133, 0.08341703100367207, 0.17015308255145345},
    {0.6666641F, 0.40021703F, 0.27999416F, 0.28022194F}};

// (log1p(r) - r) / r^2 for |r| <= 1/30.
inline constexpr Constants<8, 3> short_log1p_fit{
    {-0.4999999999999958, 0.33333333333343484, -0.2500000000535126, 0.19999999932457158, -0.1666664829029149,
     0.14285835733040889, -0.1252344799854311, 0.1105431926037577},
    {-0.5000005F, 0.33350798F, -0.24921189F}};

// c near 1 / (1 + j / 15), and -log c. Each c is picked so that its logarithm needs no low part (Gal, 1986). From
// j = 7 on the logarithms carry the rounding error of ln 2, which then cancels for arguments just below 1.
inline constexpr Constants<16, 16> log_reciprocals{
    {1.0, 0.9375000000000001, 0.882352941176477, 0.8333333333333336, 0.7894736842105322, 0.7499999999999999,
     0.7142857142857142, 0.6818181818181883, 0.6521739130434775, 0.6249999999999934, 0.6000000000000001,
     0.576923076923077, 0.5555555555555622, 0.5357142857142922, 0.5172413793103513, 0.5},
    {1.0F, 0.9375003F, 0.8823526F, 0.83333683F, 0.78947365F, 0.7499965F, 0.7142893F, 0.68181795F, 0.6521775F,
     0.62499994F, 0.60000354F, 0.57691985F, 0.5555556F, 0.5357146F, 0.51724136F, 0.5F}};
inline constexpr Constants<16, 16> reciprocal_logs{
    {0.0, 0.06453852113757105, 0.12516314295399875, 0.18232155679395431, 0.23638877806422293, 0.28768207245178107,
     0.33647223662121306, 0.38299225225609623, 0.4274440148269408, 0.470003629245746, 0.5108256237659905,
     0.5500463369192718, 0.587786664902107, 0.6241543090729816, 0.6592456288842514, 0.6931471805599453},
    {0.0F, 0.0645382F, 0.12516354F, 0.18231736F, 0.23638882F, 0.28768677F, 0.3364672F, 0.3829926F, 0.4274385F,
     0.47000372F, 0.51081973F, 0.5500519F, 0.5877866F, 0.6241537F, 0.65924567F, 0.6931472F}};

// log10(2), split like `ln2_pieces`.
inline constexpr Constants<2, 2> log10_2_pieces{{0.3010299955494702, 1.1451100898021838e-10},
                                                {0.3010254F, 4.605039e-06F}};

// round(15 (m - Base)) in the low bits.
template <int Base, RealPack V>
PULLBACK_INLINE V log_index(V m) {
  return mul_add(m, splat<V>(15), splat<V>(integer_shifter<V> - 15 * Base));
}

template <RealPack V>
PULLBACK_INLINE V short_log1p(V r) {
  return mul_add(r * r, polynomial(r, short_log1p_fit), r);
}

// k ln 2 - log c + log1p(r).
template <RealPack V>
PULLBACK_INLINE V log_from_table(V k, V index, V r) {
  return mul_add(k, splat<V>(constant::ln2.high), avx512::look_up(reciprocal_logs, index)) + short_log1p(r);
}

// 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). If the logarithm is not finite, it is in k.
template <class V>
struct LogReduction {
  V k;
  V f;
};

// The bits of a positive normal x, moved so that the exponent field steps at sqrt(2) and so holds k.
template <RealPack V>
PULLBACK_INLINE BitsOf<V> log_bits(V x) {
  return BitsOf<V>(x) + (BitsOf<V>(splat<V>(1)) - BitsOf<V>(splat<V>(0.7071067811865476)));
}

// The bits of 2^k.
template <RealPack V>
PULLBACK_INLINE BitsOf<V> log_power_bits(V x) {
  return log_bits(x) & BitsOf<V>(splat<V>(infinity));
}

// k + offset, as a floating-point number.
template <RealPack V>
PULLBACK_INLINE V log_exponent(V x, V offset) {
  const V shifter = splat<V>(integer_shifter<V>);
  return V((log_bits(x) >> fraction_bits<V>) | BitsOf<V>(shifter)) - (shifter + exponent_bias<V> - offset);
}

template <RealPack V>
PULLBACK_INLINE bool all_positive_normal(V x) {
  return !any(at_least(splat<V>(smallest_normal<V>), at_most(by_type<V>(0x1.fffffffffffffp1023, 0x1.fffffep127), x)) !=
              x);
}

// The logarithm where that is not finite, else 0.
template <RealPack V>
PULLBACK_INLINE V special_log(V x) {
  const V of_positive = select(x < splat<V>(infinity), V{}, x);
  return select(x > 0, of_positive, select(x == 0, splat<V>(-infinity), splat<V>(not_a_number)));
}

template <RealPack V>
PULLBACK_INLINE LogReduction<V> reduce_log(V x) {
  V offset{};
  if (!all_positive_normal(x)) [[unlikely]] {
    const auto tiny = x < splat<V>(smallest_normal<V>);
    offset = special_log(x) + select(tiny, splat<V>(-54), V{});
    x = select(tiny, x * splat<V>(0x1p54), x);
  }
  const V m = V(BitsOf<V>(x) - log_power_bits(x) + BitsOf<V>(splat<V>(1)));
  return {log_exponent(x, offset), m - 1};
}

// f - log1p(f). With s = f / (2 + f), 2 s = f - s f, so the rounding of s reaches only this smaller term.
template <Real V, class Fit>
PULLBACK_INLINE constexpr V log1p_deficit(V f, const Fit& fit) {
  const V s = f / (2 + f);
  return s * mul_add(-(s * s), polynomial(s * s, fit), f);
}

template <RealPack V>
PULLBACK_INLINE V log_of(const LogReduction<V>& x) {
  const auto& ln2 = list_for<V>(ln2_pieces);
  return mul_add(x.k, splat<V>(ln2[0]), mul_add(x.k, splat<V>(ln2[1]), x.f - log1p_deficit(x.f, atanh_fit)));
}

template <RealPack V>
PULLBACK_INLINE V log(V x) {
  if constexpr (avx512::serves<V>) {
    const V m = avx512::significand(x);
    const V index = log_index<1>(m);
    return log_from_table(avx512::exponent(x), index,
                          mul_add(m, avx512::look_up(log_reciprocals, index), splat<V>(-1)));
  } else {
    return log_of(reduce_log(x));
  }
}

// The rounded 1 + x only picks the factor c. Then (1 + x) c - 1 = x c + (c - 1) comes from x itself.
template <RealPack V>
PULLBACK_INLINE V log1p(V x) {
  const V sum = 1 + x;
  V result;
  if constexpr (avx512::serves<V>) {
    const V k = avx512::exponent(sum);
    const V m = avx512::significand(sum);
    const V index = log_index<1>(m);
    const V c = avx512::scale(avx512::look_up(log_reciprocals, index), -k);
    // m is always the greater. It replaces the NaN of an infinite k, and brings in the NaN of a negative sum.
    result = log_from_table(k, index, at_most(mul_add(x, c, c - 1), m));
  } else {
    // Near overflow 2^-k is not a normal number, and 1 + x is as good as x.
    const V bounded = at_most(splat<V>(0x1p100), sum);
    const V c = V(BitsOf<V>(splat<V>(2)) + BitsOf<V>(splat<V>(0.5)) - log_power_bits(sum));
    LogReduction<V> reduced{log_exponent(sum, V{}), mul_add(x, c, c - 1)};
    if (any(at_least(splat<V>(smallest_normal<V>), bounded) != sum)) [[unlikely]] {
      const LogReduction<V> of_sum = reduce_log(sum);
      reduced = {of_sum.k, select(math::abs(of_sum.k) < 100, reduced.f, of_sum.f)};
    }
    result = log_of(reduced);
  }
  return V(BitsOf<V>(result) | sign_bits(x));  // For -0.0.
}

// log1p for 0 <= x <= 1, which has no exponent to take out and no special values but NaN.
template <RealPack V>
PULLBACK_INLINE V log1p_of_fraction(V x) {
  if constexpr (avx512::serves<V>) {
    const V index = log_index<0>(x);
    const V c = avx512::look_up(log_reciprocals, index);
    return avx512::look_up(reciprocal_logs, index) + short_log1p(mul_add(x, c, c - 1));
  } else {
    return x - log1p_deficit(x, long_atanh_fit);
  }
}

template <RealPack V>
PULLBACK_INLINE V log2(V x) {
  const auto [k, f] = reduce_log(x);
  return mul_add(f - log1p_deficit(f, atanh_fit), splat<V>(constant::log2_e.high), k);
}

template <RealPack V>
PULLBACK_INLINE V log10(V x) {
  const auto [k, f] = reduce_log(x);
  const auto& log10_2 = list_for<V>(log10_2_pieces);
  const V rest = mul_add(f - log1p_deficit(f, atanh_fit), splat<V>(constant::log10_e.high), k * log10_2[1]);
  return mul_add(k, splat<V>(log10_2[0]), rest);
}

// Far out, where the square would overflow, asinh and acosh are log(x) + ln 2.
template <RealPack V>
PULLBACK_INLINE V log1p_or_far(V x, V argument) {
  const auto far = x > splat<V>(0x1p60);
  return math::log1p(select(far, x, argument)) + select(far, splat<V>(constant::ln2.high), V{});
}

template <RealPack V>
PULLBACK_INLINE V asinh(V x) {
  const V a = math::abs(x);
  return math::copysign(log1p_or_far(a, a + a * a / (1 + math::sqrt(1 + a * a))), x);
}

template <RealPack V>
PULLBACK_INLINE V acosh(V x) {
  return log1p_or_far(x, (x - 1) + math::sqrt((x - 1) * at_least(splat<V>(1), x + 1)));
}

template <RealPack V>
PULLBACK_INLINE V atanh(V x) {
  const V a = at_most(splat<V>(2), math::abs(x));  // A huge x would otherwise overflow on its way to NaN.
  return math::copysign(splat<V>(0.5) * math::log1p((a + a) / (1 - a)), x);
}

}  // namespace pullback::detail::math
