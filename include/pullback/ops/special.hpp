// The error function and the gamma family.
#pragma once

#include "pullback/ops/exponential.hpp"

namespace pullback {
namespace detail {

inline constexpr double erf_slope_at_zero = 2 * std::numbers::inv_sqrtpi;

struct Erf : Costly<> {
  static constexpr const char* name = "erf";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::erf(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * erf_slope_at_zero * exp(-(x * x)); }
};
struct Erfc : Costly<> {
  static constexpr const char* name = "erfc";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::erfc(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * -erf_slope_at_zero * exp(-(x * x)); }
};

// Derivative number n of digamma, for a constant n.
struct Polygamma : Costly<2> {
  static constexpr const char* name = "polygamma";
  PULLBACK_INLINE static constexpr auto apply(auto n, auto x) {
    if constexpr (Packed<decltype(n)>) return math::polygamma(int(n[0]), x);
    else return math::polygamma(int(n), x);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto n, auto x) {
    return Cotangents{{{}, g * map<Polygamma>(n + 1, x)}};
  }
};
struct Digamma : Costly<> {
  static constexpr const char* name = "digamma";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::digamma(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * map<Polygamma>(constant(x, 1), x); }
};
struct Lgamma : Costly<> {
  static constexpr const char* name = "lgamma";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::lgamma(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * digamma(x); }
};

}  // namespace detail

PULLBACK_DETAIL_UNARY(erf, Erf, real)
PULLBACK_DETAIL_UNARY(erfc, Erfc, real)
PULLBACK_DETAIL_UNARY(digamma, Digamma, real)
PULLBACK_DETAIL_UNARY(lgamma, Lgamma, real)

}  // namespace pullback
