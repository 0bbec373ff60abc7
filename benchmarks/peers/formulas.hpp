// Small formulas over any scalar type, shared by the C++ peers.
#pragma once

#include <Eigen/Dense>
#include <array>
#include <cmath>

namespace formulas {

template <class T>
T rosenbrock(const T& x0, const T& x1) {
  const T a = 1.0 - x0, b = x1 - x0 * x0;
  return a * a + 100.0 * b * b;
}

// The residuals of hand_written::Reproject, away from angle zero.
template <class T>
std::array<T, 2> reproject(const T* x, const Eigen::Vector2d& observed) {
  using std::cos, std::sin, std::sqrt;
  const auto cross = [](const T* a, const T* b) {
    return std::array<T, 3>{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
  };
  const T angle2 = x[0] * x[0] + x[1] * x[1] + x[2] * x[2], angle = sqrt(angle2);
  const T a = sin(angle) / angle, b = (1.0 - cos(angle)) / angle2;
  const std::array<T, 3> once = cross(x, x + 9), twice = cross(x, once.data());
  std::array<T, 3> p;
  for (unsigned i = 0; i < 3; ++i) p[i] = x[9 + i] + a * once[i] + b * twice[i] + x[3 + i];
  const T u = -p[0] / p[2], v = -p[1] / p[2], r2 = u * u + v * v;
  const T scale = x[6] * (1.0 + r2 * (x[7] + x[8] * r2));
  return {scale * u - observed[0], scale * v - observed[1]};
}

// Of a row-major 4x4 matrix, by Laplace's expansion along the first two rows.
template <class T>
T det4(const T* a) {
  const auto top = [&](int i, int j) -> T { return a[i] * a[4 + j] - a[j] * a[4 + i]; };
  const auto bottom = [&](int i, int j) -> T { return a[8 + i] * a[12 + j] - a[8 + j] * a[12 + i]; };
  return top(0, 1) * bottom(2, 3) - top(0, 2) * bottom(1, 3) + top(0, 3) * bottom(1, 2) + top(1, 2) * bottom(0, 3) -
         top(1, 3) * bottom(0, 2) + top(2, 3) * bottom(0, 1);
}

// |A^-1 B|^2 / 2 for row-major A and B, which it overwrites. The workloads' matrices need no pivoting.
template <class T>
T half_squared_solution(T* a, T* b, int n, int columns) {
  for (int k = 0; k < n; ++k) {
    a[k * n + k] = 1.0 / a[k * n + k];
    for (int i = k + 1; i < n; ++i) {
      const T factor = a[i * n + k] * a[k * n + k];
      for (int j = k + 1; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
      for (int j = 0; j < columns; ++j) b[i * columns + j] -= factor * b[k * columns + j];
    }
  }
  T sum(0.0);
  for (int i = n - 1; i >= 0; --i) {
    for (int j = 0; j < columns; ++j) {
      T& x = b[i * columns + j];
      for (int k = i + 1; k < n; ++k) x -= a[i * n + k] * b[k * columns + j];
      x *= a[i * n + i];
      sum += x * x;
    }
  }
  return 0.5 * sum;
}

}  // namespace formulas
