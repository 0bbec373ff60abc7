// The elementary functions in constant evaluation: argument reduction and short series, in double.
//
// Each function deals with NaN, infinities and overflow before it computes (see ieee.hpp). All can also be called at
// run time, which is how the tests sweep them.
#pragma once

#include <cstdint>

#include "pullback/kernels/math/ieee.hpp"

namespace pullback::detail::math::constant {

inline constexpr Wide ln2{0.6931471805599453, 2.3190468138462996e-17};
inline constexpr Wide log2_e{1.4426950408889634, 2.0355273740931033e-17};
inline constexpr Wide log10_e{0.4342944819032518, 1.098319650216765e-17};
inline constexpr Wide half_pi{1.5707963267948966, 6.123233995736766e-17};
// ln 2 with a head of 32 bits, whose product with an exponent is exact.
inline constexpr Wide split_ln2{0x1.62e42fee00000p-1, 1.9082149292705877e-10};

// Roots

constexpr double sqrt(double x) {
  if (x != x || x == 0 || x == infinity) return x;
  if (x < 0) return not_a_number;
  int e = 0;
  double m = frexp(x, &e);
  if (e % 2 != 0) m *= 2;
  double root = (1 + m) / 2;
  for (int i = 0; i < 4; ++i) root = (root + m / root) / 2;
  const Wide square = exact_product(root, root);
  return (root + ((m - square.high) - square.low) / (2 * root)) * power_of_two(e >> 1);
}

constexpr double cbrt(double x) {
  if (x == 0 || !is_finite(x)) return x;
  int e = 0;
  double m = frexp(abs(x), &e);
  m *= power_of_two(e % 3);
  double root = (2 + m) / 3;
  for (int i = 0; i < 7; ++i) root -= (root - m / (root * root)) / 3;
  const Wide cube = wide_product(exact_product(root, root), {root, 0});
  return copysign((root + ((m - cube.high) - cube.low) / (3 * root * root)) * power_of_two(e / 3), x);
}

constexpr double hypot(double x, double y) {
  if (abs(x) == infinity || abs(y) == infinity) return infinity;
  if (x != x || y != y) return not_a_number;
  int e = 0;
  const double large = frexp(abs(x) > abs(y) ? x : y, &e);
  const double small = ldexp(abs(x) > abs(y) ? y : x, -e);
  return ldexp(sqrt(large * large + small * small), e);
}

// Exponentials and logarithms

// e^x = 2^exponent * (1 + excess).
struct ExpParts {
  int exponent;
  double excess;
};

constexpr ExpParts exp_parts(Wide x) {
  const int k = static_cast<int>(x.high * log2_e.high + (x.high < 0 ? -0.5 : 0.5));
  const Wide r = exact_sum(x.high - k * split_ln2.high, x.low - k * split_ln2.low);
  double series = 1;
  for (int n = 14; n > 2; --n) series = 1 + series * r.high / n;
  return {k, r.high + (r.low + r.high * r.high * series / 2)};
}

// factor * e^x, rounded into the range of double only at the end.
constexpr double scaled_exp(double factor, Wide x) {
  if (abs(x.high) > 800) return x.high < 0 ? 0 : infinity;
  const ExpParts parts = exp_parts(x);
  return ldexp(factor + factor * parts.excess, parts.exponent);
}

constexpr double exp(double x) { return x != x ? x : scaled_exp(1, {x, 0}); }

constexpr double expm1(double x) {
  if (x != x || x == 0) return x;
  if (abs(x) > 40) return exp(x) - 1;
  const ExpParts parts = exp_parts({x, 0});
  const double scale = power_of_two(parts.exponent);
  return (scale - 1) + scale * parts.excess;
}

// x = 2^exponent * (1 + excess), with 1 + excess between sqrt(1/2) and sqrt(2).
constexpr ExpParts log_parts(double x) {
  int e = 0;
  const double m = frexp(x, &e);
  return m < 0.7071067811865476 ? ExpParts{e - 1, 2 * m - 1} : ExpParts{e, m - 1};
}

// log(1 + f) = 2 atanh(s) = 2 s (1 + z / 3 + z^2 / 5 + ...) with s = f / (2 + f) and z = s^2. This is 1/5 + z/7 + ...
constexpr double atanh_tail(double z) {
  double series = 0;
  for (int n = 27; n > 3; n -= 2) series = 1.0 / n + z * series;
  return series;
}

constexpr bool has_finite_log(double x) { return is_finite(x) && x > 0; }
constexpr double special_log(double x) { return x == 0 ? -infinity : x == infinity ? x : not_a_number; }

// To about 64 bits, as `pow` needs.
constexpr Wide wide_log(double x) {
  const auto [e, f] = log_parts(x);
  const Wide divisor = exact_sum(2, f);
  Wide s{f / divisor.high, 0};
  const Wide back = wide_product(s, divisor);
  s.low = ((f - back.high) - back.low) / divisor.high;
  const Wide z = wide_product(s, s);
  const Wide series = wide_sum({0.3333333333333333, 1.850371707708594e-17}, {z.high * atanh_tail(z.high), 0});
  const Wide half = wide_sum(s, wide_product(wide_product(s, z), series));
  return wide_sum(exact_sum(e * split_ln2.high, e * split_ln2.low), {2 * half.high, 2 * half.low});
}

constexpr double log(double x) {
  if (!has_finite_log(x)) return special_log(x);
  const auto [e, f] = log_parts(x);
  const double s = f / (2 + f);
  const double z = s * s;
  // 2 s = f - s f leaves the exact f as the leading term.
  return e * split_ln2.high + (f - (s * (f - 2 * z * (1.0 / 3 + z * atanh_tail(z))) - e * split_ln2.low));
}

constexpr double log2(double x) {
  return has_finite_log(x) ? rounded(wide_product(wide_log(x), log2_e)) : special_log(x);
}

constexpr double log10(double x) {
  return has_finite_log(x) ? rounded(wide_product(wide_log(x), log10_e)) : special_log(x);
}

constexpr double log1p(double x) {
  if (x != x || abs(x) < 0x1p-54) return x;
  if (x <= -1 || x > 0x1p60) return log(1 + x);
  const Wide sum = exact_sum(1, x);
  return log(sum.high) + sum.low / sum.high;
}

constexpr double pow(double x, double y) {
  if (y == 0 || x == 1) return 1;
  if (x != x || y != y) return not_a_number;
  const bool whole = trunc(y) == y;
  if (x < 0 && !whole && is_finite(x)) return not_a_number;
  const double sign = sign_bit(x) && whole && trunc(y / 2) != y / 2 ? -1 : 1;
  if (x == -1) return sign;
  if (x == 0 || !is_finite(x) || abs(y) > 0x1p70) return copysign((abs(x) > 1) == (y > 0) ? infinity : 0, sign);
  // Squaring gives the exact result where there is one, as for 3^4.
  if (whole && abs(y) <= 64 && abs(x) > 0x1p-12 && abs(x) < 0x1p12) {
    Wide power{1, 0};
    Wide base{x, 0};
    for (int n = static_cast<int>(abs(y)); n > 0; n /= 2) {
      if (n % 2 != 0) power = wide_product(power, base);
      if (n > 1) base = wide_product(base, base);
    }
    return y > 0 ? rounded(power) : 1 / rounded(power);
  }
  if (y == 0.5) return sqrt(x);
  return copysign(scaled_exp(1, wide_product(wide_log(abs(x)), {y, 0})), sign);
}

// Hyperbolic functions

constexpr double sinh(double x) {
  if (x != x) return x;
  if (abs(x) > 20) return copysign(scaled_exp(0.5, {abs(x), 0}), x);
  const double t = expm1(abs(x));
  return copysign((t + t / (t + 1)) / 2, x);
}

constexpr double cosh(double x) {
  if (x != x) return x;
  const double half = scaled_exp(0.5, {abs(x), 0});
  return half + 0.25 / half;
}

constexpr double asinh(double x) {
  if (x != x) return x;
  const double a = abs(x);
  return copysign(a > 0x1p28 ? log(a) + ln2.high : log1p(a + a * a / (1 + sqrt(1 + a * a))), x);
}

constexpr double acosh(double x) {
  if (x != x || x < 1) return not_a_number;
  return x > 0x1p28 ? log(x) + ln2.high : log1p((x - 1) + sqrt((x - 1) * (x + 1)));
}

constexpr double atanh(double x) {
  if (x != x || abs(x) > 1) return not_a_number;
  return copysign(log1p(div(2 * abs(x), 1 - abs(x))) / 2, x);
}

// Circular functions

// The binary digits of 2 / pi, after two words of zeros.
inline constexpr std::uint64_t two_over_pi_words[] = {0,
                                                      0,
                                                      0xa2f9836e4e441529,
                                                      0xfc2757d1f534ddc0,
                                                      0xdb6295993c439041,
                                                      0xfe5163abdebbc561,
                                                      0xb7246e3a424dd2e0,
                                                      0x06492eea09d1921c,
                                                      0xfe1deb1cb129a73e,
                                                      0xe88235f52ebb4484,
                                                      0xe99c7026b45f7e41,
                                                      0x3991d639835339f4,
                                                      0x9c845f8bbdf9283b,
                                                      0x1ff897ffde05980f,
                                                      0xef2f118b5a0a6d1f,
                                                      0x6d367ecf27cb09b7,
                                                      0x4f463f669e5fea2d,
                                                      0x7527bac7ebe5f17b,
                                                      0x3d0739f78a5292ea,
                                                      0x6bfb5fb11f8d5d08,
                                                      0x56033046fc7b6bab};

// The 64 digits of 2 / pi that follow the first `skipped` after the point.
constexpr std::uint64_t two_over_pi_digits(int skipped) {
  const int word = (skipped + 128) / 64;
  const int shift = (skipped + 128) % 64;
  return (two_over_pi_words[word] << shift) | (two_over_pi_words[word + 1] >> 1 >> (63 - shift));
}

constexpr std::uint64_t high_product(std::uint64_t a, std::uint64_t b) {
  const std::uint64_t first = (a >> 32) * (b & 0xffffffff) + ((a & 0xffffffff) * (b & 0xffffffff) >> 32);
  const std::uint64_t second = (a & 0xffffffff) * (b >> 32) + (first & 0xffffffff);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

// An angle as quadrant * pi / 2 + rest, modulo 2 pi, with |rest| <= pi / 4.
struct Angle {
  unsigned quadrant;
  Wide rest;
};

// Payne and Hanek's reduction of a finite x >= 0: only 192 digits of 2 / pi matter to x * 2 / pi modulo 4.
constexpr Angle reduce_angle(double x) {
  if (x <= pi / 4) return {0, {x, 0}};
  int e = 0;
  const auto m = static_cast<std::uint64_t>(frexp(x, &e) * 0x1p53);
  const std::uint64_t middle_digits = two_over_pi_digits(e + 9);
  const std::uint64_t carried = high_product(m, two_over_pi_digits(e + 73));
  const std::uint64_t low = m * middle_digits + carried;
  const std::uint64_t high = m * two_over_pi_digits(e - 55) + high_product(m, middle_digits) + (low < carried ? 1 : 0);
  // Two bits of quadrant, then a signed fraction in pieces that a double holds exactly.
  const Wide leading = exact_sum(static_cast<double>(static_cast<std::int64_t>(high << 2) >> 11) * 0x1p-53,
                                 static_cast<double>(((high & 0x1ff) << 44) | (low >> 20)) * 0x1p-106);
  const Wide fraction = exact_sum(leading.high, leading.low + static_cast<double>(low & 0xfffff) * 0x1p-126);
  return {static_cast<unsigned>((high >> 61) + 1) / 2, wide_product(fraction, half_pi)};
}

constexpr double sine_of(unsigned quadrant, Wide rest) {
  const double r = rest.high;
  const double z = r * r;
  const bool cosine = quadrant % 2 != 0;
  double series = 1;
  for (int n = cosine ? 18 : 19; n > 3; n -= 2) series = 1 - series * z / (n * (n - 1));
  const double value = cosine ? 1 - (z * series / 2 + r * rest.low) : r + (rest.low * (1 - z / 2) - r * z * series / 6);
  return quadrant % 4 < 2 ? value : -value;
}

constexpr double sin(double x) {
  if (!is_finite(x)) return not_a_number;
  const Angle angle = reduce_angle(abs(x));
  return copysign(1, x) * sine_of(angle.quadrant, angle.rest);
}

constexpr double cos(double x) {
  if (!is_finite(x)) return not_a_number;
  const Angle angle = reduce_angle(abs(x));
  return sine_of(angle.quadrant + 1, angle.rest);
}

constexpr double tan(double x) {
  if (!is_finite(x)) return not_a_number;
  const Angle angle = reduce_angle(abs(x));
  return copysign(1, x) * sine_of(angle.quadrant, angle.rest) / sine_of(angle.quadrant + 1, angle.rest);
}

constexpr double atan(double x) {
  if (x != x) return x;
  // atan(a) = eighths * pi / 4 + atan(t), with |t| <= 1/2.
  const double a = abs(x);
  const double eighths = a > 2 ? 2 : a > 0.5 ? 1 : 0;
  const double t = a > 2 ? -1 / a : a > 0.5 ? (a - 1) / (a + 1) : a;
  double series = 0;
  for (int n = 55; n > 1; n -= 2) series = 1.0 / n - t * t * series;
  return copysign(eighths / 2 * half_pi.high + (t + (eighths / 2 * half_pi.low - t * t * t * series)), x);
}

constexpr double atan2(double y, double x) {
  if (x != x || y != y) return not_a_number;
  const double angle = y == 0 ? 0 : abs(x) == abs(y) ? pi / 4 : atan(div(abs(y), abs(x)));
  return copysign(sign_bit(x) ? pi - (angle - 2 * half_pi.low) : angle, y);
}

constexpr double asin(double x) {
  if (x != x || abs(x) > 1) return not_a_number;
  return atan2(x, sqrt(abs(x) < 0.5 ? 1 - x * x : (1 - x) * (1 + x)));
}

constexpr double acos(double x) { return x != x || abs(x) > 1 ? not_a_number : atan2(sqrt((1 - x) * (1 + x)), x); }

// Error functions

constexpr double erf_near_zero(double x) {
  double series = 0;
  for (int n = 19; n > 0; --n) series = -x * x / n * (1.0 / (2 * n + 1) + series);
  return x + x * (0.1283791670955126 + two_over_root_pi * series);
}

// e^(-k^2 / 4) for k = 1, 2, ...
inline constexpr double gaussian_nodes[] = {0.7788007830714049,     0.36787944117144233,    0.10539922456186433,
                                            0.01831563888873418,    0.0019304541362277093,  0.00012340980408667956,
                                            4.785117392129009e-06,  1.1253517471925912e-07, 1.6052280551856116e-09,
                                            1.3887943864964021e-11, 7.287724095819692e-14,  2.3195228302435696e-16,
                                            4.4777324417183015e-19};

// For x >= 1/2: the trapezoidal rule with step 1/2 on erfc(x) = x / pi * integral of e^(-x^2 - t^2) / (x^2 + t^2),
// less the residue at the poles (Chiarella and Reichel, 1968). Its error is about e^(-4 pi^2).
constexpr double erfc_tail(double x) {
  if (x > 28) return 0;
  double sum = 0;
  for (int k = 13; k > 0; --k) sum += gaussian_nodes[k - 1] / (k * k / 4.0 + x * x);
  return scaled_exp((0.5 / x + x * sum) / pi, exact_product(-x, x)) - (x < 2 * pi ? 2 / expm1(4 * pi * x) : 0);
}

constexpr double erf(double x) {
  if (x != x) return x;
  return abs(x) < 1 ? erf_near_zero(x) : copysign(1 - erfc_tail(abs(x)), x);
}

constexpr double erfc(double x) {
  if (x != x) return x;
  return abs(x) < 0.5 ? 1 - erf_near_zero(x) : x > 0 ? erfc_tail(x) : 2 - erfc_tail(-x);
}

}  // namespace pullback::detail::math::constant
