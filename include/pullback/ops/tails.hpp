// Logarithms of probabilities, and scaled Bessel functions, that keep their digits and their slopes far out.
#pragma once

#include "pullback/kernels/math/tails.hpp"
#include "pullback/ops/special.hpp"

namespace pullback {
namespace detail {

// A function of doubles, on each lane.
template <class V>
constexpr V in_double(const auto& f, V first, std::same_as<V> auto... rest) {
  return lanewise([&](auto... x) { return math::constant::narrow<ElementOf<V>>(f(double(x)...)); }, first, rest...);
}

// r(k), for a constant k. r(0) is the slope of log_ndtr, and each has a slope in terms of the next.
struct NormalRatio : Costly<2> {
  static constexpr const char* name = "normal_ratio";
  static constexpr auto apply(auto k, auto x) {
    return in_double([](double n, double at) { return math::constant::normal_ratio(int(n), at); }, k, x);
  }
  static constexpr auto pull(auto g, auto y, auto k, auto x) {
    const auto next = map<NormalRatio>(k + 1, x);
    return Cotangents{{{}, g * (y.with_mask(true) * (unfilled(k).equals(0) ? -next : next - y)).with_mask(false)}};
  }
};
struct LogNdtr : Costly<> {
  static constexpr const char* name = "log_ndtr";
  static constexpr auto apply(auto x) { return in_double(math::constant::log_ndtr, x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * map<NormalRatio>(constant(x, 0), x); }
};

// 1 / expm1(|x|), whose slope overflows nowhere in this form.
struct Odds : Costly<> {
  static constexpr const char* name = "odds";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x) {
    return math::div(splat<V>(1), math::expm1(math::abs(x)));
  }
  static constexpr auto pull(auto g, auto y, auto x) { return g * (y * (1 + y) * side(x)); }
  static constexpr Value side(Handle auto x) { return where(greater(x, 0), constant(x, -1), 1); }
};
// Each of the two forms is accurate on one side of log 2 (Maechler, "Accurately computing log(1 - exp(-|a|))", 2012).
struct Log1mExp : Costly<> {
  static constexpr const char* name = "log1mexp";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x) {
    const V below = -math::abs(x);
    return select(below > splat<V>(-std::numbers::ln2), math::log(-math::expm1(below)), math::log1p(-math::exp(below)));
  }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * -(map<Odds>(x) * Odds::side(x)); }
};

struct LogSigmoid {
  static constexpr const char* name = "log_sigmoid";
  static constexpr Value of(Handle auto x) { return -softplus(-x); }
};

// polygamma(n, a) - polygamma(n, a + b), for a constant n.
struct PolygammaGap : Costly<3> {
  static constexpr const char* name = "polygamma_gap";
  static constexpr auto apply(auto n, auto a, auto b) {
    return in_double([](double k, double x, double y) { return math::constant::polygamma_gap(int(k), x, y); }, n, a, b);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto n, auto a, auto b) {
    return Cotangents{{{}, g * map<PolygammaGap>(n + 1, a, b), g * -map<Polygamma>(n + 1, a + b)}};
  }
};
struct Lbeta : Costly<2> {
  static constexpr const char* name = "lbeta";
  static constexpr auto apply(auto a, auto b) { return in_double(math::constant::lbeta, a, b); }
  static constexpr auto pull(auto g, auto /*y*/, auto a, auto b) {
    return Cotangents{{g * map<PolygammaGap>(constant(a, 0), a, b), g * map<PolygammaGap>(constant(a, 0), b, a)}};
  }
};

// Derivative number d, a constant, of exp(-|x|) I(order, x).
template <int order>
struct ScaledBessel : Costly<2> {
  static constexpr const char* name = order == 0 ? "i0e" : "i1e";
  static constexpr auto apply(auto d, auto x) {
    return in_double([](double n, double at) { return math::constant::scaled_bessel(order, int(n), at); }, d, x);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto d, auto x) {
    return Cotangents{{{}, g * map<ScaledBessel>(d + 1, x)}};
  }
};
template <int order>
struct ScaledBesselOf {
  static constexpr const char* name = ScaledBessel<order>::name;
  static constexpr Value of(Handle auto x) { return map<ScaledBessel<order>>(constant(x, 0), x); }
};

}  // namespace detail

// The logarithm of the standard normal distribution function.
PULLBACK_DETAIL_UNARY(log_ndtr, LogNdtr, real)
// log(1 - exp(-|x|)), so that both the usual conventions for the sign of x hold.
PULLBACK_DETAIL_UNARY(log1mexp, Log1mExp, real)
PULLBACK_DETAIL_BINARY(lbeta, Lbeta, real)

constexpr auto log_sigmoid(const detail::Operand auto& x) {
  return detail::elementwise<detail::LogSigmoid, detail::Domain::real>(x);
}
// exp(-|x|) times the modified Bessel functions of the first kind.
constexpr auto i0e(const detail::Operand auto& x) {
  return detail::elementwise<detail::ScaledBesselOf<0>, detail::Domain::real>(x);
}
constexpr auto i1e(const detail::Operand auto& x) {
  return detail::elementwise<detail::ScaledBesselOf<1>, detail::Domain::real>(x);
}

}  // namespace pullback
