#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

constexpr auto rosenbrock = [](auto x, auto y) { return pow(1 - x, 2) + 100 * pow(y - pow(x, 2), 2); };
constexpr auto guarded_root = [](auto x) { return pb::sum(pb::where(x > 0, sqrt(x), 0)); };

}  // namespace

TEST_CASE("Hessians are finite where powers and masks meet zero") {
  STATIC_REQUIRE(pb::hessian<0, 1>(rosenbrock)(1.0, 1.0) ==
                 std::tuple(std::tuple(802.0, -400.0), std::tuple(-400.0, 200.0)));
  STATIC_REQUIRE(pb::hessian([](auto x) { return pow(x, 2.5); })(0.0) == 0);
  const Eigen::Matrix3d expected = Eigen::Vector3d(-1.0 / 32, 0, 0).asDiagonal();
  CHECK(pb::hessian(guarded_root)(Eigen::Array3d(4, 0, -1)) == expected);
  CHECK(pb::hessian(guarded_root)(std::vector{4.0, 0.0, -1.0}) == expected);
  CHECK(pb::jacobian(pb::grad(guarded_root))(std::vector{4.0, 0.0, -1.0}) == expected);
}

TEST_CASE("nested derivatives keep their variables apart") {
  STATIC_REQUIRE(pb::grad([](auto x) { return x * pb::grad([&](auto y) { return x + y; })(1.0 + 0 * x); })(1.0) == 1);
  STATIC_REQUIRE(pb::grad([](auto x) { return x * pb::grad([&](auto y) { return x + y; })(x); })(1.0) == 1);
  STATIC_REQUIRE(pb::grad([](auto x) { return x * pb::grad([&](auto y) { return x + y; })(1.0); })(1.0) == 1);
}

TEST_CASE("a Jacobian has a row for each output, in either mode") {
  const auto jacobian = pb::jacobian([](auto x, auto a) { return (a * x).array().square(); });
  for (const auto& [rows, cols] : {std::pair{3, 5}, {5, 3}, {0, 2}, {2, 0}}) {
    const MatrixXd a = random_matrix(rows, cols);
    const VectorXd x = random_vector(cols, 2);
    CHECK(close(jacobian(x, a), (2 * a * x).asDiagonal() * a));
  }
}

TEST_CASE("Jacobians flatten matrices by column, and keep fixed sizes") {
  constexpr auto times = [](auto m, auto v) { return m * v; };
  const auto [by_m, by_v] = pb::jacobian<0, 1>(times)(Eigen::Matrix2d{{1, 2}, {3, 4}}, Eigen::Vector2d(5, 6));
  STATIC_REQUIRE(std::is_same_v<decltype(by_m), const Eigen::Matrix<double, 2, 4>>);
  CHECK(by_m == MatrixXd{{5, 0, 6, 0}, {0, 5, 0, 6}});
  CHECK(by_v == MatrixXd{{1, 2}, {3, 4}});
  const auto [wide, narrow] = pb::jacobian<0, 1>(times)(MatrixXd{{1, 2}, {3, 4}}, VectorXd{{5.0, 6.0}});
  CHECK(wide == by_m);
  CHECK(narrow == by_v);
}

TEST_CASE("An argument whose size is fixed only by a later check has its whole Jacobian") {
  const auto f = [](auto x, auto a) { return a * x.cwiseAbs2() + x; };
  const Eigen::Matrix2d a{{1, 2}, {3, 4}};
  CHECK(close(pb::jacobian(f)(vector_of({5, 6}), a), Eigen::Matrix2d{{11, 24}, {30, 49}}));
  const auto energy = [](auto x, auto m) { return x.array().cube().sum() + x.dot(m * x); };
  CHECK(close(pb::hessian(energy)(vector_of({5, 6}), a), Eigen::Matrix2d{{32, 5}, {5, 44}}));
}

TEST_CASE("So has one whose size is fixed inside a custom rule") {
  const auto op =
      pb::custom([](auto x, auto) { return x.cwiseAbs2(); },
                 [](auto g, auto, auto x, auto two) { return std::tuple{g.cwiseProduct(x).cwiseProduct(two), 0}; });
  CHECK(close(pb::jacobian(op)(vector_of({5, 6}), Eigen::Vector2d(2, 2)), Eigen::Matrix2d{{10, 0}, {0, 12}}));
}
