// Prints the torques of Pinocchio's own `rnea`, and their Jacobians in q, v and a.
// Needs: pinocchio
#include <iostream>
#include <pullback/generate.hpp>

#include "pinocchio_arm.hpp"

namespace pb = pullback;

int main() {
  const pinocchio::Model model = seven_joint_arm();
  const auto f = [&](const auto& q, const auto& v, const auto& a) { return torques_of(model, q, v, a); };
  const auto both = [&](const auto&... x) { return std::tuple{f(x...), pb::jacobian<0, 1, 2>(f)(x...)}; };
  const Eigen::VectorXd zero = Eigen::VectorXd::Zero(joints);
  // Pinocchio asserts that results are not NaN, and would abort on the other side of that comparison.
  std::cout << pb::generate("arm_torques", both, pb::paths_of(zero, zero, zero));
}
