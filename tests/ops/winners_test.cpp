// The derivatives of the extremes of rows and columns, which visit only the winning entries.
#include <Eigen/SparseCore>

#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;
using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

namespace {

// The slope of the sum of each row's largest entry.
MatrixXd shares(const MatrixXd& X) {
  const MatrixXd wins = (X.array() == X.rowwise().maxCoeff().replicate(1, X.cols()).array()).cast<double>();
  return wins.array().colwise() / wins.rowwise().sum().array();
}

constexpr auto row_tops = [](auto X) { return X.rowwise().maxCoeff().sum(); };

}  // namespace

TEST_CASE("tied extremes share the cotangent, in any layout") {
  constexpr auto column_bottoms = [](auto X) { return -(-X).colwise().minCoeff().sum(); };
  for (const auto& [rows, cols] : {std::pair{1, 1}, {3, 21}, {21, 3}, {18, 18}}) {
    for (const double grid : {2.0, 1e9}) {
      const MatrixXd X = (random_matrix(rows, cols) * grid).array().round();
      CHECK(close(pb::grad(row_tops)(X), shares(X)));
      CHECK(close(pb::grad(row_tops)(Rows(X)), shares(X)));
      CHECK(close(pb::grad(column_bottoms)(MatrixXd(X.transpose())), shares(X).transpose()));
    }
  }
  CHECK(pb::grad(row_tops)(MatrixXd(3, 0)).rows() == 3);
  CHECK(pb::grad(row_tops)(MatrixXd(0, 3)).cols() == 3);
  CHECK(pb::grad(row_tops)(MatrixXd{{1, NAN, 2}, {3, 1, 3}}) == MatrixXd{{0, 1, 0}, {0.5, 0, 0.5}});
}

TEST_CASE("a loser's infinite slope has no effect") {
  constexpr auto f = [](auto u, auto X) { return sqrt((X.colwise() + u).array()).rowwise().maxCoeff().sum(); };
  CHECK(pb::grad(f)(VectorXd{{0, 1}}, MatrixXd{{0, 4}, {15, -1}}) == VectorXd{{0.25, 0.125}});
}

TEST_CASE("the winners of a product are rows times columns, or the whole product if most entries tie") {
  constexpr auto pooled = [](auto W, auto X) { return (X * W).colwise().maxCoeff().sum(); };
  const MatrixXd X = random_matrix(40, 3);
  for (const double scale : {1, 0}) {
    const MatrixXd W = scale * random_matrix(3, 5, 2);
    const MatrixXd wins = shares((X * W).transpose()).transpose();
    const auto [dW, dX] = pb::grad<0, 1>(pooled)(W, X);
    CHECK(close(dW, X.transpose() * wins));
    CHECK(close(dX, wins * W.transpose()));
  }
}

TEST_CASE("second derivatives pass through the winners") {
  constexpr auto clustering = [](auto C, auto X) {
    const auto distances = (-2 * (C * X.transpose())).colwise() + C.rowwise().squaredNorm();
    return sin(0.1 * distances.array()).transpose().rowwise().minCoeff().sum();
  };
  statements::check(clustering, random_matrix(18, 2), random_matrix(4, 2, 2));
}

TEST_CASE("a sparsity pattern does not follow the winners") {
  const auto slopes = pb::sparse_jacobian([](auto X) { return X.rowwise().maxCoeff(); })(MatrixXd{{1, 2}, {4, 3}});
  CHECK(slopes.nonZeros() == 4);
  CHECK(slopes.sum() == 2);
}
