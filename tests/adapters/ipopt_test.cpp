// Needs: ipopt
#include "pullback/adapters/ipopt.hpp"

#include <IpIpoptApplication.hpp>

#include "support/catch.hpp"

namespace pb = pullback;

namespace {

// Problem 71 of Hock and Schittkowski, which Ipopt's own tutorial solves, with a fifth variable that stands apart.
auto make_problem() {
  const auto objective = [](auto x, auto /*radius2*/) {
    return x(0) * x(3) * (x(0) + x(1) + x(2)) + x(2) + square(x(4) - 2);
  };
  const auto constraints = [](auto x, auto radius2) {
    return std::tuple{x(0) * x(1) * x(2) * x(3), pb::head<4>(x).squaredNorm() - radius2};
  };
  auto problem = pb::ipopt_problem(objective, constraints, Eigen::Vector<double, 5>(1, 5, 5, 1, 3), 40.0);
  problem->lower.setConstant(1);
  problem->upper.setConstant(5);
  problem->constraint_lower[0] = 25;
  problem->constraint_upper[0] = INFINITY;
  return problem;
}

Ipopt::ApplicationReturnStatus solve(const auto& problem) {
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> ipopt = IpoptApplicationFactory();
  ipopt->Options()->SetIntegerValue("print_level", 0);
  ipopt->Options()->SetStringValue("sb", "yes");
  ipopt->Initialize("");
  return ipopt->OptimizeTNLP(GetRawPtr(problem));
}

}  // namespace

TEST_CASE("Ipopt gets the lower triangle of the Lagrangian's Hessian") {
  const auto problem = make_problem();
  Ipopt::Index n = 0, m = 0, jacobian_size = 0, hessian_size = 0;
  Ipopt::TNLP::IndexStyleEnum style{};
  REQUIRE(problem->get_nlp_info(n, m, jacobian_size, hessian_size, style));
  REQUIRE(std::array{n, m, jacobian_size, hessian_size} == std::array{5, 2, 8, 11});

  std::array<Ipopt::Index, 11> rows{}, cols{};
  std::array<double, 11> values{};
  const double x[] = {1, 2, 3, 4, 5}, lambda[] = {10, 100};
  REQUIRE(problem->eval_h(n, nullptr, false, 0, m, nullptr, false, 11, rows.data(), cols.data(), nullptr));
  REQUIRE(problem->eval_h(n, x, true, 0.5, m, lambda, true, 11, nullptr, nullptr, values.data()));
  Eigen::MatrixXd hessian = Eigen::MatrixXd::Zero(5, 5);
  for (std::size_t k = 0; k < values.size(); ++k) hessian(rows[k], cols[k]) = values[k];
  CHECK(hessian ==
        Eigen::MatrixXd{
            {204, 0, 0, 0, 0}, {122, 200, 0, 0, 0}, {82, 40, 200, 0, 0}, {63.5, 30.5, 20.5, 200, 0}, {0, 0, 0, 0, 1}});
}

TEST_CASE("Ipopt reaches the published solution") {
  const auto problem = make_problem();
  REQUIRE(solve(problem) == Ipopt::Solve_Succeeded);
  CHECK(std::abs(problem->value - 17.0140173) < 1e-6);
  CHECK((problem->solution - Eigen::Vector<double, 5>(1, 4.7429994, 3.8211503, 1.3794082, 2)).norm() < 1e-5);
}

TEST_CASE("bounds of the wrong size stop the solve") {
  const auto problem = make_problem();
  problem->lower.setOnes(4);
  CHECK(solve(problem) < 0);
}

TEST_CASE("an entry that Ipopt was not told of is an error") {
  pb::detail::DeclaredEntries entries;
  entries.declare(Eigen::MatrixXd{{1, 0}, {1, 1}}.sparseView(), false);
  std::array<double, 3> values{7, 7, 7};
  entries.write_values(Eigen::MatrixXd{{2, 0}, {0, 3}}.sparseView(), values.data());
  CHECK(values == std::array<double, 3>{2, 0, 3});
  CHECK_THROWS_AS(entries.write_values(Eigen::MatrixXd{{2, 1}, {0, 3}}.sparseView(), values.data()), pb::IndexError);
}

TEST_CASE("Ipopt starts outside the bounds, where the objective has no value") {
  // x + 4 / x, whose least value is at 2.
  const auto f = [](auto x) { return x.sum() + 4 * x.asDiagonal().llt().solve(Eigen::VectorXd::Ones(2)).sum(); };
  const auto problem = pb::ipopt_problem(f, [](auto x) { return x(0) - x(1); }, Eigen::VectorXd::Zero(2).eval());
  problem->lower.setConstant(0.01);
  REQUIRE(solve(problem) == Ipopt::Solve_Succeeded);
  CHECK((problem->solution.array() - 2).abs().maxCoeff() < 1e-6);
}
