// The oracle's ops, as plain loops. A vector is one column, and a scalar is one element.
#pragma once

#include "real.hpp"

namespace oracle {

using Index = std::ptrdiff_t;

struct Array {
  Index rows = 0;
  Index cols = 0;
  std::vector<Real> elements;  // by column

  Array(Index row_count, Index col_count);
  Array(double literal);

  Real& operator()(Index i, Index j = 0) { return elements.at(std::size_t(i + j * rows)); }
  Real operator()(Index i, Index j = 0) const { return elements.at(std::size_t(i + j * rows)); }
  void set_row(Index i, const Array& vector);
};

using Unary = Array(const Array&);
using Binary = Array(const Array&, const Array&);

// Element-wise. An operand of one row or one column is repeated along that axis.
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);
Array operator-(const Array& a);
Unary square, cube, sqrt, exp, log, sin, cos, tanh, atan, erf, sigmoid, softplus, abs, relu, stop_gradient;
Binary min, max;
Array where_above(const Array& a, double bound, const Array& chosen, const Array& other);
bool is_above(const Array& scalar, double bound);

// Over all elements.
Unary sum, mean, prod, largest, smallest, logsumexp, softmax, cumsum;
// `f` on each column or row as a vector, where it gives `length` elements.
Array by_column(Unary* f, const Array& a, Index length = 1);
Array by_row(Unary* f, const Array& a, Index length = 1);

Unary transposed, reversed, diagonal;
Binary product, joined;
Binary solve;  // of a positive definite matrix
Array identity(Index size);
Array block(const Array& a, Index row, Index col, Index rows, Index cols);
Array row(const Array& a, Index i);
Array reshaped(const Array& a, Index rows, Index cols);
Array tiled(const Array& a, Index down, Index across);

Array gather(const Array& a, const Array& ids);
// `f` on each column of the rows that share an id. An empty segment gives 0.
Array by_segment(Unary* f, const Array& a, const Array& ids, Index count);

}  // namespace oracle
