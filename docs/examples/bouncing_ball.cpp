// Recovers a ball's drag and restitution from its measured heights, by differentiating a simulation that branches at
// every bounce.
#include <Eigen/LU>
#include <cstdio>

#include <pullback/pullback.hpp>

namespace pb = pullback;

constexpr double dt = 0.002, gravity = 9.81, first_height = 5;

// The simulated minus the measured height at each step.
constexpr auto residuals = [](auto theta, auto measured) {
  const auto drag = theta[0], restitution = theta[1];
  const auto step = [&](auto state, auto seen) {
    const auto speed = state.second - dt * (gravity + drag * state.second * abs(state.second));
    const auto height = state.first + dt * speed;
    const auto next = pb::cond(
        height < 0, [&] { return std::pair(-restitution * height, -restitution * speed); },
        [&] { return std::pair(height, speed); });
    return std::pair(next, next.first - seen);
  };
  return std::get<1>(pb::scan(step, std::pair(first_height, 0.0), measured));
};

int main() {
  const Eigen::Vector2d truth(0.05, 0.8);
  Eigen::VectorXd measured(2000);
  double height = first_height, speed = 0;
  for (int i = 0; i < measured.size(); ++i) {
    speed -= dt * (gravity + truth[0] * speed * std::abs(speed));
    height += dt * speed;
    if (height < 0) height *= -truth[1], speed *= -truth[1];
    measured[i] = height + 0.01 * std::sin(i * i);  // a centimetre of noise
  }

  // Gauss-Newton steps on more and more of the flight, so that the bounces stay matched.
  Eigen::Vector2d theta(0.2, 0.5);
  for (int steps = 800; steps <= measured.size(); steps += 200) {
    for (int iteration = 0; iteration < 6; ++iteration) {
      const Eigen::VectorXd r = pb::eval(residuals)(theta, measured.head(steps));
      const Eigen::MatrixX2d J = pb::jacobian(residuals)(theta, measured.head(steps));
      theta -= J.transpose().lazyProduct(J).eval().inverse() * J.transpose().lazyProduct(r);
    }
    std::printf("%.1f s of flight: drag %.5f, restitution %.5f\n", steps * dt, theta[0], theta[1]);
  }
  std::printf("truth:           drag %.5f, restitution %.5f\n", truth[0], truth[1]);
  return (theta - truth).norm() < 2e-3 ? 0 : 1;
}
