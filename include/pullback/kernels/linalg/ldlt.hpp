// L D L^H of a Hermitian matrix with Eigen's choice of pivots, which decides `vectorD()`, and which solution a singular
// system gets. Plain loops: a system that is not singular is solved by LU.
#pragma once

#include "pullback/kernels/linalg/batch.hpp"
#include "pullback/kernels/math.hpp"
#include "pullback/kernels/strided.hpp"

namespace pullback::detail::linalg {

template <class T>
constexpr T conjugate_of(T x) {
  if constexpr (Complex<T>) return std::conj(x);
  else return x;
}

// Each pivot is the first largest of the remaining entries of the original diagonal.
template <class T>
constexpr void order_pivots(Index* order, const View<T, 2>& a) {
  const Index n = a.extent[0];
  const auto size = [&](Index k) { return math::abs(std::real(a(order[k], order[k]))); };
  for (Index k = 0; k < n; ++k) order[k] = k;
  for (Index k = 0; k < n; ++k) {
    Index best = k;
    for (Index i = k + 1; i < n; ++i) best = size(i) > size(best) ? i : best;
    std::swap(order[k], order[best]);
  }
}

// In place: L below the diagonal, and D on it. A zero pivot leaves its column zero. Tells whether that was exact.
template <class T>
constexpr bool factor_ldl(const View<T, 2>& f) {
  bool exact = true;
  for (Index k = 0; k < f.extent[0]; ++k) {
    for (Index i = k; i < f.extent[0]; ++i) {
      for (Index j = 0; j < k; ++j)
        f(i, k) = math::sub(f(i, k), math::mul(math::mul(f(i, j), f(j, j)), conjugate_of(f(k, j))));
      if (i == k) continue;
      exact = exact && (f(k, k) != T{} || f(i, k) == T{});
      f(i, k) = f(k, k) == T{} ? T{} : math::div(f(i, k), f(k, k));
      f(k, i) = T{};
    }
  }
  return exact;
}

// x = A^- b, which is zero at each zero pivot. Tells whether A has such a factorisation.
template <class T>
constexpr bool solve_semidefinite(auto context, const View<T, 2>& x, const View<T, 2>& a, const View<T, 2>& b) {
  const Index n = a.extent[0];
  Index* order = context.template scratch<Index>(n);
  T* y = context.template scratch<T>(n);
  const auto f = dense_view(context.template scratch<T>(n * n), Order::row_major, n, n);
  order_pivots(order, a);
  for (Index k = 0; k < n * n; ++k) f.data[k] = a(order[k / n], order[k % n]);
  if (!factor_ldl(f)) return false;
  for (Index column = 0; column < b.extent[1]; ++column) {
    for (Index i = 0; i < n; ++i) {
      y[i] = b(order[i], column);
      for (Index j = 0; j < i; ++j) y[i] = math::sub(y[i], math::mul(f(i, j), y[j]));
    }
    for (Index i = n - 1; i >= 0; --i) {
      y[i] = f(i, i) == T{} ? T{} : math::div(y[i], f(i, i));
      for (Index j = i + 1; j < n; ++j) y[i] = math::sub(y[i], math::mul(conjugate_of(f(j, i)), y[j]));
      x(order[i], column) = y[i];
    }
  }
  return true;
}

template <class T>
constexpr bool has_finite_entries(const Matrix<T>& x) {
  for (Index i = 0; i < x.extent[0]; ++i)
    for (Index j = 0; j < x.extent[1]; ++j)
      if (!math::is_finite(x(i, j))) return false;
  return true;
}

// Solves again the systems that LU has left NaN, because their matrices are singular.
template <class T>
constexpr Refusal solve_singular(auto context, const Stack<T>& x, const Stack<T>& a, const Stack<T>& b) {
  for (Index k = 0; k < x.extent[0] && x.size() > 0; ++k) {
    if (x(k, 0, 0) == x(k, 0, 0) || !has_finite_entries(item(a, k))) continue;
    if (!solve_semidefinite(context, item(x, k), item(a, k), item(b, k)) && has_finite_entries(item(b, k)))
      return {"is singular, and not semidefinite", k};
  }
  return {};
}

}  // namespace pullback::detail::linalg
