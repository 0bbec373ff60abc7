// Elements, blocks, index lists and rearrangements.
#include "table.hpp"

using namespace table;
using Eigen::MatrixXd, Eigen::RowVectorXd, Eigen::VectorXd;

TEST_CASE("parts of a matrix") {
  constexpr auto spellings = SPELLINGS_OF_X(
      x(1, 2), x.coeff(2, 1), x.row(1), x.col(2), x.block(1, 0, 2, 3), x.block(3, 1, 0, 2), x.topRows(2),
      x.middleRows(1, 2), x.bottomRows(1), x.leftCols(2), x.middleCols(1, 2), x.rightCols(3), x.topLeftCorner(1, 2),
      x.topRightCorner(2, 1), x.bottomLeftCorner(2, 3), x.bottomRightCorner(1, 3), x.template block<2, 1>(1, 2),
      x.template block<1, 1>(1, 2), x.template topRows<1>(), x.template middleRows<2>(1), x.template bottomRows<2>(),
      x.template leftCols<1>(), x.template middleCols<2>(2), x.template rightCols<3>(),
      x.template topLeftCorner<1, 2>(), x.template topRightCorner<2, 1>(), x.template bottomLeftCorner<2, 3>(),
      x.template bottomRightCorner<1, 3>(), x.diagonal(), x.diagonal(2), x.diagonal(-1), x.diagonal(4),
      x.template diagonal<1>(), x.template diagonal<-2>(), x.block(1, 1, 1, 1).value());
  const MatrixXd m = random_matrix(3, 4);
  spellings.check(m);
  spellings.check(ByRows<double, 3, 4>(m));
}

TEST_CASE("parts of a vector") {
  constexpr auto spellings =
      SPELLINGS_OF_X(x(1), x[2], x.coeff(3), x(0, 0), x.x(), x.y(), x.z(), x.w(), x.head(2), x.head(0), x.tail(3),
                     x.segment(1, 2), x.template head<1>(), x.template tail<2>(), x.template segment<3>(1), x.row(0),
                     x.col(0), x.topRows(1), x.rightCols(1), x.block(0, 0, 1, 1), x.diagonal());
  spellings.check(random_vector(5));
  spellings.check(Eigen::RowVector4d(1, 2, 3, 4));
}

TEST_CASE("rearrangements") {
  constexpr auto spellings = SPELLINGS_OF_X(
      x.size(), x.rows(), x.cols(), x.transpose(), x.adjoint(), x.reverse(), x.reshaped(), x.reshaped(x.size() / 2, 2),
      x.template reshaped<Eigen::RowMajor>(), x.template reshaped<Eigen::RowMajor>(2, x.size() / 2), x.replicate(2, 3),
      x.template replicate<1, 2>(), x.template replicate<2, 1>(), x.colwise().reverse(), x.rowwise().reverse(),
      x.colwise().replicate(2), x.rowwise().replicate(3));
  spellings.check(ByRows<>(random_matrix(3, 4)));
  spellings.check(ByRows<>(0, 4));
  spellings.check(RowVectorXd(random_matrix(1, 6)));
}

TEST_CASE("lists of indices") {
  using Eigen::indexing::all;
  constexpr auto spellings =
      SPELLINGS_OF_XY(x(y, all), x(all, y), x(y, y), x(1, y), x(y, 2), x(1, all), x(all, 2), x(all, all), x.col(1)(y),
                      x.row(1)(y), x.col(1)(y, all), x.array()(y.transpose(), all));
  spellings.check(random_matrix(3, 4), Eigen::VectorXi{{2, 0, 2, 1, 0}});
  spellings.check(random_matrix(3, 4), Eigen::VectorXi());
}
