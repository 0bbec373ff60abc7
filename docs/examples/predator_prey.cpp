// Fits the Lotka-Volterra equations to noisy counts of prey and predators, by Gauss-Newton steps through the solver.
#include <Eigen/Cholesky>
#include <cstdio>
#include <random>

#include <pullback/pullback.hpp>

#include "svg.hpp"

namespace pb = pullback;
using Parameters = Eigen::Vector<double, 6>;

constexpr auto lotka_volterra = [](auto /*t*/, auto y, auto k) {
  return pb::stack((k(0) - k(1) * y(1)) * y(0), (k(3) * y(0) - k(2)) * y(1));
};

// The logarithms of the populations, given those of the four rates and the two first populations.
constexpr auto model = [](auto theta, auto times) {
  const auto positive = exp(theta);
  return log(pb::ode(lotka_volterra, pb::tail<2>(positive), times, pb::head<4>(positive)));
};

int main() {
  const Parameters truth = Parameters(0.55, 0.028, 0.8, 0.024, 33, 6).array().log();
  const Eigen::VectorXd years = Eigen::VectorXd::LinSpaced(41, 0, 20);
  std::mt19937 bits(1);
  std::normal_distribution<double> noise(0, 0.1);
  Eigen::MatrixX2d counts = pb::eval(model)(truth, years);
  for (double& count : counts.reshaped()) count += noise(bits);

  Parameters theta = Parameters(0.7, 0.04, 0.6, 0.02, 25, 8).array().log();
  for (int step = 0; step < 20; ++step) {
    const Eigen::VectorXd residual = (pb::eval(model)(theta, years) - counts).reshaped();
    const Eigen::MatrixXd jacobian = pb::jacobian(model)(theta, years);
    const Parameters change = (jacobian.transpose() * jacobian).llt().solve(jacobian.transpose() * residual);
    std::printf("step %d: sum of squares %.6f\n", step, residual.squaredNorm());
    theta -= change / std::max(1.0, 3 * change.norm());
    if (change.norm() < 1e-6) break;
  }
  for (int k = 0; k < 6; ++k) std::printf("found %.4f for %.4f\n", std::exp(theta[k]), std::exp(truth[k]));

  // Prey in blue and predators in red, in units of ten.
  const Eigen::VectorXd times = Eigen::VectorXd::LinSpaced(401, 0, 20);
  const Eigen::MatrixX2d fitted = pb::eval(model)(theta, times).array().exp() / 10;
  Svg picture("predator_prey.svg", -0.5, 0, 20.5, 10);
  for (int species = 0; species < 2; ++species) {
    for (Eigen::Index i = 1; i < times.size(); ++i)
      picture.line(times[i - 1], fitted(i - 1, species), times[i], fitted(i, species), species, 2);
    for (Eigen::Index i = 0; i < years.size(); ++i) {
      const double seen = std::exp(counts(i, species)) / 10;
      picture.line(years[i] - 0.08, seen, years[i] + 0.08, seen, species, 6);
    }
  }
  return (theta - truth).cwiseAbs().maxCoeff() < 0.2 ? 0 : 1;
}
