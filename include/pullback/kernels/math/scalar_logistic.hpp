// tanh and the logistic family on float and double, in constant evaluation too.
//
// One call to exp and a polynomial are faster than the C library's tanh and log1p. The shared steps are `const`
// functions, so that the compiler calls them once for a function and its slope: it cannot merge two calls to exp,
// which may set errno. They stay out of line to keep long scalar programs small.
#pragma once

#include "pullback/kernels/math/pack_basic.hpp"
#include "pullback/kernels/math/pack_log.hpp"
#include "pullback/kernels/math/scalar.hpp"

namespace pullback::detail::math {

template <RealScalar T>
[[gnu::const, gnu::noinline]] constexpr T exp_minus_abs(T x) {
  return math::exp(-math::abs(x));
}

template <RealScalar T>
[[gnu::const, gnu::noinline]] constexpr T log1p_of_fraction(T x) {
  return x != x ? x : x - log1p_deficit(x, long_atanh_fit);
}

// (tanh(x) / x - 1) / x^2 in x^2, for |x| <= 5/8.
inline constexpr Constants<11, 5> tanh_fit{
    {-0.3333333333333285, 0.13333333333261696, -0.05396825393120126, 0.02186948757606972, -0.008863221014018957,
     0.0035919893245427805, -0.0014549598448376487, 0.0005863201152168961, -0.00022857197242785423,
     7.715357709509668e-05, -1.6077188444448463e-05},
    {-0.3333328F, 0.13331419F, -0.053738292F, 0.02063543F, -0.005701635F}};

template <RealScalar T>
PULLBACK_INLINE constexpr bool tanh_is_small(T x) {
  return math::abs(x) < T{0.625};
}

// tanh |x| where that is small, else 1 - tanh |x|. Either is accurate in relative terms.
template <RealScalar T>
[[gnu::const, gnu::noinline]] constexpr T tanh_or_complement(T x) {
  const T a = math::abs(x);
  if (tanh_is_small(x)) return a + a * (a * a) * polynomial(a * a, tanh_fit);
  if (x != x) return x;
  const T e = math::exp(math::mul(T{-2}, a));
  return (e + e) / (1 + e);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T tanh(T x) {
  if (__builtin_is_constant_evaluated() && x != x) return x;
  const T part = tanh_or_complement(x);
  return math::copysign(tanh_is_small(x) ? part : 1 - part, x);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T tanh_slope(T x) {
  if (__builtin_is_constant_evaluated() && x != x) return x;
  const T part = tanh_or_complement(x);
  return tanh_is_small(x) ? 1 - part * part : part * (2 - part);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T sigmoid(T x) {
  if (__builtin_is_constant_evaluated() && x != x) return x;
  const T e = exp_minus_abs(x);
  return (x < 0 ? e : 1) / (1 + e);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T sigmoid_slope(T x) {
  if (__builtin_is_constant_evaluated() && x != x) return x;
  const T e = exp_minus_abs(x);
  return e / (1 + e * (2 + e));
}

template <RealScalar T>
PULLBACK_INLINE constexpr T softplus(T x) {
  if (__builtin_is_constant_evaluated() && x != x) return x;
  return (x > 0 ? x : 0) + log1p_of_fraction(exp_minus_abs(x));
}

template <RealScalar T>
PULLBACK_INLINE constexpr T logaddexp(T x, T y) {
  const T gap = x == y ? 0 : math::sub(x, y);  // Equal infinities have no difference.
  return math::add(math::max(x, y), log1p_of_fraction(exp_minus_abs(gap)));
}

}  // namespace pullback::detail::math
