// Divided differences of a function that is known, with its derivatives, only at a matrix's eigenvalues.
//
// Between two that are near each other the quotient is mostly rounding, and Hermite's quadrature of the derivatives
// takes its place. No fixed distance suits every function, so "near" means that the two agree to within that rounding.
#pragma once

#include <algorithm>

#include "pullback/kernels/linalg/arrays.hpp"

namespace pullback::detail::linalg {

// Columns of the points w and of f, f' and f'' there.
template <Real T>
struct Samples {
  Matrix<T> w, value, slope, curvature;

  T gap(Index i, Index j) const { return w(j, 0) - w(i, 0); }
  T rise(Index i, Index j) const { return value(j, 0) - value(i, 0); }

  bool are_near(Index i, Index j) const {
    constexpr T small = std::same_as<T, float> ? T(0.25) : T(0.02);
    const T h = gap(i, j);
    const auto both = [&](const auto& term) { return math::abs(term(i)) + math::abs(term(j)); };
    if (h == 0 || math::abs(h) > small * std::max({T(1), math::abs(w(i, 0)), math::abs(w(j, 0))})) return h == 0;
    const T bend = math::abs(curvature(j, 0) - curvature(i, 0));
    const T correction = h * (h * (curvature(j, 0) - curvature(i, 0))) / 12;
    const T discrepancy = math::abs(rise(i, j) - h * (slope(i, 0) + slope(j, 0)) / 2 + correction);
    const T size = both([&](Index k) { return value(k, 0); }) + both([&](Index k) { return w(k, 0) * slope(k, 0); });
    if (!is_finite(discrepancy) || discrepancy <= 4 * epsilon<T> * size) return is_finite(discrepancy);
    // Larger terms may cancel inside f, as in cos(x) - 1. Then the quadrature counts if it has plainly converged.
    const T hidden = 1 + size + both([&](Index k) { return w(k, 0) * curvature(k, 0) * w(k, 0); });
    return discrepancy <= 4 * epsilon<T> * hidden &&
           (discrepancy > 16 * math::abs(correction) || bend <= small / 8 * math::abs(curvature(i, 0)));
  }

  // f[w(i), w(j), w(j)], given the third derivatives too.
  T second_difference(Index i, Index j, const Matrix<T>& third) const {
    const T h = gap(i, j);
    if (h == 0) return curvature(j, 0) / 2;
    if (!are_near(i, j)) return (slope(j, 0) - rise(i, j) / h) / h;
    return (3 * curvature(i, 0) + 7 * curvature(j, 0)) / 20 + h * (third(i, 0) / 30 - third(j, 0) / 20);
  }
};

// z(i, j) = the sum over k of f[w(i), w(k), w(j)] (x(i, k) y(k, j) + y(i, k) x(k, j)), for symmetric x and y and
// ascending w. With a < b < c, f[a, b, c] is a weighted mean of f[a, b, b] and f[c, b, b], which `pairs` gets.
template <Real T>
void contract_second_differences(const Matrix<T>& z, const Matrix<T>& x, const Matrix<T>& y, const Samples<T>& f,
                                 const Matrix<T>& third, const Matrix<T>& pairs) {
  const Index n = z.extent[0];
  for (Index e = 0; e < n * n; ++e) pairs(e / n, e % n) = f.second_difference(e / n, e % n, third);
  for (Index i = 0; i < n; ++i) {
    for (Index j = i; j < n; ++j) {
      T sum = 0;
      for (Index k = 0; k < n; ++k) {
        const T weight = x(i, k) * y(j, k) + y(i, k) * x(j, k);
        if (weight == 0) continue;
        const Index a = std::min(i, k);
        const Index b = std::clamp(k, i, j);
        const Index c = std::max(j, k);
        const T share = f.gap(a, c) == 0 ? 1 : f.gap(a, b) / f.gap(a, c);
        sum += weight * (product_term<true>(share, pairs(a, b)) + product_term<true>(1 - share, pairs(c, b)));
      }
      z(i, j) = z(j, i) = sum;
    }
  }
}

}  // namespace pullback::detail::linalg
