// Eigen's Levenberg-Marquardt. It serves both <unsupported/Eigen/LevenbergMarquardt> and
// <unsupported/Eigen/NonLinearOptimization>, which exclude each other, so it includes neither.
#pragma once

#include <Eigen/QR>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/adapters/objective.hpp"

namespace pullback {

// The residuals `f(parameters, data...)` as a functor of the flattened parameters. It evaluates f once, at `start`, to
// count them.
template <class F, detail::Operands Parameters, detail::Operands... Data>
class LeastSquares : public detail::BoundData<Parameters, Data...> {
 public:
  using Scalar = double;
  using InputType = Eigen::VectorXd;
  using ValueType = Eigen::VectorXd;
  using JacobianType = Eigen::MatrixXd;
  using QRSolver = Eigen::ColPivHouseholderQR<JacobianType>;
  static constexpr int InputsAtCompileTime = Eigen::Dynamic;  // NOLINT(readability-identifier-naming): Eigen's name.
  static constexpr int ValuesAtCompileTime = Eigen::Dynamic;  // NOLINT(readability-identifier-naming): Eigen's name.

  Workspace work;

  LeastSquares(const F& f, const Parameters& start, const Data&... data)
      : detail::BoundData<Parameters, Data...>(start, data...), f_{{f}} {
    ValueType residuals;
    (*this)(this->start(), residuals);
    count_ = residuals.size();
  }

  int inputs() const { return int(this->size()); }
  int values() const { return int(count_); }

  int operator()(const InputType& x, ValueType& residuals) {
    this->call(eval(f_).into(work, residuals), x);
    return 0;
  }
  int df(const InputType& x, JacobianType& slopes) {
    this->call(jacobian(f_).into(work, slopes), x);
    return 0;
  }

 private:
  [[no_unique_address]] detail::ToFlat<detail::OfFlat<F>> f_;
  detail::Index count_ = 0;
};

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
