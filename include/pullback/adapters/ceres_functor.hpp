// Cost functions from unchanged Ceres functors: a generated kernel where there is one, and otherwise Ceres' jets.
#pragma once

#include <atomic>

#include <ceres/autodiff_cost_function.h>

#include "pullback/generate/probe.hpp"

// Functors often write `ceres::sqrt(x)`, which finds only what is declared before them.
namespace ceres {
// clang-format off
using pullback::symbolic::abs, pullback::symbolic::acos, pullback::symbolic::asin, pullback::symbolic::atan,
    pullback::symbolic::atan2, pullback::symbolic::cbrt, pullback::symbolic::ceil, pullback::symbolic::copysign,
    pullback::symbolic::cos, pullback::symbolic::cosh, pullback::symbolic::erf, pullback::symbolic::erfc,
    pullback::symbolic::exp, pullback::symbolic::exp2, pullback::symbolic::expm1, pullback::symbolic::fdim,
    pullback::symbolic::floor, pullback::symbolic::fma, pullback::symbolic::fmax, pullback::symbolic::fmin,
    pullback::symbolic::fpclassify, pullback::symbolic::hypot, pullback::symbolic::isfinite, pullback::symbolic::isinf,
    pullback::symbolic::isnan, pullback::symbolic::isnormal, pullback::symbolic::log, pullback::symbolic::log10,
    pullback::symbolic::log1p, pullback::symbolic::log2, pullback::symbolic::pow, pullback::symbolic::signbit,
    pullback::symbolic::sin, pullback::symbolic::sinh, pullback::symbolic::sqrt, pullback::symbolic::tan,
    pullback::symbolic::tanh;
// clang-format on
}  // namespace ceres

namespace pullback {

// What has computed a cost function's Jacobians.
enum class CeresMethod : std::uint8_t { none, kernel, jets };

class FunctorCost : public ceres::CostFunction {
 public:
  // That of the last evaluation that asked for Jacobians. Residuals alone come from the functor on doubles.
  CeresMethod last_method() const { return last_method_.load(std::memory_order_relaxed); }

 protected:
  void note(CeresMethod method) const { last_method_.store(method, std::memory_order_relaxed); }

 private:
  mutable std::atomic<CeresMethod> last_method_ = CeresMethod::none;
};

namespace detail {

template <class F, int... size>
concept HasCeresKernel = std::same_as<typename CeresKernel<F>::Sizes, std::integer_sequence<int, size...>>;

template <class F, bool has_kernel, int count, int... size>
class KernelOrJets final : public FunctorCost {
 public:
  explicit KernelOrJets(F functor) : functor_(std::move(functor)) {
    set_num_residuals(count);
    *mutable_parameter_block_sizes() = {size...};
  }

  bool Evaluate(const double* const* parameters, double* residuals, double** jacobians) const override {
    if (jacobians == nullptr) {
      return [&]<int... block>(std::integer_sequence<int, block...>) {
        return functor_(parameters[block]..., residuals);
      }(UpTo<sizeof...(size)>{});
    }
    if constexpr (has_kernel) {
      if (run_kernel(parameters, residuals, jacobians)) return note(CeresMethod::kernel), true;
    }
    return note(CeresMethod::jets), jets_.Evaluate(parameters, residuals, jacobians);
  }

 private:
  using Probing = symbolic::Probing;

  bool run_kernel(const double* const* parameters, double* residuals, double** jacobians) const {
    double numbers[CeresKernel<F>::most_numbers + 1];
    std::uint64_t path = 0;
    if (!probe(parameters, numbers, path)) return false;
    double unwanted[count * std::max({size...})];  // The blocks that Ceres does not want, being constant, all go here.
    double* targets[sizeof...(size)];
    for (std::size_t k = 0; k < sizeof...(size); ++k) targets[k] = jacobians[k] != nullptr ? jacobians[k] : unwanted;
    return CeresKernel<F>::run(path, parameters, numbers, residuals, targets);
  }

  [[gnu::flatten]] bool probe(const double* const* parameters, double* numbers, std::uint64_t& path) const {
    // A functor may itself evaluate a cost function.
    const struct Restore {
      Probing::Log outer;
      ~Restore() { Probing::log = outer; }
    } restore{std::exchange(Probing::log, {numbers, CeresKernel<F>::most_numbers, 0})};
    std::array<Symbol<double, Probing>, std::size_t(count)> residuals;
    const auto input = [&](int block, int k) { return Probing::input(parameters[block][k], block, k); };
    if (!call_functor<size...>(functor_, residuals, input)) return false;
    path = Probing::path_of(residuals, Probing::log.count);
    return true;
  }

  F functor_;
  ceres::AutoDiffCostFunction<F, count, size...> jets_{&functor_, ceres::DO_NOT_TAKE_OWNERSHIP};
};

}  // namespace detail

// A new cost function of a functor that `ceres::AutoDiffCostFunction` would take, for a `ceres::Problem` to own. The
// last parameter keeps files that see the kernel apart from those that do not.
template <int Residuals, int... BlockSize, detail::CeresFunctor<BlockSize...> F,
          bool has_kernel = detail::HasCeresKernel<F, Residuals, BlockSize...>>
  requires(Residuals > 0)
[[nodiscard]] FunctorCost* ceres_cost(F functor) {
  return new detail::KernelOrJets<F, has_kernel, Residuals, BlockSize...>(std::move(functor));
}

}  // namespace pullback
