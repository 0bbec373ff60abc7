// A seven-joint arm as a Pinocchio model. Its numbers are arbitrary, so that nothing in it folds to zero.
#pragma once

#include <pinocchio/algorithm/rnea.hpp>
#include <pinocchio/multibody/data.hpp>
#include <pinocchio/multibody/model.hpp>

inline constexpr int joints = 7;

inline pinocchio::Model seven_joint_arm() {
  double phase = 0;
  const auto vector = [&] {
    Eigen::Vector3d v;
    for (double& x : v) x = std::sin(phase += 1.7);
    return v;
  };
  pinocchio::Model model;
  pinocchio::JointIndex parent = 0;
  for (int k = 0; k < joints; ++k) {
    const Eigen::Matrix3d frame = Eigen::AngleAxisd(1 + k, vector().normalized()).matrix();
    const Eigen::Vector3d offset = vector(), centre = vector();
    parent =
        model.addJoint(parent, pinocchio::JointModelRZ(), pinocchio::SE3(frame, offset), "joint" + std::to_string(k));
    const Eigen::Matrix3d inertia = frame * Eigen::Vector3d(0.2, 0.3, 0.4).asDiagonal() * frame.transpose();
    model.appendBodyToJoint(parent, pinocchio::Inertia(2 + 0.1 * k, centre, pinocchio::Symmetric3(inertia)));
  }
  return model;
}

template <class T>
Eigen::VectorX<T> torques_of(const pinocchio::Model& model, const Eigen::VectorX<T>& q, const Eigen::VectorX<T>& v,
                             const Eigen::VectorX<T>& a) {
  const pinocchio::ModelTpl<T> own = model.cast<T>();
  pinocchio::DataTpl<T> data(own);
  return pinocchio::rnea(own, data, q, v, a);
}
