// Prints the same function as arm_torques.cpp, as CasADi's generated C.
// Needs: pinocchio, casadi
#include <iostream>
#include <pinocchio/autodiff/casadi.hpp>

#include "pinocchio_arm.hpp"

int main() {
  using casadi::SX;
  const SX x = SX::sym("x", 3 * joints);
  const auto part = [&](int first) {
    Eigen::VectorX<SX> v(joints);
    for (int k = 0; k < joints; ++k) v(k) = x(first + k);
    return v;
  };
  const Eigen::VectorX<SX> torques = torques_of<SX>(seven_joint_arm(), part(0), part(joints), part(2 * joints));
  const SX y = SX::vertcat({torques.begin(), torques.end()});
  casadi::CodeGenerator code("casadi_torques");
  code.add(casadi::Function("casadi_torques", {x}, {y, SX::densify(SX::jacobian(y, x))}, {{"cse", true}}));
  std::cout << "#pragma GCC system_header\n" << code.dump();
}
