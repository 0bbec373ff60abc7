// Shared: the functions of vars.hpp.
#include "tape/vars.hpp"

void first_order(const Objective& f, const VectorXd& x, pb::Workspace& work, FirstOrder& result) {
  pb::value_and_grad(pb::taped(std::cref(f))).into(work, result.value, result.gradient)(x);
}
FirstOrder first_order(const Objective& f, const VectorXd& x) {
  pb::Workspace work;
  FirstOrder result;
  first_order(f, x, work, result);
  return result;
}
MatrixXd second_order(const Objective& f, const VectorXd& x) { return pb::hessian(pb::taped(f))(x); }

bool matches_differences(const Objective& f, const VectorXd& x, double tolerance) {
  constexpr double step = 1e-5;
  VectorXd gradient(x.size());
  MatrixXd hessian(x.size(), x.size());
  for (Index i = 0; i < x.size(); ++i) {
    const FirstOrder above = first_order(f, x + step * VectorXd::Unit(x.size(), i));
    const FirstOrder below = first_order(f, x - step * VectorXd::Unit(x.size(), i));
    gradient[i] = (above.value - below.value) / (2 * step);
    hessian.col(i) = (above.gradient - below.gradient) / (2 * step);
  }
  return close(first_order(f, x).gradient, gradient, tolerance) && close(second_order(f, x), hessian, tolerance);
}

bool is_refused(const Objective& f, const VectorXd& x, const std::string& word) {
  try {
    first_order(f, x);
  } catch (const pb::NumericError& error) {
    return std::string(error.what()).find(word) != std::string::npos;
  }
  return false;
}
