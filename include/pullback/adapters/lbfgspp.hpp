// LBFGS++. A `pb::Objective` is already the function object that its solvers take; this adds the flattening around it.
#pragma once

#include <LBFGS.h>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/adapters/objective.hpp"

namespace pullback {

// Minimises `f(parameters, data...)` from `parameters`, which receives the solution, or the last point if the solver
// throws. Returns the value there.
template <template <class> class LineSearch, class F, detail::Operands Parameters, detail::Operands... Data>
double minimize(LBFGSpp::LBFGSSolver<double, LineSearch>& solver, const F& f, Parameters& parameters,
                const Data&... data) {
  Objective objective(f, parameters, data...);
  Eigen::VectorXd x = objective.start();
  double value = 0;
  detail::solve_into(parameters, x, [&] { solver.minimize(objective, x, value); });
  return value;
}

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
