#include <Eigen/SparseCore>
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

constexpr auto rosenbrock = [](auto x) {
  auto before = x.head(x.size() - 1).array();
  auto after = x.tail(x.size() - 1).array();
  return (square(1 - before) + 100 * square(after - square(before))).sum();
};

struct Chain {
  Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(100'000, -1.2, 1.2), gradient;
  Eigen::SparseMatrix<double> hessian;
  pb::Workspace work;
};

const bool added = bench::comparison<Chain>(
    "Rosenbrock chain of 100,000: sparse Hessian over gradient", 20, bench::Results::different,
    [](Chain& s) {
      pb::sparse_hessian(rosenbrock).into(s.work, s.hessian)(s.x);
      return s.hessian.coeff(0, 0);
    },
    [](Chain& s) {
      pb::grad(rosenbrock).into(s.work, s.gradient)(s.x);
      return s.gradient[0];
    });
