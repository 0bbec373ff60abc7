// 200 Runge-Kutta steps of a cart-pole: the Jacobian of the last state in the first state and three parameters.
#pragma once

#include <ceres/jet.h>

#include <pullback/pullback.hpp>

namespace cart_pole {

using Eigen::Vector3, Eigen::Vector4;

inline constexpr double h = 0.01;

template <class T>
Vector4<T> rollout(Vector4<T> x, const Vector3<T>& p) {
  const auto slope = [&](const Vector4<T>& y) -> Vector4<T> {
    using std::cos, std::sin;
    const T s = sin(y(1)), c = cos(y(1)), a = p(1) * s * (p(2) * y(3) * y(3) + 9.81 * c) / (p(0) + p(1) * s * s);
    return {y(2), y(3), a, T((-a * c - 9.81 * s) / p(2))};
  };
  for (int i = 0; i < 200; ++i) {
    const Vector4<T> k1 = slope(x), k2 = slope(x + h / 2 * k1), k3 = slope(x + h / 2 * k2), k4 = slope(x + h * k3);
    x += h / 6 * (k1 + 2.0 * k2 + 2.0 * k3 + k4);
  }
  return x;
}

struct State {
  Eigen::Vector4d start{0, 1, 0, 0};
  Eigen::Vector3d parameters{1, 0.3, 0.5};
  Eigen::Matrix<double, 4, 4> residual;  // The harness compares the members of these two names.
  Eigen::Matrix<double, 4, 3> jacobian;
  pullback::Workspace work;
};

// Flattened, since in a large file the compiler would stop inlining the jets.
[[gnu::flatten]] inline double with_jets(State& s) {
  using Jet = ceres::Jet<double, 7>;
  Vector4<Jet> x;
  Vector3<Jet> p;
  for (int i = 0; i < 4; ++i) x[i] = Jet(s.start[i], i);
  for (int i = 0; i < 3; ++i) p[i] = Jet(s.parameters[i], 4 + i);
  const Vector4<Jet> last = rollout(x, p);
  for (int i = 0; i < 4; ++i) s.residual.row(i) = last[i].v.head<4>(), s.jacobian.row(i) = last[i].v.tail<3>();
  return s.jacobian.sum();
}

}  // namespace cart_pole
