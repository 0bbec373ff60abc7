// The members of Eigen's matrices that take a shortcut at zero, replaced for Vars: norms, reflections and rotations.
#pragma once

#include <Eigen/Jacobi>

#include "pullback/tape/eigen/guards.hpp"

namespace Eigen {

template <pullback::detail::Sloped Scalar>
class JacobiRotation<Scalar> {
 public:
  using RealScalar = Scalar;

  JacobiRotation() = default;
  JacobiRotation(const Scalar& cosine, const Scalar& sine) : c_(cosine), s_(sine) {}

  Scalar& c() { return c_; }
  Scalar c() const { return c_; }
  Scalar& s() { return s_; }
  Scalar s() const { return s_; }

  JacobiRotation operator*(const JacobiRotation& other) const {
    return {c_ * other.c_ - s_ * other.s_, c_ * other.s_ + s_ * other.c_};
  }
  JacobiRotation transpose() const { return {c_, -s_}; }
  JacobiRotation adjoint() const { return transpose(); }

  // Diagonalises [[x, y], [y, z]], and tells whether it was not diagonal.
  bool makeJacobi(const Scalar& x, const Scalar& y, const Scalar& z) {
    const Scalar gap = x - z;
    if (gap == 0 && y == 0) return stay(gap, y), false;
    const Scalar tangent = 2 * y / (gap + (gap > 0 ? 1 : -1) * pullback::hypot(gap, 2 * y));
    c_ = pullback::rsqrt(1 + tangent * tangent), s_ = -tangent * c_;
    return y != 0;
  }
  template <class Derived>
  bool makeJacobi(const MatrixBase<Derived>& m, Index p, Index q) {
    return makeJacobi(m.coeff(p, p), m.coeff(p, q), m.coeff(q, q));
  }

  // Turns (p, q) into (r, 0).
  void makeGivens(const Scalar& p, const Scalar& q, Scalar* r = nullptr) {
    const Scalar length = pullback::hypot(p, q);
    if (length == 0) stay(q, q);
    else *this = {p / length, -q / length};
    if (r != nullptr) *r = length;
  }

 private:
  void stay(const Scalar& a, const Scalar& b) {
    using namespace pullback::detail;
    c_ = 1, s_ = 0;
    leave_hole(s_, joint_key(a) | joint_key(b), "a plane rotation of zeros has no derivative; treat that case apart");
  }

  Scalar c_, s_;
};

namespace internal {

// It stands between each matrix expression of Vars and its MatrixBase.
template <class Derived>
class pullback_matrix_base : public MatrixBase<Derived> {
  using Var = typename NumTraits<typename traits<Derived>::Scalar>::Real;
  using Element = typename traits<Derived>::Scalar;

 public:
  using MatrixBase<Derived>::operator=;
  pullback_matrix_base& operator=(const pullback_matrix_base& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    return MatrixBase<Derived>::operator=(other), *this;
  }

  // At zero these would not be the root of a sum of squares, whose second derivatives the tape knows.
#define PULLBACK_NORM(name)                                                  \
  Var name() const {                                                         \
    const Var length = MatrixBase<Derived>::name();                          \
    return length == 0 && this->derived().isZero(0) ? this->norm() : length; \
  }
  PULLBACK_NORM(stableNorm)
  PULLBACK_NORM(blueNorm)
  PULLBACK_NORM(hypotNorm)
#undef PULLBACK_NORM

  typename MatrixBase<Derived>::PlainObject normalized() const { return jumping(MatrixBase<Derived>::normalized()); }
  typename MatrixBase<Derived>::PlainObject stableNormalized() const {
    return jumping(MatrixBase<Derived>::stableNormalized());
  }
  void normalize() { this->derived() = normalized(); }
  void stableNormalize() { this->derived() = stableNormalized(); }

  // Where the tail is zero but may move, it reflects as it would nearby. Eigen would do nothing.
  template <class Essential>
  void makeHouseholder(Essential& essential, Element& tau, Var& beta) const {
    const Element first = this->coeff(0);
    const VectorBlock<const Derived, Essential::SizeAtCompileTime> tail(this->derived(), 1, this->size() - 1);
    using pullback::detail::joint_key;
    const auto active = joint_key(tail) | joint_key(Var(numext::imag(first)));
    const Var squares = this->squaredNorm();
    if (active == 0 || squares <= (std::numeric_limits<Var>::min)()) {
      MatrixBase<Derived>::makeHouseholder(essential, tau, beta);
      pullback::detail::leave_hole(beta, active,
                                   "a QR factor of a matrix without full rank has no derivative; write "
                                   "colPivHouseholderQr() and use only the columns within its rank()");
    } else {
      beta = pullback::sqrt(squares) * (numext::real(first) >= 0 ? -1 : 1);
      essential = tail / Element(first - beta);
      tau = numext::conj(Element((beta - first) / beta));
    }
  }
  void makeHouseholderInPlace(Element& tau, Var& beta) {
    constexpr int size = MatrixBase<Derived>::SizeAtCompileTime;
    VectorBlock<Derived, size == Dynamic ? Dynamic : size - 1> essential(this->derived(), 1, this->size() - 1);
    makeHouseholder(essential, tau, beta);
  }

  using MatrixBase<Derived>::applyOnTheLeft;
  using MatrixBase<Derived>::applyOnTheRight;
  void applyOnTheLeft(Index p, Index q, const JacobiRotation<Var>& j) { rotate(this->row(p), this->row(q), j); }
  void applyOnTheRight(Index p, Index q, const JacobiRotation<Var>& j) {
    rotate(this->col(p), this->col(q), j.transpose());
  }

 protected:
  constexpr pullback_matrix_base() = default;
  constexpr pullback_matrix_base(const pullback_matrix_base&) = default;

  template <class Plain>
  static Plain at_zero(Plain unit) {
    pullback::detail::leave_hole(unit, pullback::detail::joint_key(unit),
                                 "normalized() has no derivative at zero; take a series there, as for a small angle");
    return unit;
  }

 private:
  template <class Plain>
  static Plain jumping(Plain unit) {
    return unit.isZero(0) ? at_zero(unit) : unit;
  }

  static void rotate(auto x, auto y, const JacobiRotation<Var>& j) {
    for (Index i = 0; i < x.size(); ++i) {
      const Element a = x.coeff(i);
      const Element b = y.coeff(i);
      x.coeffRef(i) = j.c() * a + j.s() * b, y.coeffRef(i) = j.c() * b - j.s() * a;
    }
  }
};

template <class Derived>
  requires pullback::detail::OfVars<std::remove_const_t<typename traits<Derived>::Scalar>>
struct dense_xpr_base<Derived, MatrixXpr> {
  using type = pullback_matrix_base<Derived>;
};

}  // namespace internal
}  // namespace Eigen
