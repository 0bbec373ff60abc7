// Needs: ceres
#include "pullback/adapters/ceres.hpp"

#include <memory>
#include <thread>

#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace pb = pullback;
using Cost = std::unique_ptr<ceres::CostFunction>;

namespace {

constexpr auto residual = [](auto a, auto b, auto target) {
  return pb::stack(a(0) * a(1) * b(0), log(a(2)) + a(0)) - target;
};
const Eigen::Vector2d target(1, 2);

}  // namespace

TEST_CASE("Jacobians are row-major, and any may be left out") {
  const Cost cost(pb::ceres_cost<2, 3, 1>(residual, target));
  CHECK(cost->num_residuals() == 2);
  CHECK(cost->parameter_block_sizes() == std::vector<int>{3, 1});
  const double a[] = {2, 3, 1}, b[] = {5};
  const double* blocks[] = {a, b};
  for (int wanted = 0; wanted < 4; ++wanted) {
    std::array<double, 2> values{}, by_b{-1, -1};
    std::array<double, 6> by_a{};
    double* jacobians[] = {(wanted & 1) != 0 ? by_a.data() : nullptr, (wanted & 2) != 0 ? by_b.data() : nullptr};
    CHECK(count_allocations([&] { cost->Evaluate(blocks, values.data(), jacobians); }) == 0);
    CHECK(values == std::array<double, 2>{29, 0});
    if ((wanted & 1) != 0) CHECK(by_a == std::array<double, 6>{15, 10, 0, 1, 0, 1});
    if ((wanted & 2) != 0) CHECK(by_b == std::array<double, 2>{6, 0});
  }
  std::array<double, 2> values{};
  CHECK(cost->Evaluate(blocks, values.data(), nullptr));
  CHECK(values == std::array<double, 2>{29, 0});

  const double outside[] = {2, 3, -1};
  blocks[0] = outside;
  CHECK(!cost->Evaluate(blocks, values.data(), nullptr));
}

TEST_CASE("a problem with a block held constant solves for the other") {
  double a[] = {2, 3, 1}, b[] = {5};
  ceres::Problem problem;
  problem.AddResidualBlock(pb::ceres_cost<2, 3, 1>(residual, target), nullptr, a, b);
  problem.SetParameterBlockConstant(a);
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_QR;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  CHECK(std::abs(b[0] - 1.0 / 6) < 1e-7);
  CHECK((a[0] == 2 && a[1] == 3 && a[2] == 1));
}

TEST_CASE("threads may share a cost function whose size is known at run time") {
  const auto line = [](auto p, auto t) { return p(0) * p(1) * t.array() + p(1); };
  const Eigen::VectorXd t = Eigen::VectorXd::LinSpaced(40, 1, 40);
  const Cost cost(pb::ceres_cost<ceres::DYNAMIC, 2>(40, line, t));
  std::array<int, 4> right{};
  std::vector<std::thread> threads;
  for (std::size_t k = 0; k < right.size(); ++k) {
    threads.emplace_back([&, k] {
      const double p[] = {double(k), 3};
      const double* blocks[] = {p};
      Eigen::VectorXd values(40);
      Eigen::Matrix<double, 40, 2, Eigen::RowMajor> slopes;
      double* jacobians[] = {slopes.data()};
      for (int call = 0; call < 100; ++call)
        right[k] += cost->Evaluate(blocks, values.data(), jacobians) && values[9] == 30 * p[0] + 3 &&
                    slopes(9, 0) == 30 && slopes(9, 1) == 10 * p[0] + 1;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == std::array{100, 100, 100, 100});

  const double p[] = {1, 1};
  const double* blocks[] = {p};
  std::array<double, 39> too_few{};
  CHECK(!Cost(pb::ceres_cost<ceres::DYNAMIC, 2>(39, line, t))->Evaluate(blocks, too_few.data(), nullptr));
  CHECK_THROWS_AS(Cost(pb::ceres_cost<ceres::DYNAMIC, 2>(0, line, t)), pb::ShapeError);
}

TEST_CASE("a first-order function minimises Rosenbrock's") {
  const auto rosenbrock = [](auto p, auto steepness) {
    const auto [x, y] = p;
    return square(1 - x) + steepness * square(y - x * x);
  };
  const pb::Objective objective(rosenbrock, std::tuple{-1.2, 1.0}, 100.0);
  const ceres::GradientProblem problem(pb::ceres_function(objective));
  Eigen::VectorXd x = objective.start();
  double value = 0;
  CHECK(problem.Evaluate(x.data(), &value, nullptr));
  CHECK(std::abs(value - 24.2) < 1e-12);
  ceres::GradientProblemSolver::Options options;
  options.logging_type = ceres::SILENT;
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, problem, x.data(), &summary);
  CHECK((x.array() - 1).abs().maxCoeff() < 1e-6);
}
