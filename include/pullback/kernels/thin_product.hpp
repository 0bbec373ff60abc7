// Products with two small fixed sizes and one long one, such as a camera's 3x4 matrix times 4xN points. Packing their
// operands for the general kernel would cost more than the arithmetic.
#pragma once

#include "pullback/kernels/math.hpp"
#include "pullback/kernels/strided.hpp"

namespace pullback::detail {

inline constexpr int largest_thin_size = 6;

// Columns j and on of y = a b, as many as V has lanes. `a` is by row.
template <int rows, int depth, class V, class T>
PULLBACK_INLINE constexpr void multiply_columns(const View<T, 2>& y, const T* a, const View<T, 2>& b, Index j) {
  V column[unsigned(depth)];
#pragma GCC unroll 8
  for (int k = 0; k < depth; ++k) column[k] = load<V>(&b(k, j));
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) {
    V sum = a[i * depth] * column[0];
#pragma GCC unroll 8
    for (int k = 1; k < depth; ++k) sum += a[i * depth + k] * column[k];
    store(&y(i, j), sum);
  }
}

// y = a b for a small `a`.
template <int rows, int depth, Real T>
[[gnu::noinline]] constexpr void multiply_wide(View<T, 2> y, View<T, 2> a, View<T, 2> b) {
  using V = Pack<T, pack_bytes / sizeof(T)>;
  T small[unsigned(rows * depth)];
  for (int k = 0; k < rows * depth; ++k) small[k] = a(k / depth, k % depth);
  Index j = 0;
  if (!std::is_constant_evaluated() && y.stride[1] == 1 && b.stride[1] == 1)
    for (; j + lanes<V> <= y.extent[1]; j += lanes<V>) multiply_columns<rows, depth, V>(y, small, b, j);
  for (; j < y.extent[1]; ++j) multiply_columns<rows, depth, T>(y, small, b, j);
}

// Adds the terms of a b from `first` up to `end` to the sums, which are by row.
template <int rows, int cols, class V, class T>
PULLBACK_INLINE constexpr void add_terms(double* sums, const View<T, 2>& a, const View<T, 2>& b, Index first,
                                         Index end) {
  V own[unsigned(rows * cols)]{};
  for (Index k = first; k < end; k += lanes<V>) {
#pragma GCC unroll 36
    for (int e = 0; e < rows * cols; ++e) own[e] += load<V>(&a(e / cols, k)) * load<V>(&b(k, e % cols));
  }
  for (int e = 0; e < rows * cols; ++e) sums[e] += double(lane_sum(own[e]));
}

// y = a b for a small y. It sums in blocks, so that floats keep their digits.
template <int rows, int cols, Real T>
[[gnu::noinline]] constexpr void multiply_deep(View<T, 2> y, View<T, 2> a, View<T, 2> b) {
  using V = Pack<T, pack_bytes / sizeof(T)>;
  constexpr Index block = 256;
  const Index depth = a.extent[1];
  double sums[unsigned(rows * cols)]{};
  Index k = 0;
  if (!std::is_constant_evaluated() && a.stride[1] == 1 && b.stride[0] == 1)
    for (; k + block <= depth; k += block) add_terms<rows, cols, V>(sums, a, b, k, k + block);
  for (; k < depth; k += block) add_terms<rows, cols, T>(sums, a, b, k, math::min(k + block, depth));
  for (int e = 0; e < rows * cols; ++e) y(e / cols, e % cols) = T(sums[e]);
}

// y = a b, where the long size is given as 0.
template <int rows, int depth, int cols, Real T>
constexpr void multiply_thin(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b) {
  if constexpr (cols == 0) multiply_wide<rows, depth>(y, a, b);
  else if constexpr (rows == 0) multiply_wide<cols, depth>(y.flipped(), b.flipped(), a.flipped());
  else multiply_deep<rows, cols>(y, a, b);
}

}  // namespace pullback::detail
