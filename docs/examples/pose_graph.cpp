// Closes the loops of a 3-D pose graph in Ceres. The functor in pose_graph.hpp is unchanged, and its Jacobians come
// from a kernel that generators/pose_kernel.cpp prints while the project builds. Needs: ceres Generator:
// generators/pose_kernel.cpp
#include "pose_graph.hpp"

#include <ceres/manifold.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include <cstdio>
#include <pullback/adapters/ceres.hpp>
#include <vector>

#include "generated/pose_kernel.hpp"

namespace pb = pullback;

int main() {
  // A helix of 20 poses to a turn, and a first guess that drifts away from it.
  constexpr std::size_t count = 60, per_turn = 20;
  std::vector<Pose> truth(count), poses(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double angle = 2 * std::numbers::pi * double(i) / per_turn;
    truth[i] = {{5 * std::cos(angle), 5 * std::sin(angle), angle / 4},
                Eigen::Quaterniond(Eigen::AngleAxisd(angle, Eigen::Vector3d::UnitZ()))};
    const Eigen::AngleAxisd drift(0.03 * angle, Eigen::Vector3d(1, 2, 2) / 3);
    poses[i] = {drift * truth[i].position, drift * truth[i].rotation};
  }

  ceres::Problem problem;
  std::vector<const pb::FunctorCost*> costs;
  for (std::size_t a = 0; a < count; ++a) {
    for (const std::size_t b : {a + 1, a + per_turn}) {
      if (b >= count) continue;
      const Eigen::Quaterniond back = truth[a].rotation.conjugate();
      PoseError edge{{back * (truth[b].position - truth[a].position), back * truth[b].rotation}};
      edge.weights *= b == a + 1 ? 10 : 3;
      pb::FunctorCost* cost = pb::ceres_cost<6, 3, 4, 3, 4>(edge);
      costs.push_back(cost);
      problem.AddResidualBlock(cost, nullptr, poses[a].position.data(), poses[a].rotation.coeffs().data(),
                               poses[b].position.data(), poses[b].rotation.coeffs().data());
    }
    problem.SetManifold(poses[a].rotation.coeffs().data(), new ceres::EigenQuaternionManifold);
  }
  problem.SetParameterBlockConstant(poses[0].position.data());
  problem.SetParameterBlockConstant(poses[0].rotation.coeffs().data());

  ceres::Solver::Summary summary;
  ceres::Solve({}, &problem, &summary);

  double worst = 0;
  for (std::size_t i = 0; i < count; ++i) worst = std::max(worst, (poses[i].position - truth[i].position).norm());
  const auto by_kernel = std::ranges::count(costs, pb::CeresMethod::kernel, &pb::FunctorCost::last_method);
  std::printf("%s\n%td of %zu edges ran the kernel. The worst position is off by %.1e.\n",
              summary.BriefReport().c_str(), by_kernel, costs.size(), worst);
  return worst < 1e-5 && by_kernel == std::ssize(costs) ? 0 : 1;
}
