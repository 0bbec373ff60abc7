// The orthogonal factor of a QR decomposition, by Householder reflections in double.
#pragma once

#include <algorithm>

#include "pullback/kernels/linalg/job.hpp"
#include "pullback/kernels/linalg/rows.hpp"

namespace pullback::detail::linalg {

// The largest size of an entry, or why the matrix is refused.
template <Real T>
Refusal measure_entries(const Matrix<T>& a, double& top) {
  top = 0;
  for (Index i = 0; i < a.extent[0]; ++i) {
    for (Index j = 0; j < a.extent[1]; ++j) {
      if (!is_finite(a(i, j))) return {"is not finite: row %td has %g", 0, i, a(i, j)};
      top = std::max(top, double(math::abs(a(i, j))));
    }
  }
  return {};
}

// Calls `kernel(scratch, matrices...)` on each matrix of a batch, with `count` doubles of scratch.
template <class T, int Rank>
void for_each_matrix(auto& context, const View<T, Rank>& a, Index count, const auto& kernel, const auto&... results) {
  if (a.size() == 0) return;
  const auto job = job_for(context, a, 20 * least(a.extent[Rank - 2], a.extent[Rank - 1]) + 100);
  const auto scratch = job.template scratch<double>(count);
  const auto on_stack = [&](int part, const Stack<T>& given, const auto&... stack) {
    Refusal refusal;
    for (Index k = 0; k < given.extent[0] && !refusal; ++k)
      refusal = kernel(scratch[part], item(given, k), item(stack, k)...), refusal.item = k;
    return refusal;
  };
  job.run(on_stack, a, results...);
}

// q with a = q r, where a is not wide and r's diagonal is not negative. The scratch holds a, a column and a row.
template <Real T>
Refusal orthogonal_factor(double* scratch, const Matrix<T>& a, const Matrix<T>& q, bool needs_full_rank) {
  const Index m = a.extent[0];
  const Index n = a.extent[1];
  double* const x = scratch + m * n;
  double* const signs = x + m;
  const auto reflect = [&](Index k) {
    const double* u = scratch + k * m + k;
    subtract_run(x + k, dot_run(u, x + k, m - k), u, m - k);
  };
  for (Index j = 0; j < n; ++j) {
    double top = 0;
    if (measure_entries(part(a, 0, j, m, 1), top)) return measure_entries(a, top);
    const int exponent = exponent_of(top);
    for (Index i = 0; i < m; ++i) x[i] = shifted(double(a(i, j)), -exponent);
    for (Index k = 0; k < j; ++k) reflect(k);
    const double length = math::sqrt(dot_run(x + j, x + j, m - j));
    const double share = length == 0 ? 0 : length / math::sqrt(dot_run(x, x, m));
    if (needs_full_rank && share <= double(2 * n) * epsilon<T>)
      return {"lacks full rank (column %td adds %g of its length); write pb::lstsq", 0, j, share};
    const bool is_empty = length < 0x1p-400;
    const double scale = is_empty ? 0 : 1 / math::sqrt(length * (length + math::abs(x[j])));
    signs[j] = is_empty ? math::copysign(1.0, x[j]) : -math::copysign(1.0, x[j]);
    x[j] += math::copysign(length, x[j]);
    for (Index i = j; i < m; ++i) scratch[j * m + i] = x[i] * scale;
  }
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < m; ++i) x[i] = i == j ? signs[j] : 0;
    for (Index k = j; k >= 0; --k) reflect(k);
    for (Index i = 0; i < m; ++i) q(i, j) = T(x[i]);
  }
  return {};
}

}  // namespace pullback::detail::linalg
