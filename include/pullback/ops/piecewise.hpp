// Functions with kinks or steps. The slope at each is chosen here.
#pragma once

#include "pullback/ops/apex.hpp"
#include "pullback/ops/elementwise.hpp"

namespace pullback {
namespace detail {

// These have no rule: their derivative is absent.
struct Floor : Map<1, trait::no_derivative> {
  static constexpr const char* name = "floor";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::floor(x); }
};
struct Ceil : Map<1, trait::no_derivative> {
  static constexpr const char* name = "ceil";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::ceil(x); }
};
struct Round : Map<1, trait::no_derivative> {
  static constexpr const char* name = "round";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::round(x); }
};
struct Sign : Map<1, trait::no_derivative> {
  static constexpr const char* name = "sign";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::sign(x); }
};

// The slope at 0 is 0.
struct Abs : Map<1, trait::has_push>, Cone {
  static constexpr const char* name = "abs";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::abs(x); }
  static constexpr auto pull(auto g, auto y, auto x) { return Apex::of(g * sign(x), x, g, y); }
};

// The cotangent of an operand of `min` or `max`. Tied operands share it equally.
constexpr Value unless_beaten(Handle auto g, Value beaten, Value tied) {
  return where(decltype(g)(beaten), 0, where(decltype(g)(tied), g * 0.5, g));
}

// NaN wins in both.
struct Max : Map<2, trait::masks> {
  static constexpr const char* name = "max";
  PULLBACK_INLINE static constexpr auto apply(auto a, auto b) { return math::max(a, b); }
  static constexpr auto pull(auto g, auto /*y*/, auto a, auto b) {
    return Cotangents{{unless_beaten(g, less(a, b), equal(a, b)), unless_beaten(g, less(b, a), equal(a, b))}};
  }
};
struct Min : Map<2, trait::masks> {
  static constexpr const char* name = "min";
  PULLBACK_INLINE static constexpr auto apply(auto a, auto b) { return math::min(a, b); }
  static constexpr auto pull(auto g, auto /*y*/, auto a, auto b) {
    return Cotangents{{unless_beaten(g, less(b, a), equal(a, b)), unless_beaten(g, less(a, b), equal(a, b))}};
  }
};

// The slope at 0 is 0.
struct Relu {
  static constexpr const char* name = "relu";
  static constexpr Value of(Handle auto x) { return where(less_equal(x, 0), 0, x); }
};
// At a bound, x gets the whole cotangent.
struct Clamp {
  static constexpr const char* name = "clamp";
  static constexpr Value of(Handle auto x, Value low, Value high) {
    const auto raised = decltype(x)(where(less(x, low), low, x));
    return where(greater(raised, high), high, raised);
  }
};

}  // namespace detail

PULLBACK_DETAIL_UNARY(floor, Floor, real)
PULLBACK_DETAIL_UNARY(ceil, Ceil, real)
PULLBACK_DETAIL_UNARY(round, Round, real)
PULLBACK_DETAIL_UNARY(sign, Sign, ordered)
PULLBACK_DETAIL_BINARY(max, Max, ordered)
PULLBACK_DETAIL_BINARY(min, Min, ordered)

constexpr auto relu(const detail::Operand auto& x) {
  return detail::elementwise<detail::Relu, detail::Domain::ordered>(x);
}
constexpr auto clamp(const detail::Operand auto& x, const detail::Operand auto& low, const detail::Operand auto& high) {
  return detail::elementwise<detail::Clamp, detail::Domain::ordered>(x, low, high);
}

// After `using std::max`, these beat std's on operands of one type.
template <class Form, detail::Name Tree>
constexpr auto max(const Expr<Form, Tree>& a, const Expr<Form, Tree>& b) {
  return detail::elementwise<detail::Max, detail::Domain::ordered>(a, b);
}
template <class Form, detail::Name Tree>
constexpr auto min(const Expr<Form, Tree>& a, const Expr<Form, Tree>& b) {
  return detail::elementwise<detail::Min, detail::Domain::ordered>(a, b);
}

namespace detail::form {
constexpr auto cwiseSign(const Traced auto& x) { return pullback::sign(x); }
constexpr auto cwiseMax(const Traced auto& a, const Operand auto& b) { return pullback::max(a, b); }
constexpr auto cwiseMin(const Traced auto& a, const Operand auto& b) { return pullback::min(a, b); }
}  // namespace detail::form

}  // namespace pullback
