// The product of two strided matrices: real ones by our own tiles, others by Eigen's kernel, and all by a BLAS where
// the user has turned that on in Eigen.
#pragma once

#include <Eigen/Core>

#include "pullback/kernels/linalg/tiled_product.hpp"
#include "pullback/kernels/math.hpp"
#include "pullback/kernels/parallel.hpp"
#include "pullback/kernels/strided.hpp"

namespace pullback::detail {

#ifdef EIGEN_USE_BLAS
template <class T>
inline constexpr bool has_blas = Real<T> || Complex<T>;
#else
template <class T>
inline constexpr bool has_blas = false;
#endif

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

// Eigen's packing buffers, in memory that is kept between calls. A BLAS has its own.
template <class T>
struct Blocking : Eigen::internal::level3_blocking<T, T> {
  Blocking(Index rows, Index cols, Index depth) {
    Eigen::internal::computeProductBlockingSizes<T, T, 1>(depth, rows, cols, Index(1));
    this->m_mc = rows, this->m_nc = cols, this->m_kc = depth;
  }

  Index size() const { return has_blas<T> ? 0 : aligned(this->m_mc * this->m_kc) + aligned(this->m_nc * this->m_kc); }
  void place(T* memory) {
    if (size() > 0) this->m_blockA = memory, this->m_blockB = memory + aligned(this->m_mc * this->m_kc);
  }

 private:
  static Index aligned(Index count) { return (count + 15) / 16 * 16; }
};

template <class T, int order_of_a, int order_of_b>
void add_in_orders(const View<T, 2>& y, T scale, const View<T, 2>& a, const View<T, 2>& b, Blocking<T>& blocking) {
  const auto leading = [](const View<T, 2>& x, int order) {
    const int outer = order == Eigen::RowMajor ? 0 : 1;
    return x.extent[outer] == 1 ? x.extent[1 - outer] : x.stride[outer];
  };
  Eigen::internal::general_matrix_matrix_product<Index, T, order_of_a, false, T, order_of_b, false, Eigen::ColMajor,
                                                 1>::run(y.extent[0], y.extent[1], a.extent[1], a.data,
                                                         leading(a, order_of_a), b.data, leading(b, order_of_b), y.data,
                                                         1, leading(y, Eigen::ColMajor), scale, blocking, nullptr);
}

template <class T>
constexpr bool has_unit_columns(const View<T, 2>& x) {
  return (x.stride[0] == 1 || x.extent[0] == 1) && (x.stride[1] >= x.extent[0] || x.extent[1] == 1);
}

template <class T>
constexpr bool is_readable(const View<T, 2>& x) {
  return has_unit_columns(x) || has_unit_columns(x.flipped());
}

// x itself if Eigen's kernel can read it, and otherwise a copy.
template <class T>
View<T, 2> readable(const View<T, 2>& x, auto& context) {
  if (is_readable(x)) return x;
  const auto copy = dense_view(context.template scratch<T>(x.size()), Order::column_major, x.extent[0], x.extent[1]);
  copy_array(copy, x);
  return copy;
}

// y += scale a b, for a y with unit columns and readable a and b.
template <class T>
void add_by_eigen(const View<T, 2>& y, T scale, const View<T, 2>& a, const View<T, 2>& b, Blocking<T> blocking) {
  constexpr int by_column = Eigen::ColMajor;
  constexpr int by_row = Eigen::RowMajor;
  if (has_unit_columns(a) && has_unit_columns(b)) add_in_orders<T, by_column, by_column>(y, scale, a, b, blocking);
  else if (has_unit_columns(a)) add_in_orders<T, by_column, by_row>(y, scale, a, b, blocking);
  else if (has_unit_columns(b)) add_in_orders<T, by_row, by_column>(y, scale, a, b, blocking);
  else add_in_orders<T, by_row, by_row>(y, scale, a, b, blocking);
}

// Threads call `run(y, b, buffer)` on ranges of columns. Their buffers are set aside beforehand, so that no call
// depends on their timing for the memory that it needs.
template <class T>
void share_columns(const View<T, 2>& y, const View<T, 2>& b, int parts, Index buffer_size, auto& context,
                   const auto& run) {
  T* buffers = context.template scratch<T>(parts * buffer_size);
  run_parts(context.threads(), parts, [&](int k) {
    const Index first = part_start(k, parts, y.extent[1], 4);
    const Index last = part_start(k + 1, parts, y.extent[1], 4);
    const auto columns = [&](View<T, 2> x) { return x.data += first * x.stride[1], x.extent[1] = last - first, x; };
    if (first != last) run(columns(y), columns(b), buffers + k * buffer_size);
  });
}

// For a y with unit columns.
template <class T>
void multiply_blocked(const View<T, 2>& y, View<T, 2> a, View<T, 2> b, auto& context) {
  const auto parts =
      int(linalg::least(parts_for(context.threads(), y.size() * a.extent[1] / 2), (y.extent[1] + 3) / 4));
  if constexpr (Real<T> && !has_blas<T>) {
    const linalg::TiledProduct<T> product(y.extent[1], a.extent[1]);
    share_columns(y, b, parts, product.scratch_size(), context, [&](View<T, 2> to, View<T, 2> right, T* buffer) {
      product.run(to.flipped(), right.flipped(), a.flipped(), buffer);
    });
  } else {
    a = readable(a, context), b = readable(b, context);
    const Blocking<T> blocking(y.extent[0], (y.extent[1] + parts - 1) / parts + (parts > 1 ? 8 : 0), a.extent[1]);
    share_columns(y, b, parts, blocking.size(), context, [&](View<T, 2> to, View<T, 2> right, T* buffer) {
      Blocking<T> own = blocking;
      own.place(buffer);
      fill_array(to, T{});
      add_by_eigen(to, T(1), a, right, own);
    });
  }
}

// y = a b, for a dense y in either order. `context` gives scratch memory.
template <class T, class Context>
[[gnu::noinline]] constexpr void multiply(View<T, 2> y, View<T, 2> a, View<T, 2> b, Context context) {
  if (y.size() == 0) return;
  if (std::is_constant_evaluated() || a.extent[1] == 0 || y.extent[0] + y.extent[1] + a.extent[1] < 20)
    return multiply_plainly<false>(y, a, b);
  if (!has_unit_columns(y) || (y.extent[0] == 1 && y.stride[1] == 1)) {
    const View<T, 2> left = b.flipped();
    y = y.flipped(), b = a.flipped(), a = left;
  }
  multiply_blocked(y, a, b, context);
}

// It has no early exit, so that it vectorises.
template <class T>
constexpr bool all_finite(const T* x, Index count) {
  unsigned others = 0;
  for (Index i = 0; i < count; ++i) others |= unsigned(!math::is_finite(x[i]));
  return others == 0;
}

// Computes y = a b again so that zeros win, if the fast product's result shows that it met an infinity or a NaN.
template <class T>
constexpr void let_zeros_win(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b) {
  if (!all_finite(y.data, y.size())) multiply_plainly<true>(y, a, b);
}

}  // namespace pullback::detail
