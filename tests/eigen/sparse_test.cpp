// Operators and members of sparse matrices.
#include <Eigen/SparseCore>

#include "table.hpp"

using namespace table;
using Eigen::MatrixXd;
using Sparse = Eigen::SparseMatrix<double>;
using SparseRows = Eigen::SparseMatrix<double, Eigen::RowMajor>;

TEST_CASE("a sparse matrix alone, and with another") {
  constexpr auto spellings =
      SPELLINGS_OF_XY(x.rows(), x.cols(), x.nonZeros(), x.coeffs(), x.sum(), x.norm(), x.squaredNorm(), x.toDense(), -x,
                      2 * x, x / 4, x.transpose(), x.adjoint(), x + y, x - y, x.cwiseProduct(y), x * y.transpose());
  const Sparse s = MatrixXd{{1, 0, 2}, {3, 4, 0}}.sparseView();
  const Sparse t = MatrixXd{{-1, 5, 0}, {0, 6, 0}}.sparseView();
  spellings.check(s, t);
  compare(spellings.text, spellings.traced(SparseRows(s), t), spellings.f(SparseRows(s), SparseRows(t)));
}

namespace {
// Eigen's sum of a sparse and a dense matrix is a sparse expression with every entry.
constexpr auto dense(const auto& x) {
  if constexpr (requires { x.toDense(); }) return x.toDense();
  else return x;
}
}  // namespace

TEST_CASE("a sparse matrix with a dense one") {
  constexpr auto spellings = SPELLINGS_OF_XY(x * y.transpose(), y.transpose() * x, x * y.row(0).transpose(),
                                             y.col(0).transpose() * x, dense(x + y), dense(y - x), x.cwiseProduct(y),
                                             y.cwiseProduct(x), y.col(1).asDiagonal() * x, x * y.row(0).asDiagonal());
  const Sparse s = MatrixXd{{1, 0, 2}, {3, 4, 0}}.sparseView();
  spellings.check(s, random_matrix(2, 3));
  spellings.check(s, MatrixXd{{1, infinity, 2}, {3, 4, 5}});
}

TEST_CASE("a diagonal scales the stored entries, and must fit") {
  const Sparse s = MatrixXd{{1, 0, 2}, {3, 4, 0}}.sparseView();
  constexpr auto by_scale = pb::grad<1>([](auto a, auto d) { return (a * d.asDiagonal()).sum(); });
  CHECK(close(by_scale(s, random_vector(3)), vector_of({4, 4, 2})));
  CHECK_THROWS_AS(by_scale(s, random_vector(4)), pb::ShapeError);
}
