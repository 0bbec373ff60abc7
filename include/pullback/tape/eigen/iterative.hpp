// Eigen's iterative solvers on Vars. They stop when the value has converged, which for a special right-hand side, such
// as zero, is before the slope has. The slope is then solved for beside a right-hand side that is not special.
#pragma once

#include "pullback/tape/eigen/members.hpp"

namespace Eigen {
template <class Derived>
class IterativeSolverBase;
template <class Solver, class Rhs, class Guess>
class SolveWithGuess;
}  // namespace Eigen

namespace pullback::detail {

template <class Solver>
concept IterativeOnVars =
    VarLike<typename Solver::Scalar> && std::derived_from<Solver, Eigen::IterativeSolverBase<Solver>>;

// It derives from the solver's base only to name its protected members.
template <class Solver>
class IterativeSolve : Eigen::IterativeSolverBase<Solver> {
  using T = RealUnder<Solver>;
  using Column = Eigen::Matrix<Var<T>, Eigen::Dynamic, 1>;

 public:
  // x holds the guess.
  static void run(const Solver& solver, const auto& rhs, auto& x) {
    const Eigen::Matrix<Var<T>, Eigen::Dynamic, Eigen::Dynamic> b = rhs;
    SlopeCheck<T> check;
    solver._solve_with_guess_impl(b, x);
    if (solver.info() != Eigen::Success) return;  // What was asked for is then the derivative of those iterations.
    const auto report = std::tuple(solver.iterations(), solver.error());
    for (Index j = 0; j < b.cols(); ++j) x.col(j) = mended(solver, b.col(j), x.col(j), check);
    auto& same = const_cast<Solver&>(solver);
    std::tie(same.*&IterativeSolve::m_iterations, same.*&IterativeSolve::m_error) = report;
    same.*& IterativeSolve::m_info = Eigen::Success;
  }

 private:
  static Column times(const Solver& solver, const Column& x) {
    const auto& a = (solver.*&IterativeSolve::matrix)();
    if constexpr (requires { requires int(Solver::UpLo) == Eigen::Lower || int(Solver::UpLo) == Eigen::Upper; })
      return a.template selfadjointView<int(Solver::UpLo)>() * x;
    else return a * x;
  }

  static bool solves(const Solver& solver, const Column& b, const Column& x, SlopeCheck<T>& check) {
    const T tolerance = std::max(check.default_tolerance, std::min(T(0.1), 1000 * solver.tolerance().value()));
    const Column y = times(solver, x);
    const Column scale = times(solver, held_still(x));
    if constexpr (requires { (solver.*&IterativeSolve::matrix)().col(0); }) {
      const auto& a = (solver.*&IterativeSolve::matrix)();
      if (a.rows() != a.cols())
        return check.agrees(a.transpose() * y, a.transpose() * b, a.transpose() * scale, tolerance);
    }
    return check.agrees(y, b, scale, tolerance);
  }

  static Column mended(const Solver& solver, const Column& b, Column x, SlopeCheck<T>& check) {
    const Tape<T>* tape = Tape<T>::innermost();
    const bool twice = tape != nullptr && tape->pass().curvatures;
    if (!twice && solves(solver, b, x, check)) return x;
    const auto solution = [&](const Column& right) {
      Column y = Column::Zero(x.size());
      return solver._solve_with_guess_impl(right, y), y;
    };
    Column generic(b.size());
    for (Index i = 0; i < b.size(); ++i) generic(i) = 1 + std::sin(T(i * i + 1)) / 2;
    const Column base = solution(generic);
    for (int round = 0; round <= int(twice); ++round) {
      Column residual = b - times(solver, x);
      // Equal values make the two solves take equal steps. A least-squares residual is no rounding error, and stays.
      if (b.size() == x.size()) residual -= held_still(residual);
      const Column moved = x + (solution(residual + generic) - base);
      for (Index i = 0; i < x.size(); ++i) x(i) = with_value(moved(i), x(i).value());
    }
    if (!solves(solver, b, x, check))
      leave_hole(x, joint_key(x),
                 "an iterative solver's slope has not converged; write a direct solver or pb::lu_solve");
    return x;
  }
};

}  // namespace pullback::detail

namespace Eigen::internal {

template <class Dst, pullback::detail::IterativeOnVars Solver, class Rhs, class Scalar>
struct Assignment<Dst, Solve<Solver, Rhs>, assign_op<Scalar, Scalar>, Dense2Dense> {
  static void run(Dst& dst, const Solve<Solver, Rhs>& solve, const assign_op<Scalar, Scalar>& /*op*/) {
    dst = solve.dec().solveWithGuess(solve.rhs(), Matrix<Scalar, Dynamic, Dynamic>::Zero(solve.rows(), solve.cols()));
  }
};

template <class Dst, pullback::detail::IterativeOnVars Solver, class Rhs, class Guess, class Scalar>
struct Assignment<Dst, SolveWithGuess<Solver, Rhs, Guess>, assign_op<Scalar, Scalar>, Dense2Dense> {
  static void run(Dst& dst, const SolveWithGuess<Solver, Rhs, Guess>& solve, const assign_op<Scalar, Scalar>& /*op*/) {
    Matrix<Scalar, Dynamic, Dynamic> x = solve.guess();
    pullback::detail::IterativeSolve<Solver>::run(solve.dec(), solve.rhs(), x);
    dst = x;
  }
};

// A solve inside an expression is assigned to a temporary.
template <class Solving>
struct pullback_solve_evaluator : evaluator<typename Solving::PlainObject> {
  using Base = evaluator<typename Solving::PlainObject>;
  enum { Flags = int(Base::Flags) | int(EvalBeforeNestingBit) };
  explicit pullback_solve_evaluator(const Solving& solve) : result_(solve) {
    ::new (static_cast<Base*>(this)) Base(result_);
  }

 private:
  typename Solving::PlainObject result_;
};
template <pullback::detail::IterativeOnVars Solver, class Rhs>
  requires std::same_as<typename traits<Rhs>::StorageKind, Dense>
struct evaluator<Solve<Solver, Rhs>> : pullback_solve_evaluator<Solve<Solver, Rhs>> {
  using evaluator::pullback_solve_evaluator::pullback_solve_evaluator;
};
template <pullback::detail::IterativeOnVars Solver, class Rhs, class Guess>
struct evaluator<SolveWithGuess<Solver, Rhs, Guess>> : pullback_solve_evaluator<SolveWithGuess<Solver, Rhs, Guess>> {
  using evaluator::pullback_solve_evaluator::pullback_solve_evaluator;
};

}  // namespace Eigen::internal
