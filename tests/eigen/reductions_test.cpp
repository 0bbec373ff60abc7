// Reductions, whole and by column or row, and broadcasting.
#include "table.hpp"

using namespace table;
using Eigen::MatrixXd, Eigen::RowVectorXd, Eigen::VectorXd;

TEST_CASE("reductions of a whole operand") {
  constexpr auto spellings = SPELLINGS_OF_X(
      x.sum(), x.mean(), x.prod(), x.minCoeff(), x.maxCoeff(), x.trace(), x.squaredNorm(), x.norm(), x.stableNorm(),
      x.template lpNorm<1>(), x.template lpNorm<2>(), x.template lpNorm<3>(), x.template lpNorm<Eigen::Infinity>(),
      x.normalized(), x.all(), x.any(), x.count(), (x.array() > 0).count());
  spellings.check(random_matrix(3, 4));
  spellings.check(MatrixXd::Zero(2, 2).eval());
  spellings.check(Eigen::RowVector3d(1, 0, -3));
  SPELLINGS_OF_X(x.sum(), x.prod(), x.norm(), x.template lpNorm<Eigen::Infinity>(), x.all(), x.any(), x.count(),
                 x.colwise().sum(), x.colwise().prod(), x.rowwise().sum())
      .check(MatrixXd(0, 3));
}

TEST_CASE("reductions of each column and row") {
  constexpr auto spellings =
      SPELLINGS_OF_X(x.colwise().sum(), x.rowwise().sum(), x.colwise().mean(), x.rowwise().mean(), x.colwise().prod(),
                     x.rowwise().minCoeff(), x.colwise().maxCoeff(), x.rowwise().norm(), x.colwise().squaredNorm(),
                     x.colwise().normalized(), x.rowwise().normalized(), (x.array() > 0).colwise().all(),
                     (x.array() > 0).rowwise().any());
  spellings.check(random_matrix(3, 4));
}

TEST_CASE("a vector repeated over columns or rows") {
  constexpr auto spellings =
      SPELLINGS_OF_XY(x.colwise() + y, x.colwise() - y, x.rowwise() + y.transpose(), x.array().colwise() * y.array(),
                      x.array().colwise() / y.array(), x.array().rowwise() / y.array().transpose());
  spellings.check(random_matrix(3, 3), random_vector(3, 2));
}

TEST_CASE("a traced vector repeated over plain data") {
  const MatrixXd points = random_matrix(5, 3);
  const VectorXd centre = random_vector(3, 2);
  const VectorXd weights = random_vector(5, 3).array() + 2;
  const auto check = [&](const auto& data) {
    const auto spread = [&](auto c) { return (data.rowwise() - c.transpose()).squaredNorm(); };
    CHECK(close(pullback::grad(spread)(centre), 2 * (5 * centre - points.colwise().sum().transpose())));
    const auto scaled = [&](auto w) {
      return (data.array().colwise() * w.array() + (data.array().colwise() / w.array())).sum() +
             (data.colwise() + w).sum() + data.rowwise().norm().sum();
    };
    CHECK(close(pullback::grad(scaled)(weights),
                (points.rowwise().sum().array() * (1 - weights.array().square().inverse()) + 3).matrix()));
    CHECK_THROWS_AS(pullback::grad(spread)(weights), pullback::ShapeError);
  };
  check(points);
  check(pullback::ref(points));
  check(pullback::constant(points));
}
