// Ceres Solver: cost functions for `ceres::Problem`, and first-order functions for `ceres::GradientProblem`.
#pragma once

#include <mutex>

#include <ceres/cost_function.h>
#include <ceres/first_order_function.h>
#include <ceres/types.h>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/adapters/ceres_functor.hpp"
#include "pullback/adapters/objective.hpp"

namespace pullback {
namespace detail {

// Closes a derivative with the blocks of `All`, and then the residuals, which share their forward pass.
template <class All>
struct WithResiduals {
  static constexpr const char* name = "jacobian";
  template <Handle V>
  static constexpr Value close(V variables, V results) {
    Values all = All::close(variables, results).inputs();
    all.push(results.input(0));
    return bundle(results.builder, all);
  }
};

template <class F, int count, int... block>
struct ResidualsAndJacobians {
  [[no_unique_address]] ToFlat<F, count> f;

  template <class... A>
  constexpr auto operator()(const A&... arguments) const {
    const auto opened = Chosen<block...>::template open_variables<F>(arguments...);
    const auto value = Chosen<block...>::call(f, opened, UpTo<sizeof...(A)>{}, arguments...);
    using R = std::remove_const_t<decltype(value)>;
    using All = Blocks<std::tuple<R>, std::tuple<Nth<block, A...>...>, false>;
    const auto all = close<WithResiduals<All>>(opened, bundle_of(opened.trace_, value));
    return std::tuple{unbundle<R, sizeof...(block)>(all), All::template row<0>(all, UpTo<sizeof...(block)>{})};
  }
};

template <int count, class Sizes, class Blocks, class F, class... Data>
class CeresCost;
template <int count, int... size, int... block, class F, class... Data>
class CeresCost<count, std::integer_sequence<int, size...>, std::integer_sequence<int, block...>, F, Data...> final
    : public ceres::CostFunction {
 public:
  CeresCost(int residuals, const F& f, const Data&... data) : f_{f}, data_(data...) {
    if (residuals <= 0)
      fail<ShapeError>("ceres_cost", "the number of residuals is %d, where at least 1 is expected", residuals);
    set_num_residuals(residuals);
    *mutable_parameter_block_sizes() = {size...};
  }

  // Each call has its own workspace, so threads may share the object. Small fixed sizes never touch it.
  bool Evaluate(const double* const* parameters, double* residuals, double** jacobians) const override {
    const Index rows = count == dynamic ? num_residuals() : count;
    Eigen::Map<Eigen::Vector<double, count>> values(residuals, rows);
    Workspace work;
    const auto run = [&](const auto& function, auto&& targets) {
      std::apply(
          [&](const auto&... data) {
            evaluate_into(function, work, targets, Eigen::Map<const Eigen::Vector<double, size>>(parameters[block])...,
                          data...);
          },
          data_);
    };
    return succeeds([&] {
      if (jacobians == nullptr) {
        run(f_, values);
      } else {
        // The blocks that Ceres does not want, being constant, all go here.
        constexpr int widest = std::max({size...});
        constexpr bool on_stack = count != dynamic && count * widest <= 4096;
        Eigen::Vector<double, on_stack ? count * widest : dynamic> unwanted;
        if (!on_stack && ((jacobians[block] == nullptr) || ...)) unwanted.resize(rows * widest);
        run(ResidualsAndJacobians<F, count, block...>{f_},
            std::tuple{values,
                       Block<size>(jacobians[block] != nullptr ? jacobians[block] : unwanted.data(), rows, size)...});
      }
      return values.allFinite();
    });
  }

 private:
  template <int cols>
  using Block = Eigen::Map<Eigen::Matrix<double, count, cols, cols == 1 ? Eigen::ColMajor : Eigen::RowMajor>>;

  [[no_unique_address]] ToFlat<F, count> f_;
  std::tuple<Held<Data>...> data_;
};

template <int count, int... size, class F, class... Data>
ceres::CostFunction* new_ceres_cost(int residuals, const F& f, const Data&... data) {
  static_assert(
      sizeof...(size) > 0 && ((size > 0) && ...),
      "pullback: ceres_cost takes the number of residuals and then each block's size, as in pb::ceres_cost<2, 9, 3>.");
  return new CeresCost<count, std::integer_sequence<int, size...>, UpTo<sizeof...(size)>, F, Data...>(residuals, f,
                                                                                                      data...);
}

template <class Function>
class CeresFunction final : public ceres::FirstOrderFunction {
 public:
  explicit CeresFunction(Function objective) : objective_(std::move(objective)) {}

  int NumParameters() const override { return int(objective_.size()); }

  bool Evaluate(const double* parameters, double* cost, double* gradient) const override {
    const std::scoped_lock lock(mutex_);
    return succeeds([&] {
      const ConstVectorMap x(parameters, objective_.size());
      VectorMap slopes(gradient, objective_.size());
      *cost = gradient == nullptr ? objective_(x) : objective_(x, slopes);
      return std::isfinite(*cost);
    });
  }

 private:
  mutable std::mutex mutex_;
  mutable Function objective_;
};

}  // namespace detail

// A new cost function with the residuals `f(blocks..., data...)`, for a `ceres::Problem` to own. The numbers are those
// of `ceres::AutoDiffCostFunction`: how many residuals, and then the size of each block, which f gets as a vector.
template <int Residuals, int... BlockSize, class F, detail::Operands... Data>
  requires(Residuals > 0 && !detail::CeresFunctor<F, BlockSize...>)
[[nodiscard]] ceres::CostFunction* ceres_cost(const F& f, const Data&... data) {
  return detail::new_ceres_cost<Residuals, BlockSize...>(Residuals, f, data...);
}

// The same with `ceres::DYNAMIC` residuals, whose number comes first.
template <int Residuals, int... BlockSize, class F, detail::Operands... Data>
  requires(Residuals == ceres::DYNAMIC)
[[nodiscard]] ceres::CostFunction* ceres_cost(int residuals, const F& f, const Data&... data) {
  return detail::new_ceres_cost<detail::dynamic, BlockSize...>(residuals, f, data...);
}

// A new first-order function, for a `ceres::GradientProblem` to own.
template <class... T>
[[nodiscard]] ceres::FirstOrderFunction* ceres_function(const Objective<T...>& objective) {
  return new detail::CeresFunction<Objective<T...>>(objective);
}

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
