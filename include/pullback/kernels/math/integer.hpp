// Integer arithmetic on numbers and packs. It saturates, so that a size too large to count is refused and never wraps.
#pragma once

#include <limits>

#include "pullback/kernels/pack.hpp"

namespace pullback::detail::math {

template <class V>
concept Whole = std::is_integral_v<ElementOf<V>>;

template <class T>
constexpr T saturated(bool negative) {
  return negative ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
}

template <Whole V>
PULLBACK_INLINE constexpr V add(V a, V b) {
  return lanewise([]<class T>(T x, T y) { return __builtin_add_overflow(x, y, &x) ? saturated<T>(y < 0) : x; }, a, b);
}
template <Whole V>
PULLBACK_INLINE constexpr V sub(V a, V b) {
  return lanewise([]<class T>(T x, T y) { return __builtin_sub_overflow(x, y, &x) ? saturated<T>(y > 0) : x; }, a, b);
}
template <Whole V>
PULLBACK_INLINE constexpr V mul(V a, V b) {
  const auto one_lane = []<class T>(T x, T y) {
    T product = 0;
    return __builtin_mul_overflow(x, y, &product) ? saturated<T>((x < 0) != (y < 0)) : product;
  };
  return lanewise(one_lane, a, b);
}
template <Whole V>
PULLBACK_INLINE constexpr V min(V a, V b) {
  return select(a < b, a, b);
}
template <Whole V>
PULLBACK_INLINE constexpr V max(V a, V b) {
  return select(a > b, a, b);
}
template <Whole V>
PULLBACK_INLINE constexpr V abs(V x) {
  return math::max(x, math::sub(V{}, x));
}
template <Whole V>
PULLBACK_INLINE constexpr V sign(V x) {
  return math::min(math::max(x, splat<V>(-1)), splat<V>(1));
}

// Rounds towards zero. NaN gives 0.
template <class To, class From>
constexpr To to_integer(From x) {
  constexpr auto lowest = static_cast<From>(std::numeric_limits<To>::min());
  return x != x                                 ? 0
         : x <= lowest                          ? saturated<To>(true)
         : x > -(lowest + 1) || x + lowest >= 0 ? saturated<To>(false)
                                                : To(x);
}

}  // namespace pullback::detail::math
