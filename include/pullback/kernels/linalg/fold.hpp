// Triangles and Hermitian parts: y(i, j) = own x(i, j) + mirrored conj(x(j, i)).
#pragma once

#include "pullback/kernels/linalg/lanes.hpp"

namespace pullback::detail::linalg {

// The two weights in halves, for the entries of y below, on and above the diagonal. Weight 0 means "not read".
struct Folding {
  int own[3];
  int mirrored[3];

  // The adjoint map, which is also the rule.
  constexpr Folding adjoint() const { return {{own[0], own[1], own[2]}, {mirrored[2], mirrored[1], mirrored[0]}}; }

  constexpr std::int64_t code() const {
    std::int64_t digits = 0;
    for (int k = 0; k < 3; ++k) digits |= (own[k] | mirrored[k] << 2) << 4 * k;
    return digits;
  }
  static constexpr Folding decoded(std::int64_t digits) {
    Folding f{};
    for (int k = 0; k < 3; ++k) f.own[k] = int(digits >> 4 * k & 3), f.mirrored[k] = int(digits >> (4 * k + 2) & 3);
    return f;
  }
};

constexpr Folding triangle(bool lower, bool with_diagonal) {
  return {{lower ? 2 : 0, with_diagonal ? 2 : 0, lower ? 0 : 2}, {}};
}
inline constexpr Folding hermitian_part{{1, 1, 1}, {1, 1, 1}};
inline constexpr Folding hermitian_from_lower{{2, 1, 0}, {0, 1, 2}};

template <int own, int mirrored, class T>
PULLBACK_INLINE constexpr void fold_run(const Matrix<T>& y, const Matrix<T>& x, Index i, Index first, Index end) {
  constexpr RealPart<ElementOf<T>> half = 0.5;
  for (Index j = first; j < end; ++j) {
    if constexpr (own != 0 && mirrored != 0) y(i, j) = own * half * x(i, j) + mirrored * half * conjugated(x(j, i));
    else if constexpr (own != 0) y(i, j) = own * half * x(i, j);
    else if constexpr (mirrored != 0) y(i, j) = mirrored * half * conjugated(x(j, i));
    else y(i, j) = T{};
  }
}

// The matrix need be square only if something is mirrored.
template <std::int64_t code, class T>
constexpr void fold_one(const Matrix<T> y, const Matrix<T> x) {
  constexpr Folding f = Folding::decoded(code);
  const Index columns = y.extent[1];
  for (Index i = 0; i < y.extent[0]; ++i) {
    fold_run<f.own[0], f.mirrored[0]>(y, x, i, 0, i < columns ? i : columns);
    if (i < columns) fold_run<f.own[1], f.mirrored[1]>(y, x, i, i, i + 1);
    fold_run<f.own[2], f.mirrored[2]>(y, x, i, i + 1, columns);
  }
}

template <std::int64_t code, class T>
void fold_small(const Stack<T>& out, const Stack<T>& given) {
  using V = Widest<T>;
  V x[16]{};
  V y[16]{};
  const auto matrix = [&](V* v) { return dense_view(v, Order::row_major, out.extent[1], out.extent[2]); };
  for (Index k = 0; k < out.extent[0]; k += lanes<V>) {
    Lanes<V>(given).read_any(k, x);
    fold_one<code>(matrix(y), matrix(x));
    Lanes<V>(out).write_any(k, y);
  }
}

template <std::int64_t code, bool batched, class T>
constexpr void fold(const Stack<T>& out, const Stack<T>& given) {
  if constexpr (batched && Real<T>)
    if (!std::is_constant_evaluated() && out.extent[1] <= max_small && out.extent[2] <= max_small)
      return fold_small<code>(out, given);
  for (Index k = 0; k < out.extent[0]; ++k) fold_one<code>(item(out, k), item(given, k));
}

}  // namespace pullback::detail::linalg
