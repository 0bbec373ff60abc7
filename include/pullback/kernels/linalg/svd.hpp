// The thin singular value decomposition, in double, by one-sided Jacobi rotations: they turn pairs of columns until all
// are orthogonal, and the singular values are then their lengths. Also what is made from it.
#pragma once

#include "pullback/kernels/linalg/qr.hpp"

namespace pullback::detail::linalg {

// Of a matrix that is not wide.
template <Real T>
class OneSidedJacobi {
 public:
  static constexpr Index scratch_size(Index rows, Index columns) {
    return (rows + columns + 1) * least(rows, columns) + rows * columns;
  }

  OneSidedJacobi(double* scratch, const Matrix<T>& a)
      : a_(a), m_(a.extent[0]), n_(a.extent[1]), columns_(scratch), values_(scratch + (m_ + n_) * n_) {}

  Refusal run() {
    double top = 0;
    if (const Refusal refusal = measure_entries(a_, top)) return refusal;
    exponent_ = exponent_of(top);
    for (Index j = 0; j < n_; ++j) {
      for (Index i = 0; i < m_; ++i) u(j)[i] = shifted(double(a_(i, j)), -exponent_);
      for (Index i = 0; i < n_; ++i) v(j)[i] = i == j ? 1 : 0;
    }
    for (Index sweeps = 1; sweep(); ++sweeps)
      if (sweeps == 100) return {"has no singular values after %td sweeps, with entries up to %g", 0, sweeps, top};
    for (Index j = 0; j < n_; ++j) normalise(j);
    return {};
  }

  // The values descend.
  double value(Index j) const { return shifted(math::sqrt(values_[j]), exponent_); }
  double* u(Index j) const { return columns_ + j * (m_ + n_); }
  double* v(Index j) const { return u(j) + m_; }

  // y = the sum of weight(j) u(j) v(j)^T. Its columns are also left in the scratch, and returned.
  Matrix<double> combine(const Matrix<T>& y, const auto& weight) const {
    const Matrix<double> sum = dense_view(values_ + n_, Order::column_major, m_, n_);
    fill_matrix(sum, 0.0);
    for (Index k = 0; k < n_; ++k) {
      const double factor = -weight(k);
      for (Index j = 0; j < n_; ++j) subtract_run(&sum(0, j), factor * v(k)[j], u(k), m_);
    }
    for (Index i = 0; i < m_; ++i)
      for (Index j = 0; j < n_; ++j) y(i, j) = T(sum(i, j));
    return sum;
  }

 private:
  // A column whose square is below this is rounding noise that would only shrink further.
  static constexpr double negligible = 0x1p-208;

  // Tells whether it turned any pair. It also sorts the columns by length, which speeds up the next one.
  bool sweep() {
    bool has_turned = false;
    const double tolerance = math::sqrt(double(m_)) * epsilon<double>;
    for (Index j = 0; j < n_; ++j) values_[j] = dot_run(u(j), u(j), m_);
    for (Index p = 0; p < n_; ++p) {
      if (const Index longest = std::max_element(values_ + p, values_ + n_) - values_; longest != p)
        std::swap_ranges(u(p), u(p + 1), u(longest)), std::swap(values_[p], values_[longest]);
      for (Index q = p + 1; q < n_; ++q) {
        const double overlap = values_[q] < negligible ? 0 : dot_run(u(p), u(q), m_);
        if (overlap * overlap <= tolerance * tolerance * values_[p] * values_[q] || overlap == 0) continue;
        const double gap = (values_[q] - values_[p]) / 2;
        const double tangent = overlap / (gap + math::copysign(math::sqrt(gap * gap + overlap * overlap), gap));
        rotate(u(p), u(q), tangent);
        values_[p] -= tangent * overlap, values_[q] += tangent * overlap;
        has_turned = true;
      }
    }
    return has_turned;
  }

  void rotate(double* x, double* y, double tangent) const {
    const double c = 1 / math::sqrt(1 + tangent * tangent);
    const double s = c * tangent;
    const auto turn = [&]<class V>(V /*kind*/, Index i) {
      const V first = load<V>(x + i);
      const V second = load<V>(y + i);
      store(x + i, c * first - s * second), store(y + i, s * first + c * second);
    };
    Index i = 0;
    for (; i + strip_width<double> <= m_ + n_; i += strip_width<double>) turn(Strip<double>{}, i);
    for (; i < m_ + n_; ++i) turn(0.0, i);
  }

  // A negligible column gives way to the part of a unit vector that the columns before it leave.
  void normalise(Index j) {
    double* const x = u(j);
    if (values_[j] < negligible) {
      Index emptiest = 0;
      double fewest = 2;
      for (Index i = 0; i < m_; ++i) {
        double taken = 0;
        for (Index k = 0; k < j; ++k) taken += u(k)[i] * u(k)[i];
        if (taken < fewest) fewest = taken, emptiest = i;
      }
      const double sign = x[emptiest] < 0 ? -1 : 1;
      for (Index i = 0; i < m_; ++i) x[i] = i == emptiest ? sign : 0;
      for (Index k = 0; k < 2 * j; ++k) subtract_run(x, dot_run(x, u(k % j), m_), u(k % j), m_);
    }
    const double length = math::sqrt(dot_run(x, x, m_));
    for (Index i = 0; i < m_; ++i) x[i] /= length;
  }

  Matrix<T> a_;
  Index m_;
  Index n_;
  double* columns_;  // each of u, followed by that of v
  double* values_;   // squared
  int exponent_ = 0;
};

// The largest entry of each column of v is positive.
template <Real T>
Refusal singular_factors(double* scratch, const Matrix<T>& a, const Matrix<T>& s, const Matrix<T>& u,
                         const Matrix<T>& v) {
  const bool is_wide = a.extent[0] < a.extent[1];
  OneSidedJacobi<T> svd(scratch, is_wide ? a.flipped() : a);
  if (const Refusal refusal = svd.run()) return refusal;
  for (Index j = 0; j < s.extent[0]; ++j) {
    const double* left = is_wide ? svd.v(j) : svd.u(j);
    const double* right = is_wide ? svd.u(j) : svd.v(j);
    double anchor = 0;
    for (Index i = 0; i < v.extent[0]; ++i) anchor = math::abs(right[i]) > math::abs(anchor) ? right[i] : anchor;
    s(j, 0) = T(svd.value(j));
    for (Index i = 0; i < u.extent[0]; ++i) u(i, j) = T(anchor < 0 ? -left[i] : left[i]);
    for (Index i = 0; i < v.extent[0]; ++i) v(i, j) = T(anchor < 0 ? -right[i] : right[i]);
  }
  return {};
}

// Singular values that rounding could explain count as 0, as in Eigen.
template <Real T>
Refusal pseudo_inverse(double* scratch, const Matrix<T>& a, const Matrix<T>& y) {
  const bool is_wide = a.extent[0] < a.extent[1];
  OneSidedJacobi<T> svd(scratch, is_wide ? a.flipped() : a);
  if (const Refusal refusal = svd.run()) return refusal;
  const double noise = double(least(a.extent[0], a.extent[1])) * epsilon<T> * svd.value(0);
  svd.combine(is_wide ? y : y.flipped(), [&](Index j) { return svd.value(j) > noise ? 1 / svd.value(j) : 0; });
  return {};
}

// Whether the orthogonal q has determinant -1. It is turned into the identity, or nearly, by rotations.
template <Real T>
bool is_reflection(const Matrix<T>& q) {
  const Index n = q.extent[0];
  for (Index j = 0; j < n; ++j) {
    for (Index i = j + 1; i < n; ++i) {
      const T length = math::hypot(q(j, j), q(i, j));
      if (length == 0) continue;
      const T c = q(j, j) / length;
      const T s = q(i, j) / length;
      for (Index k = j; k < n; ++k) {
        const T upper = q(j, k);
        q(j, k) = c * upper + s * q(i, k), q(i, k) = c * q(i, k) - s * upper;
      }
    }
  }
  return q(n - 1, n - 1) < 0;
}

// Newton's iteration for a 3x3 polar factor, x + x^-T with both terms at one norm (Higham, "Functions of Matrices",
// 2008, section 8.6). Tells whether the matrix suits it: cofactors lose digits if it is far from orthogonal.
template <Real T>
bool polar_by_newton(const Matrix<T>& a, const Matrix<T>& r, bool is_proper) {
  double x[3][3];
  PULLBACK_UNROLL
  for (int e = 0; e < 9; ++e) x[e / 3][e % 3] = a(e / 3, e % 3);
  for (int round = 0; round < 12; ++round) {
    double c[3][3];
    double own[3]{};
    double theirs[3]{};
    PULLBACK_UNROLL
    for (int e = 0; e < 9; ++e) {
      const int i = e / 3;
      const int j = e % 3;
      c[i][j] = x[(i + 1) % 3][(j + 1) % 3] * x[(i + 2) % 3][(j + 2) % 3] -
                x[(i + 1) % 3][(j + 2) % 3] * x[(i + 2) % 3][(j + 1) % 3];
      own[j] += x[i][j] * x[i][j], theirs[j] += c[i][j] * c[i][j];
    }
    const double det = x[0][0] * c[0][0] + x[0][1] * c[0][1] + x[0][2] * c[0][2];
    const double square = own[0] + own[1] + own[2];
    if (!is_moderate(square) || det * det < 1e-5 * square * square * square || (is_proper && det < 0)) return false;
    const double first = math::sqrt(0.75 / square);
    const double second = math::copysign(math::sqrt(0.75 / (theirs[0] + theirs[1] + theirs[2])), det);
    double change = 0;
    PULLBACK_UNROLL
    for (int e = 0; e < 9; ++e) {
      const double gap = first * x[e / 3][e % 3] - second * c[e / 3][e % 3];
      x[e / 3][e % 3] = first * x[e / 3][e % 3] + second * c[e / 3][e % 3], change += gap * gap;
    }
    if (change > epsilon<T> / 4) continue;
    PULLBACK_UNROLL
    for (int e = 0; e < 9; ++e) r(e / 3, e % 3) = T(x[e / 3][e % 3]);
    return true;
  }
  return false;
}

// r = u v^T. If it is to be proper and would reflect, the pair of the least singular value changes its sign.
template <Real T>
Refusal polar_factor(double* scratch, const Matrix<T>& a, const Matrix<T>& r, bool is_proper) {
  const Index n = a.extent[1];
  if (n == 3 && a.extent[0] == 3 && polar_by_newton(a, r, is_proper)) return {};
  OneSidedJacobi<T> svd(scratch, a);
  if (const Refusal refusal = svd.run()) return refusal;
  const Matrix<double> copy = svd.combine(r, [](Index /*j*/) { return 1.0; });
  const bool is_singular = svd.value(n - 1) <= epsilon<double> * svd.value(0);
  if ((is_proper || is_singular) && n == a.extent[0] && is_reflection(copy))
    svd.combine(r, [n](Index j) { return j == n - 1 ? -1.0 : 1.0; });
  return {};
}

}  // namespace pullback::detail::linalg
