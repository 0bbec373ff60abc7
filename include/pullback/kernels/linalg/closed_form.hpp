// One real matrix of order 2 or 3, in code short enough to inline between the scalar steps of a filter or a simulation.
#pragma once

#include "pullback/kernels/linalg/minors.hpp"

namespace pullback::detail::linalg {

// Calls `use(det, write)`, where `write(y, weight)` sets y to that multiple of the cofactor matrix. Gives false instead
// for any other operand, and for a matrix whose determinant cancels or whose numbers are extreme: those need pivoting.
template <int N, class T, int Rank>
PULLBACK_INLINE constexpr bool in_closed_form([[maybe_unused]] const View<T, Rank>& matrix,
                                              [[maybe_unused]] const auto& use) {
  if constexpr (Rank == 2 && (N == 2 || N == 3) && Real<T>) {
    if (std::is_constant_evaluated()) return false;
    T a[unsigned(N * N)];
    T size[unsigned(N * N)];
    T total = 0;
    PULLBACK_UNROLL
    for (int e = 0; e < N * N; ++e) total += size[e] = magnitude(a[e] = matrix(e / N, e % N));
    T cofactors[unsigned(N * N)];
    T bound[unsigned(N)];
    expand_cofactors<N>(cofactors, a);
    first_cofactors<N, Unsigned>(bound, size);
    T det = a[0] * cofactors[0];
    T permanent = size[0] * bound[0] + 1 / moderate<T>;
    PULLBACK_UNROLL
    for (int j = 1; j < N; ++j) det += a[j] * cofactors[j], permanent += size[j] * bound[j];
    if (total < moderate<T> && permanent < tolerated_loss * magnitude(det)) [[likely]] {
      use(det, [&](const Matrix<T>& y, T weight) PULLBACK_INLINE_LAMBDA {
        PULLBACK_UNROLL
        for (int e = 0; e < N * N; ++e) y(e / N, e % N) = weight * cofactors[e];
      });
      return true;
    }
  }
  return false;
}

}  // namespace pullback::detail::linalg
