// Sizes that have kernels of their own: short rows, and products of a fixed size too large to be lists of scalars.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

TEST_CASE("rows of any short length reduce and broadcast") {
  const Eigen::Index length = GENERATE(1, 2, 3, 4, 5);
  const Eigen::Matrix<double, -1, -1, Eigen::RowMajor> points = random_matrix(700, length);
  const Eigen::RowVectorXd centre = random_vector(length, 2).transpose();
  const auto [value, by_points, by_centre] =
      pb::value_and_grad<0, 1>([](auto p, auto c) { return (p.rowwise() - c).rowwise().norm().sum(); })(points, centre);
  const MatrixXd offsets = points.rowwise() - centre;
  CHECK(close(value, offsets.rowwise().norm().sum()));
  CHECK(close(by_points, offsets.rowwise().normalized()));
  CHECK(close(by_centre, -offsets.rowwise().normalized().colwise().sum()));
}

TEST_CASE("products of a middling fixed size") {
  using Wide = Eigen::Matrix<double, 5, 6>;
  const Wide a = random_matrix(5, 6);
  const Eigen::Matrix<double, 6, 1> x = random_vector(6, 2);
  const auto [by_a, by_x] =
      pb::grad<0, 1>([](auto m, auto v) { return (m * v).squaredNorm() + (m * m.transpose()).trace(); })(a, x);
  CHECK(close(by_a, 2 * a * x * x.transpose() + 2 * a));
  CHECK(close(by_x, 2 * a.transpose() * a * x));

  Wide spoilt = a;
  spoilt(4, 0) = std::numeric_limits<double>::quiet_NaN();
  CHECK(close(pb::grad([](auto v, auto m) { return (m * v)(1); })(x, spoilt), a.row(1).transpose()));
}
