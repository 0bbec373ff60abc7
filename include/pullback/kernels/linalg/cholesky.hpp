// The Cholesky factor, A = L L^H, from the lower triangle of A. The imaginary part of the diagonal is not read.
#pragma once

#include "pullback/kernels/linalg/triangular.hpp"

namespace pullback::detail::linalg {

// NaN is no reason to refuse: it spreads, as it does through every other op.
template <class T>
[[gnu::noinline]] constexpr Refusal cholesky_plain(Stack<T> out, Stack<T> given) {
  for (Index k = 0; k < out.extent[0]; ++k) {
    const Matrix<T> l = item(out, k);
    const Matrix<T> a = item(given, k);
    for (Index j = 0; j < l.extent[0]; ++j) {
      for (Index i = j; i < l.extent[0]; ++i) {
        T sum = a(i, j);
        for (Index c = 0; c < j; ++c) sum = minus_times(sum, l(i, c), conjugated(l(j, c)));
        if (i > j) l(i, j) = sum / real_part(l(j, j)), l(j, i) = T(0);
        else if (real_part(sum) <= 0) return indefinite(k, j, double(real_part(sum)));
        else l(j, j) = math::sqrt(real_part(sum));
      }
    }
  }
  return {};
}

template <int N, class V, class T>
[[gnu::flatten]] constexpr Refusal cholesky_small(const Stack<T>& out, const Stack<T>& a) {
  const Lanes<V> matrices(a);
  const Lanes<V> results(out);
  for (Index k = 0; k < a.extent[0]; k += lanes<V>) {
    V l[unsigned(N * N)];
    matrices.template read<N, N>(k, l);
    PULLBACK_UNROLL
    for (int j = 0; j < N; ++j) {
      if (any(real_part(l[j * N + j]) <= 0)) [[unlikely]]
        return cholesky_plain(out, a);
      const auto root = math::sqrt(real_part(l[j * N + j]));
      l[j * N + j] = root;
      PULLBACK_UNROLL
      for (int i = j + 1; i < N; ++i) {
        l[i * N + j] /= root;
        l[j * N + i] = V{};
        PULLBACK_UNROLL
        for (int c = j + 1; c <= i; ++c)
          l[i * N + c] = minus_times(l[i * N + c], l[i * N + j], conjugated(l[c * N + j]));
      }
    }
    results.template write<N, N>(k, l);
  }
  return {};
}

template <class T>
constexpr Index cholesky_scratch(Index n) {
  return n * padded(n, sizeof(T));
}

// Finishes `count` rows of u = L^T from `first` on, given that the rows before them have been subtracted. Each finished
// row leaves its conjugate below the diagonal, as the multipliers of later rows.
template <class T>
Refusal cholesky_rows(const Matrix<T>& u, Index first, Index count) {  // NOLINT(misc-no-recursion)
  const Index n = u.extent[0];
  const Index end = first + count;
  if (count > panel_width<T>) {
    const Index block = count > 64 ? 64 : panel_width<T>;
    for (Index i = first; i < end; i += block) {
      const Index rows = least(block, end - i);
      const Matrix<T> multipliers =
          Complex<T> ? part(u, i, first, rows, i - first) : part(u, first, i, i - first, rows).flipped();
      subtract_product(part(u, i, i, rows, n - i), multipliers, part(u, first, i, i - first, n - i));
      if (const Refusal refusal = cholesky_rows(u, i, rows)) return refusal;
    }
    return {};
  }
  for (Index i = first; i < end; ++i) {
    for (Index j = first; j < n; j += strip_width<T>) {
      Strip<T> sum = load_strip(&u(i, j));
      for (Index k = first; k < i; ++k) sum = minus_multiple(sum, conjugated(u(k, i)), load_strip(&u(k, j)));
      store_strip(&u(i, j), sum);
    }
    const RealPart<T> pivot = real_part(u(i, i));
    if (pivot <= 0) return indefinite(0, i, double(pivot));
    const RealPart<T> root = math::sqrt(pivot);
    for (Index j = first; j < n; j += strip_width<T>) store_strip(&u(i, j), load_strip(&u(i, j)) / root);
    u(i, i) = root;
    if constexpr (Complex<T>)
      for (Index j = end; j < n; ++j) u(j, i) = conjugated(u(i, j));
  }
  return {};
}

template <class T>
constexpr Refusal cholesky_large(const Stack<T>& out, const Stack<T>& a, T* scratch) {
  const Index n = a.extent[1];
  if (std::is_constant_evaluated() || n <= max_small) return cholesky_plain(out, a);
  const Matrix<T> u = padded_matrix(scratch, n, n);
  for (Index k = 0; k < out.extent[0]; ++k) {
    copy_padded(u, item(a, k).flipped());
    if (Refusal refusal = cholesky_rows(u, 0, n)) {
      refusal.item = k;
      return refusal;
    }
    const Matrix<T> l = item(out, k);
    for (Index i = 0; i < n; ++i)
      for (Index j = 0; j < n; ++j) l(i, j) = j <= i ? u(j, i) : T(0);
  }
  return {};
}

}  // namespace pullback::detail::linalg
