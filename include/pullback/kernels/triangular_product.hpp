// Products with triangular factors. The dense kernels serve unless a zero outside a triangle may have met an infinity
// or a NaN.
#pragma once

#include "pullback/kernels/matvec.hpp"

namespace pullback::detail {

// A mode is Eigen's, such as Eigen::UnitLower, or 0 for a full matrix.
constexpr bool in_triangle(int mode, Index i, Index j) {
  return mode == 0 || (i == j ? (mode & Eigen::ZeroDiag) == 0 : (i > j) == ((mode & Eigen::Lower) != 0));
}
constexpr int transposed_mode(int mode) { return mode == 0 ? 0 : mode ^ (int(Eigen::Lower) | int(Eigen::Upper)); }
// A unit diagonal does not move.
constexpr int tangent_mode(int mode) {
  return (mode & Eigen::UnitDiag) == 0 ? mode : mode ^ (int(Eigen::UnitDiag) | int(Eigen::ZeroDiag));
}

// The modes of a product's two factors.
struct Triangles {
  int left = 0;
  int right = 0;

  constexpr bool any() const { return left != 0 || right != 0; }
};

// y += a b, term by term. The diagonal of `a` passes through its element (0, diagonal).
template <class T>
[[gnu::noinline]] constexpr void add_within(Triangles modes, const View<T, 2>& y, const View<T, 2>& a,
                                            const View<T, 2>& b, Index diagonal = 0) {
  for (Index j = 0; j < y.extent[1]; ++j)
    for (Index i = 0; i < y.extent[0]; ++i)
      for (Index k = 0; k < a.extent[1]; ++k)
        if (in_triangle(modes.left, i + diagonal, k) && in_triangle(modes.right, k, j))
          y(i, j) = math::add(y(i, j), math::mul(a(i, k), b(k, j)));
}

// y += a x, for a contiguous y and a band of a matrix of that mode.
template <bool guarded, int mode, class T>
constexpr void add_band_product(T* y, const View<T, 2>& a, const View<T, 1>& x, Index diagonal) {
  if constexpr (mode != 0) {
    bool finite = true;
    if (x.stride[0] == 1) finite = all_finite(x.data, x.extent[0]);
    else
      for (Index k = 0; k < x.extent[0]; ++k) finite = finite && math::is_finite(x(k));
    if (!finite)
      return add_within<T>({mode, 0}, {y, {a.extent[0], 1}, {1, 0}}, a, {x.data, {x.extent[0], 1}, {x.stride[0], 0}},
                           diagonal);
  }
  add_product<guarded>(y, a, x);
}

// Makes y, the dense product of a and b, that of their triangles.
template <class T>
constexpr void mend_product(Triangles modes, const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b) {
  if (all_finite(y.data, y.size())) return;
  fill_array(y, T{});
  add_within(modes, y, a, b);
}

}  // namespace pullback::detail
