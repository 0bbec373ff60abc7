// Eigen's rotations on Vars, at and near the identity.
#pragma once

#include <Eigen/Geometry>

#include "pullback/tape/eigen/svd.hpp"

namespace pullback::detail {

template <Sloped S, class Derived>
void set_angle_and_axis(S& angle, Eigen::Matrix<S, 3, 1>& axis, const Eigen::QuaternionBase<Derived>& q) {
  const Eigen::Matrix<S, 3, 1> v = q.vec();
  const S sine = v.norm() < std::numeric_limits<typename S::Real>::epsilon() ? v.stableNorm() : v.norm();
  angle = 2 * pullback::atan2(sine, pullback::abs(q.w()));
  if (sine != 0) return void(axis = v / (q.w() < 0 ? S(-sine) : sine));
  axis = {1, 0, 0};
  leave_hole(axis, joint_key(v),
             "an AngleAxis has no axis at the identity; for the rotation vector, write 2 * q.vec() / q.w() there");
}

// Near each other, the weights are series in the squared angle, since that has slopes where the angle has none.
template <Sloped S, class A, class B>
Eigen::Quaternion<S> slerp_of(const Eigen::QuaternionBase<A>& a, const S& t, const Eigen::QuaternionBase<B>& b) {
  using T = typename S::Real;
  const S cosine = a.dot(b);
  const S gap = 1 - pullback::abs(cosine);
  const T near = std::same_as<T, float> ? T(1e-2) : T(1e-5);
  const auto weight = [&](const S& share) -> S {
    if (gap < -near) return share;
    if (gap > near) {
      const S angle = pullback::acos(1 - gap);
      return pullback::sin(share * angle) / pullback::sin(angle);
    }
    const S square = gap * (2 + gap / 3);
    return share * (1 + (1 - share * share) * square * (60 + (7 - 3 * share * share) * square) / 360);
  };
  return Eigen::Quaternion<S>(weight(1 - t) * a.coeffs() + S(weight(t) * (cosine < 0 ? -1 : 1)) * b.coeffs());
}

}  // namespace pullback::detail

namespace Eigen {

#define PULLBACK_DETAIL_SLERP(S, ...)                                                                           \
  template <>                                                                                                   \
  template <class Other>                                                                                        \
  Quaternion<S> QuaternionBase<__VA_ARGS__>::slerp(const Scalar& t, const QuaternionBase<Other>& other) const { \
    return pullback::detail::slerp_of(*this, t, other);                                                         \
  }
#define PULLBACK_DETAIL_ROTATIONS(S)                                        \
  template <>                                                               \
  template <class Derived>                                                  \
  AngleAxis<S>& AngleAxis<S>::operator=(const QuaternionBase<Derived>& q) { \
    return pullback::detail::set_angle_and_axis(m_angle, m_axis, q), *this; \
  }                                                                         \
  PULLBACK_DETAIL_SLERP(S, Quaternion<S>)                                   \
  PULLBACK_DETAIL_SLERP(S, Map<Quaternion<S>>)                              \
  PULLBACK_DETAIL_SLERP(S, Map<const Quaternion<S>>)
PULLBACK_DETAIL_ROTATIONS(pullback::Var<float>)
PULLBACK_DETAIL_ROTATIONS(pullback::Var<double>)

}  // namespace Eigen
