// Ceres functors whose members change what they compute.
#pragma once

#include <ceres/rotation.h>

namespace vision {

struct Reprojection {
  double u = 0, v = 0;
  int power = 1;       // It changes the operations.
  int weight = 1;      // A small integer is folded.
  double nearest = 0;  // It is only compared with.

  template <class T>
  bool operator()(const T* camera, const T* point, T* residuals) const {
    T p[3];
    ceres::AngleAxisRotatePoint(camera, point, p);
    const T depth = p[2] + camera[3];
    if (depth < nearest) return false;
    residuals[0] = T(weight) * (p[0] / depth - u);
    residuals[1] = ceres::sqrt(depth) * p[1] - T(v);
    for (int k = 1; k < power; ++k) residuals[1] *= depth;
    return true;
  }
};

}  // namespace vision
