// The functions that have no vector kernel: packs go through the scalar function, lane by lane.
#pragma once

#include "pullback/kernels/math/gamma.hpp"
#include "pullback/kernels/math/scalar.hpp"

namespace pullback::detail::math {

template <RealPack V>
V cbrt(V x) {
  return lanewise([](auto lane) { return math::cbrt(lane); }, x);
}

template <RealPack V>
V polygamma(int order, V x) {
  return lanewise([order](auto lane) { return math::polygamma(order, lane); }, x);
}

}  // namespace pullback::detail::math
