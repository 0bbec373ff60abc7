// The eigendecomposition of a Hermitian matrix, from its lower triangle: Householder reflections to tridiagonal form,
// then implicit QR steps with Wilkinson's shift (Golub and Van Loan, Matrix Computations, section 8.3).
#pragma once

#include "pullback/kernels/linalg/lu.hpp"

namespace pullback::detail::linalg {

template <class T>
class Eigensolver {
  using R = RealPart<T>;

 public:
  static constexpr Index number_count(Index n) { return (2 * n + 2) * padded(n, sizeof(T)); }
  static constexpr Index real_count(Index n) { return 2 * n; }

  Eigensolver(Index n, T* numbers, R* reals)
      : n_(n),
        a_(padded_matrix(numbers, n + 2, n)),
        q_(padded_matrix(numbers + (n + 2) * a_.stride[0], n, n)),
        diagonal_(reals),
        beside_(reals + n) {}

  // Values ascend. Each column of `vectors` has its largest entry real and positive.
  // Everything is NaN if the matrix is not finite.
  Refusal run(const Matrix<R>& values, const Matrix<T>& vectors, const Matrix<T>& a) {
    if (!read(a)) {
      fill_matrix(values, not_a_number<R>);
      fill_matrix(vectors, not_a_number<T>);
      return {};
    }
    tridiagonalise();
    if (const Refusal refusal = diagonalise()) return refusal;
    for (Index j = 0; j < n_; ++j) {
      Index lowest = j;
      for (Index i = j + 1; i < n_; ++i)
        if (diagonal_[i] < diagonal_[lowest]) lowest = i;
      std::swap(diagonal_[j], diagonal_[lowest]);
      swap_rows(q_, j, lowest);
      values(j, 0) = shifted(diagonal_[j], exponent_);
      Index anchor = 0;
      for (Index i = 1; i < n_; ++i)
        if (std::norm(q_(j, i)) > std::norm(q_(j, anchor))) anchor = i;
      const T turn = conjugated(phase(q_(j, anchor)));
      for (Index i = 0; i < n_; ++i) vectors(i, j) = i == anchor ? std::abs(q_(j, i)) : times(q_(j, i), turn);
    }
    return {};
  }

 private:
  static T phase(T x) { return x == T(0) ? T(1) : x / std::abs(x); }

  // Scaled to entries below 1, so that squares stay in range.
  bool read(const Matrix<T>& a) {
    R top = 0;
    for (Index i = 0; i < n_; ++i)
      for (Index j = 0; j <= i; ++j) top = math::max(top, i == j ? math::abs(real_part(a(i, j))) : std::abs(a(i, j)));
    if (!is_finite(top)) return false;
    exponent_ = exponent_of(top);
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < i; ++j) a_(j, i) = conjugated(a_(i, j) = shifted(a(i, j), -exponent_));
      a_(i, i) = shifted(real_part(a(i, i)), -exponent_);
      for (Index j = 0; j < q_.stride[0]; ++j) q_(i, j) = T(i == j ? 1 : 0);
    }
    return true;
  }

  // A = Q T Q^H with T real. Row i of `q_` is column i of Q. Step k leaves its reflection, I - conj(u) u^T, in row k.
  void tridiagonalise() {
    for (Index k = 0; k + 1 < n_; ++k) {
      const Index m = n_ - k - 1;
      T* u = &a_(k, k + 1);
      T* v = &a_(n_, 0);
      T* w = &a_(n_ + 1, 0);
      R tail = 0;
      for (Index i = 1; i < m; ++i) tail += std::norm(u[i]);
      if (tail < std::numeric_limits<R>::min() / epsilon<T>) {
        a_(k + 1, k) = conjugated(u[0]);
        for (Index i = 0; i < m; ++i) u[i] = T(0);
        continue;
      }
      const R length = math::sqrt(tail + std::norm(u[0]));
      const R scale = 1 / math::sqrt(length * (length + std::abs(u[0])));
      a_(k + 1, k) = -conjugated(phase(u[0])) * length;
      u[0] += phase(u[0]) * length;
      for (Index i = 0; i < m; ++i) v[i] = conjugated(u[i] *= scale);
      for (Index i = 0; i < m; ++i) w[i] = dot_run(&a_(k + 1 + i, k + 1), v, m);
      subtract_run(w, T(real_part(dot_run(u, w, m)) / 2), v, m);
      for (Index i = 0; i < m; ++i) w[i] = conjugated(w[i]);
      for (Index i = 0; i < m; ++i) {
        subtract_run(&a_(k + 1 + i, k + 1), v[i], w, m);
        subtract_run(&a_(k + 1 + i, k + 1), conjugated(w[i]), u, m);
      }
    }
    T turn(1);
    for (Index k = 0; k < n_; ++k) {
      diagonal_[k] = real_part(a_(k, k));
      q_(k, k) = turn;
      beside_[k] = k + 1 < n_ ? std::abs(a_(k + 1, k)) : 0;
      if (k + 1 < n_) turn = phase(times(turn, phase(a_(k + 1, k))));
    }
    for (Index k = n_ - 2; k >= 0; --k) {
      const Index m = n_ - k - 1;
      const T* u = &a_(k, k + 1);
      T* v = &a_(n_, 0);
      for (Index i = 0; i < m; ++i) v[i] = conjugated(u[i]);
      for (Index i = k + 1; i < n_; ++i) subtract_run(&q_(i, k + 1), dot_run(u, &q_(i, k + 1), m), v, m);
    }
  }

  bool splits(Index k) const {
    const R size = math::abs(beside_[k]);
    return size <= epsilon<T> / 2 * (math::abs(diagonal_[k]) + math::abs(diagonal_[k + 1])) ||
           size * size < std::numeric_limits<R>::min();
  }

  Refusal diagonalise() {
    Index steps = 0;
    for (Index last = n_ - 1; last > 0;) {
      Index first = last;
      while (first > 0 && !splits(first - 1)) --first;
      if (first > 0) beside_[first - 1] = 0;
      if (first == last) --last;
      else if (++steps > 60 * n_)
        return {"has no eigenvalue %td: the QR steps stall at %g", 0, last, beside_[last - 1]};
      else chase(first, last);
    }
    return {};
  }

  // One QR step on the rows from `first` to `last`.
  void chase(Index first, Index last) {
    R* d = diagonal_;
    R* e = beside_;
    const R gap = (d[last - 1] - d[last]) / 2;
    R x = d[first] - d[last] + e[last - 1] * (e[last - 1] / (gap + math::copysign(math::hypot(gap, e[last - 1]), gap)));
    R bulge = e[first];
    for (Index k = first; k < last; ++k) {
      const R squares = x * x + bulge * bulge;
      const R length = is_moderate(squares) ? math::sqrt(squares) : math::hypot(x, bulge);
      const R c = length == 0 ? 1 : x / length;
      const R s = length == 0 ? 0 : bulge / length;
      if (k > first) e[k - 1] = length;
      const R mixed = s * (d[k + 1] - d[k]) + 2 * c * e[k];
      d[k] += s * mixed;
      d[k + 1] -= s * mixed;
      x = e[k] = c * mixed - e[k];
      if (k + 1 < last) bulge = s * e[k + 1], e[k + 1] *= c;
      for (Index j = 0; j < n_; j += strip_width<T>) {
        const Strip<T> upper = load_strip(&q_(k, j));
        const Strip<T> lower = load_strip(&q_(k + 1, j));
        store_strip(&q_(k, j), c * upper + s * lower);
        store_strip(&q_(k + 1, j), c * lower - s * upper);
      }
    }
  }

  Index n_;
  Matrix<T> a_;  // and two rows for vectors
  Matrix<T> q_;
  R* diagonal_;
  R* beside_;
  int exponent_ = 0;
};

// The largest gap between the ascending eigenvalues w[k] that the solver's rounding could explain.
template <class T>
T tie_tolerance(const Stack<T>& w, Index k) {
  const Index n = w.extent[1];
  return T(4 * n) * epsilon<T> * math::max(math::abs(w(k, 0, 0)), math::abs(w(k, n - 1, 0)));
}

// Whether a function with the cotangents gw and turns = V^T gV stays the same when equal eigenvalues swap places or
// their vectors turn, and takes no equal eigenvalue together with its vector.
template <class T, class R>
bool ties_are_alike(const Stack<T>& turns, const Stack<R>& w, const Stack<R>& gw, const Stack<R>& meets) {
  const Index n = w.extent[1];
  for (Index k = 0; k < w.extent[0] && n > 1; ++k) {
    const R tolerance = tie_tolerance(w, k);
    R slope = -1;
    R turn = 0;
    for (Index i = 0; i < n; ++i) {
      for (Index j = i + 1; j < n && w(k, j, 0) - w(k, i, 0) <= tolerance; ++j) {
        if (slope < 0) {
          for (Index a = 0; a < n; ++a) slope = std::max(slope, std::abs(gw(k, a, 0)));
          for (Index e = 0; e < n * n; ++e) turn = std::max(turn, std::abs(turns(k, e / n, e % n)));
        }
        // A smooth function's slopes differ as the eigenvalues do, which counts where the slopes vanish.
        const R loose = std::sqrt(epsilon<R>);
        const R apart = w(k, j, 0) == w(k, i, 0) ? 0 : 64 * tolerance;
        if (meets(k, i, 0) != 0 || meets(k, j, 0) != 0 || std::abs(gw(k, i, 0) - gw(k, j, 0)) > loose * slope + apart ||
            std::abs(turns(k, i, j) - conjugated(turns(k, j, i))) > loose * turn)
          return false;
      }
    }
  }
  return true;
}

// f(i, j) = 1 / (w[j] - w[i]) for the ascending column w, and 0 for a gap that the solver's rounding could explain.
template <class T>
void inverse_gaps(const Stack<T>& f, const Stack<T>& w) {
  const Index n = w.extent[1];
  for (Index k = 0; k < w.extent[0] && n > 0; ++k) {
    const T tolerance = tie_tolerance(w, k);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < n; ++j) {
        const T gap = w(k, j, 0) - w(k, i, 0);
        f(k, i, j) = math::abs(gap) <= tolerance ? 0 : 1 / gap;
      }
    }
  }
}

// For eigenvectors v: the inverse of each column's real and positive largest entry in its place, and zeros.
template <class T>
void inverse_anchors(const Stack<T>& y, const Stack<T>& v) {
  for (Index k = 0; k < v.extent[0]; ++k) {
    fill_matrix(item(y, k), T(0));
    for (Index j = 0; j < v.extent[2]; ++j) {
      const auto height = [&](Index i) { return v(k, i, j) == real_part(v(k, i, j)) ? real_part(v(k, i, j)) : 0; };
      Index anchor = 0;
      for (Index i = 1; i < v.extent[1]; ++i)
        if (height(i) > height(anchor)) anchor = i;
      y(k, anchor, j) = 1 / real_part(v(k, anchor, j));
    }
  }
}

}  // namespace pullback::detail::linalg
