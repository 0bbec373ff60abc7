// The cofactor matrix and its derivatives of every order, at any rank.
//
// Complete pivoting gives A = L D U, up to permutations and scaling, with L and U well conditioned and of determinant
// 1. So det(A + E) = det(D + L^-1 E U^-1), and the derivatives of the determinant at a diagonal matrix are sums of
// products that need no division by a small pivot (Stewart, "On the adjugate matrix", 1998).
#pragma once

#include "pullback/kernels/linalg/solve.hpp"

namespace pullback::detail::linalg {

// The memory for `CofactorDerivative`, of which small matrices need no working copy.
template <class T>
struct CofactorScratch {
  T* numbers;
  Index* integers;

  static constexpr Index number_count(Index n, int directions, bool large) {
    return (directions + 2) * n * n + (large ? working_size<T>(n, n) : 0);
  }
  static constexpr Index integer_count(Index n, int directions) { return 4 * n + 2 * (directions + 1); }
};

template <bool large, class T>
class CofactorDerivative {
 public:
  // For the derivative along `directions` matrices; with none, for the cofactor matrix itself.
  constexpr CofactorDerivative(const Matrix<T>& a, int directions, const CofactorScratch<T>& scratch)
      : n_(a.extent[0]),
        directions_(directions),
        work_(scratch.numbers),
        matrices_(scratch.numbers + (large ? working_size<T>(n_, n_) : 0)),
        row_(scratch.integers),
        column_(row_ + n_),
        row_shift_(column_ + n_),
        column_shift_(row_shift_ + n_),
        chosen_rows_(column_shift_ + n_),
        chosen_columns_(chosen_rows_ + directions + 1) {
    balance(a);
    if (finite_) eliminate();
  }

  constexpr void set_direction(int t, const Matrix<T>& g) {
    if (!finite_) return;
    const auto shift = [&](Index i, Index j) { return row_shift_[row_[i]] + column_shift_[column_[j]]; };
    Index level = nothing;
    for_each_entry([&](Index i, Index j) { raise(level, g(row_[i], column_[j]), shift(i, j)); });
    if (level == nothing) level = 0;
    const Matrix<T> e = direction(t);
    for_each_entry([&](Index i, Index j) { e(i, j) = shifted(g(row_[i], column_[j]), -shift(i, j) - level); });
    scale_.exponent += level;
    solve_triangle<large>(e, lower(), e, work_);
    solve_triangle<large>(e.flipped(), upper().flipped(), e.flipped(), work_);
  }

  // out = weight times the derivative. The weight joins before the exponent does, so only the result can overflow.
  constexpr void write(const Matrix<T>& out, T weight) {
    if (!finite_) return fill_matrix(out, not_a_number<T>);
    if (head() < 0 || (head() > 0 && ldu()(head() - 1, head() - 1) == T(0))) return fill_matrix(out, T(0));
    for (Index k = 0; k < head(); ++k) scale_.multiply(ldu()(k, k));
    scale_.multiply(weight);
    const Matrix<T> sum = sums();
    fill_matrix(sum, T(0));
    choose_rows(0);
    solve_triangle<large>(sum, lower().flipped(), sum, work_);
    solve_triangle<large>(sum.flipped(), upper(), sum.flipped(), work_);
    for_each_entry([&](Index i, Index j) {
      out(row_[i], column_[j]) =
          shifted(times(sum(i, j), scale_.fraction), scale_.exponent - row_shift_[row_[i]] - column_shift_[column_[j]]);
    });
  }

 private:
  static constexpr Index nothing = -100000;

  constexpr Matrix<T> square(int k) const { return {matrices_ + k * n_ * n_, {n_, n_}, {n_, 1}}; }
  constexpr Matrix<T> ldu() const { return square(0); }
  constexpr Matrix<T> sums() const { return square(1); }
  constexpr Matrix<T> direction(int t) const { return square(2 + t); }
  constexpr Triangle<T> lower() const { return {ldu(), true, Diagonal::unit}; }
  constexpr Triangle<T> upper() const { return {ldu(), false, Diagonal::unit}; }
  // Each term multiplies this many pivots; the leading ones give the largest.
  constexpr Index head() const { return n_ - directions_ - 1; }

  constexpr void for_each_entry(const auto& visit) const {
    for (Index i = 0; i < n_; ++i)
      for (Index j = 0; j < n_; ++j) visit(i, j);
  }
  static constexpr void raise(Index& level, T x, Index shift) {
    if (x != T(0) && exponent_of(x) - shift > level) level = exponent_of(x) - shift;
  }

  // Scales each row, and then each column, by a power of two to a largest entry near 1.
  constexpr void balance(const Matrix<T>& a) {
    for (Index i = 0; i < n_; ++i) row_[i] = column_[i] = i, row_shift_[i] = column_shift_[i] = nothing;
    for_each_entry([&](Index i, Index j) {
      finite_ = finite_ && is_finite(a(i, j));
      raise(row_shift_[i], a(i, j), 0);
    });
    for_each_entry([&](Index i, Index j) { raise(column_shift_[j], a(i, j), row_shift_[i]); });
    for (Index i = 0; i < n_; ++i) {
      if (row_shift_[i] == nothing) row_shift_[i] = 0;
      if (column_shift_[i] == nothing) column_shift_[i] = 0;
      scale_.exponent += row_shift_[i] + column_shift_[i];
    }
    for_each_entry([&](Index i, Index j) { ldu()(i, j) = shifted(a(i, j), -row_shift_[i] - column_shift_[j]); });
  }

  constexpr void eliminate() {
    const Matrix<T> a = ldu();
    for (Index k = 0; k < n_; ++k) {
      Index p = k;
      Index q = k;
      for (Index i = k; i < n_; ++i) {
        const Index j = largest(&a(i, 0), 1, k, n_);
        if (magnitude(a(i, j)) > magnitude(a(p, q))) p = i, q = j;
      }
      if (a(p, q) == T(0)) return;
      swap_rows(a, k, p);
      swap_rows(a.flipped(), k, q);
      std::swap(row_[k], row_[p]);
      std::swap(column_[k], column_[q]);
      if ((p == k) != (q == k)) scale_.fraction = -scale_.fraction;
      for (Index i = k + 1; i < n_; ++i) {
        const T multiplier = a(i, k) = quotient(a(i, k), a(k, k));
        T* row = &a(i, 0);
        const T* pivot_row = &a(k, 0);
        for (Index j = k + 1; j < n_; ++j) row[j] = minus_times(row[j], multiplier, pivot_row[j]);
      }
      for (Index j = k + 1; j < n_; ++j) a(k, j) = quotient(a(k, j), a(k, k));
    }
  }

  constexpr bool is_chosen(Index i, int count) const {
    for (int t = 0; t < count; ++t)
      if (chosen_rows_[t] == i) return true;
    return false;
  }

  // The product of the pivots that are not chosen, over that of the leading ones: each chosen leading pivot gives way
  // to a trailing one.
  constexpr T other_pivots() const {
    T ratio(1);
    Index trailing = head();
    for (int t = 0; t <= directions_; ++t) {
      const Index i = chosen_rows_[t];
      if (i >= head()) continue;
      while (is_chosen(trailing, directions_ + 1)) ++trailing;
      ratio = times(ratio, ldu()(trailing, trailing) / ldu()(i, i));
      ++trailing;
    }
    return ratio;
  }

  // Leibniz's formula for det(D + E): the directions and the result take distinct rows, and those columns in any order.
  constexpr void choose_rows(int t) {  // NOLINT(misc-no-recursion)
    if (t > directions_) return choose_columns(0, other_pivots());
    for (Index i = 0; i < n_; ++i) {
      if (is_chosen(i, t)) continue;
      chosen_rows_[t] = chosen_columns_[t] = i;
      choose_rows(t + 1);
    }
  }
  constexpr void choose_columns(int t, T term) {  // NOLINT(misc-no-recursion)
    if (t == directions_) {
      sums()(chosen_rows_[t], chosen_columns_[t]) += term;
      return;
    }
    for (int s = t; s <= directions_; ++s) {
      std::swap(chosen_columns_[t], chosen_columns_[s]);
      choose_columns(t + 1, times(s == t ? term : -term, direction(t)(chosen_rows_[t], chosen_columns_[t])));
      std::swap(chosen_columns_[t], chosen_columns_[s]);
    }
  }

  Index n_;
  int directions_;
  T* work_;
  T* matrices_;
  Index* row_;  // of A, for each row of the factors
  Index* column_;
  Index* row_shift_;  // by A's own rows
  Index* column_shift_;
  Index* chosen_rows_;
  Index* chosen_columns_;
  LongProduct<T> scale_;
  bool finite_ = true;
};

// out = weight det(A) A^-T, which is as accurate as the factors unless a pivot is zero or something leaves the range:
// rounding in the substitutions changes each pivot only in proportion. Tells whether it succeeded.
template <class T>
constexpr bool cofactors_by_inverse(const Matrix<T>& out, const Factors<T>& f, T weight, T* scratch) {
  const Index n = f.order();
  for (Index i = 0; i < n; ++i)
    if (!is_moderate(f.lu(i, i)) || f.scale(i) != T(1)) return false;
  solve_with<true>(out, f, identity(scratch + working_size<T>(n, n), n), true, scratch);
  LongProduct<T> det = determinant_of(f);
  det.multiply(weight);
  bool finite = true;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      const T entry = times(out(i, j), det.fraction);
      finite = finite && is_finite(entry);
      out(i, j) = shifted(entry, det.exponent);
    }
  }
  return finite;
}

// A weight of zero gives zeros whatever the matrix holds.
template <class T>
[[gnu::noinline]] constexpr void cofactors_large(const Matrix<T>& out, const Matrix<T>& a, const Factors<T>& f,
                                                 T weight, const CofactorScratch<T>& scratch) {
  if (weight == T(0)) fill_matrix(out, weight);
  else if (!cofactors_by_inverse(out, f, weight, scratch.numbers))
    CofactorDerivative<true, T>(a, 0, scratch).write(out, weight);
}

template <class T>
constexpr bool is_zero(const Matrix<T>& x) {
  for (Index i = 0; i < x.extent[0]; ++i)
    for (Index j = 0; j < x.extent[1]; ++j)
      if (x(i, j) != T(0)) return false;
  return true;
}

// The derivative of weight times the cofactor matrix along `count` directions. A weight or a direction of zero gives
// zeros.
template <bool large, class T>
constexpr void cofactor_derivatives(const Stack<T>& out, const Stack<T>& a, const Stack<T>& weight,
                                    const Stack<T>* directions, int count, const CofactorScratch<T>& scratch) {
  for (Index k = 0; k < out.extent[0] && out.extent[1] > 0; ++k) {
    bool zero = weight(k, 0, 0) == T(0);
    for (int t = 0; t < count; ++t) zero = zero || is_zero(item(directions[t], k));
    if (zero) {
      fill_matrix(item(out, k), T(0));
      continue;
    }
    CofactorDerivative<large, T> derivative(item(a, k), count, scratch);
    for (int t = 0; t < count; ++t) derivative.set_direction(t, item(directions[t], k));
    derivative.write(item(out, k), weight(k, 0, 0));
  }
}

}  // namespace pullback::detail::linalg
