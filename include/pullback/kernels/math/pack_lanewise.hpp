// The functions that have no vector kernel: packs go through the scalar function, lane by lane.
#pragma once

#include "pullback/kernels/math/gamma.hpp"
#include "pullback/kernels/math/scalar.hpp"

namespace pullback::detail::math {

#define PULLBACK_LANEWISE(name)                                                    \
  template <RealPack V, class... Rest>                                             \
  V name(V x, Rest... rest) {                                                      \
    return lanewise([](auto... lane) { return math::name(lane...); }, x, rest...); \
  }
PULLBACK_LANEWISE(cbrt)
PULLBACK_LANEWISE(exp)
PULLBACK_LANEWISE(expm1)
PULLBACK_LANEWISE(log)
PULLBACK_LANEWISE(log1p)
PULLBACK_LANEWISE(log2)
PULLBACK_LANEWISE(log10)
PULLBACK_LANEWISE(pow)
PULLBACK_LANEWISE(sin)
PULLBACK_LANEWISE(cos)
PULLBACK_LANEWISE(tan)
PULLBACK_LANEWISE(asin)
PULLBACK_LANEWISE(acos)
PULLBACK_LANEWISE(atan)
PULLBACK_LANEWISE(atan2)
PULLBACK_LANEWISE(sinh)
PULLBACK_LANEWISE(cosh)
PULLBACK_LANEWISE(tanh)
PULLBACK_LANEWISE(asinh)
PULLBACK_LANEWISE(acosh)
PULLBACK_LANEWISE(atanh)
PULLBACK_LANEWISE(erf)
PULLBACK_LANEWISE(erfc)
PULLBACK_LANEWISE(lgamma)
PULLBACK_LANEWISE(digamma)
PULLBACK_LANEWISE(hypot)
PULLBACK_LANEWISE(sigmoid)
PULLBACK_LANEWISE(softplus)
PULLBACK_LANEWISE(logaddexp)
PULLBACK_LANEWISE(tanh_slope)
PULLBACK_LANEWISE(sigmoid_slope)
#undef PULLBACK_LANEWISE

template <RealPack V>
V polygamma(int order, V x) {
  return lanewise([order](auto lane) { return math::polygamma(order, lane); }, x);
}

template <RealPack V>
SinCos<V> sincos(V x) {
  return {math::sin(x), math::cos(x)};
}

}  // namespace pullback::detail::math
