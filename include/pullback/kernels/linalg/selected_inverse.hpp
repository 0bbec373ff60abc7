// The entries of a sparse positive definite matrix's inverse that lie on the pattern of its Cholesky factor. They
// depend only on each other (Takahashi, Fagan and Chen, 1973), and cost about as much as the factor.
//
// Run on numbers that carry derivatives, the same loops give that inverse's derivatives.
#pragma once

#include <algorithm>

#include "pullback/support/type.hpp"

namespace pullback::detail::linalg {

// A number and its mixed derivatives along some directions. Part s is the derivative along those in the bit set s.
template <class T, int directions>
struct Hyperdual {
  static constexpr unsigned size = 1U << directions;
  T part[size];

  void subtract_product(const Hyperdual& a, const Hyperdual& b) {
    const Hyperdual product = a * b;
    for (unsigned s = 0; s < size; ++s) part[s] -= product.part[s];
  }
  friend Hyperdual operator*(const Hyperdual& a, const Hyperdual& b) {
    Hyperdual y;
    for (unsigned s = 0; s < size; ++s) {
      y.part[s] = a.part[0] * b.part[s];
      for (unsigned some = s; some != 0; some = (some - 1) & s) y.part[s] += a.part[some] * b.part[s ^ some];
    }
    return y;
  }
  Hyperdual inverse() const {
    Hyperdual y{{1 / part[0]}};
    for (unsigned s = 1; s < size; ++s)
      for (unsigned some = s; some != 0; some = (some - 1) & s) y.part[s] -= y.part[0] * part[some] * y.part[s ^ some];
    return y;
  }
};

// A factor's compressed columns, each sorted and so with its diagonal first. An array on it holds L D L^T as D's
// inverse on the diagonal and L below it.
struct FactorPattern {
  Index order;
  const Index* starts;
  const Index* rows;

  // Of an entry that exists, or of its mirror image.
  Index position(Index i, Index j) const {
    const Index column = std::min(i, j);
    return std::lower_bound(rows + starts[column], rows + starts[column + 1], std::max(i, j)) - rows;
  }

  // Calls `visit(a, b, p)` on the pairs a <= b below the diagonal of column j, with the entry p that their rows name.
  void for_each_pair(Index j, const auto& visit) const {
    for (Index a = starts[j] + 1; a < starts[j + 1]; ++a) {
      for (Index b = a, p = starts[rows[a]]; b < starts[j + 1]; ++b, ++p) {
        if (rows[p] != rows[b]) p = position(rows[b], rows[a]);
        visit(a, b, p);
      }
    }
  }

  // From the matrix's lower triangle to its factors.
  template <class Number>
  void factor(Number* x) const {
    for (Index j = 0; j < order; ++j) {
      const Number inverse = x[starts[j]] = x[starts[j]].inverse();
      for_each_pair(j, [&](Index a, Index b, Index p) { x[p].subtract_product(x[a] * inverse, x[b]); });
      for (Index a = starts[j] + 1; a < starts[j + 1]; ++a) x[a] = x[a] * inverse;
    }
  }

  template <class Number>
  void invert(Number* z, const Number* factors) const {
    for (Index j = order - 1; j >= 0; --j) {
      std::fill(z + starts[j] + 1, z + starts[j + 1], Number{});
      for_each_pair(j, [&](Index a, Index b, Index p) {
        z[a].subtract_product(z[p], factors[b]);
        if (a != b) z[b].subtract_product(z[p], factors[a]);
      });
      z[starts[j]] = factors[starts[j]];
      for (Index a = starts[j] + 1; a < starts[j + 1]; ++a) z[starts[j]].subtract_product(z[a], factors[a]);
    }
  }
};

}  // namespace pullback::detail::linalg
