// Sophus and manif as they come: log(exp(a)^-1 exp(b)) and a moved point, for a twist a and a twist b.
#pragma once

#include <manif/SE3.h>

#include <sophus/se3.hpp>

template <class T>
Eigen::VectorX<T> by_sophus(const Eigen::VectorX<T>& x) {
  const Sophus::SE3<T> between = Sophus::SE3<T>::exp(x.head(6)).inverse() * Sophus::SE3<T>::exp(x.tail(6));
  Eigen::VectorX<T> y(9);
  y << between.log(), between * Eigen::Vector3<T>(1, 2, 3);
  return y;
}

template <class T>
Eigen::VectorX<T> by_manif(const Eigen::VectorX<T>& x) {
  const manif::SE3<T> between = manif::SE3Tangent<T>(x.head(6)).exp().between(manif::SE3Tangent<T>(x.tail(6)).exp());
  Eigen::VectorX<T> y(9);
  y << between.log().coeffs(), between.act(Eigen::Vector3<T>(1, 2, 3));
  return y;
}

// The identity, two poses that coincide, and two that do not.
inline std::array<Eigen::VectorXd, 3> twists() {
  const Eigen::VectorXd apart = Eigen::VectorXd::LinSpaced(12, -0.6, 0.7);
  return {Eigen::VectorXd::Zero(12), apart.head(6).replicate(2, 1), apart};
}
