// log|gamma| and its derivatives on scalars, computed in double by code that also runs in constant evaluation.
//
// Each moves its argument by the recurrence gamma(x + 1) = x gamma(x), either into [1, 2], where a fitted polynomial
// with the zeros factored out keeps the relative error small, or up to where the asymptotic series holds. Negative
// arguments are reflected. Formulas: Abramowitz and Stegun, chapter 6.
#pragma once

#include <cmath>

#include "pullback/kernels/math/scalar_circular.hpp"

namespace pullback::detail::math {
namespace constant {

// B_2, B_4, ...
inline constexpr double bernoulli[] = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,    5.0 / 66,
                                       -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798};

// Chebyshev interpolants on [1, 2], in powers of x - 3/2, of lgamma(x) / ((x - 1) (x - 2)) and of
// x digamma(x) / (x - root).
inline constexpr double lgamma_fit[] = {
    0.4831289505409809,     -0.14595989591430608,    0.06291140107456439,    -0.031308487501010646,
    0.01679709863127416,    -0.009425622448525798,   0.005446457839126065,   -0.0032120740737152814,
    0.0019229163127905161,  -0.0011644145847310124,  0.000711519067515296,   -0.00043799307479613914,
    0.00027131373861446925, -0.0001689178215524898,  0.00010535512483785591, -6.614136022346414e-05,
    4.30276814976503e-05,   -2.7201673025504752e-05, 1.3186019073996835e-05, -8.355075869795273e-06,
    1.2140008083973407e-05, -7.760660152513446e-06};
inline constexpr double digamma_fit[] = {1.4265838140477494,     0.315614744109642,       -0.06281369492028008,
                                         0.017935099659936202,   -0.005921836374555441,   0.002105524543932196,
                                         -0.0007808823636548008, 0.0002971387135965835,   -0.00011492419795785276,
                                         4.4924967963555466e-05, -1.7687223169837115e-05, 7.00085274570018e-06,
                                         -2.778815077217573e-06, 1.0900440594791301e-06,  -4.343344704424389e-07,
                                         2.086174950945902e-07,  -8.330017764155427e-08};
inline constexpr double stirling_offset = 0.4189385332046727;  // (log(2 pi) - 1) / 2
inline constexpr Wide digamma_root{1.4616321449683622, 9.549995429965697e-17};

template <int N>
constexpr double horner(double x, const double (&coefficients)[N]) {
  double sum = coefficients[N - 1];
  for (int i = N - 2; i >= 0; --i) sum = sum * x + coefficients[i];
  return sum;
}

// lgamma(x) less Stirling's formula, from 10 on.
constexpr double stirling_remainder(double x) {
  double series = 0;
  for (int k = 8; k > 0; --k) series = series / x / x + bernoulli[k - 1] / (2 * k * (2 * k - 1));
  return series / x;
}

constexpr double lgamma_of_positive(double x) {
  if (x >= 10) return math::mul(x - 0.5, math::log(x) - 1) + (stirling_offset + stirling_remainder(x));
  if (x < 1) return x * (x - 1) * horner(x - 0.5, lgamma_fit) - math::log(x);
  double product = 1;
  for (; x >= 2; x -= 1) product *= x - 1;
  return (x - 1) * (x - 2) * horner(x - 1.5, lgamma_fit) + math::log(product);
}

constexpr double lgamma(double x) {
  if (!is_finite(x)) return abs(x);
  if (x > 0) return lgamma_of_positive(x);
  const double offset = abs(x - round(x));
  if (offset == 0) return infinity;
  if (x > -0x1p-54) return -math::log(-x);
  return -math::log(-x * math::sin(pi * offset) / pi) - lgamma_of_positive(-x);
}

constexpr double digamma_of_positive(double x) {
  if (x >= 10) {
    const double inverse = 1 / x;
    double series = 0;
    for (int k = 8; k > 0; --k) series = (series + bernoulli[k - 1] / (2 * k)) * (inverse * inverse);
    return math::log(x) - (inverse / 2 + series);
  }
  double shifts = 0;
  if (x < 1) {
    shifts = math::div(-1.0, x);
    x += 1;
  }
  for (; x > 2; x -= 1) shifts += 1 / (x - 1);
  return shifts + ((x - digamma_root.high) - digamma_root.low) * horner(x - 1.5, digamma_fit) / x;
}

constexpr double digamma(double x) {
  if (x != x || x == infinity) return x;
  if (x == 0) return copysign(infinity, -x);
  if (x > 0) return digamma_of_positive(x);
  if (x == trunc(x)) return not_a_number;
  const double offset = x - round(x);
  const double pole = abs(offset) < 0x1p-30 ? math::div(1.0, abs(offset))
                      : abs(offset) < 0.25  ? pi / math::tan(pi * abs(offset))
                                            : pi * math::tan(pi * (0.5 - abs(offset)));
  return digamma_of_positive(1 - x) - copysign(pole, offset);
}

// base^(order + 1), for 0 <= base <= 1.
constexpr double next_power(double base, int order) {
  double power = base;
  for (; order > 0; order /= 2, base *= base) power *= order % 2 != 0 ? base : 1;
  return power;
}

// |polygamma| = order! * sum of (x + k)^-(order + 1), for x > 0, by the Euler-Maclaurin formula. The terms are taken
// relative to the first, so that only a result out of range overflows.
constexpr double polygamma_magnitude(int order, double x) {
  const double n = order;
  const int direct = x < n + 12 ? static_cast<int>(math::min(n + 13 - x, 64.0)) : 0;
  const double far = x + direct;
  double sum = 0;
  // Past 64 direct terms the order is so high that the rest is negligible, unless x is large too.
  double factor = (n + 1) / 2 / far;
  for (int k = 1; k <= 9 && far > n / 2; ++k) {
    sum += bernoulli[k - 1] * factor;
    factor *= (n + 2 * k) * (n + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2)) / far / far;
  }
  sum = (sum + 0.5 + far / n) * next_power(x / far, order);
  for (int k = direct - 1; k >= 0; --k) sum += next_power(x / (x + k), order);
  double result = math::div(sum, x);
  for (int k = order; k > 0 && result != infinity && result != 0; --k)
    result = math::mul(result, math::div(static_cast<double>(k), x));
  return result;
}

constexpr double polygamma(int order, double x) {
  if (order == 0) return digamma(x);
  if (order < 0 || x != x || x == -infinity) return not_a_number;
  const bool odd = order % 2 != 0;
  if (x == 0) return odd ? infinity : copysign(infinity, -x);
  if (x > 0) return (odd ? 1 : -1) * (x == infinity ? 0 : polygamma_magnitude(order, x));
  if (x == trunc(x)) return odd ? infinity : not_a_number;
  // The sum over all integers k, in two halves around the nearest pole, less the terms with k < 0.
  const double offset = x - round(x);
  const double near_half = polygamma_magnitude(order, abs(offset));
  const double far_half = polygamma_magnitude(order, 1 - abs(offset));
  const double surplus = polygamma_magnitude(order, 1 - x);
  if (odd) return math::sub(math::add(near_half, far_half), surplus);
  return math::sub(math::mul(copysign(1, offset), math::sub(far_half, near_half)), surplus);
}

}  // namespace constant

// std::lgamma writes the global `signgam`, a data race between threads.
template <RealScalar T>
constexpr T lgamma(T x) {
#if defined(__GLIBC__) && defined(__USE_MISC)
  if (!__builtin_is_constant_evaluated()) {
    int sign = 0;
    return static_cast<T>(::lgamma_r(x, &sign));
  }
#endif
  return constant::narrow<T>(constant::lgamma(x));
}

template <RealScalar T>
constexpr T digamma(T x) {
  return constant::narrow<T>(constant::digamma(x));
}

template <RealScalar T>
constexpr T polygamma(int order, T x) {
  return constant::narrow<T>(constant::polygamma(order, x));
}

}  // namespace pullback::detail::math
