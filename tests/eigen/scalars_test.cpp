// Integer, boolean and complex elements.
#include "table.hpp"

using namespace table;
using Eigen::MatrixXi;

TEST_CASE("integers") {
  constexpr auto spellings = SPELLINGS_OF_XY(
      x + y, -x, 2 * x, x / 2, x.cwiseQuotient(y), y.cwiseInverse(), x.cwiseAbs(), x.cwiseAbs2(), x.cwiseSign(),
      x.cwiseMax(y), x.array().cube(), x.array().pow(2), x.array() < y.array(), x.sum(), x.prod(), x.minCoeff(),
      x.squaredNorm(), x.template lpNorm<1>(), x.trace(), x.count(), x.sum() / x.size(), x * y.transpose(),
      x.row(0).dot(y.row(1)), x.rowwise().sum(), x.template cast<double>() / 2);
  spellings.check(MatrixXi{{7, -7, 0}, {-1, 2, 5}}, MatrixXi{{2, 2, -3}, {1, -1, 4}});
}

TEST_CASE("booleans") {
  using Mask = Eigen::Array<bool, Dynamic, Dynamic>;
  constexpr auto spellings =
      SPELLINGS_OF_XY(x && y, x || y, !x, x == y, x != y, x.all(), x.any(), x.count(), x.colwise().all(),
                      x.rowwise().any(), x.transpose(), x.reverse(), x.select(y, x), x.template cast<double>());
  spellings.check(Mask{{true, false, true}, {true, false, false}}, Mask{{true, true, false}, {false, false, true}});
}

TEST_CASE("complex numbers, element by element") {
  constexpr auto spellings = SPELLINGS_OF_XY(
      x + y, x * y, x / y, 2.0 * x, x * y.real(), x / 2.0, x == y, x.real(), x.imag(), x.conjugate(), x.abs(), x.abs2(),
      x.arg(), x.square(), x.inverse(), x.sqrt(), x.exp(), x.log(), x.sin(), x.cos(), x.tanh(), x.pow(y), x.isFinite());
  spellings.check(random_complex(5, 1).col(0).array().eval(), random_complex(5, 1, 2).col(0).array().eval());
}

TEST_CASE("complex matrices") {
  constexpr auto spellings =
      SPELLINGS_OF_XY(x.adjoint(), x.transpose(), x * y, y.adjoint() * x, y.dot(x.col(1)), y.transpose().dot(x.row(1)),
                      y.cross(x.col(0).template head<3>()), y.normalized(), x.sum(), x.mean(), x.prod(), x.trace(),
                      x.norm(), x.squaredNorm(), x.template lpNorm<1>(), x.template lpNorm<Eigen::Infinity>(),
                      x.colwise().norm(), y.real().asDiagonal() * x, x.inverse(), x.determinant(), x.lu().solve(y),
                      x.template triangularView<Eigen::Upper>().adjoint().solve(y));
  spellings.check(random_complex(3, 3), Eigen::Vector3cd(random_complex(3, 1, 2)));
}
