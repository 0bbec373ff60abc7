// Circular and hyperbolic functions and their inverses. `tanh` is with the logistic family, in exponential.hpp.
#pragma once

#include "pullback/ops/power.hpp"

namespace pullback {
namespace detail {

struct Sin : Costly<> {
  static constexpr const char* name = "sin";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::sin(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * cos(x); }
};
struct Cos : Costly<> {
  static constexpr const char* name = "cos";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::cos(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return -(g * sin(x)); }
};
struct Tan : Costly<> {
  static constexpr const char* name = "tan";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::tan(x); }
  static constexpr auto pull(auto g, auto y, auto /*x*/) { return g * (1 + y * y); }
};
// (1 - x) (1 + x) keeps its digits near the ends of the domain, where 1 - x^2 does not.
struct Asin : Costly<> {
  static constexpr const char* name = "asin";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::asin(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g / sqrt((1 - x) * (1 + x)); }
};
struct Acos : Costly<> {
  static constexpr const char* name = "acos";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::acos(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return -g / sqrt((1 - x) * (1 + x)); }
};
struct Atan : Costly<> {
  static constexpr const char* name = "atan";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::atan(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g / (1 + x * x); }
};
// Divides by the radius twice, since its square may overflow. The gradient at the origin is 0.
struct Atan2 : Costly<2> {
  static constexpr const char* name = "atan2";
  PULLBACK_INLINE static constexpr auto apply(auto y, auto x) { return math::atan2(y, x); }
  static constexpr auto pull(auto g, auto /*angle*/, auto y, auto x) {
    const auto radius = hypot(x, y);
    const auto over_square = [&](auto a) { return (a.with_mask(true) / radius / radius).with_mask(false); };
    return Cotangents{{g * over_square(x), -(g * over_square(y))}};
  }
};

struct Sinh : Costly<> {
  static constexpr const char* name = "sinh";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::sinh(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * cosh(x); }
};
struct Cosh : Costly<> {
  static constexpr const char* name = "cosh";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::cosh(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g * sinh(x); }
};
struct Asinh : Costly<> {
  static constexpr const char* name = "asinh";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::asinh(x); }
  static constexpr auto pull(auto g, auto y, auto x) {
    return g / (is_complex(x.type()) ? cosh(y) : hypot(x, constant(x, 1)));
  }
};
struct Acosh : Costly<> {
  static constexpr const char* name = "acosh";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::acosh(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g / (sqrt(x - 1) * sqrt(x + 1)); }
};
struct Atanh : Costly<> {
  static constexpr const char* name = "atanh";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::atanh(x); }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return g / ((1 - x) * (1 + x)); }
};

}  // namespace detail

PULLBACK_DETAIL_UNARY(sin, Sin, floating)
PULLBACK_DETAIL_UNARY(cos, Cos, floating)
PULLBACK_DETAIL_UNARY(tan, Tan, floating)
PULLBACK_DETAIL_UNARY(asin, Asin, floating)
PULLBACK_DETAIL_UNARY(acos, Acos, floating)
PULLBACK_DETAIL_UNARY(atan, Atan, floating)
PULLBACK_DETAIL_BINARY(atan2, Atan2, real)
PULLBACK_DETAIL_UNARY(sinh, Sinh, floating)
PULLBACK_DETAIL_UNARY(cosh, Cosh, floating)
PULLBACK_DETAIL_UNARY(asinh, Asinh, floating)
PULLBACK_DETAIL_UNARY(acosh, Acosh, floating)
PULLBACK_DETAIL_UNARY(atanh, Atanh, floating)

}  // namespace pullback
