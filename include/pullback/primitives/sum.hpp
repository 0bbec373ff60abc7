// Reductions on values, and the sum, which is the rule of every broadcast. Including this file gives the base: the ops
// that every rule and every pass may use.
#pragma once

#include "pullback/kernels/reduce.hpp"
#include "pullback/primitives/rearrange.hpp"

namespace pullback::detail {

// Reduces the axes in the attribute's bit set, which the result lacks, and those where the result has size 1.
// `Monoid` gives `name`, `more_traits`, `identity<T>()`, the element-wise op `Pairwise`, and `pull`.
template <class Monoid>
struct Reduce : SinkOp<kind::reduction | Monoid::more_traits>, Monoid {
  static constexpr auto long_sums =
      std::same_as<typename Monoid::Pairwise, Add> ? LongSums::in_double : LongSums::never;
  static constexpr Index longest_sum(auto& /*context*/, const auto& block, auto y) { return block.count / y.size(); }
  template <class V>
  PULLBACK_INLINE static constexpr V combine(V a, V b) {
    return V(Monoid::Pairwise::apply(a, b));
  }
  template <class T, int Rank>
  static constexpr void begin(auto& /*context*/, View<T, Rank> y) {
    fill_array(y, Monoid::template identity<T>());
  }
  template <class T, int Rank>
  static constexpr void consume(auto& context, const Block<Rank>& block, auto y, const T* values) {
    reduce_block<Reduce>(stretched<Rank>(y, block.extent, context.attribute), block, values);
  }
};

template <class Monoid, Handle V>
constexpr Value reduce(V x, const Values& shape, std::int64_t axes) {
  if (axes == 0 && has_shape(x, shape)) return x;
  if (!is_small(x) || (!shape.empty() && unrolled_size(shape) == 0) || (Monoid::more_traits & trait::masks) != 0)
    return add_step<Reduce<Monoid>>(x.builder, x.type(), {x}, shape, axes).with_mask(x.masked);
  const int cols = int(x.extent(x.rank() - 1).attribute());
  const bool keeps_cols = (axes >> (x.rank() - 1) & 1) == 0 && !shape.back().equals(1);
  const bool keeps_rows = x.rank() == 2 && (axes & 1) == 0 && !shape[0].equals(1);
  Values totals(shape.empty() ? 1 : unrolled_size(shape));
  for (int k = 0, size = unrolled_size(x.shape()); k < size; ++k) {
    Value& total = totals[(keeps_rows ? k / cols * (keeps_cols ? cols : 1) : 0) + (keeps_cols ? k % cols : 0)];
    total = total ? map<typename Monoid::Pairwise>(V(total), element(x, k)) : element(x, k);
  }
  return from_elements(x, totals, shape).with_mask(x.masked);
}

template <class Monoid>
constexpr Value reduce(Handle auto x, std::int64_t axes) {
  return reduce<Monoid>(x, shape_without(x, axes), axes);
}

struct Sum {
  static constexpr const char* name = "sum";
  static constexpr Traits more_traits = trait::linear;
  using Pairwise = Add;
  template <class T>
  static constexpr T identity() {
    return T{};
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) { return broadcast(g, in[0].shape(), in.attribute); }
};

constexpr Value sum(Handle auto x, std::int64_t axes) { return reduce<Sum>(x, axes); }

// The sum of a cotangent. Scalar factors are applied once, after the loop.
template <Handle V>
constexpr Value total(V g) {
  if (g.rank() == 0) return g;
  const auto inner = [g] { return V(total(V(g.input(0).with_mask(g.masked)))); };
  if (g.template is<Fill>()) return V(converted(V(size_of(g)), g.type())).with_mask(true) * g.input(0);
  if (g.template is<Negate>()) return -inner();
  if (g.template is<DivideBy>()) return inner().with_mask(true) / g.input(1);
  if (g.template is<Mul>() && g.input(1).rank() == 0) return inner() * g.input(1);
  for (int k = 0; k < 2 && g.template is<Mul>(); ++k) {
    const V factor = g.input(k);
    if (factor.template is<Mul>() && factor.input(1).is_constant())
      return V(total(factor.input(0) * g.input(1 - k))) * factor.input(1);
  }
  return sum(g, all_axes(g.rank()));
}

// Undoes a broadcast that added these axes.
constexpr Value sum_to(Handle auto g, const Values& shape, std::int64_t added) {
  return shape.empty() ? total(g) : reduce<Sum>(g, shape, added);
}

}  // namespace pullback::detail
