// Fits the two noise levels of a Kalman filter by maximum likelihood, with Newton's method through the filter's loop.
#include <Eigen/LU>
#include <cstdio>
#include <random>

#include <pullback/pullback.hpp>

namespace pb = pullback;

// A level drifts with variance q and is observed with variance r. The parameters are their logarithms.
constexpr auto negative_log_likelihood = [](auto theta, auto y) {
  const auto q = exp(theta[0]), r = exp(theta[1]);
  const auto update = [&](auto state, auto t) {
    const auto [level, variance, sum] = state;
    const auto surprise = y(t) - level;
    const auto spread = variance + q + r;
    const auto gain = (variance + q) / spread;
    return std::tuple(level + gain * surprise, gain * r, sum + 0.5 * (log(spread) + surprise * surprise / spread));
  };
  return std::get<2>(pb::fold(y.size(), update, std::tuple(0.0, 0.0, 0.0)));
};

int main() {
  const double drift = 0.3, noise = 1.5;
  std::mt19937 bits(1);
  std::normal_distribution<double> normal;
  Eigen::VectorXd y(20'000);
  double level = 0;
  for (double& seen : y) {
    level += drift * normal(bits);
    seen = level + noise * normal(bits);
  }

  Eigen::Vector2d theta = Eigen::Vector2d::Zero();
  for (int step = 0; step < 30; ++step) {
    const auto [value, gradient] = pb::value_and_grad(negative_log_likelihood)(theta, y);
    const Eigen::Array2d deviations = (theta / 2).array().exp();
    std::printf("step %d: loss %.4f, drift %.4f, noise %.4f\n", step, value, deviations[0], deviations[1]);
    if (gradient.norm() < 1e-6) return (deviations / Eigen::Array2d(drift, noise) - 1).abs().maxCoeff() < 0.1 ? 0 : 1;
    const Eigen::Vector2d newton = pb::hessian(negative_log_likelihood)(theta, y).inverse() * gradient;
    theta -= (newton.dot(gradient) > 0 ? 1 : -1) * newton / std::max(1.0, newton.norm());  // downhill, and not too far
  }
  return 1;
}
