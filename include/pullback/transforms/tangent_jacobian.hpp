// Jacobians in the tangent space of rotations and rigid motions, for steps on the right: x exp(d).
#pragma once

#include "pullback/ops/geometry.hpp"
#include "pullback/ops/linalg/matmul.hpp"
#include "pullback/transforms/jacobian.hpp"

namespace pullback {
namespace detail {

// A matrix of the fixed size 3x3 counts as a rotation, and one of 4x4 as a motion.
template <class T, int n>
concept FixedSquare = Operand<T> && FormOf<T>::rows == n && FormOf<T>::cols == n;
template <class T>
concept AnyRotation = AnyQuaternion<T> || FixedSquare<T, 3>;
template <class T>
concept AnyMotion = AnyIsometry<T> || FixedSquare<T, 4>;
template <class T>
concept GroupElement = AnyRotation<T> || AnyMotion<T>;

template <class T>
using NumbersSize = std::conditional_t<AnyQuaternion<T>, Size4, std::conditional_t<AnyMotion<T>, Size4x4, Size3x3>>;
template <class T>
using TangentSize = std::conditional_t<AnyMotion<T>, Size6, Size3>;

namespace rotation {

// x exp(d), and log(x^-1 y), each to first order, which is all that a Jacobian sees.
struct Nudged {
  static constexpr const char* name = "tangent_jacobian";
  template <Handle V>
  static constexpr Values of(const V* x) {
    const bool is_motion = x[1].extent(0).equals(6);
    const auto turn = Vector<V>::in(x[1], is_motion ? 3 : 0);
    if (x[0].rank() == 1) return (Quaternion<V>::in(x[0]) * Quaternion<V>{turn * 0.5, constant(x[0], 1)}).elements();
    const auto r = Matrix<V>::in(x[0]);
    Matrix<V> turned = r;
    for (Vector<V>& row : turned.row) row = row + row.cross(turn);
    if (!is_motion) return turned.elements();
    return Motion<V>{turned, Motion<V>::in(x[0]) * Vector<V>::in(x[1])}.elements();
  }
};
struct NudgeBetween {
  static constexpr const char* name = "tangent_jacobian";
  template <Handle V>
  static constexpr Values of(const V* x) {
    if (x[0].rank() == 1) return ((Quaternion<V>::in(x[0]).inverse() * Quaternion<V>::in(x[1])).v * 2).elements();
    const Matrix<V> back = Matrix<V>::in(x[0]).transposed();
    Values all;
    if (x[0].extent(0).equals(4)) all = (back * Motion<V>::in(x[1]).t).elements();
    all.append(((back * Matrix<V>::in(x[1])).twist() * 0.5).elements());
    return all;
  }
};
struct NoNudge {
  static constexpr const char* name = "tangent_jacobian";
  template <Handle V>
  static constexpr Values of(const V* x) {
    return elements_of(V(constant(x[0], 0)), x[0].rank() == 2 && x[0].extent(0).equals(4) ? 6 : 3);
  }
};

}  // namespace rotation

template <int... Which>
struct TangentJacobian {
  template <class Default, class... A>
  using Result = Default;

  template <class F, class... A>
  static constexpr auto trace(const F& f, const A&... arguments) {
    return trace_all(f, UpTo<sizeof...(A)>{}, arguments...);
  }

 private:
  // The value stays outside the Jacobian, but not outside a derivative around it.
  template <class F, int... k, class... A>
  static constexpr auto trace_all(const F& f, std::integer_sequence<int, k...> /*all*/, const A&... arguments) {
    const auto near = [&](const auto&... chart) {
      return seen_from([&] { return f(arguments...); }, f(at<k>(arguments, chart)...));
    };
    return pullback::jacobian<Which...>(near)(origin<k>(arguments)...);
  }

  template <int k, class X>
  static constexpr bool is_curved = ((Which == k) || ...) && GroupElement<X>;

  template <int k, class X>
  static constexpr auto origin(const X& x) {
    if constexpr (is_curved<k, X>) return record_geometry<rotation::NoNudge, TangentSize<X>, NumbersSize<X>>(x);
    else return x;
  }
  template <int k, class X>
  static constexpr auto at(const X& x, const auto& chart) {
    if constexpr (!is_curved<k, X>) return chart;
    else
      return figure_from<figure_of<X>>(
          record_geometry<rotation::Nudged, NumbersSize<X>, NumbersSize<X>, TangentSize<X>>(x, chart));
  }
  template <class Y>
  static constexpr auto seen_from(const auto& value, const Y& y) {
    if constexpr (GroupElement<Y>) {
      return record_geometry<rotation::NudgeBetween, TangentSize<Y>, NumbersSize<Y>, NumbersSize<Y>>(value(), y);
    } else if constexpr (is_tuple<Y>) {
      return [&]<int... i>(std::integer_sequence<int, i...>) {
        const auto part = [&]<int n>(Position<n>) {
          return seen_from([&] { return std::get<n>(value()); }, std::get<n>(y));
        };
        return std::make_tuple(part(Position<i>{})...);
      }(PartsOf<Y>{});
    } else {
      return y;
    }
  }
};

}  // namespace detail

// x exp(step), of x's own kind: a quaternion, an isometry, or a 3x3 or 4x4 matrix.
template <detail::GroupElement X>
constexpr auto retract(const X& x, const detail::Operand auto& step) {
  using namespace detail;
  if constexpr (AnyQuaternion<X>) return x * so3::exp_quaternion(step);
  else if constexpr (AnyIsometry<X>) return x * pullback::isometry(se3::exp(step));
  else if constexpr (AnyMotion<X>) return pullback::matmul(x, se3::exp(step));
  else return pullback::matmul(x, so3::exp(step));
}

// As `jacobian`, but an argument or a result that is a rotation has 3 columns or rows, and a motion 6: those of the
// step in `retract`.
template <int... Which, class F>
constexpr auto tangent_jacobian(const F& f) {
  using Rule = std::conditional_t<sizeof...(Which) == 0, detail::TangentJacobian<0>, detail::TangentJacobian<Which...>>;
  return detail::Transform<Rule, F>(f);
}

}  // namespace pullback
