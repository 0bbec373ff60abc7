// Traced quaternions and isometries with Eigen's members, and the exponentials and logarithms of their groups.
// ops/rotation.hpp has the formulas.
#pragma once

#include <Eigen/Geometry>

#include "pullback/ops/rotation.hpp"
#include "pullback/ops/vectorwise.hpp"

namespace pullback {

template <class Coefficients>
class Quaternion;
template <class Homogeneous>
class Isometry;

namespace detail {

// What a geometric value is, and the one array that holds its numbers.
enum class Figure : std::uint8_t { array, quaternion, isometry };

template <class T>
inline constexpr Figure figure_of = Figure::array;
template <class C>
inline constexpr Figure figure_of<Quaternion<C>> = Figure::quaternion;
template <class T, int options>
inline constexpr Figure figure_of<Eigen::Quaternion<T, options>> = Figure::quaternion;
template <class Q, int options, class Stride>
inline constexpr Figure figure_of<Eigen::Map<Q, options, Stride>> = figure_of<std::remove_const_t<Q>>;
template <class H>
inline constexpr Figure figure_of<Isometry<H>> = Figure::isometry;
template <class T, int options>
inline constexpr Figure figure_of<Eigen::Transform<T, 3, Eigen::Isometry, options>> = Figure::isometry;

template <class T>
concept AnyQuaternion = figure_of<T> == Figure::quaternion;
template <class T>
concept AnyIsometry = figure_of<T> == Figure::isometry;
template <class T>
concept Geometric = AnyQuaternion<T> || AnyIsometry<T>;

template <class T>
constexpr decltype(auto) numbers_in(T& x) {
  if constexpr (AnyQuaternion<std::remove_const_t<T>>) return x.coeffs();
  else if constexpr (AnyIsometry<std::remove_const_t<T>>) return x.matrix();
  else return x;
}

// The quaternion or isometry with these numbers: Eigen's own, unless they are traced.
template <Figure figure, class Numbers>
constexpr auto figure_from(const Numbers& numbers) {
  if constexpr (figure == Figure::array) {
    return numbers;
  } else if constexpr (requires { Plain<Numbers>::literal; }) {
    using Dense = Eigen::Matrix<Native<FormOf<Numbers>::type>, 4, figure == Figure::quaternion ? 1 : 4>;
    return figure_from<figure>(call_now([](auto x, auto /*eigen*/) { return x; }, numbers, Dense::Zero().eval()));
  } else if constexpr (!AnyEigenDense<Numbers>) {
    return std::conditional_t < figure == Figure::quaternion, Quaternion<Numbers>, Isometry < Numbers >> (numbers);
  } else if constexpr (figure == Figure::quaternion) {
    return Eigen::Quaternion<typename Numbers::Scalar>(Eigen::Matrix<typename Numbers::Scalar, 4, 1>(numbers));
  } else {
    return Eigen::Transform<typename Numbers::Scalar, 3, Eigen::Isometry>(numbers.matrix());
  }
}

template <Geometric T>
struct Structure<T> {
  static constexpr int size = 1;
  template <int k>
  static constexpr auto& get(auto& x) {
    return numbers_in(x);
  }
  template <class Numbers>
  using Owned = decltype(figure_from<figure_of<T>>(std::declval<const Numbers&>()));
  static constexpr auto traced(const auto& numbers) { return figure_from<figure_of<T>>(numbers); }
};

// The sizes of an operand or a result. One column is a vector, which may also be given as a row.
template <int Rows, int Cols = 1>
struct Sized {
  static constexpr int rank = Rows * Cols == 1 ? 0 : Cols == 1 ? 1 : 2;
  template <Type type>
  using Form = std::conditional_t<rank == 0, form::Scalar<type>, form::Dense<type, Kind::matrix, Rows, Cols>>;
  template <class F>
  static constexpr bool fits = F::rank == rank && (rank < 1 || sizes_fit(F::extents[0], Rows)) &&
                               (rank < 2 || sizes_fit(F::extents[rank - 1], Cols));
  static constexpr Values shape(Builder* builder) {
    return Values{integer(builder, Rows), integer(builder, Cols)}.slice(0, rank);
  }
};

// `Formula::of` gives the result's elements from operands of the sizes `In`.
template <class Formula, Type type, class Out, class... In>
struct OnElements {
  static constexpr const char* name = Formula::name;
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    V x[] = {first, rest...};
    int k = 0;
    ((x[k] = conform(V(converted(x[k], type)), In::shape(first.builder), k), ++k), ...);
    return from_elements(x[0], Formula::of(+x), Out::shape(first.builder));
  }
};

template <class Formula, class Out, class... In, class... X>
constexpr auto record_geometry(const X&... x) {
  return []<Operand... N>(const N&... numbers) {
    static_assert((In::template fits<FormOf<N>> && ...),
                  "pullback: this operand has the wrong size; a rotation is 3 numbers or 3x3, and a motion 6 or 4x4.");
    constexpr Type type = operand_type<Domain::real, FormOf<N>...>();
    return record<OnElements<Formula, type, Out, In...>, typename Out::template Form<type>>(numbers...);
  }(numbers_in(x)...);
}

namespace rotation {

#define PULLBACK_FORMULA(Name, label, ...)      \
  struct Name {                                 \
    static constexpr const char* name = label;  \
    template <Handle V>                         \
    static constexpr Values of(const V* x) {    \
      using P [[maybe_unused]] = Vector<V>;     \
      using Q [[maybe_unused]] = Quaternion<V>; \
      using R [[maybe_unused]] = Matrix<V>;     \
      using M [[maybe_unused]] = Motion<V>;     \
      return __VA_ARGS__;                       \
    }                                           \
  };
PULLBACK_FORMULA(FromScalars, "quaternion", {x[1], x[2], x[3], x[0]})
PULLBACK_FORMULA(FromCoefficients, "quaternion", Q::in(x[0]).elements())
PULLBACK_FORMULA(FromRotation, "quaternion", Q::along(R::in(x[0])).normalized().elements())
PULLBACK_FORMULA(Conjugated, "conjugate", Q::in(x[0]).conjugate().elements())
PULLBACK_FORMULA(Inverted, "inverse", Q::in(x[0]).inverse().elements())
PULLBACK_FORMULA(Composed, "quaternion product", (Q::in(x[0]) * Q::in(x[1])).elements())
PULLBACK_FORMULA(Rotated, "quaternion product", (Q::in(x[0]) * P::in(x[1])).elements())
PULLBACK_FORMULA(AsMatrix, "toRotationMatrix", Q::in(x[0]).matrix().elements())
PULLBACK_FORMULA(Slerp, "slerp", Q::in(x[0]).slerp(x[1], Q::in(x[2])).elements())
PULLBACK_FORMULA(QuaternionExp, "so3::exp", Q::exp(P::in(x[0])).elements())
PULLBACK_FORMULA(QuaternionLog, "so3::log", Q::in(x[0]).log().elements())
PULLBACK_FORMULA(RotationExp, "so3::exp", Q::exp(P::in(x[0])).matrix().elements())
PULLBACK_FORMULA(RotationLog, "so3::log", Q::along(R::in(x[0])).log().elements())
PULLBACK_FORMULA(MotionOfParts, "isometry", M{R::in(x[0]), P::in(x[1])}.elements())
PULLBACK_FORMULA(MotionOfMatrix, "isometry", M::in(x[0]).elements())
PULLBACK_FORMULA(MotionInverted, "inverse", M::in(x[0]).inverse().elements())
PULLBACK_FORMULA(MotionsComposed, "isometry product", (M::in(x[0]) * M::in(x[1])).elements())
PULLBACK_FORMULA(MotionTurned, "isometry product", M::in(x[0]).after(Q::in(x[1]).matrix()).elements())
PULLBACK_FORMULA(TurnedMotion, "isometry product", M::in(x[1]).before(Q::in(x[0]).matrix()).elements())
PULLBACK_FORMULA(Moved, "isometry product", (M::in(x[0]) * P::in(x[1])).elements())
PULLBACK_FORMULA(MotionExp, "se3::exp", M::exp(P::in(x[0]), P::in(x[0], 3)).elements())
PULLBACK_FORMULA(MotionLog, "se3::log", M::in(x[0]).log())
#undef PULLBACK_FORMULA

}  // namespace rotation

using Size1 = Sized<1>;
using Size3 = Sized<3>;
using Size4 = Sized<4>;
using Size6 = Sized<6>;
using Size3x3 = Sized<3, 3>;
using Size4x4 = Sized<4, 4>;

template <class Formula, class... In>
constexpr auto record_quaternion(const auto&... x) {
  return figure_from<Figure::quaternion>(record_geometry<Formula, Size4, In...>(x...));
}
template <class Formula, class... In>
constexpr auto record_isometry(const auto&... x) {
  return figure_from<Figure::isometry>(record_geometry<Formula, Size4x4, In...>(x...));
}

}  // namespace detail

namespace so3 {

// The 3x3 matrix that turns about the vector by its length.
constexpr auto exp(const detail::Operand auto& turn) {
  return detail::record_geometry<detail::rotation::RotationExp, detail::Size3x3, detail::Size3>(turn);
}
constexpr auto exp_quaternion(const detail::Operand auto& turn) {
  return detail::record_quaternion<detail::rotation::QuaternionExp, detail::Size3>(turn);
}

// The rotation vector, of length up to pi, of a matrix or of a quaternion of any length.
constexpr auto log(const detail::Operand auto& matrix) {
  return detail::record_geometry<detail::rotation::RotationLog, detail::Size3, detail::Size3x3>(matrix);
}
constexpr auto log(const detail::AnyQuaternion auto& q) {
  return detail::record_geometry<detail::rotation::QuaternionLog, detail::Size3, detail::Size4>(q);
}

}  // namespace so3

// As in Sophus, a twist is three numbers of translation and then three of rotation.
namespace se3 {

// The 4x4 matrix.
constexpr auto exp(const detail::Operand auto& twist) {
  return detail::record_geometry<detail::rotation::MotionExp, detail::Size4x4, detail::Size6>(twist);
}
template <class T>
  requires detail::Operand<T> || detail::AnyIsometry<T>
constexpr auto log(const T& motion) {
  return detail::record_geometry<detail::rotation::MotionLog, detail::Size6, detail::Size4x4>(motion);
}

}  // namespace se3

// Eigen's constructors: from four scalars with w first, from coefficients with w last, or from a rotation matrix.
constexpr auto quaternion(const detail::Operand auto& w, const detail::Operand auto& x, const detail::Operand auto& y,
                          const detail::Operand auto& z) {
  using namespace detail;
  return record_quaternion<rotation::FromScalars, Size1, Size1, Size1, Size1>(w, x, y, z);
}
template <detail::Operand X>
constexpr auto quaternion(const X& x) {
  using namespace detail;
  if constexpr (FormOf<X>::rank == 2) return record_quaternion<rotation::FromRotation, Size3x3>(x);
  else return record_quaternion<rotation::FromCoefficients, Size4>(x);
}

// From a 4x4 matrix, or from a rotation, as a matrix or a quaternion, and a translation.
constexpr auto isometry(const detail::Operand auto& matrix) {
  return detail::record_isometry<detail::rotation::MotionOfMatrix, detail::Size4x4>(matrix);
}
constexpr auto isometry(const detail::Operand auto& linear, const detail::Operand auto& translation) {
  return detail::record_isometry<detail::rotation::MotionOfParts, detail::Size3x3, detail::Size3>(linear, translation);
}
constexpr auto isometry(const detail::AnyQuaternion auto& q, const detail::Operand auto& translation) {
  return pullback::isometry(q.toRotationMatrix(), translation);
}

// What a traced function gets for an Eigen::Quaternion.
template <class Coefficients>
class Quaternion {
 public:
  constexpr explicit Quaternion(const Coefficients& coefficients) : coefficients_(coefficients) {}

  constexpr const Coefficients& coeffs() const { return coefficients_; }
  constexpr auto x() const { return coefficients_.x(); }
  constexpr auto y() const { return coefficients_.y(); }
  constexpr auto z() const { return coefficients_.z(); }
  constexpr auto w() const { return coefficients_.w(); }
  constexpr auto vec() const { return pullback::head<3>(coefficients_); }
  constexpr auto norm() const { return coefficients_.norm(); }
  constexpr auto squaredNorm() const { return coefficients_.squaredNorm(); }
  constexpr auto dot(const detail::AnyQuaternion auto& other) const { return coefficients_.dot(other.coeffs()); }
  constexpr auto normalized() const { return pullback::quaternion(coefficients_.normalized()); }
  constexpr auto conjugate() const {
    return detail::record_quaternion<detail::rotation::Conjugated, detail::Size4>(*this);
  }
  constexpr auto inverse() const { return detail::record_quaternion<detail::rotation::Inverted, detail::Size4>(*this); }
  constexpr auto toRotationMatrix() const {
    return detail::record_geometry<detail::rotation::AsMatrix, detail::Size3x3, detail::Size4>(*this);
  }
  constexpr auto matrix() const { return toRotationMatrix(); }
  constexpr auto angularDistance(const detail::AnyQuaternion auto& other) const {
    return so3::log(*this * other.conjugate()).norm();
  }
  constexpr auto slerp(const detail::Operand auto& t, const detail::AnyQuaternion auto& other) const {
    using namespace detail;
    return record_quaternion<rotation::Slerp, Size4, Size1, Size4>(*this, t, other);
  }

 private:
  Coefficients coefficients_;
};

// What a traced function gets for an Eigen::Isometry3d or Isometry3f.
template <class Homogeneous>
class Isometry {
 public:
  constexpr explicit Isometry(const Homogeneous& homogeneous) : matrix_(homogeneous) {}

  constexpr const Homogeneous& matrix() const { return matrix_; }
  constexpr auto affine() const { return pullback::topRows<3>(matrix_); }
  constexpr auto linear() const { return pullback::topLeftCorner<3, 3>(matrix_); }
  constexpr auto rotation() const { return linear(); }
  constexpr auto translation() const { return pullback::topRightCorner<3, 1>(matrix_); }
  constexpr auto inverse() const {
    return detail::record_isometry<detail::rotation::MotionInverted, detail::Size4x4>(*this);
  }

 private:
  Homogeneous matrix_;
};

// Eigen's products of two quaternions or isometries, of which one is traced.
template <detail::Geometric A, detail::Geometric B>
  requires detail::AnyTraced<A, B>
constexpr auto operator*(const A& a, const B& b) {
  using namespace detail;
  if constexpr (AnyQuaternion<A> && AnyQuaternion<B>) return record_quaternion<rotation::Composed, Size4, Size4>(a, b);
  else if constexpr (AnyQuaternion<A>) return record_isometry<rotation::TurnedMotion, Size4, Size4x4>(a, b);
  else if constexpr (AnyQuaternion<B>) return record_isometry<rotation::MotionTurned, Size4x4, Size4>(a, b);
  else return record_isometry<rotation::MotionsComposed, Size4x4, Size4x4>(a, b);
}

// Either one on a point, on points in columns, or for an isometry on homogeneous coordinates of a fixed size.
template <detail::Geometric A, detail::Operand B>
  requires detail::AnyTraced<A, B>
constexpr auto operator*(const A& a, const B& b) {
  using namespace detail;
  using F = FormOf<B>;
  if constexpr (AnyQuaternion<A> && F::rank == 2) return a.toRotationMatrix() * b;
  else if constexpr (AnyQuaternion<A>) return record_geometry<rotation::Rotated, Size3, Size4, Size3>(a, b);
  else if constexpr (F::rows == 4) return a.matrix() * b;
  else if constexpr (F::rank == 2) return (a.linear() * b).colwise() + a.translation();
  else return record_geometry<rotation::Moved, Size3, Size4x4, Size3>(a, b);
}
template <detail::Operand A, detail::Geometric B>
  requires detail::AnyTraced<A, B> && (detail::FormOf<A>::rank > 0)
constexpr auto operator*(const A& a, const B& b) {
  return a * b.matrix();
}

}  // namespace pullback
