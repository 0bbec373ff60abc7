// Integer arithmetic on numbers and packs. Overflow throws.
#pragma once

#include <limits>

#include "pullback/kernels/pack.hpp"
#include "pullback/support/type.hpp"

namespace pullback::detail::math {

template <class V>
concept Whole = std::is_integral_v<ElementOf<V>>;

template <class T>
constexpr T saturated(bool negative) {
  return negative ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_overflow(Index a, char op, Index b, std::size_t bytes) {
  fail<LimitError>("integer", "%td %c %td overflows %zu bits; pb::cast an operand to a wider type or to double", a, op,
                   b, 8 * bytes);
}

#define PULLBACK_CHECKED(name, symbol)                                                          \
  template <Whole V>                                                                            \
  PULLBACK_INLINE constexpr V name(V a, V b) {                                                  \
    const auto one_lane = []<class T>(T x, T y) {                                               \
      T result = 0;                                                                             \
      if (__builtin_##name##_overflow(x, y, &result)) refuse_overflow(x, symbol, y, sizeof(T)); \
      return result;                                                                            \
    };                                                                                          \
    return lanewise(one_lane, a, b);                                                            \
  }
PULLBACK_CHECKED(add, '+')
PULLBACK_CHECKED(sub, '-')
PULLBACK_CHECKED(mul, '*')
#undef PULLBACK_CHECKED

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
