// Products of a matrix and a vector, on any band of rows, so that a fused loop can use each band twice while it is in
// cache. Eigen's own kernel is tuned for whole matrices, and has no guarded form.
#pragma once

#include "pullback/kernels/product.hpp"
#include "pullback/kernels/reduce.hpp"

namespace pullback::detail {

// y += a x on `packs` packs of rows, which stay in registers. The last pack has `left` lanes if `partial`.
template <bool guarded, int packs, bool partial, class T>
PULLBACK_INLINE void add_columns(T* y, const T* a, Index step, const View<T, 1>& x, int left) {
  using V = Widest<T>;
  const auto read = [left](const T* from)
                        __attribute__((always_inline)) { return partial ? load_first<V>(from, left) : load<V>(from); };
  V sum[unsigned(packs)];
#pragma GCC unroll 8
  for (int p = 0; p < packs; ++p) sum[p] = read(y + p * lanes<V>);
  for (Index j = 0; j < x.extent[0]; ++j, a += step) {
    const V factor = splat<V>(x(j));
#pragma GCC unroll 8
    for (int p = 0; p < packs; ++p) sum[p] += product_term<guarded>(read(a + p * lanes<V>), factor);
  }
#pragma GCC unroll 8
  for (int p = 0; p < packs; ++p) partial ? store_first(y, sum[p], left) : store(y + p * lanes<V>, sum[p]);
}

// y += a x on `rows` contiguous rows.
template <bool guarded, int rows, class T>
PULLBACK_INLINE void add_dots(T* y, const T* a, Index step, const T* x, Index length) {
  using V = Widest<T>;
  V sum[unsigned(rows)]{};
  Index j = 0;
  for (; j + lanes<V> <= length; j += lanes<V>) {
    const V factor = load<V>(x + j);
#pragma GCC unroll 8
    for (int r = 0; r < rows; ++r) sum[r] += product_term<guarded>(load<V>(a + r * step + j), factor);
  }
  if (const int left = int(length - j); left > 0) {
    const V factor = load_first<V>(x + j, left);
#pragma GCC unroll 8
    for (int r = 0; r < rows; ++r)
      sum[r] += select(first_lanes<V>(left), product_term<guarded>(load_first<V>(a + r * step + j, left), factor), V{});
  }
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) y[r] += lane_sum(sum[r]);
}

template <bool guarded, Real T>
bool add_packed_product(T* y, const View<T, 2>& a, const View<T, 1>& x) {
  constexpr int width = lanes<Widest<T>>;
  const Index rows = a.extent[0];
  const Index cols = a.extent[1];
  if (a.stride[1] == 1 && x.stride[0] == 1 && (a.stride[0] != 1 || rows == 1)) {
    Index i = 0;
    for (; i + 6 <= rows; i += 6) add_dots<guarded, 6>(y + i, &a(i, 0), a.stride[0], x.data, cols);
    for (; i < rows; ++i) add_dots<guarded, 1>(y + i, &a(i, 0), a.stride[0], x.data, cols);
    return true;
  }
  if (a.stride[0] != 1) return false;
  const Index band = cols <= 64 ? cols : 16;  // The prefetcher follows only so many columns at once.
  for (Index j = 0; j < cols; j += band) {
    const View<T, 1> part{&x(j), {cols - j < band ? cols - j : band}, {x.stride[0]}};
    Index i = 0;
    for (; i + 8 * width <= rows; i += 8 * width) add_columns<guarded, 8, false>(y + i, &a(i, j), a.stride[1], part, 0);
    for (; i + 3 * width <= rows; i += 3 * width) add_columns<guarded, 3, false>(y + i, &a(i, j), a.stride[1], part, 0);
    for (; i + width <= rows; i += width) add_columns<guarded, 1, false>(y + i, &a(i, j), a.stride[1], part, 0);
    if (i < rows) add_columns<guarded, 1, true>(y + i, &a(i, j), a.stride[1], part, int(rows - i));
  }
  return true;
}

// y += a x, for a contiguous y.
template <bool guarded, class T>
[[gnu::noinline]] constexpr void add_product(T* y, const View<T, 2>& a, const View<T, 1>& x) {
  if (a.size() == 0) return;
  if constexpr (Real<T>) {
    if (!std::is_constant_evaluated() && add_packed_product<guarded>(y, a, x)) return;
  }
  for (Index i = 0; i < a.extent[0]; ++i)
    for (Index j = 0; j < a.extent[1]; ++j) y[i] = math::add(y[i], product_term<guarded>(a(i, j), x(j)));
}

// The rows of `a` that a block covers.
template <class T>
constexpr View<T, 2> band_of(View<T, 2> a, const Block<1>& block) {
  if (a.extent[1] != 0) a.data += block.start * a.stride[0];
  a.extent[0] = block.count;
  return a;
}

}  // namespace pullback::detail
