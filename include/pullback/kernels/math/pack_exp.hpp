// Exponentials on packs, and the functions that are one exponential away.
//
// All start from x = n ln 2 + r, so that e^x = 2^n (1 + p(r)) with a polynomial p. n is whole, or with AVX-512 a
// multiple of 1/16, whose fraction a table supplies. Nothing branches, so the compiler merges the work that two
// functions of one argument have in common.
#pragma once

#include "pullback/kernels/math/pack_avx512.hpp"
#include "pullback/kernels/math/pack_basic.hpp"

namespace pullback::detail::math {

// ln 2 with a head so short that its product with any n is exact.
inline constexpr Constants<2, 2> ln2_pieces{{0.6931471803691238, 1.9082149292705877e-10},
                                            {0.69311523F, 3.1946183e-05F}};

// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2, fitted for the relative error of e^r and of e^r - 1.
inline constexpr Constants<10, 5> exp_fit{
    {0.5000000000000013, 0.16666666666666485, 0.041666666666511636, 0.008333333333448958, 0.0013888888947879597,
     0.00019841269603845463, 2.4801489110158403e-05, 2.755750005033544e-06, 2.7631567772592245e-07,
     2.5027323383195078e-08},
    {0.49999988F, 0.16666517F, 0.041669633F, 0.008369115F, 0.0013747055F}};
inline constexpr Constants<11, 5> expm1_fit{
    {0.5, 0.16666666666666677, 0.0416666666666666, 0.008333333333321416, 0.0013888888888928341, 0.0001984126988669333,
     2.4801587227698412e-05, 2.755724360938185e-06, 2.7557361584077667e-07, 2.5109257058070705e-08,
     2.088679669065327e-09},
    {0.49999997F, 0.1666654F, 0.041667517F, 0.008366853F, 0.0013863314F}};

// The same for |r| <= ln(2) / 32, then 2^(j / 16) and the relative errors of those roundings.
inline constexpr Constants<5, 2> short_exp_fit{
    {0.5000000000000006, 0.1666666666418447, 0.04166666665993492, 0.008333478616574548, 0.0013889123513427955},
    {0.5000169F, 0.16667023F}};
inline constexpr Constants<6, 3> short_expm1_fit{{0.5000000000000003, 0.1666666666666667, 0.041666666661380546,
                                                  0.008333333332675615, 0.0013889102441143612, 0.00019841518209032377},
                                                 {0.5F, 0.16667005F, 0.04166726F}};
inline constexpr Constants<16, 16> sixteenth_powers{
    {1.0, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916, 1.189207115002721, 1.241857812073484,
     1.2968395546510096, 1.3542555469368927, 1.4142135623730951, 1.4768261459394993, 1.5422108254079407,
     1.6104903319492543, 1.681792830507429, 1.7562521603732995, 1.8340080864093424, 1.9152065613971474},
    {1.0F, 1.0442737F, 1.0905077F, 1.1387886F, 1.1892071F, 1.2418578F, 1.2968396F, 1.3542556F, 1.4142135F, 1.4768262F,
     1.5422108F, 1.6104903F, 1.6817929F, 1.7562522F, 1.8340081F, 1.9152066F}};
inline constexpr Constants<16, 16> sixteenth_power_errors{
    {0.0, 8.189317638195515e-17, -2.7939114859515733e-17, 7.826573258636076e-17, 3.3484623336251524e-17,
     3.750854201303127e-17, 1.9572585293112036e-17, 5.68648095791174e-17, -6.835808657661922e-17,
     -2.3591094770850053e-17, 5.1548301170786783e-17, 1.5341410053603723e-17, 4.875160526227062e-17,
     1.685487290628973e-17, 1.790126907604513e-17, -5.545065618639427e-17},
    {0.0F, 4.628547e-08F, -1.19921575e-08F, 4.7297824e-08F, 3.193418e-08F, 3.6210572e-08F, -3.099072e-08F,
     -7.475213e-09F, 1.7114271e-08F, -3.0476834e-08F, 5.233334e-09F, 6.1075918e-09F, -1.4719605e-08F, -5.258795e-09F,
     -6.1282597e-09F, 5.1406093e-09F}};

template <class V>
struct ExpReduction {
  V n;
  V n_in_low_bits;
  V r;
};

// Beyond this e^x is zero or infinite, even when halved.
template <RealPack V>
PULLBACK_INLINE V exp_limit() {
  return by_type<V>(750, 105);
}

// For |x| <= exp_limit, or NaN.
template <RealPack V>
PULLBACK_INLINE ExpReduction<V> reduce_exp(V x) {
  const V shifter = splat<V>(integer_shifter<V> / (avx512::serves<V> ? 16 : 1));
  const V shifted = mul_add(x, splat<V>(constant::log2_e.high), shifter);
  const V n = shifted - shifter;
  const auto& ln2 = list_for<V>(ln2_pieces);
  return {n, shifted, mul_add(n, splat<V>(-ln2[1]), mul_add(n, splat<V>(-ln2[0]), x))};
}

// e^r - 1. A `Precise` one stays accurate when 1 is subtracted from 2^n (1 + excess).
template <bool Precise, RealPack V>
PULLBACK_INLINE V exp_excess(const ExpReduction<V>& x) {
  const V r = x.r;
  if constexpr (!avx512::serves<V>) {
    return mul_add(r * r, Precise ? polynomial(r, expm1_fit) : polynomial(r, exp_fit), r);
  } else if constexpr (Precise) {
    return mul_add(r * r, polynomial(r, short_expm1_fit), r + avx512::look_up(sixteenth_power_errors, x.n_in_low_bits));
  } else {
    return mul_add(r * r, polynomial(r, short_exp_fit), r);
  }
}

// 2^(n + Shift), which must be a normal number unless AVX-512 serves V.
template <int Shift, RealPack V>
PULLBACK_INLINE V exp_power(const ExpReduction<V>& x) {
  if constexpr (avx512::serves<V>) {
    return avx512::scale(avx512::look_up(sixteenth_powers, x.n_in_low_bits), Shift == 0 ? x.n : x.n + Shift);
  } else {
    return V((BitsOf<V>(x.n_in_low_bits) + (exponent_bias<V> + Shift)) << fraction_bits<V>);
  }
}

// 2^(n + Shift) (1 + excess), which may overflow or underflow.
template <int Shift, RealPack V>
PULLBACK_INLINE V exp_product(const ExpReduction<V>& x, V excess) {
  if constexpr (avx512::serves<V>) {
    const V power = avx512::look_up(sixteenth_powers, x.n_in_low_bits);
    return avx512::scale(mul_add(power, excess, power), Shift == 0 ? x.n : x.n + Shift);
  } else {
    // Two factors, each a normal number.
    const BitsOf<V> both = BitsOf<V>(x.n_in_low_bits) + (2 * exponent_bias<V> + Shift);
    const V first = V((both >> 1) << fraction_bits<V>);
    return mul_add(first, excess, first) * V((both - (both >> 1)) << fraction_bits<V>);
  }
}

template <RealPack V>
PULLBACK_INLINE V exp(V x) {
  const auto reduced = reduce_exp(at_least(-exp_limit<V>(), at_most(exp_limit<V>(), x)));
  return exp_product<0>(reduced, exp_excess<false>(reduced));
}

template <RealPack V>
PULLBACK_INLINE V expm1(V x) {
  const auto reduced = reduce_exp(at_least(splat<V>(-40), at_most(by_type<V>(709.9, 88.8), x)));
  // Half the power, since the whole may overflow where the result does not.
  const V power = exp_power<-1>(reduced);
  const V half = mul_add(power, exp_excess<true>(reduced), power - splat<V>(0.5));
  return select(math::abs(x) < splat<V>(0x1p-60), x, half + half);
}

template <class V>
struct Decay {
  V value;
  V minus_one;
};

// e^x for x <= 0, where one factor and one bound suffice. `minus_one` is accurate only if `Precise`.
template <bool Precise, RealPack V>
PULLBACK_INLINE Decay<V> decay(V x) {
  const auto reduced = reduce_exp(at_least(-exp_limit<V>(), x));
  V power = exp_power<(avx512::serves<V> ? 0 : 64)>(reduced);
  if constexpr (!avx512::serves<V>) power *= splat<V>(0x1p-64);
  const V excess = exp_excess<Precise>(reduced);
  return {mul_add(power, excess, power), mul_add(power, excess, power - 1)};
}

template <RealPack V>
PULLBACK_INLINE V minus_abs(V x) {
  return V(BitsOf<V>(x) | BitsOf<V>(splat<V>(-0.0)));
}

// With e = e^(-2 |x|): tanh |x| = (1 - e) / (1 + e), and its slope is 4 e / (1 + e)^2. They share the reciprocal.
template <RealPack V>
PULLBACK_INLINE V tanh(V x) {
  const Decay<V> e = decay<true>(minus_abs(x + x));
  return math::copysign(e.minus_one * (1 / (1 + e.value)), x);
}

template <RealPack V>
PULLBACK_INLINE V tanh_slope(V x) {
  const Decay<V> e = decay<true>(minus_abs(x + x));
  const V inverse = 1 / (1 + e.value);
  return (4 * e.value) * (inverse * inverse);
}

// e^|x| / 2, which is finite a little further than e^|x|.
template <RealPack V>
PULLBACK_INLINE V half_exp_abs(V x) {
  const auto reduced = reduce_exp(at_most(exp_limit<V>(), math::abs(x)));
  return exp_product<-1>(reduced, exp_excess<false>(reduced));
}

template <RealPack V>
PULLBACK_INLINE V cosh(V x) {
  const V half = half_exp_abs(x);
  return half + splat<V>(0.25) / half;
}

// (sinh(x) / x - 1) / x^2 in x^2, for |x| <= 1.
inline constexpr Constants<7, 3> sinh_fit{
    {0.16666666666666669, 0.00833333333333297, 0.00019841269841531202, 2.755731913037927e-06, 2.5052126856094766e-08,
     1.605700052085293e-10, 7.765897596002476e-13},
    {0.1666672F, 0.008330181F, 0.00020379398F}};

template <RealPack V>
PULLBACK_INLINE V sinh(V x) {
  const V a = math::abs(x);
  const V half = half_exp_abs(x);
  return math::copysign(
      select(a < 1, mul_add(a * (a * a), polynomial(a * a, sinh_fit), a), half - splat<V>(0.25) / half), x);
}

// erf(x) / x - 1 in x^2 for |x| <= 1, and log(erfc(x)) in x - 1 for 1 <= x <= 6, fitted for the error of erf.
inline constexpr Constants<12, 7> erf_fit{
    {0.12837916709551256, -0.3761263890318347, 0.11283791670943219, -0.026866170643026575, 0.005223977605729029,
     -0.000854832591965114, 0.0001205529346521502, -1.4924712509522804e-05, 1.6447154868122808e-06,
     -1.6206608356867929e-07, 1.3712628814674872e-08, -7.783072047256754e-10},
    {0.12837917F, -0.3761263F, 0.11283618F, -0.026855124F, 0.005190726F, -0.0008030654F, 7.919902e-05F}};
inline constexpr Constants<18, 7> log_erfc_fit{
    {-1.8496055099332482, -2.6389675142347806, -0.8431072563592922, -0.041561098026338165, 0.010033825185180959,
     -0.0019779012248383855, 0.00023731639101546532, 2.6296605601160152e-05, -2.719973855051673e-05,
     9.672681644366824e-06, -2.1334488987553606e-06, 2.0603912752937782e-07, 5.730239407174588e-08,
     -3.3101790441477926e-08, 8.43731764368457e-09, -1.3040914058358577e-09, 1.1769777059582622e-10,
     -4.786369352830597e-12},
    {-1.8496056F, -2.6389654F, -0.8431303F, -0.04146217F, 0.009835062F, -0.0017898579F, 0.00017702802F}};

template <RealPack V>
PULLBACK_INLINE V erf(V x) {
  const V a = at_most(by_type<V>(6, 4), math::abs(x));
  const auto reduced = reduce_exp(polynomial(a - 1, log_erfc_fit));
  const V power = exp_power<0>(reduced);
  const V tail = 1 - mul_add(power, exp_excess<false>(reduced), power);
  return math::copysign(select(a < 1, mul_add(a, polynomial(a * a, erf_fit), a), tail), x);
}

}  // namespace pullback::detail::math
