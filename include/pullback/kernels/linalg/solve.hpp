// Solves and inverses on stacks of general matrices: small ones from the matrix, others from its factors.
#pragma once

#include "pullback/kernels/linalg/lu.hpp"
#include "pullback/kernels/linalg/small_lu.hpp"

namespace pullback::detail::linalg {

struct SolveMode {
  bool transpose = false;
  bool lenient = false;  // A singular matrix gives NaN, and is not refused.
};

// The identity matrix as a view of 2 n - 1 numbers.
template <class T>
constexpr Matrix<T> identity(T* line, Index n) {
  for (Index i = 0; i < 2 * n - 1; ++i) line[i] = T(i == n - 1 ? 1 : 0);
  return {line + (n - 1), {n, n}, {-1, 1}};
}

template <bool large, class T>
[[gnu::noinline]] constexpr Refusal solve_item(const Stack<T>& x, const Factors<T>& f, const Stack<T>& b, Index k,
                                               SolveMode mode, T* scratch) {
  const Index zero = zero_pivot(f.lu);
  if (zero < 0) solve_with<large>(item(x, k), f, item(b, k), mode.transpose, scratch);
  else if (mode.lenient) fill_matrix(item(x, k), not_a_number<T>);
  else return singular(k, zero);
  return {};
}

// Keeps the first refusal.
template <class T>
[[gnu::noinline, gnu::cold]] constexpr void solve_carefully(Refusal& refusal, Stack<T> x, Stack<T> a, Stack<T> b,
                                                            Index k, SolveMode mode) {
  SmallFactors<T> f(item(a, k));
  if (!refusal) refusal = solve_item<false>(x, f.get(), b, k, mode, static_cast<T*>(nullptr));
}

template <int N, class V, class T>
[[gnu::flatten]] constexpr Refusal solve_small(const Stack<T>& x, const Stack<T>& a, const Stack<T>& b,
                                               SolveMode mode) {
  Refusal refusal;
  const auto careful = [&](Index k) { solve_carefully(refusal, x, a, b, k, mode); };
  if (std::is_constant_evaluated()) {
    for (Index k = 0; k < x.extent[0]; ++k) careful(k);
    return refusal;
  }
  const Lanes<V> matrices(a);
  const Lanes<V> given(b);
  const Lanes<V> solutions(x);
  for (Index k = 0; k < x.extent[0] && !refusal; k += lanes<V>) {
    const SmallLu<N, V> lu(matrices, k);
    const auto solve = [&](V* column) { mode.transpose ? lu.solve_transposed(column) : lu.solve(column); };
    if (Packed<V> && x.extent[2] == 1) {
      V column[unsigned(N)];
      given.template read<N, 1>(k, column);
      solve(column);
      solutions.template write<N, 1>(k, column);
    } else {
      solve_columns<N, V>(x, b, k, solve);
    }
    for_doubtful<V>(lu.doubtful(), a, k, careful);
  }
  return refusal;
}

}  // namespace pullback::detail::linalg
