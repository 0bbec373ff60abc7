// L^-T diag(d) L^-1 for a real lower triangle L: the cotangent of a matrix whose Cholesky factor is read only on its
// diagonal, as for a log-determinant. It takes a sixth of the general rule's operations.
#pragma once

#include "pullback/ops/linalg/solve.hpp"

namespace pullback::detail {

struct InverseCongruence : KernelOp<trait::costly | trait::masks> {
  static constexpr const char* name = "inverse_congruence";

  // The result is symmetric, and on and below the diagonal a band of its columns needs only L's trailing block.
  template <class T>
  static constexpr void run(auto& context, View<T, 2> y, View<T, 2> l, View<T, 1> d) {
    constexpr Index band = 96;
    const Index n = l.extent[0];
    fill_array(y, T{});
    for (Index j = 0; j < n; j += band) {
      const Index rows = n - j;
      bool ignored = true;
      for (Index i = j; i < n; ++i) ignored = ignored && d(i) == 0;
      if (ignored) break;
      const View<T, 2> x = linalg::part(y, j, j, rows, math::min(band, rows));
      const View<T, 2> trailing = linalg::part(l, j, j, rows, rows);
      for (Index k = 0; k < x.extent[1]; ++k) x(k, k) = 1;
      auto first = context.scratchpad();
      linalg::solve_all_triangles<dynamic>(first, x, trailing, x, true, linalg::Diagonal::stored);
      for (Index i = 0; i < rows; ++i)
        for (Index k = 0; k < x.extent[1]; ++k) x(i, k) *= d(j + i);
      auto second = context.scratchpad();
      linalg::solve_all_triangles<dynamic>(second, x, trailing.flipped(), x, false, linalg::Diagonal::stored);
      const Index below = j + x.extent[1];
      if (below < n)
        copy_array(linalg::part(y, j, below, x.extent[1], n - below),
                   linalg::part(y, below, j, n - below, x.extent[1]).flipped());
    }
  }

  template <Handle V>
  static constexpr Value of(V l, V d) {
    return add_step<InverseCongruence>(l.builder, l.type(), {l, d}, l.shape(), std::int64_t(d.masked))
        .with_mask(d.masked);
  }

  // L's cotangent is -y (g + g^T) L^-T, and d's is the diagonal of L^-1 g L^-T.
  template <Handle V>
  static constexpr Cotangents pull(V g, V y, const Site& in) {
    const System<ByTriangle, V> lower{in[0], flag(y, true), flag(y, false)};
    const V both = g + V(transposed(g));
    const V product = batch_product(both, y.with_mask(in.attribute != 0), {}, true);
    const V twice = lower.solve(V(transposed(V(lower.solve(g)))));
    return {{fold_matrix(V(transposed(V(lower.solve(product)))), linalg::triangle(true, true)),
             take<Diagonal>(twice, {}, in[1].shape())}};
  }
};

}  // namespace pullback::detail
