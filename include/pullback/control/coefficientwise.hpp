// Eigen's `unaryExpr` and `binaryExpr`, as a map over the elements.
#pragma once

#include "pullback/control/scan.hpp"
#include "pullback/ops/tensor/layout.hpp"

namespace pullback::detail {

struct Unrolling {
  static constexpr const char* name = "unaryExpr";
  template <Handle V>
  static constexpr Value lower(V like, V x) {
    return reshape_unchecked(V(conform(x, like.shape())), {size_of(like)});
  }
};
struct RollingUp {
  static constexpr const char* name = "unaryExpr";
  static constexpr Value lower(Handle auto like, Handle auto all) { return reshape_unchecked(all, like.shape()); }
};

template <class X, class... More>
constexpr auto by_coefficients(const auto& fn, const X& x, const More&... more) {
  const auto unrolled = [&]<class T>(const T& one) {
    return record<Unrolling, form::Dense<FormOf<T>::type, Kind::matrix, dynamic, 1>>(x, one);
  };
  const auto all = pullback::map(fn, unrolled(x), unrolled(more)...);
  return record<RollingUp, Retyped<FormOf<X>, FormOf<decltype(all)>::type>>(x, all);
}

namespace form {
constexpr auto unaryExpr(const Traced auto& x, const auto& fn) { return by_coefficients(fn, x); }
constexpr auto binaryExpr(const Traced auto& a, const Operand auto& b, const auto& fn) {
  return by_coefficients(fn, a, b);
}
}  // namespace form

}  // namespace pullback::detail
