// What the standard library offers for a double, for Symbols: <cmath>, numeric_limits and streaming.
#pragma once

#include <iosfwd>

#include "pullback/generate/symbol.hpp"
#include "pullback/ops/cast.hpp"
#include "pullback/support/scalar_limits.hpp"

namespace pullback::symbolic {

#define PULLBACK_OF_ONE(name, expression)      \
  template <class T, class Mode>               \
  inline auto name(const Symbol<T, Mode>& x) { \
    return expression;                         \
  }
// The first of the two beats std::min and std::max, which would branch.
#define PULLBACK_OF_TWO(name, expression)                                           \
  template <class T, class Mode>                                                    \
  inline Symbol<T, Mode> name(const Symbol<T, Mode>& a, const Symbol<T, Mode>& b) { \
    return expression;                                                              \
  }                                                                                 \
  template <class A, class B>                                                       \
    requires(detail::SymbolOperands<A, B> && !std::same_as<A, B>)                   \
  inline auto name(const A& a, const B& b) {                                        \
    return symbolic::name(detail::SymbolIn<A, B>(a), detail::SymbolIn<A, B>(b));    \
  }
#define PULLBACK_MAP(D, ...) detail::symbolic_map<detail::D>(__VA_ARGS__)
#define PULLBACK_UNARY(name, D) PULLBACK_OF_ONE(name, PULLBACK_MAP(D, x))
#define PULLBACK_BINARY(name, D) PULLBACK_OF_TWO(name, PULLBACK_MAP(D, a, b))
#define PULLBACK_UNLESS_NAN(x, otherwise, result) PULLBACK_MAP(Where, PULLBACK_MAP(IsNan, x), otherwise, result)

// clang-format off
PULLBACK_UNARY(abs, Abs) PULLBACK_UNARY(fabs, Abs) PULLBACK_UNARY(sqrt, Sqrt) PULLBACK_UNARY(cbrt, Cbrt)
PULLBACK_UNARY(exp, Exp) PULLBACK_UNARY(expm1, Expm1) PULLBACK_UNARY(log, Log) PULLBACK_UNARY(log1p, Log1p)
PULLBACK_UNARY(log2, Log2) PULLBACK_UNARY(log10, Log10) PULLBACK_UNARY(sin, Sin) PULLBACK_UNARY(cos, Cos)
PULLBACK_UNARY(tan, Tan) PULLBACK_UNARY(asin, Asin) PULLBACK_UNARY(acos, Acos) PULLBACK_UNARY(atan, Atan)
PULLBACK_UNARY(sinh, Sinh) PULLBACK_UNARY(cosh, Cosh) PULLBACK_UNARY(tanh, Tanh) PULLBACK_UNARY(asinh, Asinh)
PULLBACK_UNARY(acosh, Acosh) PULLBACK_UNARY(atanh, Atanh) PULLBACK_UNARY(erf, Erf) PULLBACK_UNARY(erfc, Erfc)
PULLBACK_UNARY(lgamma, Lgamma) PULLBACK_UNARY(tgamma, Tgamma) PULLBACK_UNARY(floor, Floor) PULLBACK_UNARY(ceil, Ceil)
PULLBACK_UNARY(round, Round) PULLBACK_UNARY(rint, Rint) PULLBACK_UNARY(nearbyint, Rint)
PULLBACK_BINARY(pow, Pow) PULLBACK_BINARY(atan2, Atan2) PULLBACK_BINARY(hypot, Hypot) PULLBACK_BINARY(min, Min)
PULLBACK_BINARY(max, Max) PULLBACK_BINARY(fmod, Modulo<false>) PULLBACK_BINARY(remainder, Modulo<true>)

PULLBACK_OF_TWO(fmax, PULLBACK_UNLESS_NAN(a, b, PULLBACK_UNLESS_NAN(b, a, symbolic::max(a, b))))
PULLBACK_OF_TWO(fmin, PULLBACK_UNLESS_NAN(a, b, PULLBACK_UNLESS_NAN(b, a, symbolic::min(a, b))))
PULLBACK_OF_TWO(fdim, PULLBACK_MAP(Where, PULLBACK_MAP(LessEqual, a, b), 0, a - b))
PULLBACK_OF_TWO(copysign, a * (PULLBACK_MAP(UnitWithSign, a) * PULLBACK_MAP(UnitWithSign, b)))
PULLBACK_OF_ONE(exp2, symbolic::pow(2, x))
PULLBACK_OF_ONE(trunc, symbolic::copysign(symbolic::floor(symbolic::abs(x)), x))
PULLBACK_OF_ONE(signbit, PULLBACK_MAP(UnitWithSign, x) < 0)
PULLBACK_OF_ONE(isnan, x != x)
PULLBACK_OF_ONE(isinf, symbolic::abs(x) == std::numeric_limits<T>::infinity())
PULLBACK_OF_ONE(isfinite, symbolic::abs(x) < std::numeric_limits<T>::infinity())
PULLBACK_OF_ONE(isnormal, symbolic::isfinite(x) && symbolic::abs(x) >= std::numeric_limits<T>::min())
PULLBACK_OF_ONE(fpclassify, x == 0 ? FP_ZERO : symbolic::isnormal(x) ? FP_NORMAL : symbolic::isfinite(x) ? FP_SUBNORMAL
                            : symbolic::isinf(x) ? FP_INFINITE : FP_NAN)
// clang-format on
#undef PULLBACK_UNLESS_NAN
#undef PULLBACK_BINARY
#undef PULLBACK_UNARY
#undef PULLBACK_MAP
#undef PULLBACK_OF_TWO
#undef PULLBACK_OF_ONE

                                                            template <class T, class Mode>
                                                            Symbol<T, Mode> ldexp(const Symbol<T, Mode>& x,
                                                                                  int exponent) {
  return x * std::ldexp(1.0, exponent / 2) * std::ldexp(1.0, exponent - exponent / 2);
}
template <class T, class Mode>
Symbol<T, Mode> scalbn(const Symbol<T, Mode>& x, int exponent) {
  return symbolic::ldexp(x, exponent);
}
template <class T, class Mode>
Symbol<T, Mode> modf(const Symbol<T, Mode>& x, Symbol<T, Mode>* whole) {
  const Symbol<T, Mode> rest = symbolic::fmod(x, 1);
  *whole = symbolic::trunc(x);
  return rest;
}
template <class A, class B, class C>
  requires detail::SymbolOperands<A, B, C>
auto fma(const A& a, const B& b, const C& c) {
  return a * b + c;
}
template <class A, class B, class C>
  requires detail::SymbolOperands<A, B, C>
auto hypot(const A& a, const B& b, const C& c) {
  return symbolic::hypot(symbolic::hypot(detail::SymbolIn<A, B, C>(a), b), c);
}

// The library's own names. A variadic template loses to a function of the user's that has its name.
#define PULLBACK_OWN_NAME(name)                                                          \
  template <int&... barrier, class... X>                                                 \
    requires(detail::SymbolOperands<X...> && requires(X... x) { pullback::name(x...); }) \
  auto name(const X&... x) {                                                             \
    return pullback::name(x...);                                                         \
  }
// clang-format off
PULLBACK_OWN_NAME(sigmoid) PULLBACK_OWN_NAME(softplus) PULLBACK_OWN_NAME(square) PULLBACK_OWN_NAME(cube)
PULLBACK_OWN_NAME(rsqrt) PULLBACK_OWN_NAME(relu) PULLBACK_OWN_NAME(sign) PULLBACK_OWN_NAME(digamma)
PULLBACK_OWN_NAME(abs2) PULLBACK_OWN_NAME(real) PULLBACK_OWN_NAME(imag) PULLBACK_OWN_NAME(conj)
PULLBACK_OWN_NAME(stop_gradient) PULLBACK_OWN_NAME(logaddexp) PULLBACK_OWN_NAME(xlogy) PULLBACK_OWN_NAME(clamp)
// clang-format on
#undef PULLBACK_OWN_NAME

    // For messages. What is no constant has no value to show.
    template <class Char, class Traits, class T, class Mode>
    std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, const Symbol<T, Mode>& x) {
  return x.is_constant_() ? out << x.value() : out << "<symbol>";
}

}  // namespace pullback::symbolic

template <class T, class Mode>
struct std::numeric_limits<pullback::Symbol<T, Mode>>
    : pullback::detail::ScalarLimits<T, std::numeric_limits<pullback::Symbol<T, Mode>>> {
  static constexpr auto constant(T x) { return pullback::Symbol<T, Mode>::of_(Mode::fixed(double(x))); }
};
