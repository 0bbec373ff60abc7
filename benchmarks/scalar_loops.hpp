// Three functions as people write them before they meet an autodiff library: scalar loops over a template type.
//
// Every tape differentiates the same `function`. Each struct is also a twin in the sense of workload.hpp, with the
// input `x`, the gradient `dx` and a hand-written value_and_gradient().
#pragma once

#include <Eigen/Dense>
#include <cmath>

#include "baselines/hand_written.hpp"

namespace scalar_loops {

using Eigen::Index, Eigen::VectorXd;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

struct Input {
  VectorXd x, dx = x;
  template <class F>
  void inputs(F f) {
    f(x, dx);
  }
};

struct RosenbrockChain : Input {
  RosenbrockChain() : Input{hand_written::uniform(31, 1000)} {}

  template <class T>
  static T function(const Vector<T>& v) {
    T sum = 0.0;
    for (Index i = 0; i + 1 < v.size(); ++i) {
      const T a = 1.0 - v[i], b = v[i + 1] - v[i] * v[i];
      sum += a * a + 100.0 * b * b;
    }
    return sum;
  }

  double value_and_gradient() {
    double sum = 0, carried = 0;
    for (Index i = 0; i + 1 < x.size(); ++i) {
      const double a = 1 - x[i], b = x[i + 1] - x[i] * x[i];
      sum += a * a + 100 * b * b;
      dx[i] = carried - 2 * a - 400 * b * x[i];
      carried = 200 * b;
    }
    dx[x.size() - 1] = carried;
    return sum;
  }
};

// hand_written::Recurrence, with its start and its weights in one vector.
struct Recurrence : Input {
  hand_written::Recurrence by_hand;
  Recurrence() : Input{VectorXd(8)} { x << by_hand.x0.matrix(), by_hand.w.matrix(); }

  template <class T>
  static T function(const Vector<T>& v) {
    using std::cos, std::sin;
    T state[4] = {v[0], v[1], v[2], v[3]};
    for (int step = 0; step < 1000; ++step) {
      if (state[0] + state[1] + state[2] + state[3] > 0.0) {
        for (int i = 0; i < 4; ++i) state[i] = v[4 + i] * sin(state[i]) - 0.5;
      } else {
        for (int i = 0; i < 4; ++i) state[i] = v[4 + i] * state[i] + 0.5 * cos(state[i]);
      }
    }
    return state[0] + state[1] + state[2] + state[3];
  }

  double value_and_gradient() {
    by_hand.x0 = x.head<4>();
    by_hand.w = x.tail<4>();
    const double value = by_hand.value_and_gradient();
    dx << by_hand.dx0.matrix(), by_hand.dw.matrix();
    return value;
  }
};

// Fisher's equation u_t = u_xx + u (1 - u) by explicit differences, with fixed ends; |u|^2 / 2 after the last step.
struct FisherPde : Input {
  static constexpr int points = 200, steps = 100;
  static constexpr double diffusion = 0.25, growth = 0.01;
  Eigen::MatrixXd history{points, steps + 1};
  VectorXd earlier{points};
  FisherPde() : Input{hand_written::uniform(32, points, 1, 0, 1)} {}

  template <class From, class To>
  static void advance(const From& u, To&& next) {
    for (Index i = 1; i + 1 < points; ++i)
      next[i] = u[i] + diffusion * (u[i - 1] - 2.0 * u[i] + u[i + 1]) + growth * u[i] * (1.0 - u[i]);
  }

  template <class T>
  static T function(const Vector<T>& v) {
    Vector<T> u = v, next = v;
    for (int step = 0; step < steps; ++step) {
      advance(u, next);
      u.swap(next);
    }
    T sum = 0.0;
    for (Index i = 0; i < points; ++i) sum += u[i] * u[i];
    return 0.5 * sum;
  }

  double value_and_gradient() {
    constexpr int inner = points - 2;
    history.col(0) = x;
    history.row(0).setConstant(x[0]);
    history.row(points - 1).setConstant(x[points - 1]);
    for (int step = 0; step < steps; ++step) advance(history.col(step), history.col(step + 1));
    dx = history.col(steps);
    for (int step = steps - 1; step >= 0; --step) {
      const auto slope = 1 - 2 * diffusion + growth * (1 - 2 * history.col(step).segment(1, inner).array());
      earlier = dx;
      earlier.segment(1, inner).array() *= slope;
      earlier.head(inner) += diffusion * dx.segment(1, inner);
      earlier.tail(inner) += diffusion * dx.segment(1, inner);
      dx.swap(earlier);
    }
    return 0.5 * history.col(steps).squaredNorm();
  }
};

}  // namespace scalar_loops
