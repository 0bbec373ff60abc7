// Batches of seeded matrices for the tests, and references in long double that share no code with the library.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <random>
#include <vector>

#include "pullback/support/view.hpp"

namespace matrices {

using pullback::detail::Index;
using Wide = std::complex<long double>;

template <class T>
inline constexpr long double eps = std::numeric_limits<decltype(std::abs(T{}))>::epsilon();

// `count` row-major matrices.
template <class T>
struct Batch {
  Index count, rows, columns;
  std::vector<T> data = std::vector<T>(std::size_t(count * rows * columns));

  T& operator()(Index k, Index i, Index j) { return data[std::size_t((k * rows + i) * columns + j)]; }
  Wide at(Index k, Index i, Index j) const { return Wide(data[std::size_t((k * rows + i) * columns + j)]); }
  auto view() { return dense_view(data.data(), pullback::detail::Order::row_major, count, rows, columns); }
  // One number per matrix.
  auto numbers() { return dense_view(data.data(), pullback::detail::Order::row_major, count); }
};

template <class T>
Batch<T> uniform(unsigned seed, Index count, Index rows, Index columns) {
  using R = decltype(std::abs(T{}));
  std::mt19937 bits(seed);
  const auto next = [&] { return R(std::ldexp(double(bits()), -31) - 1); };
  Batch<T> x{count, rows, columns};
  for (T& e : x.data) {
    e = next();
    if constexpr (!std::is_same_v<T, R>) e.imag(next());
  }
  return x;
}

// The determinant of the kth matrix without one row and one column, or whole for -1.
template <class T>
Wide minor(const Batch<T>& a, Index k, Index row = -1, Index column = -1) {
  std::vector<std::vector<Wide>> m;
  for (Index i = 0; i < a.rows; ++i) {
    if (i == row) continue;
    m.emplace_back();
    for (Index j = 0; j < a.rows; ++j)
      if (j != column) m.back().push_back(a.at(k, i, j));
  }
  Wide det = 1;
  for (std::size_t j = 0; j < m.size(); ++j) {
    std::size_t p = j;
    for (std::size_t i = j; i < m.size(); ++i)
      if (std::abs(m[i][j]) > std::abs(m[p][j])) p = i;
    std::swap(m[j], m[p]);
    det *= p == j ? m[j][j] : -m[j][j];
    if (det == Wide(0)) break;
    for (std::size_t i = j + 1; i < m.size(); ++i)
      for (std::size_t c = m.size(); c-- > j;) m[i][c] -= m[i][j] / m[j][j] * m[j][c];
  }
  return det;
}

template <class T>
Wide cofactor(const Batch<T>& a, Index k, Index i, Index j) {
  return (i + j) % 2 == 0 ? minor(a, k, i, j) : -minor(a, k, i, j);
}

// The largest of the errors noted. NaN counts as infinite.
struct Worst {
  long double error = 0;
  void note(long double e) {
    error = std::isnan(e) ? std::numeric_limits<long double>::infinity() : std::max(error, e);
  }
};

// How far the product of a(k, i, d) and x is from b, in roundings of the largest row of terms.
template <class T>
long double residual(const auto& a, const Batch<T>& x, const auto& b, Index rows) {
  Worst worst;
  for (Index k = 0; k < x.count; ++k) {
    for (Index j = 0; j < x.columns; ++j) {
      Worst difference;
      Worst terms{std::numeric_limits<long double>::min()};
      for (Index i = 0; i < rows; ++i) {
        Wide sum = -b(k, i, j);
        long double size = 0;
        for (Index d = 0; d < x.rows; ++d) {
          const Wide term = a(k, i, d) * x.at(k, d, j);
          sum += term;
          size += std::abs(term.real()) + std::abs(term.imag());
        }
        difference.note(std::abs(sum));
        terms.note(size);
      }
      worst.note(difference.error / terms.error / eps<T>);
    }
  }
  return worst.error;
}

}  // namespace matrices
