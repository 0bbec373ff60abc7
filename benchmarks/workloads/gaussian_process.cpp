// The marginal likelihood of a Gaussian process on 800 points, in three hyperparameters.
#include <Eigen/Cholesky>
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

constexpr auto likelihood = [](auto p, auto x, auto y) {
  auto D = (x.replicate(1, x.size()).rowwise() - x.transpose()).array().square();
  auto K = (exp(2 * p(1)) * exp(-0.5 * exp(-2 * p(0)) * D)).matrix();
  auto llt = (K + (exp(2 * p(2)) * pb::ones(x.size())).asDiagonal()).llt();
  return -0.5 * y.dot(llt.solve(y)) - llt.matrixL().diagonal().array().log().sum();
};

struct Process {
  static constexpr Eigen::Index n = 800;
  VectorXd x = VectorXd::LinSpaced(n, 0, 10), y = hand_written::uniform(54, n);
  VectorXd p{{0.1, 0.2, -1}}, dp = p;
  MatrixXd K{n, n};
  pb::Workspace work;

  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad(likelihood).into(work, value, dp)(p, x, y);
    return value;
  }
  double plain_value() {
    K = std::exp(2 * p(1)) *
        (-0.5 * std::exp(-2 * p(0)) * (x.replicate(1, n).rowwise() - x.transpose()).array().square()).exp();
    K.diagonal().array() += std::exp(2 * p(2));
    const Eigen::LLT<Eigen::Ref<MatrixXd>> llt(K);
    return -0.5 * y.dot(llt.solve(y)) - llt.matrixLLT().diagonal().array().log().sum();
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::comparison<Process>(
    "gaussian_process: gradient over the plain Eigen value", 4, bench::Results::equal,
    [](Process& s) { return s.value_and_gradient(); }, [](Process& s) { return s.plain_value(); });

}  // namespace
