// Unchanged Ceres functors through their generated kernels, probe included, against ceres::AutoDiffCostFunction.
// Needs: ceres
// Generator: generators/camera_kernel.cpp ../../docs/examples/generators/pose_kernel.cpp
#include <pullback/adapters/ceres.hpp>

#include "../docs/examples/pose_graph.hpp"
#include "camera_error.hpp"
#include "generated/camera_kernel.hpp"
#include "generated/pose_kernel.hpp"
#include "workload.hpp"

namespace {

template <class Functor, int count, int... size>
struct Costs {
  Eigen::VectorXd x = Eigen::VectorXd::LinSpaced((size + ...), 0.1, 0.9);
  Eigen::VectorXd residual = Eigen::VectorXd(count);
  Eigen::VectorXd jacobian = Eigen::VectorXd(count * (size + ...));
  std::unique_ptr<ceres::CostFunction> generated;
  ceres::AutoDiffCostFunction<Functor, count, size...> jets;
  const double* blocks[sizeof...(size)]{};
  double* targets[sizeof...(size)]{};

  explicit Costs(const Functor& functor)
      : generated(pullback::ceres_cost<count, size...>(functor)), jets(new Functor(functor)) {
    int k = 0, start = 0;
    ((blocks[k] = &x(start), targets[k++] = &jacobian(count * start), start += size), ...);
  }
  bool by_kernel() { return generated->Evaluate(blocks, residual.data(), targets); }
  // The jets at their best: left to itself, GCC does not inline all their operators.
  [[gnu::flatten, gnu::noinline]] bool by_jets() { return jets.Evaluate(blocks, residual.data(), targets); }
};

struct Camera : Costs<CameraError, 2, 9, 3> {
  Camera() : Costs(CameraError{0.25, -0.5}) {}
};
struct Edge : Costs<PoseError, 6, 3, 4, 3, 4> {
  Edge() : Costs(PoseError{{{1, 2, 3}, {0.1, 0.7, -0.5, 0.5}}, Eigen::Matrix<double, 6, 6>::Random()}) {}
};

template <class State>
bool add(const char* name, double target) {
  return bench::comparison<State>(
      name, target, bench::Results::equal, [](State& s) { return s.by_kernel(); },
      [](State& s) { return s.by_jets(); });
}

const bool added =
    add<Camera>("generated: camera over jets", 0.65) && add<Edge>("generated: pose graph over jets", 0.2);

}  // namespace
