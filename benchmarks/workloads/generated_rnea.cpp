// The generated derivatives of Pinocchio's `rnea`, against its analytic ones and against CasADi's generated C.
// Needs: pinocchio, casadi
// Generator: generators/arm_torques.cpp generators/casadi_torques.cpp
#include <pinocchio/algorithm/rnea-derivatives.hpp>

#include "generated/arm_torques.hpp"
#include "generated/casadi_torques.hpp"
#include "pinocchio_arm.hpp"
#include "workload.hpp"

namespace {

struct State {
  pinocchio::Model model = seven_joint_arm();
  pinocchio::Data data{model};
  Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(3 * joints, -1, 2);
  Eigen::VectorXd torques = Eigen::VectorXd(joints);
  Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(joints, 3 * joints);
  // Pinocchio gives only the upper triangle of the last block, which is symmetric.
  Eigen::MatrixXd weights = Eigen::MatrixXd::Random(joints, 3 * joints);

  State() { weights.rightCols(joints).triangularView<Eigen::StrictlyLower>().setZero(); }
  double digest() const { return torques.sum() + slopes.cwiseProduct(weights).sum(); }
};

double generated(State& s) {
  const double* x = s.x.data();
  const bool done = arm_torques(x, x + joints, x + 2 * joints, s.torques.data(), &s.slopes(0, 0), &s.slopes(0, joints),
                                &s.slopes(0, 2 * joints));
  return done ? s.digest() : 0;
}

double analytic(State& s) {
  pinocchio::computeRNEADerivatives(s.model, s.data, s.x.head(joints), s.x.segment(joints, joints), s.x.tail(joints),
                                    s.slopes.leftCols(joints), s.slopes.middleCols(joints, joints),
                                    s.slopes.rightCols(joints));
  s.torques = s.data.tau;
  return s.digest();
}

double by_casadi(State& s) {
  const double* arguments[] = {s.x.data()};
  double* results[] = {s.torques.data(), s.slopes.data()};
  return casadi_torques(arguments, results, nullptr, nullptr, 0) == 0 ? s.digest() : 0;
}

const bool added =
    bench::comparison<State>("generated: rnea over Pinocchio's analytic", 0.5, bench::Results::equal, generated,
                             analytic) &&
    bench::comparison<State>("generated: rnea over CasADi's C", 0, bench::Results::equal, generated, by_casadi);

}  // namespace
