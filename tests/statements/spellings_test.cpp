// Eigen's spellings for indexing, reshaping and factoring, with Eigen itself as the reference.
#include <Eigen/Geometry>

#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

const VectorXd vector{{0.5, -1, 3, 0.25, 2, -4}};
const MatrixXd matrix{{2, 9, 9}, {1, 5, 9}, {-1, 0.5, 3}};

}  // namespace

TEST_CASE("sequences read and write as Eigen's do") {
  constexpr auto f = [](auto x, auto A) {
    x(pb::seq(1, pb::last, 2)) = x(pb::seqN(0, 3));
    A(pb::last, pb::seq(0, pb::last - 1)) *= x(pb::last / 2);
    return std::tuple{x(pb::seq(pb::last, x.size() - 4, -1)), A};
  };
  const auto [x, A] = pb::eval(f)(vector, matrix);
  CHECK(x == VectorXd{{3, 2, -1, 3}});
  CHECK(A == MatrixXd{{2, 9, 9}, {1, 5, 9}, {-3, 1.5, 3}});
  CHECK(pb::check_gradient(f, vector, matrix));
  CHECK_THROWS_AS(pb::eval([](auto y) { return y(pb::seqN(1, 4, 2)); })(vector), pb::IndexError);

  const auto last = Eigen::symbolic::SymbolExpr<Eigen::internal::symbolic_last_tag>{};
  const auto eigens = [&](auto y) { return y(Eigen::seq(1, last - 1, 2)).sum() + y(last / 2) * y(last); };
  CHECK(pb::eval(eigens)(vector) == eigens(vector));
}

TEST_CASE("functions of coefficients, sizes and coordinates match Eigen's") {
  constexpr auto f = [](auto x, auto A) {
    const auto bent = A.unaryExpr([](auto a) { return pb::cond(a > 1, [&] { return a; }, [&] { return a * a * a; }); });
    return bent.binaryExpr(A, [](auto a, auto b) { return a * b; }).sum() + x.reshaped(Eigen::AutoSize, 2)(2, 1) +
           x.homogeneous().sum() * x.hnormalized()(1) + (A.template selfadjointView<Eigen::Upper>() * A)(2, 0);
  };
  CHECK(close(pb::eval(f)(vector, matrix), f(vector, matrix)));
  const VectorXd odd{{1, INFINITY, NAN}};
  const auto [infinite, finite] = pb::eval([](auto x) { return std::pair{x.array().isInf(), x.allFinite()}; })(odd);
  CHECK((infinite == odd.array().isInf()).all());
  CHECK(!finite);
}

TEST_CASE("maxCoeff and minCoeff give the first extreme's position") {
  constexpr auto f = [](auto x, auto A) {
    auto i = pb::scalar<Eigen::Index>(0);
    auto row = i;
    auto col = i;
    const auto both = x.minCoeff(&i) + A.maxCoeff(&row, &col);
    return std::tuple{both, i, row, col};
  };
  CHECK(pb::eval(f)(vector, matrix) == std::tuple{5.0, 5, 0, 1});
}

TEST_CASE("ldlt has Eigen's pivots, and solves semidefinite systems as Eigen does") {
  constexpr auto pivots = [](auto A) { return A.ldlt().vectorD(); };
  CHECK(close(pb::eval(pivots)(matrix), VectorXd(matrix.ldlt().vectorD())));
  CHECK(pb::check_hessian(pivots, matrix));

  constexpr auto solve = [](auto A, auto b) { return A.ldlt().solve(b); };
  const MatrixXd singular{{1, 2, 0}, {2, 4, 0}, {0, 0, 2}};
  const VectorXd b{{1, 2, 3}};
  CHECK(close(pb::eval(solve)(singular, b), VectorXd(singular.ldlt().solve(b))));
  CHECK(pb::check_gradient<1>(solve, singular, b));
}
