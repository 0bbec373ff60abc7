// Products of stacks of matrices, c = scale a b or c += scale a b. A result whose batch stride is 0 receives the sum
// over the stack.
#pragma once

#include "pullback/kernels/linalg/tiles.hpp"
#include "pullback/kernels/product.hpp"

namespace pullback::detail::linalg {

template <class T>
struct Product {
  Stack<T> c;
  Stack<T> a;
  Stack<T> b;
  RealPart<T> scale;
  bool adds;  // Always so for a sum over the stack.

  constexpr Index rows() const { return c.extent[1]; }
  constexpr Index columns() const { return c.extent[2]; }
  constexpr Index depth() const { return a.extent[2]; }
  constexpr bool is_small() const { return rows() <= max_small && columns() <= max_small && depth() <= max_small; }
  constexpr Product flipped() const { return {transposed(c), transposed(b), transposed(a), scale, adds}; }
  PULLBACK_INLINE constexpr void put(T& entry, T sum) const { entry = adds ? entry + scale * sum : scale * sum; }
};

// Plain loops. With `guarded`, a zero in either factor wins against an infinity or a NaN.
template <class T>
[[gnu::noinline]] constexpr void multiply_plain(const Product<T>& p, bool guarded) {
  for (Index k = 0; k < p.c.extent[0]; ++k) {
    for (Index i = 0; i < p.rows(); ++i) {
      for (Index j = 0; j < p.columns(); ++j) {
        T sum{};
        for (Index d = 0; d < p.depth(); ++d)
          if (!guarded || (p.a(k, i, d) != T(0) && p.b(k, d, j) != T(0))) sum += times(p.a(k, i, d), p.b(k, d, j));
        p.put(p.c(k, i, j), sum);
      }
    }
  }
}

template <Packed V, class T>
[[gnu::noinline]] void add_lanes(const Stack<T>& c, Index k, const V* sum) {
  const int count = lanes_at<V>(c, k);
  for (Index i = 0; i < c.extent[1]; ++i) {
    for (Index j = 0; j < c.extent[2]; ++j, ++sum) {
      if (count == lanes<V> && c.stride[0] == 0) c(k, i, j) += lane_sum(*sum);
      else
        for (int lane = 0; lane < count; ++lane) c(k + lane, i, j) += (*sum)[lane];
    }
  }
}

// One matrix per lane. A transposed factor is read as it lies in memory.
template <class T>
void multiply_small(const Product<T> p) {
  using V = Widest<T>;
  const auto rows = int(p.rows());
  const auto columns = int(p.columns());
  const auto depth = int(p.depth());
  const bool flip_a = p.a.stride[2] != 1;
  const bool flip_b = p.b.stride[2] != 1;
  const Lanes<V> left(flip_a ? transposed(p.a) : p.a);
  const Lanes<V> right(flip_b ? transposed(p.b) : p.b);
  const Lanes<V> results(p.c);
  // Always four columns at a time: the surplus reads a zero or a neighbour, and is overwritten.
  V a[16]{};
  V b[16]{};
  V c[16]{};
  const Matrix<V> first = dense_view(a, flip_a ? Order::column_major : Order::row_major, rows, depth);
  const Matrix<V> second = dense_view(b, flip_b ? Order::column_major : Order::row_major, depth, columns);
  for (Index k = 0; k < p.c.extent[0]; k += lanes<V>) {
    left.read_any(k, a);
    right.read_any(k, b);
    PULLBACK_ROLLED
    for (int i = 0; i < rows; ++i) {
      V sum[4]{};
      PULLBACK_ROLLED
      for (int d = 0; d < depth; ++d)
        for (int j = 0; j < 4; ++j) sum[j] += first(i, d) * second(d, j);
      for (int j = 0; j < 4; ++j) c[i * columns + j] = p.scale * sum[j];
    }
    if (p.adds) add_lanes(p.c, k, c);
    else results.write_any(k, c);
  }
}

// A column times a row of four or more needs no transposition: it is the row, scaled once per entry of the column.
template <int order, class T>
void multiply_outer(const Product<T> p) {
  const Index rows = order == dynamic ? p.rows() : order;
  const Index columns = order == dynamic ? p.columns() : order;
  using V = Pack<T, (4 * sizeof(T) <= pack_bytes ? 4 : 2)>;
  for (Index k = 0; k < p.c.extent[0]; ++k) {
    for (Index first = 0; first < columns; first += lanes<V>) {
      const Index j = least(first, columns - lanes<V>);  // The last pack overlaps its neighbour.
      const V row = p.scale * load<V>(&p.b(k, 0, 0) + j);
      for (Index i = 0; i < rows; ++i) store(&p.c(k, i, 0) + j, p.a(k, i, 0) * row);
    }
  }
}

// Enough for either orientation of a product with these extents.
template <class T>
constexpr Index product_scratch(Index rows, Index depth, Index columns) {
  const Index plain = (rows + depth) * padded(columns, sizeof(T));
  const Index flipped = (columns + depth) * padded(rows, sizeof(T));
  return plain > flipped ? plain : flipped;
}

// Whole strips go straight to the result, unless they are so few that a second pass for the rest would cost more.
template <class T>
void multiply_large(const Product<T>& p, T* scratch) {
  const Matrix<T> right = padded_matrix(scratch, p.depth(), p.columns());
  const Index odd = p.columns() % strip_width<T>;
  const Index direct = p.c.stride[2] == 1 && (odd == 0 || p.columns() > 2 * tile_width<T>) ? p.columns() - odd : 0;
  const Index left = p.columns() - direct;
  const Matrix<T> rest = padded_matrix(scratch + p.depth() * right.stride[0], p.rows(), left);
  const Index count = p.c.extent[0];
  const bool sums = p.c.stride[0] == 0;
  for (Index k = 0; k < count; ++k) {
    if (k == 0 || p.b.stride[0] != 0) {
      copy_padded(right, item(p.b, k));
      for (Index d = 0; d < p.depth() && p.scale != -1; ++d)
        for (Index j = 0; j < p.columns(); j += strip_width<T>)
          store_strip(&right(d, j), -p.scale * load_strip(&right(d, j)));
    }
    if (direct > 0) subtract_product(part(item(p.c, k), 0, 0, p.rows(), direct), item(p.a, k), right, !p.adds);
    if (left == 0) continue;
    subtract_product(rest, item(p.a, k), part(right, 0, direct, p.depth(), left), k == 0 || !sums);
    for (Index i = 0; i < p.rows() && (k == count - 1 || !sums); ++i)
      combine_run(&p.c(k, i, direct), p.c.stride[2], &rest(i, 0), 1, left,
                  [adds = p.adds]<class V>(V old, V sum) { return adds ? old + sum : sum; });
  }
}

// Tells whether the matrices are large enough for a BLAS, and lie as it needs them.
template <class T>
bool multiply_by_blas(const Product<T>& given) {
  const Product<T> p = has_unit_columns(item(given.c, 0)) ? given : given.flipped();
  if (least(least(p.rows(), p.columns()), p.depth()) < 32 || !has_unit_columns(item(p.c, 0)) ||
      !is_readable(item(p.a, 0)) || !is_readable(item(p.b, 0)))
    return false;
  for (Index k = 0; k < p.c.extent[0]; ++k) {
    if (!p.adds) fill_array(item(p.c, k), T{});
    add_by_eigen(item(p.c, k), T(p.scale), item(p.a, k), item(p.b, k), {p.rows(), p.columns(), p.depth()});
  }
  return true;
}

// `batched` asks for code that is fast on many small matrices.
template <bool batched, class T>
constexpr void multiply_stacks(const Product<T>& given, T* scratch) {
  if (!std::is_constant_evaluated() && given.depth() > 0) {
    if constexpr (has_blas<T>)
      if (multiply_by_blas(given)) return;
    // Vectors run along the rows of the result, so those should be long and dense.
    const bool flips = given.columns() == 1 || (given.rows() > 1 && given.c.stride[2] != 1);
    const Product<T> p = flips ? given.flipped() : given;
    if constexpr (batched && Real<T>) {
      const bool outer = p.depth() == 1 && !p.adds && p.b.stride[2] == 1 && p.c.stride[2] == 1;
      if (outer && p.rows() == 4 && p.columns() == 4) return multiply_outer<4>(p);
      if (outer && p.columns() >= 4 && p.columns() <= 16) return multiply_outer<dynamic>(p);
      if (p.is_small()) return multiply_small(p);
    }
    if (!p.is_small()) return multiply_large(p, scratch);
  }
  multiply_plain(given, false);
}

}  // namespace pullback::detail::linalg
