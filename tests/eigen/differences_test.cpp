// What docs/ops.md lists as different from Eigen, and what including pullback must leave as it is.
#include "table.hpp"

using namespace table;
using Eigen::ArrayXi, Eigen::MatrixXd, Eigen::VectorXd;

TEST_CASE("matrices compare element by element") {
  const auto [equal, unequal] =
      pb::eval([](auto a, auto b) { return std::tuple{a == b, a != b}; })(vector_of({1, 2}), vector_of({1, 3}));
  CHECK(close(equal, vector_of({1, 0})));
  CHECK(close(unequal, vector_of({0, 1})));
}

TEST_CASE("masks count, and integers are not truncated") {
  const auto got = SPELLINGS_OF_X((x > 0).sum(), ((x > 0) + (x > 1)).maxCoeff(), x.mean(), x.matrix().norm(),
                                  x.sqrt()(0), x.pow(-1)(0), (x < 0.5).count(), x.template cast<short>()(2) * 300)
                       .traced(ArrayXi{{2, 0, 300}});
  compare("sum, +, mean, norm, sqrt, pow, less, cast", got,
          gather(2, 2, 302 / 3.0, std::sqrt(90004.0), std::sqrt(2.0), 0.5, 1, 90000));
  CHECK_THROWS_AS(pb::eval([](auto x) { return x(0) - x(1); })(Eigen::Vector2<unsigned>(1, 3)), pb::LimitError);
}

TEST_CASE("a NaN always spreads, and a zero column is normalised to itself") {
  const auto got = SPELLINGS_OF_X(x.maxCoeff(), x.cwiseMin(0.0)(1, 1), x.template lpNorm<Eigen::Infinity>(),
                                  x.normalized()(0, 1), x.colwise().normalized()(0, 0))
                       .traced(MatrixXd{{0, 1}, {0, not_a_number}});
  compare("maxCoeff, cwiseMin, lpNorm, normalized, colwise", got,
          gather(not_a_number, not_a_number, not_a_number, not_a_number, 0));
}

TEST_CASE("a real operand becomes complex before it meets a complex one") {
  using Complex = std::complex<double>;
  const auto got =
      SPELLINGS_OF_X((1.0 - x).sqrt()(0), (2.0 * x)(1)).traced(Eigen::ArrayXcd{{5.0, Complex(infinity, 1)}});
  compare("sqrt, product", got, gather(Complex(0, 2), Complex(infinity, not_a_number)));
}

TEST_CASE("a factorisation that fails throws, and matrixLLT has only the factor") {
  const MatrixXd singular = MatrixXd::Ones(2, 2);
  CHECK_THROWS_AS(pb::eval([](auto a) { return a.lu().solve(a); })(singular), pb::NumericError);
  CHECK(
      close(pb::eval([](auto a) { return a.llt().matrixLLT(); })(MatrixXd{{4, 2}, {2, 2}}), MatrixXd{{2, 0}, {1, 1}}));
}

TEST_CASE("plain operands keep Eigen's meanings beside pullback's names") {
  using namespace pullback;
  const MatrixXd a{{1, 2}, {3, 4}};
  const auto x = a.array();
  static_assert(std::same_as<decltype(a == a), bool>);
  static_assert(std::same_as<decltype(a * a), const Eigen::Product<MatrixXd, MatrixXd>>);
  compare("exp, abs2, pow, inverse, isnan, transpose, diagonal, reshaped, dot",
          gather(exp(x), abs2(x), pow(x, 3.0), inverse(x), isnan(x), transpose(a), diagonal(a, -1),
                 reshaped(ByRows<>(a)), dot(a.row(0), a.col(1))),
          gather(x.exp(), x.abs2(), x.pow(3.0), x.inverse(), x.isNaN(), a.transpose(), a.diagonal(-1), a.reshaped(),
                 a.row(0).dot(a.col(1))));
}
