#include "oracle.hpp"

#include <array>
#include <cmath>
#include <functional>
#include <numbers>

namespace oracle {
namespace {

using Derivatives = std::array<long double, 3>;

Array build(Index rows, Index cols, const std::function<Real(Index, Index)>& element) {
  Array y(rows, cols);
  for (Index j = 0; j < cols; ++j)
    for (Index i = 0; i < rows; ++i) y(i, j) = element(i, j);
  return y;
}

Array single(Real x) {
  Array y(1, 1);
  y(0) = x;
  return y;
}

Real repeated(const Array& a, Index i, Index j) { return a(a.rows == 1 ? 0 : i, a.cols == 1 ? 0 : j); }

Array pairwise(const Array& a, const Array& b, const std::function<Real(Real, Real)>& f) {
  return build(a.rows == 1 ? b.rows : a.rows, a.cols == 1 ? b.cols : a.cols,
               [&](Index i, Index j) { return f(repeated(a, i, j), repeated(b, i, j)); });
}

Array smooth(const Array& a, Derivatives (*f)(long double)) {
  return build(a.rows, a.cols, [&](Index i, Index j) {
    const auto [value, slope, curvature] = f(a(i, j).x.value);
    return chain(a(i, j), value, slope, curvature);
  });
}

Derivatives logistic(long double x) {
  const long double y = 1 / (1 + std::exp(-x));
  const long double rest = 1 / (1 + std::exp(x));
  return {y, y * rest, y * rest * (rest - y)};
}

Index id_at(const Array& ids, Index i) { return Index(ids(i).x.value); }

}  // namespace

Array::Array(Index row_count, Index col_count) : rows(row_count), cols(col_count), elements(std::size_t(rows * cols)) {}
Array::Array(double literal) : rows(1), cols(1), elements{constant(literal)} {}

void Array::set_row(Index i, const Array& vector) {
  for (Index j = 0; j < cols; ++j) (*this)(i, j) = vector(j);
}

Array operator+(const Array& a, const Array& b) { return pairwise(a, b, std::plus{}); }
Array operator-(const Array& a, const Array& b) { return pairwise(a, b, std::minus{}); }
Array operator*(const Array& a, const Array& b) { return pairwise(a, b, std::multiplies{}); }
Array operator/(const Array& a, const Array& b) { return pairwise(a, b, std::divides{}); }
Array operator-(const Array& a) { return 0.0 - a; }
Array square(const Array& a) { return a * a; }
Array cube(const Array& a) { return a * a * a; }

Array sqrt(const Array& a) {
  return smooth(a, [](long double x) {
    const long double y = std::sqrt(x);
    return Derivatives{y, 1 / (2 * y), -1 / (4 * x * y)};
  });
}
Array exp(const Array& a) {
  return smooth(a, [](long double x) { return Derivatives{std::exp(x), std::exp(x), std::exp(x)}; });
}
Array log(const Array& a) {
  return smooth(a, [](long double x) { return Derivatives{std::log(x), 1 / x, -1 / (x * x)}; });
}
Array sin(const Array& a) {
  return smooth(a, [](long double x) { return Derivatives{std::sin(x), std::cos(x), -std::sin(x)}; });
}
Array cos(const Array& a) {
  return smooth(a, [](long double x) { return Derivatives{std::cos(x), -std::sin(x), -std::cos(x)}; });
}
Array tanh(const Array& a) {
  return smooth(a, [](long double x) {
    const long double slope = 4 * logistic(2 * x)[1];
    return Derivatives{std::tanh(x), slope, -2 * std::tanh(x) * slope};
  });
}
Array atan(const Array& a) {
  return smooth(a, [](long double x) {
    const long double slope = 1 / (1 + x * x);
    return Derivatives{std::atan(x), slope, -2 * x * slope * slope};
  });
}
Array erf(const Array& a) {
  return smooth(a, [](long double x) {
    const long double slope = 2 * std::numbers::inv_sqrtpi_v<long double> * std::exp(-x * x);
    return Derivatives{std::erf(x), slope, -2 * x * slope};
  });
}
Array sigmoid(const Array& a) { return smooth(a, logistic); }
Array softplus(const Array& a) {
  return smooth(a, [](long double x) {
    return Derivatives{std::fmax(x, 0.0L) + std::log1p(std::exp(-std::abs(x))), logistic(x)[0], logistic(x)[1]};
  });
}

Array abs(const Array& a) { return max(a, -a); }
Array relu(const Array& a) { return where_above(a, 0, a, 0.0); }
Array stop_gradient(const Array& a) {
  return build(a.rows, a.cols, [&](Index i, Index j) { return constant(a(i, j).x.value); });
}

Array max(const Array& a, const Array& b) {
  return pairwise(a, b, [](Real x, Real y) {
    const int side = compare(x, y);
    return side > 0 ? x : side < 0 ? y : (x + y) * constant(0.5);
  });
}
Array min(const Array& a, const Array& b) { return -max(-a, -b); }

Array where_above(const Array& a, double bound, const Array& chosen, const Array& other) {
  return build(a.rows, a.cols, [&](Index i, Index j) {
    return repeated(compare(a(i, j), constant(bound)) > 0 ? chosen : other, i, j);
  });
}
bool is_above(const Array& scalar, double bound) { return compare(scalar(0), constant(bound)) > 0; }

Array sum(const Array& a) {
  Real total;
  for (const Real x : a.elements) total = total + x;
  return single(total);
}
Array mean(const Array& a) { return sum(a) / double(a.elements.size()); }
Array prod(const Array& a) {
  Real total = constant(1);
  for (const Real x : a.elements) total = total * x;
  return single(total);
}

Array largest(const Array& a) {
  Real best = a(0);
  for (const Real x : a.elements)
    if (x.x.value > best.x.value) best = x;
  Array tied(0, 1);
  for (const Real x : a.elements)
    if (compare(x, best) == 0) tied.elements.push_back(x), ++tied.rows;
  return tied.rows == 1 ? tied : mean(tied);
}
Array smallest(const Array& a) { return -largest(-a); }

Array logsumexp(const Array& a) {
  long double shift = -HUGE_VALL;
  for (const Real x : a.elements) shift = std::fmax(shift, x.x.value);
  return log(sum(exp(a - single(constant(shift))))) + single(constant(shift));
}
Array softmax(const Array& a) { return a.elements.empty() ? a : exp(a - logsumexp(a)); }
Array cumsum(const Array& a) {
  Real total;
  return build(a.rows, a.cols, [&](Index i, Index j) { return total = total + a(i, j); });
}

Array by_row(Unary* f, const Array& a, Index length) {
  Array y(a.rows, length);
  for (Index i = 0; i < a.rows; ++i) y.set_row(i, f(row(a, i)));
  return y;
}
Array by_column(Unary* f, const Array& a, Index length) { return transposed(by_row(f, transposed(a), length)); }

Array transposed(const Array& a) {
  return build(a.cols, a.rows, [&](Index i, Index j) { return a(j, i); });
}
Array reversed(const Array& a) {
  return build(a.rows, a.cols, [&](Index i, Index j) { return a(a.rows - 1 - i, a.cols - 1 - j); });
}
Array diagonal(const Array& a) {
  return build(a.rows, 1, [&](Index i, Index /*j*/) { return a(i, i); });
}
Array product(const Array& a, const Array& b) {
  return build(a.rows, b.cols, [&](Index i, Index j) {
    Real total;
    for (Index k = 0; k < a.cols; ++k) total = total + a(i, k) * b(k, j);
    return total;
  });
}
Array solve(const Array& a, const Array& b) {
  Array rest = a;
  Array x = b;
  for (Index k = 0; k < a.rows; ++k) {
    for (Index i = 0; i < a.rows; ++i) {
      if (i == k) continue;
      const Real factor = rest(i, k) / rest(k, k);
      for (Index j = k + 1; j < a.cols; ++j) rest(i, j) = rest(i, j) - factor * rest(k, j);
      x(i) = x(i) - factor * x(k);
    }
  }
  return x / diagonal(rest);
}
Array identity(Index size) {
  return build(size, size, [](Index i, Index j) { return constant(i == j ? 1 : 0); });
}
Array joined(const Array& a, const Array& b) {
  return build(a.rows + b.rows, a.cols, [&](Index i, Index j) { return i < a.rows ? a(i, j) : b(i - a.rows, j); });
}
Array block(const Array& a, Index row, Index col, Index rows, Index cols) {
  return build(rows, cols, [&](Index i, Index j) { return a(row + i, col + j); });
}
Array row(const Array& a, Index i) { return transposed(block(a, i, 0, 1, a.cols)); }
Array reshaped(const Array& a, Index rows, Index cols) {
  return build(rows, cols, [&](Index i, Index j) { return a(i + j * rows); });
}
Array tiled(const Array& a, Index down, Index across) {
  return build(a.rows * down, a.cols * across, [&](Index i, Index j) { return a(i % a.rows, j % a.cols); });
}

Array gather(const Array& a, const Array& ids) {
  return build(ids.rows, a.cols, [&](Index i, Index j) { return a(id_at(ids, i), j); });
}

Array by_segment(Unary* f, const Array& a, const Array& ids, Index count) {
  std::vector<std::vector<Index>> members(static_cast<std::size_t>(count));
  for (Index i = 0; i < ids.rows; ++i)
    if (id_at(ids, i) >= 0) members.at(std::size_t(id_at(ids, i))).push_back(i);
  return build(count, a.cols, [&](Index segment, Index j) {
    const std::vector<Index>& rows = members[std::size_t(segment)];
    if (rows.empty()) return Real{};
    return f(build(std::ssize(rows), 1, [&](Index i, Index /*j*/) { return a(rows[std::size_t(i)], j); }))(0);
  });
}

}  // namespace oracle
