#include <pullback/adapters/sparse_solve.hpp>

#include "linalg/derivatives.hpp"

namespace {

using Eigen::MatrixXcd, Eigen::MatrixXd, Eigen::VectorXcd, Eigen::VectorXd;

}  // namespace

TEST_CASE("A sparse solve's gradient is -y x^T on the pattern", "[linalg][sparse]") {
  const MatrixXd dense{{0, 2, 0}, {4, 0, 1}, {0, 0, 5}};
  Eigen::SparseMatrix<double> a = dense.sparseView();
  const VectorXd b{{2, 9, 5}};
  const auto gradient = pb::value_and_grad<0, 1>([](auto s, auto v) { return pb::solve(s, v).sum(); });
  const auto [value, da, db] = gradient(a, b);  // x = (2, 1, 1)
  CHECK(close(value, 4));
  CHECK(close(db, VectorXd{{0.5, 0.25, 0.15}}));
  CHECK(da.nonZeros() == 4);
  CHECK(close(MatrixXd(da), MatrixXd{{0, -0.5, 0}, {-0.5, 0, -0.25}, {0, 0, -0.15}}));

  CHECK_THROWS_AS(gradient(a, VectorXd(VectorXd::Ones(2))), pb::ShapeError);
  CHECK_THROWS_AS(gradient(Eigen::SparseMatrix<double>(3, 2), b), pb::ShapeError);
  CHECK_THROWS_AS(gradient(Eigen::SparseMatrix<double>(3, 3), b), pb::NumericError);
  a = MatrixXd{{1, 0, 2}, {3, 0, 4}, {5, 0, 6}}.sparseView();
  CHECK_THROWS_WITH(gradient(a, b), ContainsSubstring("singular"));
  CHECK(std::get<0>(gradient(Eigen::SparseMatrix<double>(0, 0), VectorXd())) == 0);
}

TEST_CASE("A sparse Cholesky solve reads the lower triangle, adds repeats and has two derivatives",
          "[linalg][sparse]") {
  const Eigen::MatrixXi places{{0, 0}, {1, 1}, {2, 2}, {1, 0}, {2, 1}, {0, 2}, {1, 0}};
  const pb::Pattern<2> pattern(places, {3, 3});
  const auto f = [&](auto values, auto b) { return pb::llt_solve(pb::sparse(pattern, values), b).real().sum(); };
  VectorXcd values = seeded(VectorXcd(7), 1);
  values.head(3).array() += 4;
  const VectorXcd b = seeded(VectorXcd(3), 2);
  MatrixXcd dense = MatrixXcd::Zero(3, 3);
  for (int k = 0; k < 7; ++k) dense(places(k, 0), places(k, 1)) += values[k];
  const auto [value, dvalues, db] = check_derivatives(f, values, b);
  // b's gradient is y with A y = (1, 1, 1), for the Hermitian A that the triangle stands for.
  dense.diagonal() = dense.diagonal().real();
  CHECK((MatrixXcd(dense.selfadjointView<Eigen::Lower>()).lazyProduct(db) - VectorXcd::Ones(3)).norm() < 1e-14);
  CHECK(close(value, inner(db, b)));
  CHECK(dvalues[5] == 0.0);
  values[1] = -1;
  CHECK_THROWS_WITH(check_derivatives(f, values, b), ContainsSubstring("not positive definite"));
}
