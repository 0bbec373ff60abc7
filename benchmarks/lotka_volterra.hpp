// The problem on which `pb::ode` and Stan Math's `ode_rk45` are compared: the sum of squares of both populations in
// each of twenty years, and its gradient in the four rates and the two first populations.
#pragma once

#include <complex>

#include "workload.hpp"

struct LotkaVolterra {
  static constexpr double tolerance = 1e-6;  // relative and absolute, which is Stan's default
  Eigen::Vector<double, 6> x{0.55, 0.028, 0.8, 0.024, 33, 6}, dx;
  Eigen::VectorXd times = Eigen::VectorXd::LinSpaced(21, 0, 20);

  void inputs(const auto& visit) { visit(x, dx); }

  // The classical Runge-Kutta method with short steps, and complex-step derivatives.
  double reference() {
    double value = 0;
    for (int j = 0; j < 6; ++j) {
      Eigen::Vector<std::complex<double>, 6> k = x;
      k[j] += std::complex(0.0, 1e-30);
      const auto f = [&](const Eigen::Vector2cd& y) -> Eigen::Vector2cd {
        return Eigen::Vector2cd((k[0] - k[1] * y[1]) * y[0], (k[3] * y[0] - k[2]) * y[1]) / 50.0;
      };
      Eigen::Vector2cd y = k.tail<2>();
      std::complex<double> sum = 0;
      for (int step = 1; step <= 1000; ++step) {
        const Eigen::Vector2cd a = f(y), b = f(y + a / 2.0), c = f(y + b / 2.0), d = f(y + c);
        y += (a + 2.0 * (b + c) + d) / 6.0;
        if (step % 50 == 0) sum += y.array().square().sum();
      }
      value = sum.real(), dx[j] = sum.imag() * 1e30;
    }
    return value;
  }

  // Adds a row for `Solver::value_and_gradient`. An adaptive solver agrees with the reference only as a float would.
  template <std::derived_from<LotkaVolterra> Solver>
  static bool add_row(const char* kind) {
    bench::add({kind, "lotka_volterra", 0, bench::Results::equal_in_float, [] {
                  const auto state = std::make_shared<Solver>();
                  return bench::make_trial(state,
                                           bench::make_side(*state, [](Solver& s) { return s.value_and_gradient(); }),
                                           bench::make_side(*state, [](Solver& s) { return s.reference(); }));
                }});
    return true;
  }
};
