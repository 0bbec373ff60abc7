#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

TEST_CASE("scan gives the last state and the stacked outputs") {
  constexpr auto products = [](auto xs) {
    return pb::scan([](auto product, auto x) { return std::pair(product * x, product); }, 1.0, xs);
  };
  STATIC_REQUIRE(pb::eval(products)(std::array{2.0, 3.0, 4.0}) == std::tuple(24.0, std::array{1.0, 2.0, 6.0}));
  const auto [outputs, cotangent] =
      pb::vjp(products)(std::vector{2.0, 3.0, 4.0}, std::tuple(1.0, std::vector{0.0, 10.0, 100.0}));
  CHECK(cotangent == std::vector{12.0 + 10 + 300, 8.0 + 200, 6.0});
  CHECK(std::get<0>(products(std::vector{2.0, 5.0})) == 10);
}

TEST_CASE("map gives the same whether it loops or works on columns") {
  const auto f = [](auto points, auto weights, auto k) {
    return pb::map([&](auto p, auto weight) { return k * weight * p * p.squaredNorm(); }, points, weights);
  };
  const MatrixXd points = random_matrix(50, 3);
  const VectorXd weights = random_vector(50, 2);
  const MatrixXd seed = random_matrix(50, 3, 3);
  const VectorXd squares = points.rowwise().squaredNorm();
  const VectorXd along = points.cwiseProduct(seed).rowwise().sum();
  const auto check = [&](const auto& input) {
    const auto [value, cotangents] = pb::vjp<0, 2>(f)(input, weights, 2.0, seed);
    CHECK(close(value, 2 * weights.cwiseProduct(squares).asDiagonal() * points));
    CHECK(close(std::get<0>(cotangents),
                2 * (weights.asDiagonal() * (squares.asDiagonal() * seed + 2 * along.asDiagonal() * points))));
    CHECK(close(std::get<1>(cotangents), (weights.array() * squares.array() * along.array()).sum()));
    CHECK_THROWS_AS((pb::vjp<0, 2>(f)(input, weights.head(49), 2.0, seed)), pb::ShapeError);
  };
  check(points);
  check(Eigen::MatrixX3d(points));
}

TEST_CASE("a body over plain data may capture traced values") {
  const VectorXd data{{1.0, 2.0, 3.0}};
  CHECK(pb::grad([&](auto k) { return pb::map([&](auto x) { return k * k * x; }, data).sum(); })(2.0) == 24);
}
