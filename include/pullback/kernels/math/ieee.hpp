// The IEEE formats, and arithmetic on them that is a constant expression for every argument.
//
// Compilers refuse overflow, division by zero and invalid operations in constant evaluation, so the functions in
// `constant` foresee them and return the infinity or NaN themselves. They work in double; `narrow` rounds to float.
#pragma once

#include <cstdint>
#include <type_traits>

#include "pullback/kernels/pack.hpp"

namespace pullback::detail::math {

template <class T>
concept RealScalar = std::is_same_v<T, double> || std::is_same_v<T, float>;
template <class V>
concept RealPack = Packed<V> && RealScalar<ElementOf<V>>;
template <class V>
concept Real = RealScalar<ElementOf<V>>;

template <class V>
inline constexpr bool is_double = std::is_same_v<ElementOf<V>, double>;

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

inline constexpr double infinity = __builtin_inf();
inline constexpr double not_a_number = __builtin_nan("");
inline constexpr double pi = 3.141592653589793;
inline constexpr double two_over_root_pi = 1.1283791670955126;

namespace constant {

constexpr bool sign_bit(double x) { return __builtin_bit_cast(std::int64_t, x) < 0; }
constexpr double abs(double x) { return __builtin_fabs(x); }
constexpr double copysign(double magnitude, double sign) { return __builtin_copysign(magnitude, sign); }
constexpr bool is_finite(double x) { return x == x && x != infinity && x != -infinity; }

template <RealScalar T>
constexpr T narrow(double x) {
  if constexpr (!is_double<T>) {
    if (x != x) return __builtin_nanf("");
    if (abs(x) >= 0x1.ffffffp127) return x < 0 ? -__builtin_inff() : __builtin_inff();
  }
  return static_cast<T>(x);
}

// 2^n, for -1022 <= n <= 1023.
constexpr double power_of_two(int n) { return __builtin_bit_cast(double, static_cast<std::uint64_t>(n + 1023) << 52); }

constexpr double frexp(double x, int* exponent) {
  *exponent = 0;
  if (x == 0 || !is_finite(x)) return x;
  const bool subnormal = abs(x) < 0x1p-1022;
  const auto bits = __builtin_bit_cast(std::uint64_t, subnormal ? x * 0x1p54 : x);
  *exponent = static_cast<int>((bits >> 52) & 0x7ff) - (subnormal ? 1076 : 1022);
  return __builtin_bit_cast(double, (bits & 0x800fffffffffffff) | 0x3fe0000000000000);
}

constexpr double ldexp(double x, int n) {
  if (x == 0 || !is_finite(x)) return x;
  int own = 0;
  const double fraction = frexp(x, &own);
  if (n > 1024 - own) return copysign(infinity, x);
  if (n < -1075 - own) return copysign(0, x);
  // The first product is exact, so a subnormal result is rounded once.
  const int total = own + n;
  return fraction * power_of_two(total / 2) * power_of_two(total - total / 2);
}

constexpr double add(double a, double b) {
  if (a != a || b != b) return not_a_number;
  if (abs(a) < 1e300 && abs(b) < 1e300) return a + b;
  if (abs(a) == infinity) return a == -b ? not_a_number : a;
  if (abs(b) == infinity) return b;
  return abs(a / 2 + b / 2) >= 0x1p1023 ? copysign(infinity, a) : a + b;
}

constexpr double sub(double a, double b) { return b != b ? b : add(a, -b); }

constexpr double mul(double a, double b) {
  if (a != a || b != b) return not_a_number;
  if (abs(a) < 1e150 && abs(b) < 1e150) return a * b;
  const double overflow = sign_bit(a) == sign_bit(b) ? infinity : -infinity;
  if (!is_finite(a) || !is_finite(b)) return a == 0 || b == 0 ? not_a_number : overflow;
  int ea = 0;
  int eb = 0;
  const double fraction = frexp(a, &ea) * frexp(b, &eb);
  return is_finite(ldexp(fraction, ea + eb)) ? a * b : overflow;
}

constexpr double div(double a, double b) {
  if (a != a || b != b) return not_a_number;
  if (abs(a) < 1e150 && abs(b) > 1e-150) return a / b;
  const double overflow = sign_bit(a) == sign_bit(b) ? infinity : -infinity;
  if (b == 0) return a == 0 ? not_a_number : overflow;
  if (!is_finite(a)) return is_finite(b) ? overflow : not_a_number;
  int ea = 0;
  int eb = 0;
  const double fraction = frexp(a, &ea) / frexp(b, &eb);
  return is_finite(ldexp(fraction, ea - eb)) ? a / b : overflow;
}

constexpr double trunc(double x) {
  return x == x && abs(x) < 0x1p52 ? copysign(static_cast<double>(static_cast<std::int64_t>(x)), x) : x;
}
constexpr double floor(double x) { return x == x && trunc(x) > x ? trunc(x) - 1 : trunc(x); }
constexpr double ceil(double x) { return x == x && trunc(x) < x ? trunc(x) + 1 : trunc(x); }
constexpr double round(double x) { return x == x ? trunc(x + copysign(0.49999999999999994, x)) : x; }

// An unevaluated sum of two doubles, for the few steps that need more than 53 bits (Dekker, 1971).
struct Wide {
  double high;
  double low;
};

constexpr Wide exact_sum(double a, double b) {
  const double sum = a + b;
  const double part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

constexpr Wide exact_product(double a, double b) {
  const double product = a * b;
  // Where the compiler may contract the formula below, it would break it.
  if (has_fma && !__builtin_is_constant_evaluated()) return {product, __builtin_fma(a, b, -product)};
  const double a1 = a * 134217729 - (a * 134217729 - a);
  const double b1 = b * 134217729 - (b * 134217729 - b);
  return {product, (a1 * b1 - product) + a1 * (b - b1) + (a - a1) * b1 + (a - a1) * (b - b1)};
}

constexpr Wide wide_sum(Wide a, Wide b) {
  const Wide sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + a.low + b.low);
}

constexpr Wide wide_product(Wide a, Wide b) {
  const Wide product = exact_product(a.high, b.high);
  return {product.high, product.low + (a.high * b.low + a.low * b.high)};
}

constexpr double rounded(Wide a) { return a.high + a.low; }

}  // namespace constant
}  // namespace pullback::detail::math
