// Pivoted elimination of small matrices, unrolled, in which each lane pivots on its own.
//
// It lives in registers: doing it again costs less than the trip to memory that keeping it would.
#pragma once

#include "pullback/kernels/linalg/triangular.hpp"

namespace pullback::detail::linalg {

template <class M, class V>
PULLBACK_INLINE constexpr void swap_where(M mask, V& a, V& b) {
  const V first = select(mask, b, a);
  b = select(mask, a, b);
  a = first;
}

// Step j swaps row j with each later row that is larger in column j. Multipliers stay where they were made, so a
// solve repeats the swaps and eliminations in turn.
template <int N, class V>
class SmallLu {
  using T = ElementOf<V>;
  using R = RealPart<V>;

 public:
  PULLBACK_INLINE constexpr SmallLu(const Lanes<V>& matrices, Index k) {
    matrices.template read<N, N>(k, a_);
    PULLBACK_UNROLL
    for (int j = 0; j < N; ++j) {
      MaskOf<R> larger{};
      PULLBACK_UNROLL
      for (int i = j + 1; i < N; ++i) larger |= opaque_mask(swaps_[i * N + j] = is_larger(i, j));
      swapped_[j] = any(larger);
      if (swapped_[j]) raise_pivot(j);
      const V pivot = a_[j * N + j];
      inverse_[j] = splat<V>(1) / pivot;
      extremes_ += magnitude(pivot) + magnitude(inverse_[j]);
      PULLBACK_UNROLL
      for (int i = j + 1; i < N; ++i) {
        // The chain of steps sets the pace, and only the widest division takes longer than its substitute.
        const V multiplier = a_[i * N + j] =
            sizeof(V) > 32 ? exact_quotient(a_[i * N + j], pivot, inverse_[j]) : quotient(a_[i * N + j], pivot);
        PULLBACK_UNROLL
        for (int c = j + 1; c < N; ++c) a_[i * N + c] = minus_times(a_[i * N + c], multiplier, a_[j * N + c]);
      }
    }
  }

  // The lanes with a pivot that is zero, NaN or extreme. Those are for lu.hpp.
  PULLBACK_INLINE constexpr auto doubtful() const { return not_below(extremes_, splat<R>(moderate<T>)); }

  PULLBACK_INLINE constexpr V determinant() const {
    V det = a_[0];
    PULLBACK_UNROLL
    for (int i = 1; i < N; ++i) {
      det = times(det, a_[i * N + i]);
      PULLBACK_UNROLL
      for (int j = 0; j < i; ++j) det = select(swaps_[i * N + j], -det, det);
    }
    return det;
  }

  PULLBACK_INLINE constexpr void solve(V* x) const {
    PULLBACK_UNROLL
    for (int j = 0; j < N; ++j) {
      PULLBACK_UNROLL
      for (int i = j + 1; i < N; ++i)
        if (swapped_[j]) swap_where(swaps_[i * N + j], x[j], x[i]);
      PULLBACK_UNROLL
      for (int i = j + 1; i < N; ++i) x[i] = minus_times(x[i], a_[i * N + j], x[j]);
    }
    PULLBACK_UNROLL
    for (int j = N - 1; j >= 0; --j) {
      x[j] = times(x[j], inverse_[j]);
      PULLBACK_UNROLL
      for (int i = 0; i < j; ++i) x[i] = minus_times(x[i], a_[i * N + j], x[j]);
    }
  }

  PULLBACK_INLINE constexpr void solve_transposed(V* x) const {
    PULLBACK_UNROLL
    for (int j = 0; j < N; ++j) {
      x[j] = times(x[j], inverse_[j]);
      PULLBACK_UNROLL
      for (int i = j + 1; i < N; ++i) x[i] = minus_times(x[i], a_[j * N + i], x[j]);
    }
    PULLBACK_UNROLL
    for (int j = N - 2; j >= 0; --j) {
      PULLBACK_UNROLL
      for (int i = j + 1; i < N; ++i) x[j] = minus_times(x[j], a_[i * N + j], x[i]);
      PULLBACK_UNROLL
      for (int i = N - 1; i > j; --i)
        if (swapped_[j]) swap_where(swaps_[i * N + j], x[j], x[i]);
    }
  }

 private:
  PULLBACK_INLINE constexpr auto is_larger(int i, int j) const {
    return magnitude(a_[i * N + j]) > magnitude(a_[j * N + j]);
  }

  PULLBACK_INLINE constexpr void raise_pivot(int j) {
    PULLBACK_UNROLL
    for (int i = j + 1; i < N; ++i) {
      swaps_[i * N + j] = is_larger(i, j);
      PULLBACK_UNROLL
      for (int c = j; c < N; ++c) swap_where(swaps_[i * N + j], a_[j * N + c], a_[i * N + c]);
    }
  }

  V a_[unsigned(N * N)];
  V inverse_[unsigned(N)];
  MaskOf<R> swaps_[unsigned(N * N)];
  bool swapped_[unsigned(N)];  // in any lane
  R extremes_{};
};

// Calls `careful(position)` on each matrix from the kth on whose lane is set.
template <class V, class T>
PULLBACK_INLINE constexpr void for_doubtful(auto mask, const Stack<T>& a, Index k, const auto& careful) {
  if (any(mask)) [[unlikely]]
    for (int lane = 0; lane < lanes_at<V>(a, k); ++lane)
      if (lane_of(mask, lane)) careful(k + lane);
}

}  // namespace pullback::detail::linalg
