// Needs: ceres
// Generator: generators/functor_kernels.cpp
#include "pullback/adapters/ceres.hpp"
// It calls ceres::sqrt, and so comes after the adapter.
#include "adapters/functors.hpp"
#include "generated/functor_kernels.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using enum pb::CeresMethod;
using vision::Reprojection;

namespace {

struct WithoutKernel : Reprojection {};

// Checks the cost function against Ceres' own, for each choice of Jacobians. Gives what ran.
template <class F>
pb::CeresMethod method_for(F functor, const std::array<double, 4>& camera, bool succeeds = true) {
  const std::unique_ptr<pb::FunctorCost> cost(pb::ceres_cost<2, 4, 3>(functor));
  const ceres::AutoDiffCostFunction<Reprojection, 2, 4, 3> reference(new Reprojection(functor));
  const double point[] = {0.5, -1, 2};
  const double* blocks[] = {camera.data(), point};
  for (int wanted = 0; wanted <= 4; ++wanted) {
    const auto evaluate = [&](const ceres::CostFunction& function) {
      Eigen::VectorXd all = Eigen::VectorXd::Zero(16);
      double* jacobians[] = {(wanted & 1) != 0 ? &all(2) : nullptr, (wanted & 2) != 0 ? &all(10) : nullptr};
      CHECK(function.Evaluate(blocks, all.data(), wanted == 0 ? nullptr : jacobians) == succeeds);
      return all;
    };
    CHECK(close(evaluate(*cost), evaluate(reference)));
    CHECK((cost->last_method() == none) == (wanted == 0));
  }
  return cost->last_method();
}

constexpr std::array<double, 4> turned{0.3, -0.2, 0.1, 4}, upright{0, 0, 0, 4};

}  // namespace

TEST_CASE("a kernel serves any members, on each side of a branch") {
  CHECK(method_for(Reprojection{}, turned) == kernel);
  CHECK(method_for(Reprojection{.u = 3, .v = -7, .nearest = 1}, turned) == kernel);
  CHECK(method_for(Reprojection{.u = 1, .v = 1}, upright) == kernel);
}

TEST_CASE("jets run where no kernel was generated") {
  CHECK(method_for(WithoutKernel{{.u = 3}}, turned) == jets);
  CHECK(method_for(Reprojection{.power = 3}, turned) == jets);
  CHECK(method_for(Reprojection{.weight = 2}, turned) == jets);
  CHECK(method_for(Reprojection{.weight = 40}, turned) == jets);
  CHECK(method_for(Reprojection{.nearest = 100}, turned, false) == jets);
}
