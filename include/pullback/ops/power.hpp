// Powers and roots.
#pragma once

#include "pullback/ops/apex.hpp"
#include "pullback/ops/exponential.hpp"

namespace pullback {
namespace detail {

struct Sqrt : Costly<> {
  static constexpr const char* name = "sqrt";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::sqrt(x); }
  static constexpr auto pull(auto g, auto y, auto /*x*/) { return g * (0.5 / y); }
};
struct Rsqrt : Costly<> {
  static constexpr const char* name = "rsqrt";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::rsqrt(x); }
  static constexpr auto pull(auto g, auto y, auto /*x*/) { return g * (y * -0.5 * y * y); }
};
struct Cbrt : Costly<> {
  static constexpr const char* name = "cbrt";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::cbrt(x); }
  static constexpr auto pull(auto g, auto y, auto /*x*/) { return g / (y * y * 3); }
};

// x^p log(x)^k for a whole k, and 0 where the power is. As one op, its slopes have their limits at x = 0.
struct PowLog : Costly<3> {
  static constexpr const char* name = "pow_log";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x, V p, V k) {
    const V power = math::pow(x, p);
    return select(k == V{}, power, keeping_zero(power, math::mul(power, math::pow(math::log(x), k))));
  }
  static constexpr auto pull(auto g, auto /*y*/, auto x, auto p, auto k) {
    const auto term = [&](auto factor, auto logs) { return factor.with_mask(true) * map<PowLog>(x, p - 1, logs); };
    return Cotangents{{g * (term(p, k) + term(k, k - 1)).with_mask(false), g * map<PowLog>(x, p, k + 1)}};
  }
};

// The slope in x is 0 where p is 0, and that in p is 0 where the power is.
struct Pow : Map<2, trait::has_rewrite | trait::costly> {
  static constexpr const char* name = "pow";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x, V p) {
    if (!any(p != splat<V>(2))) return math::mul(x, x);  // for an exponent that is known only at run time
    if (!any(p != splat<V>(1))) return x;
    return math::pow(x, p);
  }
  static constexpr auto pull(auto g, auto y, auto x, auto p) {
    const auto by_x = g * (p.with_mask(true) * pow(x, p - 1)).with_mask(false);
    if (unfilled(p).is_constant()) return Cotangents{{by_x}};
    return Cotangents{{by_x, g * surrogate(y.with_mask(true) * log(x), map<PowLog>(x, p, constant(p, 1)))}};
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto x = y.input(0);
    const auto p = y.input(1);
    if (!p.is_constant()) return {};
    if (p.equals(0)) return fill(decltype(y)(constant(y, 1)), y.shape());
    return p.equals(1) ? x : p.equals(2) ? x * x : p.equals(3) ? x * x * x : p.equals(4) ? (x * x) * (x * x) : Value{};
  }
};

// The gradient at the origin is 0.
struct Hypot : Map<2, trait::costly | trait::has_push>, Cone {
  static constexpr const char* name = "hypot";
  PULLBACK_INLINE static constexpr auto apply(auto a, auto b) { return math::hypot(a, b); }
  static constexpr auto pull(auto g, auto y, auto a, auto b) {
    const auto divisor = as_divisor(y);
    return Cotangents{
        {Apex::of(g * map<GuardedDiv>(a, divisor), a, g, y), Apex::of(g * map<GuardedDiv>(b, divisor), b, g, y)}};
  }
};

struct Square {
  static constexpr const char* name = "square";
  static constexpr Value of(Handle auto x) { return x * x; }
};
struct Cube {
  static constexpr const char* name = "cube";
  static constexpr Value of(Handle auto x) { return x * x * x; }
};

}  // namespace detail

PULLBACK_DETAIL_UNARY(sqrt, Sqrt, floating)
PULLBACK_DETAIL_UNARY(rsqrt, Rsqrt, floating)
PULLBACK_DETAIL_UNARY(cbrt, Cbrt, real)
PULLBACK_DETAIL_BINARY(pow, Pow, floating)
PULLBACK_DETAIL_BINARY(hypot, Hypot, real)

constexpr auto square(const detail::Operand auto& x) {
  return detail::elementwise<detail::Square, detail::Domain::numbers>(x);
}
constexpr auto cube(const detail::Operand auto& x) {
  return detail::elementwise<detail::Cube, detail::Domain::numbers>(x);
}

namespace detail::form {
constexpr auto cwiseSqrt(const Traced auto& x) { return pullback::sqrt(x); }
}  // namespace detail::form

}  // namespace pullback
