// The element-wise functions that a plain call such as `sin(x)` finds for Vars. Each gives way to a function of the
// user's that has its name.
#pragma once

#include "pullback/tape/static_call.hpp"

namespace pullback::on_tape {

// A variadic template loses to any other template, and this one to a call with explicit template arguments.
#define PULLBACK_STANDARD_NAME(name)                                                          \
  template <int&... barrier, class... X>                                                      \
    requires((detail::OnTape<X> || ...) && requires(const X&... x) { pullback::name(x...); }) \
  PULLBACK_INLINE auto name(const X&... x) {                                                  \
    return pullback::name(x...);                                                              \
  }
// clang-format off
#define PULLBACK_STANDARD_NAMES(X)                                                                                     \
  X(abs) X(sqrt) X(cbrt) X(pow) X(hypot) X(exp) X(expm1) X(log) X(log1p) X(log2) X(log10) X(sin) X(cos) X(tan) X(asin) \
  X(acos) X(atan) X(atan2) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc) X(lgamma) X(floor)        \
  X(ceil) X(round) X(isnan) X(isfinite) X(min) X(max)
// clang-format on
PULLBACK_STANDARD_NAMES(PULLBACK_STANDARD_NAME)
#undef PULLBACK_STANDARD_NAMES
#undef PULLBACK_STANDARD_NAME

// The other names are ones that users define themselves. These take a conversion, and so lose to every such function.
template <class T>
struct Converted {
  Var<T> var;
  template <class X>
    requires(detail::VarLike<X> ? std::same_as<typename detail::VarTraits<X>::Real, T> : detail::Arithmetic<X>)
  Converted(const X& x) : var(x) {}  // NOLINT(google-explicit-constructor)
};

#define PULLBACK_OWN_NAME_IN(T, name, parameters, ...)                   \
  template <int k = 0, class C = Converted<std::enable_if_t<k == 0, T>>> \
  Var<T> name parameters {                                               \
    return pullback::name(__VA_ARGS__);                                  \
  }
#define PULLBACK_OWN_NAME(name, ...) \
  PULLBACK_OWN_NAME_IN(float, name, __VA_ARGS__) PULLBACK_OWN_NAME_IN(double, name, __VA_ARGS__)
#define PULLBACK_OF_ONE(name) PULLBACK_OWN_NAME(name, (std::type_identity_t<C> x), x.var)
#define PULLBACK_OF_TWO(name) \
  PULLBACK_OWN_NAME(name, (std::type_identity_t<C> x, std::type_identity_t<C> y), x.var, y.var)
// clang-format off
PULLBACK_OF_ONE(sigmoid) PULLBACK_OF_ONE(softplus) PULLBACK_OF_ONE(square) PULLBACK_OF_ONE(cube) PULLBACK_OF_ONE(rsqrt)
PULLBACK_OF_ONE(relu) PULLBACK_OF_ONE(sign) PULLBACK_OF_ONE(digamma) PULLBACK_OF_ONE(abs2) PULLBACK_OF_ONE(real)
PULLBACK_OF_ONE(imag) PULLBACK_OF_ONE(conj) PULLBACK_OF_ONE(stop_gradient) PULLBACK_OF_TWO(logaddexp) PULLBACK_OF_TWO(xlogy)
PULLBACK_OF_ONE(log_ndtr) PULLBACK_OF_ONE(log1mexp) PULLBACK_OF_ONE(log_sigmoid) PULLBACK_OF_ONE(i0e) PULLBACK_OF_ONE(i1e)
PULLBACK_OF_TWO(lbeta)
PULLBACK_OWN_NAME(clamp, (std::type_identity_t<C> x, std::type_identity_t<C> low, std::type_identity_t<C> high), x.var, low.var, high.var)
// clang-format on
#undef PULLBACK_OF_TWO
#undef PULLBACK_OF_ONE
#undef PULLBACK_OWN_NAME
#undef PULLBACK_OWN_NAME_IN

}  // namespace pullback::on_tape
