// Ops that keep a value, and change its element type or drop its derivative.
#pragma once

#include "pullback/ops/elementwise.hpp"

namespace pullback {
namespace detail {

template <Number T>
struct Cast {
  static constexpr const char* name = "cast";
  static constexpr Value lower(Handle auto x) {
    x = converted(x, type_of<T>);
    if constexpr (NativeNumber<T> || (std::signed_integral<T> && sizeof(T) == 8)) return x;
    else return in_range_of<T>(x);
  }
};
struct Stopped {
  static constexpr const char* name = "stop_gradient";
  static constexpr Value lower(Handle auto x) { return stop_gradient(x); }
};

}  // namespace detail

// A real number becomes an integer by rounding towards zero, saturating; NaN gives 0. An integer that T cannot hold
// throws.
template <detail::Number T, detail::Operand X>
constexpr auto cast(const X& x) {
  using namespace detail;
  return record<Cast<T>, Retyped<FormOf<X>, user_type_of<T>>>(x);
}

// x, as a constant for every derivative.
template <detail::Operand X>
constexpr auto stop_gradient(const X& x) {
  return detail::record<detail::Stopped, detail::FormOf<X>>(x);
}

}  // namespace pullback
