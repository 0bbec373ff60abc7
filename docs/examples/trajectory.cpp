// Needs: ipopt
// Flags: -O0
// Trajectory optimisation with Ipopt: swings a pendulum upright with the least effort, by a motor too weak to lift it
// directly. The equations of motion are constraints between neighbouring instants, so all derivatives are sparse.
#include <cstdio>
#include <numbers>

#include <IpIpoptApplication.hpp>
#include <pullback/adapters/ipopt.hpp>

#include "svg.hpp"

namespace pb = pullback;

struct Motion {
  Eigen::ArrayXd angle, speed, torque;
};
PULLBACK_STRUCT(Motion, angle, speed, torque)

constexpr auto effort = [](auto motion, auto dt) { return dt * motion.torque.square().sum(); };

// The trapezoidal rule for x' = rate.
constexpr auto defect = [](auto x, auto rate, auto dt) {
  auto n = x.size() - 1;
  return x.tail(n) - x.head(n) - 0.5 * dt * (rate.tail(n) + rate.head(n));
};
constexpr auto dynamics = [](auto motion, auto dt) {
  return std::tuple{defect(motion.angle, motion.speed, dt),
                    defect(motion.speed, motion.torque - sin(motion.angle), dt)};
};

int main() {
  constexpr int n = 401;
  constexpr double dt = 10.0 / (n - 1), upright = std::numbers::pi;
  const Eigen::ArrayXd ones = Eigen::ArrayXd::Ones(n);
  const Motion guess{Eigen::ArrayXd::LinSpaced(n, 0, upright), 0 * ones, 0 * ones};

  Motion lower{-10 * ones, -10 * ones, -0.5 * ones}, upper{10 * ones, 10 * ones, 0.5 * ones};
  for (Motion* bound : {&lower, &upper}) {
    bound->angle[0] = bound->speed[0] = bound->speed[n - 1] = 0;
    bound->angle[n - 1] = upright;
  }

  const auto problem = pb::ipopt_problem(effort, dynamics, guess, dt);
  problem->lower = pb::flatten(lower);
  problem->upper = pb::flatten(upper);
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> ipopt = IpoptApplicationFactory();
  ipopt->Initialize("");
  if (ipopt->OptimizeTNLP(GetRawPtr(problem)) != Ipopt::Solve_Succeeded) return 1;
  const Motion& best = problem->solution;

  // Replays the torques in small steps, to see that they do the job.
  double angle = 0, speed = 0;
  constexpr int substeps = 100;
  for (int k = 0; k < (n - 1) * substeps; ++k) {
    const double torque =
        std::lerp(best.torque[k / substeps], best.torque[k / substeps + 1], (k % substeps + 0.5) / substeps);
    angle += speed * dt / substeps / 2;
    speed += (torque - std::sin(angle)) * dt / substeps;
    angle += speed * dt / substeps / 2;
  }
  std::printf("effort %.6f; replayed, the pendulum ends %.1e from upright at speed %.1e\n", problem->value,
              angle - upright, speed);

  Svg svg("trajectory.svg", -1, -1.2, 11, 1.2);
  for (int k = 0; k < n; k += 5)
    svg.line(k * dt, 0, k * dt + std::sin(best.angle[k]), -std::cos(best.angle[k]), double(k) / n, 2);
  return std::hypot(angle - upright, speed) < 0.05 ? 0 : 1;
}
