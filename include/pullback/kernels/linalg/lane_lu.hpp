// LU factors of a batch of real matrices that are too large to unroll and too small to fill packs with their rows.
// Loops work one matrix per lane. The factors are stored as lu.hpp stores them, which takes over any doubtful matrix.
#pragma once

#include "pullback/kernels/linalg/lu.hpp"
#include "pullback/kernels/linalg/small_lu.hpp"

namespace pullback::detail::linalg {

// The greatest order, and the most right-hand sides. Beyond it, packs along the rows are faster.
template <class T>
inline constexpr int max_in_lanes = int(least(lanes<Widest<T>> + 6, 12));

template <Real T>
class LaneLu {
  static constexpr unsigned most = max_in_lanes<T>;

 public:
  using V = Widest<T>;
  using Block = V[most * most];

  explicit LaneLu(Index n) : n_(int(n)) {}

  // Factors the matrices from the kth on.
  [[gnu::noinline]] void factor(const Stack<T>& a, Index k) {
    const int n = n_;
    Lanes<V>(a).read_any(k, lu_);
    extremes_ = V{};
    PULLBACK_ROLLED
    for (int i = 0; i < n; ++i) {
      V size{};
      PULLBACK_ROLLED
      for (int j = 0; j < n; ++j) size += math::abs(lu_[i * n + j]);
      note(size);
      lu_[(n + 1) * n + i] = splat<V>(1);
    }
    PULLBACK_ROLLED
    for (int j = 0; j < n; ++j) {
      V* row = lu_ + j * n;
      const V chosen = lu_[n * n + j] = largest_below(j);
      swap_rows(lu_, n, j, chosen);
      const V inverse = note(row[j]);
      PULLBACK_ROLLED
      for (V* later = row + n; later < lu_ + n * n; later += n) {
        const V multiplier = later[j] = exact_quotient(later[j], row[j], inverse);
        PULLBACK_ROLLED
        for (int c = j + 1; c < n; ++c) later[c] -= multiplier * row[c];
      }
    }
  }

  void write(const Stack<T>& factors, Index k) {
    PULLBACK_ROLLED
    for (int i = 0; i < n_ + 2; ++i) row_of(factors, i).write_any(k, lu_ + i * n_);
  }

  [[gnu::noinline]] void read(const Stack<T>& factors, Index k) {
    const int n = n_;
    PULLBACK_ROLLED
    for (int i = 0; i < n + 2; ++i) row_of(factors, i).read_any(k, lu_ + i * n);
    extremes_ = V{};
    PULLBACK_ROLLED
    for (int i = 0; i < n; ++i) {
      inverse_[i] = note(lu_[i * n + i]);
      extremes_ += select(lu_[(n + 1) * n + i] == 1, V{}, splat<V>(moderate<T>));
    }
  }

  // The lanes with scaled rows, or with a row or a pivot that is zero, NaN or extreme.
  auto doubtful() const { return not_below(extremes_, splat<V>(moderate<T>)); }

  // x = A^-1 x or A^-T x, after `read`, for a row-major x.
  [[gnu::noinline]] void solve(V* x, int columns, bool transpose) const {
    const int n = n_;
    const int down = transpose ? 1 : n;
    const int across = transpose ? n : 1;
    const int early_swaps = transpose ? 0 : n;
    PULLBACK_ROLLED
    for (int i = 0; i < early_swaps; ++i) swap_rows(x, columns, i, lu_[n * n + i]);
    PULLBACK_ROLLED
    for (int step = 0; step < 2 * n; ++step) {
      const bool forward = step < n;
      const int i = forward ? step : 2 * n - 1 - step;
      const int first = forward ? 0 : i + 1;
      const int last = forward ? i : n;
      const V scale = forward == transpose ? inverse_[i] : splat<V>(1);
      PULLBACK_ROLLED
      for (int c = 0; c < columns; ++c) {
        V sum = x[i * columns + c];
        PULLBACK_ROLLED
        for (int j = first; j < last; ++j) sum -= lu_[i * down + j * across] * x[j * columns + c];
        x[i * columns + c] = sum * scale;
      }
    }
    PULLBACK_ROLLED
    for (int i = n - early_swaps - 1; i >= 0; --i) swap_rows(x, columns, i, lu_[n * n + i]);
  }

  // After `read`. It is NaN where a partial product was near the end of the range.
  V weighted_determinant(V weight) const {
    const auto checked = [](V x) {
      constexpr T limit = moderate<T> * moderate<T>;
      const V nan = splat<V>(not_a_number<T>);
      return select(math::abs(x) < limit, select(math::abs(x) > 1 / limit, x, nan), nan);
    };
    PULLBACK_ROLLED
    for (int i = 0; i < n_; ++i)
      weight = checked(weight) * select(lu_[n_ * n_ + i] == T(i), lu_[i * n_ + i], -lu_[i * n_ + i]);
    return weight;
  }

 private:
  Lanes<V> row_of(const Stack<T>& factors, int i) const {
    return Lanes<V>({&factors(0, i, 0), {factors.extent[0], 1, n_}, {factors.stride[0], 0, 1}});
  }

  // 1 / x, which also tells how extreme x is.
  V note(V x) {
    const V inverse = 1 / x;
    extremes_ += math::abs(x) + math::abs(inverse);
    return inverse;
  }

  // The row, from j on, that is largest in column j.
  V largest_below(int j) const {
    V best = splat<V>(j);
    V top = math::abs(lu_[j * n_ + j]);
    PULLBACK_ROLLED
    for (int i = j + 1; i < n_; ++i) {
      const V size = math::abs(lu_[i * n_ + j]);
      best = select(size > top, splat<V>(i), best);
      top = math::at_least(size, top);
    }
    return best;
  }

  // Swaps row j of x with the later row that each lane has chosen.
  [[gnu::noinline]] void swap_rows(V* x, int columns, int j, V chosen) const {
    PULLBACK_ROLLED
    for (int i = j + 1; i < n_; ++i) {
      const auto swaps = chosen == T(i);
      PULLBACK_ROLLED
      for (int c = 0; c < columns; ++c) swap_where(swaps, x[j * columns + c], x[i * columns + c]);
    }
  }

  int n_;
  V lu_[(most + 2) * most];
  V inverse_[most];
  V extremes_{};
};

// Each of these calls `careful(k)` on the matrices that it could not do.

template <Real T>
void factor_in_lanes(const Stack<T>& factors, const Stack<T>& a, const auto& careful) {
  using V = Widest<T>;
  LaneLu<T> lu(a.extent[1]);
  for (Index k = 0; k < a.extent[0]; k += lanes<V>) {
    lu.factor(a, k);
    lu.write(factors, k);
    for_doubtful<V>(lu.doubtful(), a, k, careful);
  }
}

template <Real T>
void solve_in_lanes(const Stack<T>& x, const Stack<T>& factors, const Stack<T>& b, bool transpose,
                    const auto& careful) {
  using V = Widest<T>;
  LaneLu<T> lu(x.extent[1]);
  typename LaneLu<T>::Block block;
  for (Index k = 0; k < x.extent[0]; k += lanes<V>) {
    lu.read(factors, k);
    Lanes<V>(b).read_any(k, block);
    lu.solve(block, int(x.extent[2]), transpose);
    Lanes<V>(x).write_any(k, block);
    for_doubtful<V>(lu.doubtful(), x, k, careful);
  }
}

// out = weight det(A) A^-T, as in `cofactors_by_inverse`.
template <Real T>
void cofactors_in_lanes(const Stack<T>& out, const Stack<T>& factors, const Stack<T>& weight, const auto& careful) {
  using V = Widest<T>;
  const auto n = int(out.extent[1]);
  LaneLu<T> lu(n);
  typename LaneLu<T>::Block block;
  for (Index k = 0; k < out.extent[0]; k += lanes<V>) {
    lu.read(factors, k);
    V scale;
    Lanes<V>(weight).read_any(k, &scale);
    scale = lu.weighted_determinant(scale);
    for (int e = 0; e < n * n; ++e) block[e] = V{};
    for (int e = 0; e < n * n; e += n + 1) block[e] = splat<V>(1);
    lu.solve(block, n, true);
    V size{};
    PULLBACK_ROLLED
    for (int e = 0; e < n * n; ++e) size += math::abs(block[e] *= scale);
    Lanes<V>(out).write_any(k, block);
    for_doubtful<V>(lu.doubtful() | not_below(size, splat<V>(std::numeric_limits<T>::max())), out, k, careful);
  }
}

}  // namespace pullback::detail::linalg
