// Loops over small matrices, whose rows go in packs, against Eigen.
// Flags: -O1 -march=native
#include <Eigen/LU>

#include "statements/support.hpp"

namespace pb = pullback;

TEMPLATE_TEST_CASE_SIG("a loop of small products", "", ((int n), n), 3, 4, 6) {
  using Matrix = Eigen::Matrix<double, n, n>;
  constexpr auto f = [](auto A, auto P, auto W, auto steps) {
    const auto step = [&](auto X, auto /*i*/) { return A * X * A.transpose() - X; };
    return pb::fold(steps, step, P).cwiseProduct(W).sum();
  };
  const Matrix A = random_matrix(n, n);
  const Matrix P = random_matrix(n, n, 2);
  const Matrix W = random_matrix(n, n, 3);
  const Matrix first = A * P * A.transpose() - P;
  const Matrix back = A.transpose() * W * A - W;
  const auto [value, dA, dP] = pb::value_and_grad<0, 1>(f)(A, P, W, 2);
  CHECK(close(value, (A * first * A.transpose() - first).cwiseProduct(W).sum()));
  CHECK(close(dP, A.transpose() * back * A - back));
  CHECK(close(
      dA, W * A * first.transpose() + W.transpose() * A * first + back * A * P.transpose() + back.transpose() * A * P));
}

TEST_CASE("rows whose lanes wait for each other stay scalar") {
  // Gauss-Seidel: each element reads the one before it, and all share the factor that comes first.
  constexpr auto sweeps = [](auto A, auto x, auto steps) {
    const auto sweep = [&](auto y, auto /*i*/) {
      const auto next = [&](auto before, int k) { return y(0) * A(k, 0) + before * A(k, 1); };
      const auto a = next(y(3), 0), b = next(a, 1), c = next(b, 2), d = next(c, 3);
      return A * (A * (A * pb::stack(a, b, c, d)));
    };
    return pb::fold(steps, sweep, x);
  };
  const Eigen::Matrix4d A = random_matrix(4, 4);
  const Eigen::Vector4d x = random_vector(4, 2);
  Eigen::Vector4d y;
  for (int k = 0; k < 4; ++k) y(k) = x(0) * A(k, 0) + (k == 0 ? x(3) : y(k - 1)) * A(k, 1);
  CHECK(close(pb::eval(sweeps)(A, x, 1), A * A * A * y));
}

TEST_CASE("a small inverse leaves its closed form where that would cancel or overflow") {
  constexpr auto inverse = pb::eval([](auto A) { return A.inverse(); });
  const Eigen::Matrix3d A{{2, 1, 0}, {1, 3, -1}, {0.5, 0, 4}};
  for (const double scale : {1.0, 1e-120, 1e120, 1e-300})
    CHECK(close(scale * inverse((scale * A).eval()), A.inverse()));
  // A fused multiply-add leaves a rounding error as this determinant.
  CHECK_THROWS_AS(inverse(Eigen::Matrix2d{{0.1, 0.3}, {0.1, 0.3}}), pb::NumericError);
}
