// Operators and element-wise members.
#include <unsupported/Eigen/SpecialFunctions>

#include "table.hpp"

using namespace table;
using Eigen::ArrayXd, Eigen::ArrayXXd, Eigen::MatrixXd;

TEST_CASE("functions of an array") {
  constexpr auto spellings =
      SPELLINGS_OF_X(x.abs(), x.abs2(), x.square(), x.cube(), x.sqrt(), x.rsqrt(), x.inverse(), x.exp(), x.expm1(),
                     x.log(), x.log1p(), x.log2(), x.log10(), x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(),
                     x.sinh(), x.cosh(), x.tanh(), x.asinh(), x.acosh(), x.atanh(), x.lgamma(), x.logistic(), x.floor(),
                     x.ceil(), x.round(), x.sign(), x.isNaN(), x.isFinite(), x.real(), x.imag(), x.conjugate(), x.arg(),
                     x.pow(2), x.pow(0.5), x.pow(-1), -x, abs(x), pow(2.0, x));
  spellings.check(ArrayXd{{-2.5, -1, -0.5, 0.25, 0.5, 1, 1.5, 2.5, 30}});
  spellings.check(ArrayXd{{0, -0.0, infinity, -infinity}});
  spellings.check(ArrayXd());
  // Eigen has NaN for some of these at 0 or at an infinity.
  SPELLINGS_OF_X(x.erf(), x.erfc(), x.digamma()).check(ArrayXd{{-2.5, 0.25, 1, 30}});
  SPELLINGS_OF_X(x.sign(), x.round(), x.floor(), x.abs(), x.pow(0), x.isNaN(), x.isFinite(), x == x, x != x, x < 1,
                 x.template cast<bool>())
      .check(ArrayXd{{not_a_number, 0.5, 0}});
}

TEST_CASE("operators on arrays") {
  constexpr auto spellings = SPELLINGS_OF_XY(
      x + y, x - y, x * y, x / y, x + 2, 2 - x, x * 2, 2 / x, x / 3, (x < y), x <= y, (x > y), x >= y, x == y, x != y,
      1 < x, x == 1, (x > 0) && (y > 0), (x > 0) || (y > 0), !(x > 0), x.min(y), x.max(y), x.min(1.0), x.max(1.0),
      x.pow(y), (x > y).select(x, y), (x > y).select(x, 0), (x > y).select(0, y), (x > y).select(x.matrix(), 0),
      (x > y).select(x.matrix(), y), x.select(x, y), x.matrix(), x.eval(), x.template cast<int>());
  const ArrayXXd x{{1, -2, 0}, {4, 0.5, -6}};
  const ArrayXXd y{{1, 3, 2}, {-1, 0, -6}};
  spellings.check(x, y);
  spellings.check(ArrayXXd(0, 3), ArrayXXd(0, 3));
}

TEST_CASE("operators and element-wise members of matrices") {
  constexpr auto spellings = SPELLINGS_OF_XY(
      x + y, x - y, -x, 2 * x, x * 2, x / 2, x.cwiseProduct(y), x.cwiseQuotient(y), x.cwiseAbs(), x.cwiseAbs2(),
      x.cwiseSqrt(), x.cwiseInverse(), x.cwiseSign(), x.cwiseMin(y), x.cwiseMax(y), x.cwiseMin(1.0), x.cwiseMax(1.0),
      x.cwiseEqual(y), x.cwiseEqual(1.0), x.cwiseNotEqual(y), x.cwiseEqual(y).select(x, 2 * y), x.array());
  const MatrixXd x{{1, -2, 0}, {4, 0.5, -6}};
  const MatrixXd y{{1, 3, 2}, {-1, 0, -6}};
  spellings.check(x, ByRows<>(y));
}
