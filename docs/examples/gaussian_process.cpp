// Fits a Gaussian process's three hyperparameters by marginal likelihood, with Newton's method.
#include <cmath>
#include <cstdio>
#include <pullback/pullback.hpp>
#include <random>

namespace pb = pullback;

// theta holds the logarithms of the length scale, the signal's deviation and the noise's.
constexpr auto covariance = [](auto theta, auto squared_distances, auto identity) {
  const auto signal = exp(2 * theta(1) - 0.5 * exp(-2 * theta(0)) * squared_distances.array());
  return signal.matrix() + exp(2 * theta(2)) * identity;
};

// -log p(y), up to a constant. The solve and the determinant share one factorisation.
constexpr auto loss = [](auto theta, auto squared_distances, auto identity, auto y) {
  const auto llt = covariance(theta, squared_distances, identity).llt();
  return 0.5 * y.dot(llt.solve(y)) + llt.matrixL().diagonal().array().log().sum();
};

int main() {
  const int n = 200;
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(n, 0, 30);
  const Eigen::MatrixXd squared_distances = (x.replicate(1, n).rowwise() - x.transpose()).cwiseAbs2();
  const Eigen::MatrixXd identity = Eigen::MatrixXd::Identity(n, n);

  // One draw from a process with known hyperparameters.
  const Eigen::Vector3d truth = Eigen::Array3d(0.8, 2.0, 0.3).log();
  std::mt19937_64 bits(1);
  std::normal_distribution<double> normal;
  const Eigen::VectorXd white = Eigen::VectorXd::NullaryExpr(n, [&] { return normal(bits); });
  const Eigen::VectorXd y = pb::cholesky(pb::eval(covariance)(truth, squared_distances, identity)) * white;

  Eigen::Vector3d theta = Eigen::Vector3d::Zero();
  Eigen::Vector3d gradient;
  double value = 0;
  pb::Workspace work;
  for (int step = 0; step < 100; ++step) {
    pb::value_and_grad(loss).into(work, value, gradient)(theta, squared_distances, identity, y);
    std::printf("%2d  loss %9.4f  length %.3f  signal %.3f  noise %.3f\n", step, value, std::exp(theta[0]),
                std::exp(theta[1]), std::exp(theta[2]));
    if (gradient.norm() < 1e-6) break;
    Eigen::Matrix3d hessian;
    for (int k = 0; k < 3; ++k)
      hessian.col(k) = pb::hvp(loss)(theta, squared_distances, identity, y, Eigen::Vector3d::Unit(k).eval());
    // Absolute curvatures make the step go downhill, and its length is capped.
    const auto [curvatures, axes] = pb::eigh(hessian);
    const Eigen::Vector3d move = axes * (axes.transpose() * gradient).cwiseQuotient(curvatures.cwiseAbs());
    theta -= move / std::max(1.0, 2 * move.norm());
  }
  const bool found = gradient.norm() < 1e-6 && (theta - truth).cwiseAbs().maxCoeff() < 0.5;
  return found ? 0 : 1;
}
