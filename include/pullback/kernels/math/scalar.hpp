// The functions on float and double: constant.hpp in constant evaluation, the C library at run time.
#pragma once

#include "pullback/kernels/math/constant.hpp"

namespace pullback::detail::math {

#define PULLBACK_ARITHMETIC(name, op)                                                          \
  template <class V>                                                                           \
  PULLBACK_INLINE constexpr V name(V a, V b) {                                                 \
    if constexpr (RealScalar<V>) {                                                             \
      if (__builtin_is_constant_evaluated()) return constant::narrow<V>(constant::name(a, b)); \
    }                                                                                          \
    return a op b;                                                                             \
  }
PULLBACK_ARITHMETIC(add, +)
PULLBACK_ARITHMETIC(sub, -)
PULLBACK_ARITHMETIC(mul, *)
PULLBACK_ARITHMETIC(div, /)
#undef PULLBACK_ARITHMETIC

#define PULLBACK_FROM_LIBM(name, parameters, arguments)                                          \
  template <RealScalar T>                                                                        \
  PULLBACK_INLINE constexpr T name parameters {                                                  \
    if (__builtin_is_constant_evaluated()) return constant::narrow<T>(constant::name arguments); \
    if constexpr (is_double<T>) {                                                                \
      return __builtin_##name arguments;                                                         \
    } else {                                                                                     \
      return __builtin_##name##f arguments;                                                      \
    }                                                                                            \
  }
PULLBACK_FROM_LIBM(floor, (T x), (x))
PULLBACK_FROM_LIBM(ceil, (T x), (x))
PULLBACK_FROM_LIBM(round, (T x), (x))
PULLBACK_FROM_LIBM(trunc, (T x), (x))
PULLBACK_FROM_LIBM(cbrt, (T x), (x))
PULLBACK_FROM_LIBM(exp, (T x), (x))
PULLBACK_FROM_LIBM(expm1, (T x), (x))
PULLBACK_FROM_LIBM(log, (T x), (x))
PULLBACK_FROM_LIBM(log1p, (T x), (x))
PULLBACK_FROM_LIBM(log2, (T x), (x))
PULLBACK_FROM_LIBM(log10, (T x), (x))
PULLBACK_FROM_LIBM(tan, (T x), (x))
PULLBACK_FROM_LIBM(asin, (T x), (x))
PULLBACK_FROM_LIBM(acos, (T x), (x))
PULLBACK_FROM_LIBM(atan, (T x), (x))
PULLBACK_FROM_LIBM(sinh, (T x), (x))
PULLBACK_FROM_LIBM(cosh, (T x), (x))
PULLBACK_FROM_LIBM(asinh, (T x), (x))
PULLBACK_FROM_LIBM(acosh, (T x), (x))
PULLBACK_FROM_LIBM(atanh, (T x), (x))
PULLBACK_FROM_LIBM(erf, (T x), (x))
PULLBACK_FROM_LIBM(erfc, (T x), (x))
PULLBACK_FROM_LIBM(copysign, (T x, T sign), (x, sign))
PULLBACK_FROM_LIBM(pow, (T x, T y), (x, y))
PULLBACK_FROM_LIBM(atan2, (T y, T x), (y, x))
PULLBACK_FROM_LIBM(hypot, (T x, T y), (x, y))
PULLBACK_FROM_LIBM(frexp, (T x, int* exponent), (x, exponent))
PULLBACK_FROM_LIBM(ldexp, (T x, int exponent), (x, exponent))
#undef PULLBACK_FROM_LIBM

template <RealScalar T>
PULLBACK_INLINE constexpr T abs(T x) {
  if constexpr (is_double<T>) {
    return __builtin_fabs(x);
  } else {
    return __builtin_fabsf(x);
  }
}

template <RealScalar T>
PULLBACK_INLINE constexpr bool is_nan(T x) {
  return x != x;
}

template <RealScalar T>
PULLBACK_INLINE constexpr bool is_finite(T x) {
  return __builtin_isfinite(x);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T sign(T x) {
  return x != x || x == 0 ? x : math::copysign(T{1}, x);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T min(T a, T b) {
  return a != a || a < b ? a : b;
}

template <RealScalar T>
PULLBACK_INLINE constexpr T max(T a, T b) {
  return a != a || a > b ? a : b;
}

// The C library's sqrt branches to a call that sets errno, and the values around that call lose their registers.
template <RealScalar T>
PULLBACK_INLINE constexpr T sqrt(T x) {
  if (__builtin_is_constant_evaluated()) return constant::narrow<T>(constant::sqrt(x));
#ifdef __SSE2__
  if constexpr (is_double<T>) return _mm_cvtsd_f64(_mm_sqrt_pd(_mm_set1_pd(x)));
  else return _mm_cvtss_f32(_mm_sqrt_ps(_mm_set1_ps(x)));
#else
  if constexpr (is_double<T>) return __builtin_sqrt(x);
  else return __builtin_sqrtf(x);
#endif
}

template <RealScalar T>
PULLBACK_INLINE constexpr T rsqrt(T x) {
  return math::div(T{1}, math::sqrt(x));
}

// One division costs no more than the multiplication and correction that packs use.
template <class T>
  requires(!Packed<T>)
PULLBACK_INLINE constexpr T divide_by(T x, T divisor, T /*inverse*/) {
  return math::div(x, divisor);
}

}  // namespace pullback::detail::math
