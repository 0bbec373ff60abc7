// A function of structured parameters and data, as a solver sees it: a function of one vector of doubles.
#pragma once

#include <cstdio>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/pullback.hpp"

namespace pullback {
namespace detail {

// How an adapter holds its data. A lazy Eigen expression would dangle, so all but `pb::ref`, `pb::constant` and views
// is copied.
template <class T>
using Held = typename std::conditional_t<EigenDense<T> && !requires { Plain<T>::borrows; }, Owning<T>,
                                         std::type_identity<T>>::type;

using ConstVectorMap = Eigen::Map<const Eigen::VectorXd>;
using VectorMap = Eigen::Map<Eigen::VectorXd>;

// f of a flat vector. It is frozen if f is, since the sizes come with `like`.
template <class F>
struct OfFlat {
  [[no_unique_address]] F f;
  constexpr auto operator()(const auto& x, const auto& like, const auto&... data) const {
    return f(pullback::unflatten(x, like), data...);
  }
};

// f with its results as one vector of doubles.
template <class F, int size = dynamic>
struct ToFlat {
  [[no_unique_address]] F f;
  constexpr auto operator()(const auto&... arguments) const {
    const auto value = f(arguments...);
    static_assert(sizes_fit(size, FlatForm<std::remove_const_t<decltype(value)>>::size),
                  "pullback: the function returns another number of residuals than is declared; make the two agree.");
    return flatten_as<Type::f64, size>(value);
  }
};

// f with its one number as a double.
template <class F>
struct ToDouble {
  [[no_unique_address]] F f;
  constexpr auto operator()(const auto&... arguments) const {
    const auto value = f(arguments...);
    static_assert(is_real_scalar<std::remove_const_t<decltype(value)>>(),
                  "pullback: an objective's result is one real number; write .sum().");
    return flatten_as<Type::f64, 1>(value)(0);
  }
};

// The parameters' shapes and the data, which follow the solver's vector in each call.
template <class Parameters, class... Data>
class BoundData {
 public:
  explicit BoundData(const Parameters& start, const Data&... data)
      : start_(pullback::flatten(start).template cast<double>()), like_(start), data_(data...) {}

  Index size() const { return start_.size(); }
  const Eigen::VectorXd& start() const { return start_; }
  OwnedOf<Parameters> unflatten(const auto& x) const { return pullback::unflatten(x, like_); }

 protected:
  // `function(x, like, data..., more...)`
  decltype(auto) call(const auto& function, const auto& x, const auto&... more) const {
    return std::apply([&](const auto&... data) -> decltype(auto) { return function(x, like_, data..., more...); },
                      data_);
  }

 private:
  Eigen::VectorXd start_;
  Held<Parameters> like_;
  std::tuple<Held<Data>...> data_;
};

// For solvers that exceptions must not cross. A point where an op has no value is an ordinary event to them, but any
// other error is a mistake, whose message would be lost if it were not printed.
bool succeeds(const auto& evaluate, [[maybe_unused]] bool may_step_back = true) {
#ifdef __cpp_exceptions
  try {
    return evaluate();
  } catch (const NumericError& error) {
    if (!may_step_back) std::fprintf(stderr, "%s\n", error.what());
    return false;
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return false;
  }
#else
  return evaluate();
#endif
}

// Runs a solver that moves x, and gives `parameters` its last point even if it throws.
template <class Parameters>
void solve_into(Parameters& parameters, const auto& x, const auto& solve) {
#ifdef __cpp_exceptions
  try {
    solve();
  } catch (...) {
    parameters = pullback::unflatten(x, parameters);
    throw;
  }
#else
  solve();
#endif
  parameters = pullback::unflatten(x, parameters);
}

}  // namespace detail

// `f(parameters, data...)` as a function of the flattened parameters. It has a workspace, so give each thread a copy.
template <class F, detail::Operands Parameters, detail::Operands... Data>
class Objective : public detail::BoundData<Parameters, Data...> {
 public:
  Workspace work;

  Objective(const F& f, const Parameters& start, const Data&... data)
      : detail::BoundData<Parameters, Data...>(start, data...), f_{{f}} {}

  double operator()(const Eigen::Ref<const Eigen::VectorXd>& x) {
    double value = 0;
    this->call(eval(f_).into(work, value), x);
    return value;
  }

  // Also fills `gradient`, which is resized if it can be.
  template <detail::EigenDense Vector>
  double operator()(const Eigen::Ref<const Eigen::VectorXd>& x, Vector& gradient) {
    double value = 0;
    this->call(value_and_grad(f_).into(work, value, gradient), x);
    return value;
  }

 private:
  [[no_unique_address]] detail::ToDouble<detail::OfFlat<F>> f_;
};

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
