// NLopt. Each function has the name and meaning of a member of `nlopt::opt`, and takes a `pb::Objective`, which must
// outlive the optimisation.
#pragma once

#include <nlopt.hpp>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/adapters/objective.hpp"

namespace pullback {
namespace detail {

// Algorithms that need no gradient pass a null pointer.
template <class Function>
double nlopt_callback(unsigned size, const double* x, double* gradient, void* self) {
  Function& objective = *static_cast<Function*>(self);
  try {
    if (gradient == nullptr) return objective(ConstVectorMap(x, size));
    VectorMap slopes(gradient, size);
    return objective(ConstVectorMap(x, size), slopes);
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());  // `optimize` throws only "nlopt failure".
    throw;
  }
}

template <class Function>
nlopt::func nlopt_callback_for(const nlopt::opt& opt, const Function& objective) {
  if (Index(opt.get_dimension()) != objective.size())
    fail<ShapeError>("nlopt", "the optimiser has dimension %u, where the parameters hold %td numbers",
                     opt.get_dimension(), objective.size());
  return &nlopt_callback<Function>;
}

}  // namespace detail

template <class... T>
void set_min_objective(nlopt::opt& opt, Objective<T...>& objective) {
  opt.set_min_objective(detail::nlopt_callback_for(opt, objective), &objective);
}

template <class... T>
void set_max_objective(nlopt::opt& opt, Objective<T...>& objective) {
  opt.set_max_objective(detail::nlopt_callback_for(opt, objective), &objective);
}

// Demands that the function be at most zero.
template <class... T>
void add_inequality_constraint(nlopt::opt& opt, Objective<T...>& constraint, double tolerance = 0) {
  opt.add_inequality_constraint(detail::nlopt_callback_for(opt, constraint), &constraint, tolerance);
}

template <class... T>
void add_equality_constraint(nlopt::opt& opt, Objective<T...>& constraint, double tolerance = 0) {
  opt.add_equality_constraint(detail::nlopt_callback_for(opt, constraint), &constraint, tolerance);
}

// Optimises from `parameters`, which receives the solution, or the last point if NLopt throws. Returns the value there.
template <detail::Operands Parameters>
double optimize(nlopt::opt& opt, Parameters& parameters) {
  const auto start = pullback::flatten(parameters);
  std::vector<double> x(start.begin(), start.end());
  double value = 0;
  detail::solve_into(parameters, x, [&] { opt.optimize(x, value); });
  return value;
}

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
