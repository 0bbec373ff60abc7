// Small inputs on which other tools gave a wrong number, a NaN or a crash.
#include "pullback/pullback.hpp"
#include "support/close.hpp"
#include "support/small_stack.hpp"

namespace pb = pullback;
using Eigen::Matrix2d, Eigen::MatrixXd, Eigen::Vector2d, Eigen::Vector3d, Eigen::VectorXd;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

auto sq(auto t) { return t * t; }

auto times_local(auto x) {
  MatrixXd local(2, 2);
  local << 1, 2, 3, 4;
  return local * x;
}

struct Scale {
  double k = 1;
  constexpr auto operator()(auto x) const { return k * x; }
};

constexpr auto norm = [](auto x) { return x.norm(); };

}  // namespace

TEST_CASE("a helper may return an expression") {
  CHECK(pb::value_and_grad([](auto x) { return sq(sq(x) + 1); })(2.0) == std::tuple(25.0, 40.0));
  CHECK(close(pb::grad([](auto x) { return times_local(x).sum(); })(VectorXd::Ones(2)), Vector2d(4, 6)));
}

TEST_CASE("powers have finite slopes at zero") {
  const auto slope = pb::grad([](auto x, auto p) { return pow(x, p); });
  CHECK(slope(0.0, 2.5) == 0);
  CHECK(slope(0.0, 1.0) == 1);
  CHECK(slope(0.0, 0.0) == 0);
  STATIC_REQUIRE(pb::grad([](auto x) { return pow(x, 2.5) + 3 * pow(x, 1) + pow(x, 0); })(0.0) == 3);
}

TEST_CASE("logsumexp copes with huge and infinite entries") {
  const auto gradient = pb::grad([](auto x) { return pb::logsumexp(x); });
  CHECK(gradient(std::vector{1e30, 1e30}) == std::vector{0.5, 0.5});
  CHECK(gradient(std::vector{-infinity, -infinity, 3.0}) == std::vector{0.0, 0.0, 1.0});
}

TEST_CASE("what where does not choose leaves no NaN") {
  const auto gradient = pb::grad([](auto x) { return pb::sum(pb::where(x > 0, sqrt(x), 0)); });
  CHECK(gradient(Eigen::Array3d(4, 0, -1)).matrix() == Vector3d(0.25, 0, 0));
  CHECK(gradient(std::vector{4.0, 0.0, -1.0}) == std::vector{0.25, 0.0, 0.0});
}

TEST_CASE("every way to pass a matrix gives one gradient") {
  const auto gradient = pb::grad([](auto x, auto c) { return (c * x).sum(); });
  const MatrixXd c{{1, 2}, {3, 4}, {5, 6}};
  const Matrix2d expected{{9, 9}, {12, 12}};
  const MatrixXd x = random_matrix(2, 2);
  const MatrixXd large = random_matrix(4, 5);
  CHECK(close(gradient(x, c), expected));
  CHECK(close(gradient(Matrix2d(x), c), expected));
  CHECK(close(gradient(Eigen::Map<const MatrixXd>(x.data(), 2, 2), c), expected));
  CHECK(close(gradient(Eigen::Ref<const MatrixXd>(x), c), expected));
  CHECK(close(gradient(large.block(1, 2, 2, 2), c), expected));
  CHECK(close(gradient(Eigen::Matrix<double, -1, -1, Eigen::RowMajor>(x), c), expected));
  CHECK(close(gradient(2 * x + x, c), expected));
}

TEST_CASE("a million elements need no large stack") {
  std::tuple<double, VectorXd> result;
  run_on_small_stack([&] { result = pb::value_and_grad(norm)(VectorXd::Ones(1'000'000).eval()); });
  CHECK(std::get<0>(result) == 1000);
  CHECK((std::get<1>(result).array() == 0.001).all());
}

TEST_CASE("a function object keeps its state") { CHECK(pb::grad(Scale{5})(1.0) == 5); }

TEST_CASE("a size is not rounded in arithmetic") {
  CHECK(pb::eval([](auto x) { return 0.5 * x.size(); })(std::vector{1.0, 2.0, 3.0}) == 1.5);
}
