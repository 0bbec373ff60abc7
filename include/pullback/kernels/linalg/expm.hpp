// The matrix exponential and its derivatives, by Taylor's polynomial after scaling, and then squaring.
//
// It works on a *jet*: the matrix a + t1 e1 + ... + tk ek, where each t squares to 0. That is one matrix for each
// subset of the t, and the one for all of them in the result is the derivative along e1 to ek. Only a sets the scale.
#pragma once

#include "pullback/kernels/linalg/qr.hpp"
#include "pullback/kernels/product.hpp"

namespace pullback::detail::linalg {

template <Real T, int order, class Context>
class JetExponential {
  static constexpr int parts = 1 << order;
  static constexpr int degree = std::same_as<T, float> ? 12 : 20;  // ample for a norm of 1, in the derivatives too

 public:
  static constexpr Index scratch_size(Index n) { return (6 * parts + 1) * n * n + n; }

  JetExponential(Index n, T* scratch, Context context) : n_(n), scratch_(scratch), context_(context) {}

  // `given` is a, and then the directions.
  Refusal run(const Matrix<T>& y, const Matrix<T>* given) const {
    double top = 0;
    if (const Refusal refusal = measure_entries(given[0], top)) return refusal;
    const int exponent = exponent_of(top);
    double norm = 0;
    for (Index j = 0; j < n_; ++j) {
      double column = 0;
      for (Index i = 0; i < n_; ++i) column += shifted(double(math::abs(given[0](i, j))), -exponent);
      norm = std::max(norm, column);
    }
    const int squarings = std::max(0, exponent + exponent_of(norm));
    std::fill_n(jet(0), parts * n_ * n_, T{});
    for (int k = 0; k <= order; ++k) {
      const Matrix<T> to = part_of(jet(0), (1 << k) / 2);
      for (Index i = 0; i < n_; ++i)
        for (Index j = 0; j < n_; ++j) to(i, j) = shifted(given[k](i, j), -squarings);
    }
    T* x = jet(4);
    T* spare = jet(5);
    sum_series(x, spare);
    T* const ones = jet(6) + n_ * n_;
    std::fill_n(ones, n_, T(1));
    for (int k = 0; k < squarings; ++k) square(spare, x, ones), std::swap(x, spare);
    for (Index i = 0; i < n_; ++i) x[i * (n_ + 1)] += ones[i];
    copy_matrix(y, part_of(x, parts - 1));
    return {};
  }

 private:
  T* jet(int k) const { return scratch_ + k * parts * n_ * n_; }
  Matrix<T> part_of(T* x, int subset) const { return dense_view(x + subset * n_ * n_, Order::row_major, n_, n_); }

  void product(T* y, T* a, T* b) const {
    const Matrix<T> term = part_of(jet(6), 0);
    for (int all = 0; all < parts; ++all) {
      multiply(part_of(y, all), part_of(a, 0), part_of(b, all), context_);
      for (int some = all; some != 0; some = (some - 1) & all) {
        multiply(term, part_of(a, some), part_of(b, all ^ some), context_);
        subtract_run(part_of(y, all).data, T(-1), term.data, n_ * n_);
      }
    }
  }

  // x = exp(a) - 1, by Horner's rule in a^4 (Paterson and Stockmeyer).
  void sum_series(T*& x, T*& spare) const {
    for (int k = 1; k < 4; ++k) product(jet(k), jet(k - 1), jet(0));
    std::fill_n(x, parts * n_ * n_, T{});
    double factorial = 1;
    for (int k = 2; k <= degree; ++k) factorial *= k;
    for (int k = degree; k > 0; factorial /= k--) {
      if (k % 4 == 0 && k < degree) product(spare, x, jet(3)), std::swap(x, spare);
      subtract_run(x, T(-1 / factorial), jet((k - 1) % 4), parts * n_ * n_);
    }
  }

  // The square of x + diag(ones), less the same diagonal. A one stays apart while its entry is near it, so that a slow
  // mode keeps its digits beside a fast one, and joins once it has decayed.
  void square(T* y, T* x, T* ones) const {
    for (Index i = 0; i < n_; ++i)
      if (x[i * (n_ + 1)] < T(-0.5)) x[i * (n_ + 1)] += ones[i], ones[i] = 0;
    product(y, x, x);
    for (Index row = 0; row < parts * n_; ++row) {
      const T own = ones[row % n_];
      for (Index j = 0; j < n_; ++j) y[row * n_ + j] += (own + ones[j]) * x[row * n_ + j];
    }
  }

  Index n_;
  T* scratch_;  // the jets a to a^4, two more, one matrix and the diagonal
  Context context_;
};

}  // namespace pullback::detail::linalg
