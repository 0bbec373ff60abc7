// Other ops and transforms through loops and branches.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

TEST_CASE("the compiler checks the gradient of a branch in a loop") {
  constexpr auto f = [](auto x, auto w) {
    const auto step = [&](auto y, auto /*i*/) {
      return pb::cond(y > 1, [&] { return y * w; }, [&] { return y * y + 1; });
    };
    return pb::fold(5, step, x);
  };
  STATIC_REQUIRE(pb::check_gradient(f, 0.5, 0.7));
}

TEST_CASE("a singular system in a branch that is not taken does no harm") {
  const auto gradient = pb::grad<0, 1>([](auto a, auto b, auto solves) {
    return pb::cond(solves, [&] { return pb::solve(a, b).sum(); }, [&] { return b.squaredNorm(); });
  });
  const MatrixXd singular{{1, 2}, {2, 4}};
  const VectorXd b{{1.0, 3.0}};
  CHECK(gradient(singular, b, false) == std::tuple(MatrixXd(0 * singular), VectorXd(2 * b)));
  CHECK_THROWS_AS(gradient(singular, b, true), pb::NumericError);
}

TEST_CASE("solves and segment sums work in a loop") {
  const auto f = [](auto a, auto x, auto ids) {
    const auto step = [&](auto y, auto /*i*/) {
      return pb::unsorted_segment_sum(pb::solve(a * y.sum(), y), ids, y.size()) + y;
    };
    return pb::fold(3, step, x).squaredNorm();
  };
  const MatrixXd a = random_matrix(3, 3) + 3 * MatrixXd::Identity(3, 3);
  CHECK(pb::check_gradient(f, a, VectorXd{{1.0, 2.0, 3.0}}, std::vector{2, 0, 0}));
}

TEST_CASE("Jacobians and Hessians pass through a loop") {
  constexpr auto cubes = [](auto x) { return pb::fold(2, [&](auto y, auto /*i*/) { return y.cwiseProduct(x); }, x); };
  const VectorXd x{{2.0, 3.0}};
  CHECK(pb::jacobian(cubes)(x) == MatrixXd{{12, 0}, {0, 27}});
  CHECK(pb::hessian([](auto v) { return decltype(cubes){}(v).sum(); })(Eigen::Vector2d(x)) ==
        MatrixXd{{12, 0}, {0, 18}});
}

TEST_CASE("branches of different sizes work until the difference matters") {
  const auto slope = pb::grad([](auto x, auto y, auto whole) {
    return pb::cond(whole, [&] { return 2 * x; }, [&] { return x.head(2); }).dot(y);
  });
  CHECK(slope(std::vector{1.0, 2.0, 3.0}, std::vector{4.0, 5.0}, false) == std::vector{4.0, 5.0, 0.0});
  CHECK_THROWS_AS(slope(std::vector{1.0, 2.0, 3.0}, std::vector{4.0, 5.0}, true), pb::ShapeError);
}
