// Products of matrices whose sizes are small constants, though too large to be lists of scalars.
#pragma once

#include "pullback/kernels/product.hpp"

namespace pullback::detail {

// The columns of y = a b from `first` on, a pack of them at a time, with those columns of b in registers. y is dense by
// rows. Gives the sum of all results if `summed`.
template <bool summed, int rows, int depth, int cols, int first = 0, class T>
PULLBACK_INLINE T multiply_columns(T* y, const View<T, 2>& a, const View<T, 2>& b) {
  constexpr int width = int(std::bit_floor(unsigned(std::min(cols - first, lanes<Widest<T>>))));
  using V = std::conditional_t<width == 1, T, Pack<T, width>>;
  V factors[unsigned(depth)];
  if (width == 1 || b.stride[1] == 1) {
    PULLBACK_UNROLL
    for (int k = 0; k < depth; ++k) factors[k] = load<V>(&b(k, first));
  } else {
    [&]<int... j>(std::integer_sequence<int, j...>) PULLBACK_INLINE_LAMBDA {
      PULLBACK_UNROLL
      for (int k = 0; k < depth; ++k) factors[k] = V{b(k, first + j)...};
    }(std::make_integer_sequence<int, width>{});
  }
  V total{};
  PULLBACK_ROLLED
  for (int i = 0; i < rows; ++i) {
    V row = splat<V>(a(i, 0)) * factors[0];
    PULLBACK_UNROLL
    for (int k = 1; k < depth; ++k) row += splat<V>(a(i, k)) * factors[k];
    store(y + i * cols + first, row);
    if constexpr (summed) total += row;
  }
  if constexpr (first + width == cols) return lane_sum(total);
  else return lane_sum(total) + multiply_columns<summed, rows, depth, cols, first + width>(y, a, b);
}

// One function for all the steps of these sizes. Tells whether the product stands, which a guarded one does if finite.
// Views would go through memory, where reading one whole just after writing its parts stalls.
template <bool guarded, int rows, int depth, int cols, class T>
[[gnu::noinline]] bool multiply_in_packs(T* y, T* a, Index a_down, Index a_across, T* b, Index b_down, Index b_across) {
  const T total = multiply_columns<guarded, rows, depth, cols>(y, View<T, 2>{a, {}, {a_down, a_across}},
                                                               View<T, 2>{b, {}, {b_down, b_across}});
  return !guarded || math::is_finite(total);
}

// y = a b, where y is dense. Packs run along its rows, or else down its columns.
template <bool guarded, int rows, int depth, int cols, class T>
PULLBACK_INLINE constexpr void multiply_fixed(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b) {
  if constexpr (Real<T>) {
    if (!std::is_constant_evaluated()) {
      const bool stands = cols > 1 && y.stride[1] == 1
                              ? multiply_in_packs<guarded, rows, depth, cols>(y.data, a.data, a.stride[0], a.stride[1],
                                                                              b.data, b.stride[0], b.stride[1])
                              : multiply_in_packs<guarded, cols, depth, rows>(y.data, b.data, b.stride[1], b.stride[0],
                                                                              a.data, a.stride[1], a.stride[0]);
      if (stands) return;
    }
  }
  multiply_plainly<guarded>(View<T, 2>(y), View<T, 2>(a), View<T, 2>(b));
}

}  // namespace pullback::detail
