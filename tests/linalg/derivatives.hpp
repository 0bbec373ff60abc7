// Checks a real function of two arrays: its gradient, forward derivative and second derivative against central
// differences along one seeded direction. All four come from one program, which keeps the build short.
#pragma once

#include <pullback/pullback.hpp>

#include "support/close.hpp"

namespace pb = pullback;

// x with seeded elements.
template <class X>
X seeded(X x, unsigned seed) {
  const Eigen::MatrixXd parts = random_matrix(2, x.size(), seed);
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    x.data()[i] = parts(0, i);
    if constexpr (Eigen::NumTraits<typename X::Scalar>::IsComplex) x.data()[i].imag(parts(1, i));
  }
  return x;
}

template <class X>
X moved(X x, double t, const X& direction) {
  for (Eigen::Index i = 0; i < x.size(); ++i) x.data()[i] += t * direction.data()[i];
  return x;
}

double inner(const auto& x, const auto& y) {
  double sum = 0;
  for (Eigen::Index i = 0; i < x.size(); ++i) sum += std::real(std::conj(x.data()[i]) * y.data()[i]);
  return sum;
}

// The gradient alone, for functions of many ops. Returns the value.
template <class A, class B>
double check_slope(auto f, const A& a, const B& b) {
  const A da = seeded(a, 71);
  const B db = seeded(b, 72);
  const auto at = [&](double t) { return pb::value_and_grad<0, 1>(f)(moved(a, t, da), moved(b, t, db)); };
  const auto [value, by_a, by_b] = at(0);
  CHECK(close(inner(by_a, da) + inner(by_b, db), (std::get<0>(at(1e-5)) - std::get<0>(at(-1e-5))) / 2e-5, 1e-6));
  return value;
}

// Returns the value and both gradients.
template <class A, class B>
auto check_derivatives(auto f, const A& a, const B& b) {
  const A da = seeded(a, 71);
  const B db = seeded(b, 72);
  const auto at = [&](double t) {
    return pb::jvp<0, 1>(pb::value_and_grad<0, 1>(f))(moved(a, t, da), moved(b, t, db), std::tuple(da, db));
  };
  const double h = 1e-5;
  const auto [here, slopes] = at(0);
  const auto after = std::get<0>(at(h));
  const auto before = std::get<0>(at(-h));
  using std::get;
  const double slope = (get<0>(after) - get<0>(before)) / (2 * h);
  CHECK(close(get<0>(slopes), slope, 1e-6));
  CHECK(close(inner(get<1>(here), da) + inner(get<2>(here), db), slope, 1e-6));
  const auto error = [h](const auto& exact, const auto& high, const auto& low) {
    const auto gap = moved(exact, -0.5 / h, moved(high, -1, low));
    return std::sqrt(inner(gap, gap) / (1 + inner(exact, exact)));
  };
  CHECK(error(get<1>(slopes), get<1>(after), get<1>(before)) < 1e-6);
  CHECK(error(get<2>(slopes), get<2>(after), get<2>(before)) < 1e-6);
  return here;
}
