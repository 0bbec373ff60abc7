// Products and decompositions.
#include "table.hpp"

using namespace table;
using Eigen::MatrixXd, Eigen::VectorXd;

TEST_CASE("products of every shape") {
  constexpr auto spellings =
      SPELLINGS_OF_XY(x * y, x * x.transpose(), y.transpose() * x.transpose(), y * y.transpose(), y.transpose() * y,
                      (y.transpose() * y).value(), y * x.topRows(1), x.leftCols(1) * y.transpose(),
                      (y.transpose() * y) * x.row(0), y.dot(y), x.row(0).dot(y));
  spellings.check(random_matrix(2, 3), random_vector(3, 2));
  spellings.check(random_matrix(2, 1), random_vector(1, 2));
  spellings.check(ByRows<double, 2, 3>(random_matrix(2, 3)), Eigen::Vector3d(1, 2, -4));
  SPELLINGS_OF_XY(x.cross(y), y.cross(x)).check(Eigen::Vector3d(1, 2, -4), Eigen::RowVector3d(3, 5, 7));
}

TEST_CASE("decompositions") {
  constexpr auto spellings = SPELLINGS_OF_XY(x.determinant(), x.inverse(), x.lu().solve(y), x.partialPivLu().inverse(),
                                             x.lu().determinant(), x.llt().solve(y), x.ldlt().solve(y),
                                             x.llt().matrixL().toDenseMatrix(), x.llt().matrixU().solve(y));
  // Not symmetric, which shows the triangle that is read.
  const MatrixXd a = random_matrix(5, 5) + 5 * MatrixXd::Identity(5, 5);
  spellings.check(a, random_matrix(5, 2, 2));
}

TEST_CASE("triangular views") {
  constexpr auto spellings = SPELLINGS_OF_XY(
      x.template triangularView<Eigen::Lower>(), x.template triangularView<Eigen::UnitUpper>().transpose(),
      y.template triangularView<Eigen::StrictlyUpper>(), x.template triangularView<Eigen::Lower>() * y,
      y.transpose() * x.template triangularView<Eigen::UnitUpper>(), x.template triangularView<Eigen::Upper>().solve(y),
      x.template triangularView<Eigen::UnitLower>().template solve<Eigen::OnTheRight>(y.transpose()),
      x.template triangularView<Eigen::Lower>().determinant());
  spellings.check(random_matrix(3, 3), random_matrix(3, 2, 2));
}
