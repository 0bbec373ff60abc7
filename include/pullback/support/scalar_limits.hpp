// `std::numeric_limits` of a scalar that stands for a T.
#pragma once

#include <limits>

namespace pullback::detail {

// `Limits::constant(x)` makes the scalar.
template <class T, class Limits>
struct ScalarLimits : std::numeric_limits<T> {
#define PULLBACK_LIMIT(name) \
  static constexpr auto name() noexcept { return Limits::constant(std::numeric_limits<T>::name()); }
  PULLBACK_LIMIT(min)
  PULLBACK_LIMIT(max)
  PULLBACK_LIMIT(lowest)
  PULLBACK_LIMIT(epsilon)
  PULLBACK_LIMIT(round_error)
  PULLBACK_LIMIT(infinity)
  PULLBACK_LIMIT(quiet_NaN)
  PULLBACK_LIMIT(signaling_NaN)
  PULLBACK_LIMIT(denorm_min)
#undef PULLBACK_LIMIT
};

}  // namespace pullback::detail
