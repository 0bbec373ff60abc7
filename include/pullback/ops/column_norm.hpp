// The norm of a small array that a map has batched. It is taken column by column, so it stays in the map's fused loop.
#pragma once

#include "pullback/ops/reduction.hpp"

namespace pullback::detail {

// Input 0, which is the norm of the other inputs at each position. Its rules are those of `Norm`.
struct ColumnNorm : AliasOp<trait::has_push> {
  static constexpr const char* name = "column_norm";

  template <Handle V>
  static constexpr Values pull(V g, V r, const Site& in) {
    Values out(in.count);
    for (int k = 1; k < in.count; ++k)
      if (in.active[k]) out[k] = Apex::of(V(g * slope(V(in[k]), r)), V(in[k]), g, r);
    return out;
  }
  template <Handle V>
  static constexpr Value push(const V* tangents, V r, const Site& in) {
    V sum;
    for (int k = 1; k < in.count; ++k)
      if (tangents[k]) sum = accumulated(sum, V(tangents[k] * slope(V(in[k]), r)));
    return Cone::as_tangent(sum, r);
  }

  // Where the sum of the squares has overflowed or underflowed, they are taken again at the scale of a power of two.
  template <Handle V>
  static constexpr Value of(const Values& columns, V squares) {
    const bool single = squares.type() == Type::f32;
    const double scale = single ? 0x1p90 : 0x1p600;
    const V tiny = less(squares, single ? least_safe_square<float> : least_safe_square<double>);
    const V finite = map<IsFinite>(squares);
    const auto factor = [&](double up) { return where(tiny, up, V(where(finite, V(constant(squares, 1)), 1 / up))); };
    V scaled;
    for (const V column : columns) {
      const V x = V(stop_gradient(column)) * factor(scale);
      scaled = sum_of_present(scaled, V(x * x));
    }
    Values inputs{V(sqrt(scaled)) * factor(1 / scale)};
    inputs.append(columns);
    return add_step<ColumnNorm>(squares.builder, squares.type(), inputs, squares.shape());
  }

 private:
  static constexpr Value slope(Handle auto x, Handle auto r) { return x / Cone::as_divisor(r); }
};

}  // namespace pullback::detail
