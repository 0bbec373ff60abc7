// Ops that keep a value, and change its element type or drop its derivative.
#pragma once

#include "pullback/ops/elementwise.hpp"

namespace pullback {
namespace detail {

template <Type type>
struct Cast {
  static constexpr const char* name = "cast";
  static constexpr Value lower(Handle auto x) { return converted(x, type); }
};
struct Stopped {
  static constexpr const char* name = "stop_gradient";
  static constexpr Value lower(Handle auto x) { return stop_gradient(x); }
};

}  // namespace detail

// A real number becomes an integer by rounding towards zero, saturating; NaN gives 0.
template <detail::Number T, detail::Operand X>
constexpr auto cast(const X& x) {
  using namespace detail;
  return record<Cast<type_of<T>>, Retyped<FormOf<X>, type_of<T>>>(x);
}

// x, as a constant for every derivative.
template <detail::Operand X>
constexpr auto stop_gradient(const X& x) {
  return detail::record<detail::Stopped, detail::FormOf<X>>(x);
}

}  // namespace pullback
