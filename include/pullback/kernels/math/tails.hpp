// The normal tail, the beta function and scaled Bessel functions on scalars, in double. Each derivative has a formula
// of its own, since far out the usual identities are differences of nearly equal terms.
#pragma once

#include "pullback/kernels/math/gamma.hpp"
#include "pullback/kernels/math/scalar.hpp"

namespace pullback::detail::math::constant {

inline constexpr double log_root_two_pi = 0.9189385332046728;
inline constexpr double inverse_root_two_pi = 0.3989422804014327;

constexpr double ndtr(double x) { return math::erfc(x * -0.7071067811865476) / 2; }

// J(k) / J(k - 1), where J(k) is the integral of u^k pdf(u - x) over u > 0; for k = 0, pdf(x) / cdf(x). They obey
// r(k + 1) = k / r(k) + x, which in the left tail is stable only downwards, as Laplace's continued fraction.
constexpr double normal_ratio(int k, double x) {
  if (x < -4) {
    double ratio = 0;
    for (int j = k + 8 + int(160 / -x); j >= (k > 0 ? k : 1); --j) ratio = j / (ratio - x);
    return k == 0 ? ratio - x : ratio;
  }
  double ratio = inverse_root_two_pi * math::exp(math::mul(x, x) / -2) / ndtr(x);
  for (int j = 0; j < k; ++j) ratio = (j == 0 ? ratio : j / ratio) + x;
  return ratio;
}

constexpr double log_ndtr(double x) {
  if (x > 0) return math::log1p(-ndtr(-x));
  if (x > -30) return math::log(ndtr(x));
  return math::mul(x, x / -2) - log_root_two_pi - math::log(normal_ratio(0, x));
}

// The large terms of Stirling's formula are cancelled by hand.
constexpr double lbeta(double a, double b) {
  if (!(a >= 0 && b >= 0)) return not_a_number;
  const double low = math::min(a, b);
  const double high = math::max(a, b);
  if (low == 0 || high == infinity) return low == 0 ? infinity : -infinity;
  if (high < 10) return math::lgamma(low) + (math::lgamma(high) - math::lgamma(low + high));
  const double rest = stirling_remainder(high) - stirling_remainder(math::add(low, high));
  const double growth = math::log1p(low / high);
  if (low < 10) return math::lgamma(low) + rest + (low - (high - 0.5) * growth) - low * math::log(low + high);
  return log_root_two_pi - math::log(high) / 2 + rest + stirling_remainder(low) -
         (low - 0.5) * math::log1p(high / low) - high * growth;
}

// x^-p - (x + b)^-p for p = 1, 2, ..., as sums of positive terms.
class PowerGaps {
 public:
  constexpr PowerGaps(double x, double b) : near_(math::div(1.0, x)), far_(1 / (x + b)), term_(near_ / (1 + x / b)) {}
  constexpr double after(int steps) {
    for (; steps > 0; --steps) gap_ = (gap_ == 0 ? 0 : gap_ * near_) + term_, term_ *= far_;
    return gap_;
  }

 private:
  double near_;
  double far_;
  double term_;
  double gap_ = 0;
};

// polygamma(order, a) - polygamma(order, a + b), by the Euler-Maclaurin formula on the differences of the terms.
constexpr double polygamma_gap(int order, double a, double b) {
  if (!(a >= 0 && b >= 0)) return not_a_number;
  if (b == 0) return 0;
  double sum = 0;
  for (; a < order + 12; a += 1) sum += PowerGaps(a, b).after(order + 1);
  PowerGaps gaps(a, b);
  sum += order == 0 ? math::log1p(b / a) : gaps.after(order) / order;
  sum += gaps.after(1) / 2;
  double factor = (order + 1) / 2.0;
  for (int k = 1; k <= 9; ++k) {
    sum += bernoulli[k - 1] * factor * gaps.after(k == 1 ? 1 : 2);
    factor *= double(order + 2 * k) * (order + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2));
  }
  for (int k = 1; k <= order; ++k) sum *= -k;
  return -sum;
}

// Derivative number d of exp(-2t) M(a, 2a, 2t), where M is Kummer's function. Its series has no negative term.
constexpr double scaled_kummer(double a, int d, double t) {
  double term = 1;
  double sum = 1;
  for (int k = 0; term > sum * 0x1p-56; ++k) sum += term *= 2 * t * (a + k) / ((2 * a + d + k) * (k + 1));
  for (int k = 0; k < d; ++k) sum *= -2 * (a + k) / (2 * a + k);
  return sum * math::exp(-2 * t);
}

// Derivative number d of exp(-|x|) I(order, x), for the orders 0 and 1. One that jumps at 0 is 0 there.
constexpr double scaled_bessel(int order, int d, double x) {
  const double t = abs(x);
  double y = 0;
  if (t < 25) {
    if (order == 0) y = scaled_kummer(0.5, d, t);
    else y = (t * scaled_kummer(1.5, d, t) + (d > 0 ? d * scaled_kummer(1.5, d - 1, t) : 0)) / 2;
  } else {
    // The asymptotic series in t^-(k + 1/2), term by term.
    double term = inverse_root_two_pi / math::sqrt(t);
    for (int j = 0; j < d; ++j) term *= -(j + 0.5) / t;
    for (int k = 1; k < 50 && !(abs(term) <= abs(y) * 0x1p-56); ++k) {
      y += term;
      term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) * (k - 0.5 + d) / (8 * k * (k - 0.5) * t);
    }
  }
  return (order + d) % 2 == 0 ? y : math::sign(x) * y;
}

}  // namespace pullback::detail::math::constant
