// Comparisons, logic and selection on values.
#pragma once

#include "pullback/primitives/arithmetic.hpp"

namespace pullback::detail {

#define PULLBACK_COMPARISON(Name, function, op)                                    \
  struct Name : Predicate<2, trait::has_rewrite> {                                 \
    static constexpr const char* name = #function;                                 \
    PULLBACK_INLINE static constexpr auto apply(auto a, auto b) { return a op b; } \
    static constexpr Value rewrite(Handle auto y) { return folded<Name>(y); }      \
  };                                                                               \
  constexpr Value function(Handle auto a, Value b) { return map<Name>(a, b); }     \
  constexpr Value function(Handle auto a, double b) { return map<Name>(a, constant(a, b)); }
PULLBACK_COMPARISON(Less, less, <)
PULLBACK_COMPARISON(LessEqual, less_equal, <=)
PULLBACK_COMPARISON(Greater, greater, >)
PULLBACK_COMPARISON(GreaterEqual, greater_equal, >=)
PULLBACK_COMPARISON(Equal, equal, ==)
PULLBACK_COMPARISON(NotEqual, not_equal, !=)
#undef PULLBACK_COMPARISON

struct And : Predicate<2> {
  static constexpr const char* name = "and";
  PULLBACK_INLINE static constexpr auto apply(auto a, auto b) {
    a = opaque_mask(a), b = opaque_mask(b);
    return a & b;
  }
};
struct Or : Predicate<2> {
  static constexpr const char* name = "or";
  PULLBACK_INLINE static constexpr auto apply(auto a, auto b) {
    a = opaque_mask(a), b = opaque_mask(b);
    return a | b;
  }
};
struct Not : Predicate<1> {
  static constexpr const char* name = "not";
  PULLBACK_INLINE static constexpr auto apply(auto x) {
    if constexpr (Packed<decltype(x)>) return ~opaque_mask(x);
    else return !x;
  }
};
struct IsNan : Predicate<1> {
  static constexpr const char* name = "isnan";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::is_nan(x); }
};
struct IsFinite : Predicate<1> {
  static constexpr const char* name = "isfinite";
  PULLBACK_INLINE static constexpr auto apply(auto x) { return math::is_finite(x); }
};

struct Where : Map<3, trait::has_rewrite | trait::masks> {
  static constexpr const char* name = "where";
  PULLBACK_INLINE static constexpr auto apply(auto mask, auto a, auto b) { return select(mask, a, b); }
  static constexpr auto pull(auto g, auto /*y*/, auto mask, auto /*a*/, auto /*b*/) {
    return Cotangents{{{}, where(mask, g, 0), where(mask, 0, g)}};
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto mask = y.input(0);
    if (!mask.is_constant() && y.input(1) != y.input(2)) return {};
    const auto chosen = y.input(mask.equals(0) ? 2 : 1);
    return chosen.rank() == y.rank() ? chosen : fill(chosen, y.shape());
  }
};

constexpr Value where(Handle auto mask, Value a, Value b) { return map<Where>(mask, a, b); }
constexpr Value where(Handle auto mask, Value a, double b) { return map<Where>(mask, a, constant(a, b)); }
constexpr Value where(Handle auto mask, double a, Value b) { return map<Where>(mask, constant(b, a), b); }

}  // namespace pullback::detail
