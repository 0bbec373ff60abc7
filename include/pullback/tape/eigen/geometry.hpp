// Eigen's rotations on Vars, at and near the identity.
#pragma once

#include <Eigen/Geometry>

#include "pullback/tape/eigen/svd.hpp"

namespace pullback::detail {

template <class T, class Derived>
void set_angle_and_axis(Var<T>& angle, Eigen::Matrix<Var<T>, 3, 1>& axis, const Eigen::QuaternionBase<Derived>& q) {
  const Eigen::Matrix<Var<T>, 3, 1> v = q.vec();
  const Var<T> sine = v.norm() < std::numeric_limits<T>::epsilon() ? v.stableNorm() : v.norm();
  angle = 2 * pullback::atan2(sine, pullback::abs(q.w()));
  if (sine != 0) return void(axis = v / (q.w() < 0 ? Var<T>(-sine) : sine));
  axis = {1, 0, 0};
  leave_hole(axis, joint_key(v),
             "an AngleAxis has no axis at the identity; for the rotation vector, write 2 * q.vec() / q.w() there");
}

// Near each other, the weights are series in the squared angle, since that has slopes where the angle has none.
template <class T, class A, class B>
Eigen::Quaternion<Var<T>> slerp_of(const Eigen::QuaternionBase<A>& a, const Var<T>& t,
                                   const Eigen::QuaternionBase<B>& b) {
  const Var<T> cosine = a.dot(b);
  const Var<T> gap = 1 - pullback::abs(cosine);
  const T near = std::same_as<T, float> ? T(1e-2) : T(1e-5);
  const auto weight = [&](const Var<T>& share) -> Var<T> {
    if (gap < -near) return share;
    if (gap > near) {
      const Var<T> angle = pullback::acos(1 - gap);
      return pullback::sin(share * angle) / pullback::sin(angle);
    }
    const Var<T> square = gap * (2 + gap / 3);
    return share * (1 + (1 - share * share) * square * (60 + (7 - 3 * share * share) * square) / 360);
  };
  return Eigen::Quaternion<Var<T>>(weight(1 - t) * a.coeffs() + Var<T>(weight(t) * (cosine < 0 ? -1 : 1)) * b.coeffs());
}

}  // namespace pullback::detail

namespace Eigen {

#define PULLBACK_SLERP(T, ...)                                                                                         \
  template <>                                                                                                          \
  template <class Other>                                                                                               \
  Quaternion<pullback::Var<T>> QuaternionBase<__VA_ARGS__>::slerp(const Scalar& t, const QuaternionBase<Other>& other) \
      const {                                                                                                          \
    return pullback::detail::slerp_of(*this, t, other);                                                                \
  }
#define PULLBACK_ROTATIONS(T)                                                                             \
  template <>                                                                                             \
  template <class Derived>                                                                                \
  AngleAxis<pullback::Var<T>>& AngleAxis<pullback::Var<T>>::operator=(const QuaternionBase<Derived>& q) { \
    return pullback::detail::set_angle_and_axis(m_angle, m_axis, q), *this;                               \
  }                                                                                                       \
  PULLBACK_SLERP(T, Quaternion<pullback::Var<T>>)                                                         \
  PULLBACK_SLERP(T, Map<Quaternion<pullback::Var<T>>>)                                                    \
  PULLBACK_SLERP(T, Map<const Quaternion<pullback::Var<T>>>)
PULLBACK_ROTATIONS(float)
PULLBACK_ROTATIONS(double)
#undef PULLBACK_ROTATIONS
#undef PULLBACK_SLERP

}  // namespace Eigen
