// Prints the kernel of the Ceres functor PoseError. The examples give only a first path, and no member is kept.
#include <iostream>
#include <pullback/generate.hpp>

#include "../pose_graph.hpp"

namespace pb = pullback;

int main() {
  const Eigen::Vector3d position = Eigen::Vector3d::Zero();
  const Eigen::Vector4d rotation = Eigen::Vector4d::UnitW();
  std::cout << pb::generate_ceres<6, 3, 4, 3, 4>("PoseError", PoseError{}, position, rotation, position, rotation);
}
