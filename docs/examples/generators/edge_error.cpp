// Prints edge_error: the residual of one edge of a pose graph and its Jacobian, with the data as arguments.
#include <iostream>
#include <pullback/generate.hpp>

#include "../pose_graph.hpp"

namespace pb = pullback;

int main() {
  // Two poses and one measured pose, each a position and then a quaternion.
  const auto error = [](const auto& poses, const auto& measured, const auto& weights) {
    using T = pb::Symbol<double>;
    const T* x = poses.data();
    return pose_error<T>(x, x + 3, x + 7, x + 10, measured.template head<3>(),
                         Eigen::Quaternion<T>(measured.data() + 3), weights);
  };
  const auto both = [&](const auto&... all) { return std::tuple{error(all...), pb::jacobian(error)(all...)}; };
  std::cout << pb::generate("edge_error", both, Eigen::Vector<double, 14>::Zero(), Eigen::Vector<double, 7>::Zero(),
                            Eigen::Matrix<double, 6, 6>::Identity());
}
