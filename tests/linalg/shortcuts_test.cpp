// Products with two tiny sizes, and the derivative of a Cholesky factor's diagonal, against Eigen.
#include <Eigen/LU>

#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

TEMPLATE_TEST_CASE("a small matrix times a wide one", "", Eigen::Matrix4Xd,
                   (Eigen::Matrix<double, 4, Eigen::Dynamic, Eigen::RowMajor>)) {
  constexpr auto f = [](auto P, auto X) { return 0.5 * (P * X).squaredNorm(); };
  const Eigen::Matrix<double, 3, 4> P = MatrixXd::Random(3, 4);
  for (const int count : {0, 1, 7, 600}) {
    const TestType X = MatrixXd::Random(4, count);
    const MatrixXd Y = P * X;
    const auto [value, dP, dX] = pb::value_and_grad<0, 1>(f)(P, X);
    CHECK(close(value, 0.5 * Y.squaredNorm()));
    CHECK(dP.isApprox(Y * X.transpose()));
    CHECK(dX.isApprox(P.transpose() * Y));
  }
}

TEST_CASE("the gradient of a log-determinant by Cholesky is the inverse") {
  constexpr auto log_det = [](auto A) { return 2 * pb::cholesky(A).diagonal().array().log().sum(); };
  const auto positive = [](int n) -> MatrixXd {
    const MatrixXd B = MatrixXd::Random(n, n);
    return B * B.transpose() + MatrixXd::Identity(n, n);
  };
  for (const int n : {1, 5, 97, 200}) {
    const MatrixXd A = positive(n);
    CHECK(pb::grad(log_det)(A).isApprox(A.inverse(), 1e-10));
  }
  CHECK(pb::grad(log_det)(MatrixXd(0, 0)).size() == 0);
  CHECK(pb::check_hessian([](auto A) { return pb::cholesky(A).diagonal().array().cube().sum(); }, positive(5)));
}
