// The functions on std::complex, at run time: the standard library's where it has one, else a stable formula.
#pragma once

#include "pullback/kernels/math/scalar_circular.hpp"

namespace pullback::detail::math {

template <class Z>
concept ComplexScalar = RealScalar<typename Z::value_type> && requires(Z z) { Z(z.real(), z.imag()); };

// The standard functions are found by argument-dependent lookup, which spares this header the cost of <complex>.
// The deleted declaration hides our own function of that name.
#define PULLBACK_FROM_STD(name)      \
  namespace standard {               \
  void name() = delete;              \
  template <class... Z>              \
  auto call_##name(Z... z) {         \
    return name(z...);               \
  }                                  \
  }                                  \
  template <ComplexScalar Z>         \
  Z name(Z z) {                      \
    return standard::call_##name(z); \
  }
PULLBACK_FROM_STD(sqrt)
PULLBACK_FROM_STD(exp)
PULLBACK_FROM_STD(log)
PULLBACK_FROM_STD(log10)
PULLBACK_FROM_STD(sin)
PULLBACK_FROM_STD(cos)
PULLBACK_FROM_STD(tan)
PULLBACK_FROM_STD(asin)
PULLBACK_FROM_STD(acos)
PULLBACK_FROM_STD(atan)
PULLBACK_FROM_STD(sinh)
PULLBACK_FROM_STD(cosh)
PULLBACK_FROM_STD(tanh)
PULLBACK_FROM_STD(asinh)
PULLBACK_FROM_STD(acosh)
PULLBACK_FROM_STD(atanh)
#undef PULLBACK_FROM_STD

// Clang cannot run libstdc++ 12's complex operators in a constant expression.
template <ComplexScalar Z>
PULLBACK_INLINE constexpr Z add(Z a, Z b) {
  return Z(a.real() + b.real(), a.imag() + b.imag());
}
template <ComplexScalar Z>
PULLBACK_INLINE constexpr Z sub(Z a, Z b) {
  return Z(a.real() - b.real(), a.imag() - b.imag());
}
template <ComplexScalar Z>
PULLBACK_INLINE constexpr Z mul(Z a, Z b) {
  if (!__builtin_is_constant_evaluated()) return a * b;
  return Z(a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real());
}

template <ComplexScalar Z>
constexpr bool is_nan(Z z) {
  return math::is_nan(z.real()) || math::is_nan(z.imag());
}

template <ComplexScalar Z>
constexpr bool is_finite(Z z) {
  return math::is_finite(z.real()) && math::is_finite(z.imag());
}

template <ComplexScalar Z>
Z rsqrt(Z z) {
  return Z(1) / math::sqrt(z);
}

template <ComplexScalar Z>
Z log2(Z z) {
  return math::log(z) * static_cast<typename Z::value_type>(constant::log2_e.high);
}

template <ComplexScalar Z>
Z pow(Z base, Z exponent) {
  if (exponent == Z(0)) return Z(1);
  if (base == Z(0) && exponent.real() > 0) return Z(0);
  return math::exp(exponent * math::log(base));
}

// e^x cos y - 1 = expm1(x) cos y - 2 sin^2(y / 2).
template <ComplexScalar Z>
Z expm1(Z z) {
  if (!(math::abs(z.real()) < 1)) return math::exp(z) - Z(1);
  const auto half = math::sin(z.imag() / 2);
  return Z(math::expm1(z.real()) * math::cos(z.imag()) - 2 * half * half, math::exp(z.real()) * math::sin(z.imag()));
}

// |1 + z|^2 = 1 + x (2 + x) + y^2.
template <ComplexScalar Z>
Z log1p(Z z) {
  const auto x = z.real();
  const auto y = z.imag();
  if (!(2 * math::abs(x) < 1 && math::abs(y) < 1)) return math::log(Z(1 + x, y));
  return Z(math::log1p(x * (2 + x) + y * y) / 2, math::atan2(y, 1 + x));
}

template <ComplexScalar Z>
Z sigmoid(Z z) {
  const Z decay = math::exp(z.real() < 0 ? z : -z);
  return (z.real() < 0 ? decay : Z(1)) / (Z(1) + decay);
}

template <ComplexScalar Z>
Z sigmoid_slope(Z z) {
  const Z decay = math::exp(z.real() < 0 ? z : -z);
  return decay / ((Z(1) + decay) * (Z(1) + decay));
}

template <ComplexScalar Z>
Z tanh_slope(Z z) {
  return math::sigmoid_slope(z + z) * static_cast<typename Z::value_type>(4);
}

// The principal value of log(1 + e^z).
template <ComplexScalar Z>
Z softplus(Z z) {
  if (z.real() < 0) return math::log1p(math::exp(z));
  const Z unwrapped = z + math::log1p(math::exp(-z));
  return Z(unwrapped.real(), math::atan2(math::sin(unwrapped.imag()), math::cos(unwrapped.imag())));
}

}  // namespace pullback::detail::math
