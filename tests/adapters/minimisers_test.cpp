// Needs: lbfgspp, nlopt
// One program for three solvers, since they share what takes time to compile.
#include <unsupported/Eigen/LevenbergMarquardt>

#include "pullback/adapters/eigen_levenberg_marquardt.hpp"
#include "pullback/adapters/lbfgspp.hpp"
#include "pullback/adapters/nlopt.hpp"
#include "support/catch.hpp"
#include "support/close.hpp"

namespace pb = pullback;

namespace {

struct Line {
  Eigen::VectorXd slopes;
  double intercept;
};
PULLBACK_STRUCT(Line, slopes, intercept)

constexpr auto residuals = [](auto line, auto A, auto b) { return (A * line.slopes - b).array() + line.intercept; };
constexpr auto loss = [](auto line, auto A, auto b) { return residuals(line, A, b).square().sum(); };

// The data lie on a plane, but for a part of y that is orthogonal to the columns and whose squared norm is 4.
const Eigen::MatrixXd X{{0, 0}, {1, 0}, {0, 1}, {1, 1}};
const Eigen::VectorXd y = Eigen::Vector4d(3, 5, 2, 4) + Eigen::Vector4d(1, -1, -1, 1);
const Line start{Eigen::Vector2d(0, 0), 0};

bool is_solution(const Line& line) { return (pb::flatten(line) - Eigen::Vector3d(2, -1, 3)).norm() < 1e-5; }

}  // namespace

TEST_CASE("an objective is a function of the flat parameters") {
  pb::Objective objective(loss, start, X, y);
  Eigen::VectorXd gradient;
  CHECK(objective(objective.start()) == y.squaredNorm());
  CHECK(objective(objective.start(), gradient) == y.squaredNorm());
  CHECK(gradient == Eigen::Vector3d(-18, -12, -28));
  CHECK_THROWS_AS(objective(Eigen::VectorXd::Zero(4)), pb::ShapeError);
}

TEST_CASE("LBFGS++ fits a struct") {
  LBFGSpp::LBFGSParam<double> settings;
  settings.epsilon = settings.epsilon_rel = 1e-7;
  LBFGSpp::LBFGSSolver<double> solver(settings);
  Line line = start;
  CHECK(std::abs(pb::minimize(solver, loss, line, X, y) - 4) < 1e-10);
  CHECK(is_solution(line));
}

TEST_CASE("NLopt fits a struct, whether or not it asks for gradients") {
  pb::Objective objective(loss, start, X, y);
  for (const auto algorithm : {nlopt::LD_LBFGS, nlopt::LN_NELDERMEAD}) {
    nlopt::opt opt(algorithm, 3);
    opt.set_xtol_rel(1e-8);
    pb::set_min_objective(opt, objective);
    Line line = start;
    CHECK(std::abs(pb::optimize(opt, line) - 4) < 1e-10);
    CHECK(is_solution(line));
  }
  nlopt::opt too_wide(nlopt::LD_LBFGS, 4);
  CHECK_THROWS_AS(pb::set_min_objective(too_wide, objective), pb::ShapeError);
}

TEST_CASE("NLopt takes constraints") {
  // With b = 0, 1 and c = 0, -1 these are x[0] + x[1] and the unit circle.
  constexpr auto quadratic = [](auto x, auto b, auto c) { return (1 - b) * x.sum() + b * x.squaredNorm() + c; };
  const Eigen::VectorXd first = Eigen::Vector2d(0.5, 0.1);
  pb::Objective sum(quadratic, first, 0.0, 0.0), circle(quadratic, first, 1.0, -1.0);
  for (const bool equality : {false, true}) {
    nlopt::opt opt(nlopt::LD_SLSQP, 2);
    opt.set_xtol_rel(1e-7);
    pb::set_max_objective(opt, sum);
    if (equality) pb::add_equality_constraint(opt, circle, 1e-8);
    else pb::add_inequality_constraint(opt, circle, 1e-8);
    Eigen::VectorXd x = first;
    CHECK(std::abs(pb::optimize(opt, x) - std::sqrt(2.0)) < 1e-6);
  }
}

TEST_CASE("Eigen's Levenberg-Marquardt fits a struct") {
  pb::LeastSquares functor(residuals, start, X, y);
  Eigen::LevenbergMarquardt solver(functor);
  Eigen::VectorXd x = functor.start();
  solver.minimize(x);
  CHECK(solver.info() == Eigen::Success);
  CHECK(is_solution(functor.unflatten(x)));
  CHECK(close(solver.fnorm(), 2));
}

TEST_CASE("bad data stops each solver") {
  const Eigen::VectorXd short_y = y.head(3);
  CHECK_THROWS_AS(pb::LeastSquares(residuals, start, X, short_y), pb::ShapeError);
  Line line = start;
  const LBFGSpp::LBFGSParam<double> settings;
  LBFGSpp::LBFGSSolver<double> solver(settings);
  CHECK_THROWS_AS(pb::minimize(solver, loss, line, X, short_y), pb::ShapeError);

  pb::Objective objective(loss, start, X, short_y);
  nlopt::opt opt(nlopt::LD_LBFGS, 3);
  pb::set_min_objective(opt, objective);
  CHECK_THROWS_AS(pb::optimize(opt, line), std::runtime_error);
}

TEST_CASE("A solver that throws leaves its last point in the parameters") {
  pb::Objective objective(loss, start, X, y);
  nlopt::opt opt(nlopt::LN_BOBYQA, 3);
  opt.set_maxeval(100000);
  pb::set_min_objective(opt, objective);
  Line line = start;
  CHECK_THROWS_AS(pb::optimize(opt, line), nlopt::roundoff_limited);
  CHECK(is_solution(line));

  // The way down leads out of the domain.
  const auto floor = pb::custom([](double v) { return v > 0.5 ? v : throw std::domain_error("below the floor"); },
                                [](auto g, auto, auto) { return g; });
  LBFGSpp::LBFGSParam<double> settings;
  LBFGSpp::LBFGSSolver<double> solver(settings);
  double x = 10;
  CHECK_THROWS_AS(pb::minimize(solver, [&](auto v) { return square(floor(v)); }, x), std::domain_error);
  CHECK(x < 10);
}

TEST_CASE("An objective reads borrowed data in place") {
  Eigen::VectorXd targets = y;
  pb::Objective objective(loss, start, X, pb::ref(targets));
  targets.setOnes();
  CHECK(objective(objective.start()) == 4);
}
