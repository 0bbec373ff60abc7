// Tells the zeros of a cotangent that mean "ignored" from those that a factor happens to give at this point.
#pragma once

#include "pullback/primitives/sum.hpp"

namespace pullback::detail {

// Where the result takes notice of the value that g belongs to. It may be a scalar for an array.
template <Handle V>
constexpr Value support(V g, int depth = 12) {
  const auto of_input = [&](int k) -> V { return support(V(g.input(k)), depth - 1); };
  if (depth == 0) return not_equal(g, 0);
  if (g.template is<Elements>()) {
    Values all(g.step().count);
    for (int k = 0; k < all.size(); ++k) all[k] = of_input(k);
    return from_elements(V(all[0]), all, g.shape()).with_mask(false);
  }
  if (g.template is<GuardedMul>() || g.template is<GuardedDiv>() || g.template is<Negate>()) return of_input(0);
  if (g.template is<Add>() || g.template is<Sub>())
    return map<Or>(V(support(V(g.input(0)), depth / 2)), V(support(V(g.input(1)), depth / 2)));
  if (g.template is<Reduce<Sum>>()) {
    const V terms = converted(of_input(0), real_of(g.type()));
    if (terms.rank() == 0) return not_equal(terms, 0);
    return not_equal(V(reduce<Sum>(terms, g.shape(), g.attribute())), 0);
  }
  if (g.template is<Where>()) return where(V(g.input(0)), of_input(1), of_input(2));
  if (g.template is<Mul>() && !g.input(1).equals(0)) return constant_bits(g.builder, Type::boolean, 1);
  return not_equal(g, 0);
}

// The same for any cotangent, in its own shape.
template <Handle V>
constexpr Value noticed(V g) {
  const V some = g.masked ? support(g) : constant_bits(g.builder, Type::boolean, 1);
  return some.rank() < g.rank() ? fill(some, g.shape()) : some;
}

// Input 1, whose slope is NaN where input 0 says that it jumps.
struct Jump : Map<2> {
  static constexpr const char* name = "jump";
  PULLBACK_INLINE static constexpr auto apply(auto /*jumps*/, auto y) { return y; }
  template <Handle V>
  static constexpr Cotangents pull(V g, V /*y*/, V jumps, V /*x*/) {
    return {{{}, where(V(map<And>(jumps, V(noticed(g)))), std::numeric_limits<double>::quiet_NaN(), g)}};
  }
};

}  // namespace pullback::detail
