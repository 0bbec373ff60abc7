// Forward and back substitution.
//
// Here and in the files that build on this one, `large` chooses between vector code on padded copies and plain loops.
// Plain loops run in constant expressions and cost little to compile, so matrices of small fixed size use only them.
#pragma once

#include "pullback/kernels/linalg/tiles.hpp"

namespace pullback::detail::linalg {

template <class T>
struct Triangle {
  Matrix<T> a;
  bool lower;
  Diagonal diagonal;

  constexpr Triangle flipped() const { return {a.flipped(), !lower, diagonal}; }
};

// Read from the last row and column back, an upper triangle is a lower one.
template <class T>
constexpr Matrix<T> reversed(const Matrix<T>& a, bool columns_too) {
  return {&a(a.extent[0] - 1, columns_too ? a.extent[1] - 1 : 0),
          {a.extent[0], a.extent[1]},
          {-a.stride[0], columns_too ? -a.stride[1] : a.stride[1]}};
}

// One right-hand side, by rows or by columns of a, whichever lie side by side.
template <class T>
void substitute_vector(T* x, const Triangle<T>& t) {
  const Index n = t.a.extent[0];
  const bool by_rows = t.a.stride[1] == 1;
  for (Index step = 0; step < n; ++step) {
    const Index i = t.lower ? step : n - 1 - step;
    const Index first = t.lower == by_rows ? 0 : i + 1;
    const Index count = t.lower == by_rows ? i : n - 1 - i;
    if (by_rows && count > 0) x[i] -= dot_run(&t.a(i, first), x + first, count);
    if (t.diagonal == Diagonal::stored) x[i] /= t.a(i, i);
    if (!by_rows && count > 0) subtract_run(x + first, x[i], &t.a(first, i), count);
  }
}

// x = t^-1 x. If `large`, x comes from `working_copy`.
template <bool large, class T>
[[gnu::noinline]] constexpr void substitute(const Matrix<T>& x, const Triangle<T>& t) {
  if (x.extent[0] == 0 || x.extent[1] == 0) return;
  const Matrix<T> a = t.lower ? t.a : reversed(t.a, true);
  const Matrix<T> y = t.lower ? x : reversed(x, false);
  if constexpr (large) {
    if (!std::is_constant_evaluated()) {
      if (x.extent[1] > 1) return substitute_rows(y, a, t.diagonal);
      if (t.a.stride[0] == 1 || t.a.stride[1] == 1) return substitute_vector(x.data, t);
    }
  }
  for (Index j = 0; j < y.extent[1]; ++j) {
    for (Index i = 0; i < y.extent[0]; ++i) {
      T sum = y(i, j);
      for (Index k = 0; k < i; ++k) sum = minus_times(sum, a(i, k), y(k, j));
      y(i, j) = t.diagonal == Diagonal::stored ? sum / a(i, i) : sum;
    }
  }
}

template <class T>
constexpr Index working_size(Index rows, Index columns) {
  return rows * (columns == 1 ? 1 : padded(columns, sizeof(T)));
}

// A copy of b to substitute in: in `scratch`, of `working_size`, or for plain loops in the result x itself.
template <bool large, class T>
constexpr Matrix<T> working_copy(const Matrix<T>& x, const Matrix<T>& b, [[maybe_unused]] T* scratch) {
  if constexpr (large) {
    if (!std::is_constant_evaluated() && b.extent[1] > 0) {
      const Matrix<T> work{scratch, {b.extent[0], b.extent[1]}, {working_size<T>(1, b.extent[1]), 1}};
      if (b.extent[1] == 1) copy_matrix(work, b);
      else copy_padded(work, b);
      return work;
    }
  }
  copy_matrix(x, b);
  return x;
}

template <bool large, class T>
constexpr void copy_back([[maybe_unused]] const Matrix<T>& x, [[maybe_unused]] const Matrix<T>& work) {
  if constexpr (large)
    if (x.data != work.data) copy_array(x, work);
}

// The first zero on the diagonal, or -1.
template <class T>
constexpr Index zero_pivot(const Matrix<T>& a) {
  for (Index i = 0; i < a.extent[1]; ++i)
    if (a(i, i) == T(0)) return i;
  return -1;
}

// x = t^-1 b; x may be b.
template <bool large, class T>
constexpr void solve_triangle(const Matrix<T>& x, const Triangle<T>& t, const Matrix<T>& b, T* scratch) {
  const Matrix<T> work = working_copy<large>(x, b, scratch);
  substitute<large>(work, t);
  copy_back<large>(x, work);
}

template <bool large, class T>
[[gnu::noinline]] constexpr Refusal solve_triangles(Stack<T> x, Stack<T> a, Stack<T> b, bool lower, Diagonal diagonal,
                                                    T* scratch) {
  for (Index k = 0; k < x.extent[0]; ++k) {
    const Index zero = diagonal == Diagonal::stored ? zero_pivot(item(a, k)) : -1;
    if (zero >= 0) return singular(k, zero);
    solve_triangle<large>(item(x, k), {item(a, k), lower, diagonal}, item(b, k), scratch);
  }
  return {};
}

// Unrolled substitution with a row-major array.
template <int N, class V>
PULLBACK_INLINE constexpr void substitute_small(V* x, const V* a, bool lower, Diagonal diagonal) {
  PULLBACK_UNROLL
  for (int done = 0; done < N; ++done) {
    const int i = lower ? done : N - 1 - done;
    V sum = x[i];
    PULLBACK_UNROLL
    for (int q = 0; q < done; ++q) {
      const int j = lower ? q : N - 1 - q;
      sum = minus_times(sum, a[i * N + j], x[j]);
    }
    x[i] = diagonal == Diagonal::stored ? sum / a[i * N + i] : sum;
  }
}

// Calls `solve(column)` on each column of b's matrices from the kth on, as an array of N, and stores the results in x.
template <int N, class V, class T>
PULLBACK_INLINE constexpr void solve_columns(const Stack<T>& x, const Stack<T>& b, Index k, const auto& solve) {
  if constexpr (!Packed<V>) {
    for (Index j = 0; j < x.extent[2]; ++j) {
      V column[unsigned(N)];
      PULLBACK_UNROLL
      for (int i = 0; i < N; ++i) column[i] = b(k, i, j);
      solve(column);
      PULLBACK_UNROLL
      for (int i = 0; i < N; ++i) x(k, i, j) = column[i];
    }
  } else {
    for (Index first = 0; first < x.extent[2]; first += max_small) {
      const int width = int(least(max_small, x.extent[2] - first));
      const auto columns_of = [&](const Stack<T>& all) {
        return Lanes<V>({&all(0, 0, first), {all.extent[0], N, width}, {all.stride[0], all.stride[1], all.stride[2]}});
      };
      V block[16];
      columns_of(b).read_any(k, block);
      PULLBACK_ROLLED
      for (int j = 0; j < width; ++j) {
        V column[unsigned(N)];
        for (int i = 0; i < N; ++i) column[i] = block[i * width + j];
        solve(column);
        for (int i = 0; i < N; ++i) block[i * width + j] = column[i];
      }
      columns_of(x).write_any(k, block);
    }
  }
}

template <int N, class V, class T>
[[gnu::flatten]] constexpr Refusal solve_small_triangles(const Stack<T>& x, const Stack<T>& a, const Stack<T>& b,
                                                         bool lower, Diagonal diagonal) {
  const Lanes<V> matrices(a);
  for (Index k = 0; k < x.extent[0]; k += lanes<V>) {
    V m[unsigned(N * N)];
    matrices.template read<N, N>(k, m);
    for (int i = 0; i < N && diagonal == Diagonal::stored; ++i)
      if (any(m[i * N + i] == V{})) [[unlikely]]
        return solve_triangles<false>(x, a, b, lower, diagonal, static_cast<T*>(nullptr));
    solve_columns<N, V>(x, b, k, [&](V* column) {
      if (lower) substitute_small<N>(column, m, true, diagonal);
      else substitute_small<N>(column, m, false, diagonal);
    });
  }
  return {};
}

}  // namespace pullback::detail::linalg
