#include <Eigen/LU>
#include <array>

#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace {

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::Vector2d, Eigen::VectorXd;

constexpr auto square_root = [](auto a, auto guess) {
  return pb::root([](auto x, auto p) { return x * x - p; }, guess, a);
};

// A x + x^3 = b
constexpr auto cubic = [](auto x, auto a, auto b) { return a * x + x.array().cube().matrix() - b; };

}  // namespace

TEST_CASE("A root has its derivatives even where Newton's method starts at it", "[solvers][root]") {
  CHECK(pb::grad<0, 1>(square_root)(1.0, 1.0) == std::tuple(0.5, 0.0));
  CHECK(close(pb::grad(pb::hessian(square_root))(4.0, 1.0), 3.0 / 256));
  CHECK(close(pb::hessian(square_root)(4.0F, -1.0F), 1.0 / 32, 1e-6));
}

TEST_CASE("A root is found at any scale, and a missing or singular one is refused", "[solvers][root]") {
  CHECK(close(square_root(1e-40, 1.0) * 1e20, 1));
  CHECK(close(square_root(1e40, 1.0), 1e20));
  CHECK_THROWS_AS(square_root(-1.0, 0.3), pb::NumericError);
  CHECK_THROWS_WITH(square_root(0.0, 1.0), ContainsSubstring("singular"));
  CHECK_THROWS_WITH(square_root(2.0, 0.0), ContainsSubstring("singular"));
  CHECK_THROWS_WITH(square_root(std::nan(""), 1.0), ContainsSubstring("root: the residual is"));

  const auto choice = [](auto x, auto k) {
    return pb::where(k == 0, atan(x), pb::where(k == 1, log(x), pb::where(k == 2, x * x - 2 * x + 1, sqrt(x) - 1)));
  };
  const auto solve = [&](int k, double guess, int most = 200, double relative = 1e-8) {
    return pb::root(choice, guess, k, pb::MaxSteps{most}, pb::Tolerance{relative, 1e-12});
  };
  CHECK(close(solve(0, 10), 0));     // Whole steps diverge.
  CHECK(close(solve(1, 30), 1));     // The first leaves the domain.
  CHECK(close(solve(1, 1e-30), 1));  // The first are tiny.
  CHECK_THROWS_WITH(solve(2, 3.3), ContainsSubstring("singular"));
  CHECK_THROWS_WITH(solve(3, 0), ContainsSubstring("not finite"));
  CHECK_THROWS_WITH(solve(1, 30, 2), ContainsSubstring("no convergence in 2 iterations"));
  CHECK_THROWS_WITH(solve(1, 30, 200, -1), ContainsSubstring("tolerances"));
}

TEST_CASE("A system of run-time size has the derivatives of the implicit function theorem", "[solvers][root]") {
  const MatrixXd a = random_matrix(5, 5) + 4 * MatrixXd::Identity(5, 5);
  const VectorXd x = random_vector(5, 2);
  const VectorXd b = a * x + x.array().cube().matrix();
  const MatrixXd inverse = (a + MatrixXd((3 * x.array().square()).matrix().asDiagonal())).inverse();
  const VectorXd y = inverse.transpose() * VectorXd::Ones(5);
  const auto total = [](auto m, auto v) { return pb::root(cubic, 0 * v, m, v).sum(); };
  const auto gradient = pb::value_and_grad<0, 1>(total);
  const auto [value, da, db] = gradient(a, b);
  CHECK(close(value, x.sum()));
  CHECK(close(db, y));
  CHECK(close(da, -y * x.transpose()));
  const VectorXd v = random_vector(5, 3);
  CHECK(close(pb::hvp<1>(total)(a, b, v),
              -inverse.transpose() * (6 * y.array() * x.array() * (inverse * v).array()).matrix()));

  CHECK_THROWS_AS(gradient(a, random_vector(4)), pb::ShapeError);
  CHECK_THROWS_WITH(gradient(MatrixXd(MatrixXd::Ones(5, 5)), b), ContainsSubstring("singular"));
  CHECK(std::get<0>(gradient(MatrixXd(), VectorXd())) == 0);
}

TEST_CASE("A root inside map has derivatives in what its residual captures", "[solvers][root]") {
  // From Cartesian to polar coordinates.
  const auto radii = [](auto points) {
    const auto radius = [](auto p) {
      const auto residual = [&](auto polar) {
        const auto [r, angle] = polar;
        return pb::stack(r * cos(angle), r * sin(angle)) - p;
      };
      return std::get<0>(pb::root(residual, std::tuple(1.0, 0.5)));
    };
    return pb::map(radius, points).sum();
  };
  const Eigen::MatrixX2d points{{3, 4}, {1, 0}};
  CHECK(close(pb::grad(radii)(points), points.rowwise().normalized()));
}

TEST_CASE("The user's solvers take the place of the library's", "[solvers][root]") {
  // Newton's method would find the positive root.
  const auto negative = pb::Solver{[](double /*guess*/, double p) { return -std::sqrt(p); }};
  CHECK(
      close(pb::grad([&](auto a) { return pb::root([](auto x, auto p) { return x * x - p; }, 1.0, a, negative); })(4.0),
            -0.25));

  // The Jacobian [[1, 0], [-2 x0, 1]] is never formed. The root is (p, p^2).
  const auto last = [](auto p) {
    const auto substitute = [](auto b, auto transposed, auto x, auto /*p*/) {
      return b + pb::where(transposed, pb::stack(2 * x(0) * b(1), 0.0), pb::stack(0.0, 2 * x(0) * b(0)));
    };
    const auto residual = [](auto x, auto q) { return pb::stack(x(0) - q, x(1) - x(0) * x(0)); };
    return pb::root(residual, std::array{0.0, 0.0}, p, pb::LinearSolver{substitute})(1);
  };
  CHECK(pb::jvp(pb::grad(last))(3.0, 1.0) == std::tuple(6.0, 2.0));
}
