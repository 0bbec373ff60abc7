// Exponentials, logarithms and the logistic family.
#pragma once

#include <numbers>

#include "pullback/ops/elementwise.hpp"

namespace pullback {
namespace detail {

template <int Arity = 1>
using Costly = Map<Arity, trait::costly>;

struct Exp : Costly<> {
  static constexpr const char* name = "exp";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::exp(x); }
  static constexpr auto pull(auto g, auto y, auto /*x*/) { return g * y; }
};
struct Expm1 : Costly<> {
  static constexpr const char* name = "expm1";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::expm1(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * exp(x); }  // y + 1 would cancel.
};
struct Log : Costly<> {
  static constexpr const char* name = "log";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::log(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g / x; }
};
struct Log1p : Costly<> {
  static constexpr const char* name = "log1p";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::log1p(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g / (1 + x); }
};
struct Log2 : Costly<> {
  static constexpr const char* name = "log2";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::log2(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * std::numbers::log2e / x; }
};
struct Log10 : Costly<> {
  static constexpr const char* name = "log10";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::log10(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * std::numbers::log10e / x; }
};

struct SigmoidSlope;

// y (1 - y) would lose the tails, so the slope is an op.
struct Sigmoid : Costly<> {
  static constexpr const char* name = "sigmoid";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::sigmoid(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * map<SigmoidSlope>(x); }
};
struct SigmoidSlope : Costly<> {
  static constexpr const char* name = "sigmoid_slope";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::sigmoid_slope(x); }
  static constexpr auto pull(auto g, auto y, auto x) { return g * (y * tanh(x * -0.5)); }
};
struct Softplus : Costly<> {
  static constexpr const char* name = "softplus";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::softplus(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * sigmoid(x); }
};

// Equal infinities share the cotangent.
struct LogAddExp : Costly<2> {
  static constexpr const char* name = "logaddexp";
  PULLBACK_INLINE static constexpr auto apply(auto a, auto b) { return math::logaddexp(a, b); }
  static constexpr auto pull(auto g, auto /*y*/, auto a, auto b) {
    const auto gap = where(map<Or>(map<IsFinite>(a), not_equal(a, b)), a - b, 0);
    return Cotangents{{g * sigmoid(gap), g * sigmoid(-gap)}};
  }
};

// 0 where x is 0, whatever y is.
struct XLogY {
  static constexpr const char* name = "xlogy";
  static constexpr Value of(Handle auto x, Handle auto y) { return x.with_mask(true) * log(y); }
};

struct TanhSlope;

// 1 - y^2 would lose the tails.
struct Tanh : Costly<> {
  static constexpr const char* name = "tanh";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::tanh(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * map<TanhSlope>(x); }
};
struct TanhSlope : Costly<> {
  static constexpr const char* name = "tanh_slope";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::tanh_slope(x); }
  static constexpr auto pull(auto g, auto y, auto x) { return g * (y * tanh(x) * -2); }
};

}  // namespace detail

PULLBACK_DETAIL_UNARY(exp, Exp, floating)
PULLBACK_DETAIL_UNARY(expm1, Expm1, floating)
PULLBACK_DETAIL_UNARY(log, Log, floating)
PULLBACK_DETAIL_UNARY(log1p, Log1p, floating)
PULLBACK_DETAIL_UNARY(log2, Log2, floating)
PULLBACK_DETAIL_UNARY(log10, Log10, floating)
PULLBACK_DETAIL_UNARY(sigmoid, Sigmoid, floating)
PULLBACK_DETAIL_UNARY(softplus, Softplus, floating)
PULLBACK_DETAIL_UNARY(tanh, Tanh, floating)
PULLBACK_DETAIL_BINARY(logaddexp, LogAddExp, real)

constexpr auto xlogy(const detail::Operand auto& x, const detail::Operand auto& y) {
  return detail::elementwise<detail::XLogY, detail::Domain::floating>(x, y);
}

namespace detail::form {
constexpr auto logistic(const Traced auto& x) { return pullback::sigmoid(x); }
}  // namespace detail::form

}  // namespace pullback
