// Jacobians and Hessians whose directions go through loops and products together.
#include <array>
#include <string>

#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::Matrix3d, Eigen::MatrixXd, Eigen::Vector3d, Eigen::VectorXd;

TEST_CASE("the columns of a Jacobian share one loop") {
  // Five steps of x <- (k x0 x1, x1 + c, x2 + x0).
  constexpr auto steps = [](auto x, auto k, auto c) {
    return pb::fold(5, [&](auto y, auto) { return pb::stack(k * y(0) * y(1), y(1) + c, y(2) + y(0)); }, x);
  };
  Vector3d x(1, 2, 3);
  const auto [by_x, by_k, by_c] = pb::jacobian<0, 1, 2>(steps)(x, 0.5, 0.25);
  Eigen::Matrix<double, 3, 5> want = Eigen::Matrix<double, 3, 5>::Identity();
  for (int i = 0; i < 5; ++i) {
    want = Matrix3d{{0.5 * x[1], 0.5 * x[0], 0}, {0, 1, 0}, {1, 0, 1}} * want;
    want(0, 3) += x[0] * x[1], want(1, 4) += 1;
    x = Vector3d(0.5 * x[0] * x[1], x[1] + 0.25, x[2] + x[0]);
  }
  CHECK(close(by_x, want.leftCols(3)));
  CHECK(close(by_k, want.col(3)));
  CHECK(close(by_c, want.col(4)));
  const std::string listing = pb::show(pb::jacobian<0, 1, 2>(steps), x, 0.5, 0.25);
  const std::string usual = listing.substr(0, listing.find("switch"));
  CHECK(usual.find("end_loop") == usual.rfind("end_loop"));
}

TEST_CASE("an infinite slope in a loop spoils only its own column") {
  constexpr auto steps = [](auto x) {
    return pb::fold(1, [](auto y, auto) { return pb::stack(y(1) + sqrt(y(0)), y(0) * y(1), y(2) * y(1)); }, x);
  };
  const Matrix3d got = pb::jacobian(steps)(Vector3d(0, 2, 3));
  CHECK(got == Matrix3d{{INFINITY, 1, 0}, {2, 0, 0}, {0, 3, 2}});
  STATIC_REQUIRE(pb::jacobian(steps)(std::array{4.0, 2.0, 3.0})[0] == std::array{0.25, 1.0, 0.0});
}

TEST_CASE("a Hessian goes through nested loops") {
  // Two turns multiply by x0 x1 twice and by x2 once each, which gives x0^4 x1^4 x2^3.
  constexpr auto power = [](auto x) {
    const auto twice = [&](auto y, auto) { return y * x(0) * x(1); };
    return pb::fold(2, [&](auto y, auto) { return pb::fold(2, twice, y) * x(2); }, x(2));
  };
  const Vector3d x(1.5, 0.5, 2);
  const Vector3d slopes = Vector3d(4, 4, 3).cwiseQuotient(x);
  const double value = std::pow(0.75, 4) * 8;
  CHECK(close(pb::hessian(power)(x),
              value * (slopes * slopes.transpose() - Matrix3d(slopes.cwiseQuotient(x).asDiagonal()))));
}

TEST_CASE("seeds of run-time number go in batches") {
  constexpr auto loss = [](auto w, auto X) { return exp((X * w).array()).sum(); };
  constexpr auto sums = [](auto v) {
    return std::get<1>(pb::scan([](auto sum, auto a) { return std::pair{sum + a * a, sum}; }, v(0), v));
  };
  for (const int n : {1, 32, 67}) {
    const MatrixXd X = random_matrix(5, n) / 4;
    const VectorXd w = random_vector(n, 2);
    CHECK(close(pb::hessian(loss)(w, X), X.transpose() * (X * w).array().exp().matrix().asDiagonal() * X));
    MatrixXd want = (2 * w.transpose()).replicate(n, 1).triangularView<Eigen::StrictlyLower>();
    want.col(0).array() += 1;
    CHECK(close(pb::jacobian(sums)(w), want));
  }
  CHECK(pb::hessian(loss)(VectorXd(), MatrixXd(5, 0)).size() == 0);
  CHECK(pb::show(pb::hessian(loss), VectorXd(), MatrixXd()).find("matmul") != std::string::npos);
}
