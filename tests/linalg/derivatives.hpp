// Checks a real function of two arrays: its gradient, forward derivative and second derivative against central
// differences along one seeded direction. All four come from one program, which keeps the build short.
#pragma once

#include <pullback/pullback.hpp>

#include "support/close.hpp"

namespace pb = pullback;

template <class X>
auto flat(X& x) {
  return Eigen::Map<Eigen::VectorX<typename X::Scalar>>(const_cast<typename X::Scalar*>(x.data()), x.size());
}

// x with seeded elements.
template <class X>
X seeded(X x, unsigned seed) {
  flat(x).real() = random_vector(x.size(), seed);
  if constexpr (Eigen::NumTraits<typename X::Scalar>::IsComplex) flat(x).imag() = random_vector(x.size(), seed + 1000);
  return x;
}

// Returns the value and both gradients.
template <class A, class B>
auto check_derivatives(auto f, const A& a, const B& b) {
  const A da = seeded(a, 71);
  const B db = seeded(b, 72);
  const auto at = [&](double t) {
    A moved_a = a;
    B moved_b = b;
    flat(moved_a) += t * flat(da);
    flat(moved_b) += t * flat(db);
    return pb::jvp<0, 1>(pb::value_and_grad<0, 1>(f))(moved_a, moved_b, std::tuple(da, db));
  };
  const double h = 1e-5;
  const auto [here, slopes] = at(0);
  const auto after = std::get<0>(at(h));
  const auto before = std::get<0>(at(-h));
  using std::get;
  const double slope = (get<0>(after) - get<0>(before)) / (2 * h);
  CHECK(close(get<0>(slopes), slope, 1e-6));
  CHECK(close(std::real(flat(get<1>(here)).dot(flat(da))) + std::real(flat(get<2>(here)).dot(flat(db))), slope, 1e-6));
  const auto error = [h](const auto& exact, const auto& high, const auto& low) {
    return (flat(exact) - (flat(high) - flat(low)) / (2 * h)).norm() / (1 + flat(exact).norm());
  };
  CHECK(error(get<1>(slopes), get<1>(after), get<1>(before)) < 1e-6);
  CHECK(error(get<2>(slopes), get<2>(after), get<2>(before)) < 1e-6);
  return here;
}
