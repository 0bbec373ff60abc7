// Fits a state-space model of counts by the Laplace approximation: the latent states are integrated out around their
// mode, and the result is differentiated in the parameters.
#include <Eigen/LU>
#include <cstdio>
#include <random>

#include <pullback/adapters/sparse_solve.hpp>

#include "svg.hpp"

namespace pb = pullback;

// The negative log density of states u and Poisson counts y with the rates exp(u), but for a constant. The states are
// autoregressive, with the mean theta(0), the correlation tanh(theta(1)) and shocks of deviation exp(theta(2)).
constexpr auto joint = [](auto u, auto theta, auto y) {
  const auto centred = u.array() - theta(0);
  const auto rho = tanh(theta(1));
  const auto shocks = centred.tail(u.size() - 1) - rho * centred.head(u.size() - 1);
  const auto squares = shocks.square().sum() + (1 - rho * rho) * square(centred(0));
  const auto prior = 0.5 * (squares * exp(-2 * theta(2)) - log(1 - rho * rho)) + u.size() * theta(2);
  return prior + exp(u.array()).sum() - y.dot(u);
};

constexpr auto mode = [](auto theta, auto y) {
  const auto solve = [](auto b, auto /*transposed*/, auto u, auto... given) {
    return pb::llt_solve(pb::sparse_hessian(joint)(u, given...), b);
  };
  return pb::root(pb::grad(joint), 0 * y, theta, y, pb::LinearSolver{solve});
};

constexpr auto marginal = [](auto theta, auto y) {
  const auto u = mode(theta, y);
  return joint(u, theta, y) + 0.5 * pb::llt_logdet(pb::sparse_hessian(joint)(u, theta, y));
};

int main() {
  const Eigen::Vector3d truth(1.5, std::atanh(0.9), std::log(0.3));
  std::mt19937 bits(1);
  std::normal_distribution<double> shock(0, 0.3);
  Eigen::VectorXd states(2000), y(2000);
  for (Eigen::Index t = 0; t < y.size(); ++t) {
    states[t] = 1.5 + (t > 0 ? 0.9 * (states[t - 1] - 1.5) : 0) + shock(bits);
    y[t] = std::poisson_distribution<int>(std::exp(states[t]))(bits);
  }

  // Newton's method, with the Hessian from differences of the gradient. The workspace keeps the pattern.
  pb::Workspace work;
  double value = 0;
  const auto gradient_at = [&](const Eigen::Vector3d& theta) {
    Eigen::Vector3d gradient;
    pb::value_and_grad(marginal).into(work, value, gradient)(theta, y);
    return gradient;
  };
  Eigen::Vector3d theta(1, 1, -0.7);
  for (int step = 0; step < 20; ++step) {
    const Eigen::Vector3d gradient = gradient_at(theta);
    std::printf("step %d: loss %.4f, mean %.3f, correlation %.3f, deviation %.3f\n", step, value, theta[0],
                std::tanh(theta[1]), std::exp(theta[2]));
    if (gradient.norm() < 1e-5) break;
    Eigen::Matrix3d hessian;
    for (int k = 0; k < 3; ++k)
      hessian.col(k) = (gradient_at(theta + 1e-5 * Eigen::Vector3d::Unit(k)) - gradient) / 1e-5;
    const Eigen::Vector3d newton = hessian.inverse() * gradient;
    theta -= (newton.dot(gradient) > 0 ? 1 : -1) * newton / std::max(1.0, 3 * newton.norm());
  }

  // The first 200 counts as bars, the true rate in blue, and the fitted one in red.
  const Eigen::ArrayXd rate = states.array().exp(), fitted = mode(theta, y).array().exp();
  Svg picture("state_space.svg", -1, -1, 201, 2.5 * y.head(201).maxCoeff() + 2);
  for (int t = 0; t < 200; ++t) {
    picture.line(t, 0, t, 2.5 * y[t], 0.5, 0.4);
    picture.line(t, 2.5 * rate[t], t + 1, 2.5 * rate[t + 1], 0);
    picture.line(t, 2.5 * fitted[t], t + 1, 2.5 * fitted[t + 1], 1, 2);
  }
  return (theta - truth).cwiseAbs().maxCoeff() < 0.2 ? 0 : 1;
}
