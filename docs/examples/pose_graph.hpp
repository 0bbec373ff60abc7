// The error of one edge of a 3-D pose graph, as a Ceres user writes it. Nothing here knows pullback.
#pragma once

#include <Eigen/Geometry>

struct Pose {
  Eigen::Vector3d position = Eigen::Vector3d::Zero();
  Eigen::Quaterniond rotation = Eigen::Quaterniond::Identity();
};

// How far pose b, seen from pose a, is from what was measured.
template <class T>
Eigen::Vector<T, 6> pose_error(const T* position_a, const T* rotation_a, const T* position_b, const T* rotation_b,
                               const Eigen::Vector3<T>& offset, const Eigen::Quaternion<T>& turn,
                               const Eigen::Matrix<T, 6, 6>& weights) {
  using Position = Eigen::Map<const Eigen::Vector3<T>>;
  using Rotation = Eigen::Map<const Eigen::Quaternion<T>>;
  const Eigen::Quaternion<T> back = Rotation(rotation_a).conjugate();
  const Eigen::Quaternion<T> left_over = turn * (back * Rotation(rotation_b)).conjugate();
  Eigen::Vector<T, 6> error;
  error.template head<3>() = back * (Position(position_b) - Position(position_a)) - offset;
  error.template tail<3>() = T(2.0) * left_over.vec();
  return weights * error;
}

struct PoseError {
  Pose measured;
  Eigen::Matrix<double, 6, 6> weights = Eigen::Matrix<double, 6, 6>::Identity();

  template <class T>
  bool operator()(const T* position_a, const T* rotation_a, const T* position_b, const T* rotation_b,
                  T* residuals) const {
    Eigen::Vector<T, 6>::Map(residuals) =
        pose_error<T>(position_a, rotation_a, position_b, rotation_b, measured.position.cast<T>(),
                      measured.rotation.cast<T>(), weights.cast<T>());
    return true;
  }
};
