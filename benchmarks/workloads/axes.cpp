// Work along one axis of a matrix: broadcasts, and the nearest of many centres.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

constexpr auto spread = [](auto mean, auto X) { return (X.rowwise() - mean.transpose()).squaredNorm(); };

struct Centring {
  MatrixXd X = hand_written::uniform(61, 300, 200);
  VectorXd mean = hand_written::uniform(62, 200), slopes = mean;
  pb::Workspace work;

  void inputs(const auto& visit) { visit(mean, slopes); }  // The harness compares the slopes.
  double derived() {
    double value = 0;
    pb::value_and_grad(spread).into(work, value, slopes)(mean, X);
    return value;
  }
  double by_hand() {
    double value = 0;
    for (Eigen::Index j = 0; j < X.cols(); ++j) {
      const auto gaps = X.col(j).array() - mean(j);
      value += gaps.square().sum(), slopes(j) = -2 * gaps.sum();
    }
    return value;
  }
};

constexpr auto inertia = [](auto C, auto X) {
  const auto distances = (-2 * (X * C.transpose())).rowwise() + C.rowwise().squaredNorm().transpose();
  return distances.rowwise().minCoeff().sum() + X.squaredNorm();
};

struct Clustering {
  MatrixXd X = hand_written::uniform(63, 2000, 16), C = hand_written::uniform(64, 64, 16), dC = C;
  pb::Workspace work;

  double value() {
    double total = 0;
    pb::eval(inertia).into(work, total)(C, X);
    return total;
  }
  double value_and_gradient() {
    double total = 0;
    pb::value_and_grad(inertia).into(work, total, dC)(C, X);
    return total;
  }
};

const bool added = bench::comparison<Centring>(
                       "axes: a broadcast row's gradient over hand-written", 0, bench::Results::equal,
                       [](Centring& s) { return s.derived(); }, [](Centring& s) { return s.by_hand(); }) &&
                   bench::comparison<Clustering>(
                       "axes: k-means' gradient over its value", 0, bench::Results::equal,
                       [](Clustering& s) { return s.value_and_gradient(); }, [](Clustering& s) { return s.value(); });

}  // namespace
