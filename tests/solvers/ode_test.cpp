#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace {

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::Vector2d, Eigen::Vector3d, Eigen::VectorXd, std::exp;

// y = 1 / k + (y0 - 1 / k) exp(-k t)
constexpr auto relaxation = [](auto /*t*/, auto y, auto k) { return 1 - k * y; };

constexpr auto robertson = [](auto /*t*/, auto y, auto k) {
  const auto slow = k(0) * y(0) - k(1) * y(1) * y(2);
  const auto fast = k(2) * y(1) * y(1);
  return pb::stack(-slow, slow - fast, fast);
};

}  // namespace

TEST_CASE("Sensitivities are accurate from a steady state, to second order", "[solvers][ode]") {
  const auto last = [](auto k, auto y0, auto times) { return pb::ode(relaxation, y0, times, k)(1); };
  const auto [value, dk, dy0, dtimes] = pb::value_and_grad<0, 1, 2>(last)(1.0, 1.0, Vector2d(2, 7));
  CHECK(value == 1);
  CHECK(close(dk, exp(-5) - 1, 1e-8));
  CHECK(close(dy0, exp(-5), 1e-8));
  CHECK(dtimes.isZero());
  const auto moving = std::get<3>(pb::value_and_grad<0, 1, 2>(last)(1.0, 0.0, Vector2d(2, 3)));
  CHECK(close(moving, Vector2d(-exp(-1), exp(-1)), 1e-7));
  CHECK(close(pb::hessian(last)(1.0, 1.0, Vector2d(2, 7)), 2 - 12 * exp(-5), 1e-7));
}

TEST_CASE("The stiff method follows a forcing that leaves the solution at rest", "[solvers][ode]") {
  // y = a sin(5 t), whatever the rate.
  const auto last = [](auto a, auto rate, auto times) {
    const auto f = [&](auto t, auto y) { return -rate * (y - a * sin(5 * t)) + 5 * a * cos(5 * t); };
    return pb::ode(f, 0 * rate, times, pb::Stiff{})(1);
  };
  CHECK(close(pb::grad(last)(0.0, 1.0, Vector2d(0, 4)), std::sin(20), 1e-7));
  CHECK(close(pb::grad(last)(2.0, 1e7, Vector2d(0, 4)), std::sin(20), 1e-7));
}

// The references are from the Radau IIA method on a fixed grid, with complex-step derivatives.
TEST_CASE("Robertson's problem and its sensitivities", "[solvers][ode]") {
  const auto solution = [](auto k, auto y0, auto times) {
    return pb::ode(robertson, y0, times, k, pb::Stiff{}, pb::Tolerance{1e-8, 1e-16});
  };
  const Vector3d k(0.04, 1e4, 3e7);
  MatrixXd seed = MatrixXd::Zero(3, 3);
  seed(1, 0) = 1;
  const auto [y, dk] = pb::vjp(solution)(k, Vector3d(1, 0, 0), Vector3d(0, 40, 1e11), seed);
  CHECK(y.row(0) == Eigen::RowVector3d(1, 0, 0));
  CHECK(close(y.row(1).array() / Eigen::Array3d(0.7158270687, 9.185534765e-6, 0.2841637457).transpose(),
              MatrixXd::Ones(1, 3), 1e-7));
  CHECK(close(y.row(2).array() / Eigen::Array3d(2.083340150e-8, 8.333360770e-14, 0.9999999792).transpose(),
              MatrixXd::Ones(1, 3), 1e-6));
  CHECK(close(dk.cwiseProduct(k), Vector3d(-0.1699023509, 0.1373080797, -0.06865065267), 1e-7));
}

TEST_CASE("A state of run-time size keeps within a budget", "[solvers][ode]") {
  // Each element is 1 / (1 / y0 + k sin t).
  const auto total = [](auto k, auto y0, auto times, auto most_steps) {
    const auto f = [](auto t, auto y, auto rate) { return -rate * cos(t) * y.cwiseAbs2(); };
    return pb::ode(f, y0, times, k, pb::Tolerance{1e-11, 1e-11}, pb::Budget{20'000}, pb::MaxSteps{most_steps}).sum();
  };
  const VectorXd y0 = VectorXd::LinSpaced(20, 1, 2);
  pb::Workspace work({.bytes = 150'000});  // less than 1,000 states
  double slope = 0;
  const auto gradient = pb::grad(total).into(work, slope);
  CHECK_THROWS_WITH(gradient(0.2, y0, Vector2d(0, 50), 1000), ContainsSubstring("1000 steps have only reached"));
  gradient(0.2, y0, Vector2d(0, 50), 10'000);
  CHECK(close(slope, -std::sin(50) * (y0.array().inverse() + 0.2 * std::sin(50)).inverse().square().sum(), 1e-8));
}

TEST_CASE("An equation in float inside map survives steps that leave its domain", "[solvers][ode]") {
  // y = (1 - k t / 2)^2
  const auto total = [](auto rates, auto times) {
    const auto drain = [](auto /*t*/, auto y, auto k) { return -k * sqrt(y); };
    return pb::map([&](auto k) { return pb::ode(drain, 1.0F, times, k)(1); }, rates).sum();
  };
  const Eigen::VectorXf rates{{0.5F, 1.0F, 1.98F}};
  CHECK(close(pb::grad(total)(rates, Eigen::Vector2f(0, 1)), rates.array() / 2 - 1, 2e-4));
}

TEST_CASE("Bad times and equations without a solution are refused", "[solvers][ode]") {
  const auto solve = [](const VectorXd& y0, const VectorXd& times, double k = 1) {
    const auto f = [](auto /*t*/, auto y, auto rate) { return pb::stack(rate * (y(0) * y(0) - y(1)), y(1) * 0); };
    return pb::ode(f, y0, times, k, pb::MaxSteps{5000});
  };
  const Vector2d y0(1, 0);  // y(0) is 1 / (1 - t).
  CHECK(close(solve(y0, vector_of({0, 0.5, 0.5})), MatrixXd{{1, 0}, {2, 0}, {2, 0}}, 1e-8));
  CHECK(close(solve(y0, vector_of({3})), y0.transpose()));
  CHECK_THROWS_AS(solve(y0, VectorXd()), pb::ShapeError);
  CHECK_THROWS_WITH(solve(y0, vector_of({0, 0.5, 0.2})), ContainsSubstring("ode: the times are out of order"));
  CHECK_THROWS_AS(solve(y0, vector_of({0, std::nan("")})), pb::NumericError);
  CHECK_THROWS_WITH(solve(y0, vector_of({0, 2})), ContainsSubstring("at t = 1"));
  CHECK_THROWS_WITH(solve(y0, vector_of({0, 2}), std::nan("")), ContainsSubstring("not finite"));
  CHECK_THROWS_WITH(solve(Vector2d(0, 1), vector_of({0, 1}), 1e7), ContainsSubstring("pb::Stiff"));
  CHECK_THROWS_AS(solve(Vector3d(1, 0, 0), vector_of({0, 0.5})), pb::ShapeError);
}
