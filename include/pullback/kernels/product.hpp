// The product of two strided matrices, through Eigen's kernel, or a BLAS where the user has turned that on in Eigen.
#pragma once

#include <Eigen/Core>

#include "pullback/kernels/math.hpp"
#include "pullback/kernels/strided.hpp"

namespace pullback::detail {

// a b, where a zero wins against an infinity or a NaN if `guarded`.
template <bool guarded, class V>
PULLBACK_INLINE constexpr V product_term(V a, V b) {
  if constexpr (guarded && !Packed<V>) return a == V{} || b == V{} ? V{} : math::mul(a, b);
  else if constexpr (guarded) return select(opaque_mask(a == V{}) | opaque_mask(b == V{}), V{}, math::mul(a, b));
  else return math::mul(a, b);
}

template <bool guarded, class T>
[[gnu::noinline]] constexpr void multiply_plainly(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b) {
  for (Index j = 0; j < y.extent[1]; ++j) {
    for (Index i = 0; i < y.extent[0]; ++i) {
      T sum{};
      for (Index k = 0; k < a.extent[1]; ++k) sum = math::add(sum, product_term<guarded>(a(i, k), b(k, j)));
      y(i, j) = sum;
    }
  }
}

// y = a b at sizes that are constants, so that the compiler unrolls it with each column of y in registers.
template <bool guarded, int rows, int depth, int cols, class T>
PULLBACK_INLINE constexpr void multiply_fixed(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b) {
  T total{};
  for (int j = 0; j < cols; ++j) {
    T column[unsigned(rows)]{};
#pragma GCC unroll 16
    for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 16
      for (int i = 0; i < rows; ++i)
        column[i] = k == 0 ? math::mul(a(i, k), b(k, j)) : math::add(column[i], math::mul(a(i, k), b(k, j)));
    }
#pragma GCC unroll 16
    for (int i = 0; i < rows; ++i) y(i, j) = column[i], total = math::add(total, column[i]);
  }
  if constexpr (guarded && !std::integral<T>) {
    if (!math::is_finite(total)) [[unlikely]]
      multiply_plainly<true>(View<T, 2>(y), View<T, 2>(a), View<T, 2>(b));
  }
}

// Eigen's packing buffers, in memory that is kept between calls.
template <class T>
struct Blocking : Eigen::internal::level3_blocking<T, T> {
  Blocking(Index rows, Index cols, Index depth, auto& context) {
    Eigen::internal::computeProductBlockingSizes<T, T, 1>(depth, rows, cols, Index(1));
    this->m_mc = rows, this->m_nc = cols, this->m_kc = depth;
    this->m_blockA = context.template scratch<T>(rows * depth);
    this->m_blockB = context.template scratch<T>(cols * depth);
  }
};

template <class T, int order_of_a, int order_of_b>
void add_eigen_product(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b, Blocking<T>& blocking) {
  const auto leading = [](const View<T, 2>& x, int order) {
    const int outer = order == Eigen::RowMajor ? 0 : 1;
    return x.extent[outer] == 1 ? x.extent[1 - outer] : x.stride[outer];
  };
  Eigen::internal::general_matrix_matrix_product<Index, T, order_of_a, false, T, order_of_b, false, Eigen::ColMajor,
                                                 1>::run(y.extent[0], y.extent[1], a.extent[1], a.data,
                                                         leading(a, order_of_a), b.data, leading(b, order_of_b), y.data,
                                                         1, leading(y, Eigen::ColMajor), T(1), blocking, nullptr);
}

template <class T>
constexpr bool has_unit_columns(const View<T, 2>& x) {
  return (x.stride[0] == 1 || x.extent[0] == 1) && (x.stride[1] >= x.extent[0] || x.extent[1] == 1);
}

// x itself if Eigen's kernel can read it, and otherwise a copy.
template <class T>
View<T, 2> readable(const View<T, 2>& x, auto& context) {
  if (has_unit_columns(x) || has_unit_columns(x.flipped())) return x;
  const auto copy = dense_view(context.template scratch<T>(x.size()), Order::column_major, x.extent[0], x.extent[1]);
  copy_array(copy, x);
  return copy;
}

template <class T>
void multiply_by_eigen(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b, auto& context) {
  fill_array(y, T{});
  Blocking<T> blocking(y.extent[0], y.extent[1], a.extent[1], context);
  constexpr int by_column = Eigen::ColMajor;
  constexpr int by_row = Eigen::RowMajor;
  if (has_unit_columns(a) && has_unit_columns(b)) add_eigen_product<T, by_column, by_column>(y, a, b, blocking);
  else if (has_unit_columns(a)) add_eigen_product<T, by_column, by_row>(y, a, b, blocking);
  else if (has_unit_columns(b)) add_eigen_product<T, by_row, by_column>(y, a, b, blocking);
  else add_eigen_product<T, by_row, by_row>(y, a, b, blocking);
}

// y = a b, for a dense y in either order. `context` gives scratch memory.
template <class T, class Context>
[[gnu::noinline]] constexpr void multiply(View<T, 2> y, View<T, 2> a, View<T, 2> b, Context context) {
  if (y.size() == 0) return;
  if (std::is_constant_evaluated() || a.extent[1] == 0 || y.extent[0] + y.extent[1] + a.extent[1] < 20)
    return multiply_plainly<false>(y, a, b);
  if (!has_unit_columns(y)) {
    const View<T, 2> left = b.flipped();
    y = y.flipped(), b = a.flipped(), a = left;
  }
  a = readable(a, context), b = readable(b, context);
  context.for_each_range(y.extent[1], 4, y.size() * a.extent[1] / 2, [&](Index first, Index last, auto scratchpad) {
    const auto columns = [&](View<T, 2> x) { return x.data += first * x.stride[1], x.extent[1] = last - first, x; };
    if (first < last) multiply_by_eigen(columns(y), a, columns(b), scratchpad);
  });
}

// The same, but zeros win. The fast product serves unless its result shows that it met an infinity or a NaN.
template <class T, class Context>
constexpr void multiply_guarded(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b, Context context) {
  multiply(y, a, b, context);
  unsigned doubtful = 0;
  for (Index i = 0, size = y.size(); i < size; ++i) doubtful |= unsigned(!math::is_finite(y.data[i]));
  if (doubtful != 0) multiply_plainly<true>(y, a, b);
}

}  // namespace pullback::detail
