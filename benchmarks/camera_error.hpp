// A Ceres functor whose generated derivative is timed.
#pragma once

#include <ceres/rotation.h>

// A camera of the Bundle Adjustment in the Large data sets: a rotation vector, a translation, a focal length and two
// coefficients of radial distortion.
struct CameraError {
  double observed_x = 0, observed_y = 0;

  template <class T>
  bool operator()(const T* camera, const T* point, T* residuals) const {
    T p[3];
    ceres::AngleAxisRotatePoint(camera, point, p);
    for (int k = 0; k < 3; ++k) p[k] += camera[3 + k];
    const T x = -p[0] / p[2];
    const T y = -p[1] / p[2];
    const T square = x * x + y * y;
    const T scale = camera[6] * (1.0 + square * (camera[7] + camera[8] * square));
    residuals[0] = scale * x - observed_x;
    residuals[1] = scale * y - observed_y;
    return true;
  }
};
