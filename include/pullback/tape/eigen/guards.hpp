// What keeps Eigen's algorithms right on Vars. Eigen skips work on a value that is zero, and a Var of value zero may
// still have a slope. The files beside this one take the general way where there is one, and otherwise leave a hole:
// a statement that has no derivative, and throws only if the result depends on it.
#pragma once

#include <vector>

#include "pullback/tape/eigen/scalar.hpp"

namespace pullback::detail {

// A Var, or a complex number of Vars.
template <class Scalar>
inline constexpr bool is_complex_var = false;
template <class T>
inline constexpr bool is_complex_var<std::complex<Var<T>>> = true;
template <class Scalar>
concept OfVars = VarLike<Scalar> || is_complex_var<Scalar>;

template <class T>
VarKey joint_key(const Var<T>& x) {
  return x.key_;
}
template <class T>
VarKey joint_key(const std::complex<Var<T>>& z) {
  return z.real().key_ | z.imag().key_;
}
// What a key is for Symbols: their sum depends on all that they do, and is 0 only for constants.
template <Symbolic S>
struct SymbolKey {
  S sum;
  SymbolKey operator|(const SymbolKey& other) const { return {sum + other.sum}; }
  bool operator==(int /*zero*/) const { return sum.is_constant_(); }
};
template <Symbolic S>
SymbolKey<S> joint_key(const S& x) {
  return {x};
}
template <class D>
auto joint_key(const Eigen::DenseBase<D>& x) {
  const auto& stored = x.derived().eval();
  auto all = joint_key(typename D::Scalar());
  for (Index j = 0; j < stored.cols(); ++j)
    for (Index i = 0; i < stored.rows(); ++i) all = all | joint_key(stored.coeff(i, j));
  return all;
}

template <class Scalar>
  requires OfVars<Scalar> || Symbolic<Scalar>
bool is_constant_zero(const Scalar& x) {
  return joint_key(x) == 0 && x == Scalar();
}

// The plain matrix of a matrix of Vars.
template <class D>
auto values_of(const Eigen::MatrixBase<D>& x) {
  using T = RealIn<typename D::Scalar>;
  return Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>(x.unaryExpr([](const Var<T>& e) { return e.value(); }));
}

// Makes x a hole in the call of the key `active`. `reason` is a format without arguments.
template <class T>
void leave_hole(Var<T>& x, VarKey active, const char* reason) {
  Tape<T>* const tape = Tape<T>::of(active);
  if (tape == nullptr) return;
  x.key_ = tape->add_values(1);
  tape->add_hole({Statement(x.key_), Statement(x.key_), reason});
}
template <class T>
void leave_hole(std::complex<Var<T>>& z, VarKey active, const char* reason) {
  Var<T> parts[] = {z.real(), z.imag()};
  for (Var<T>& part : parts) leave_hole(part, active, reason);
  z = {parts[0], parts[1]};
}
template <Symbolic S>
void leave_hole(S& x, const SymbolKey<S>& active, const char* reason) {
  if (active != 0) x = x.without_slope_(active.sum, reason);
}
template <class D>
void leave_hole(const Eigen::DenseBase<D>& all, const auto& active, const char* reason) {
  auto& x = const_cast<D&>(all.derived());
  for (Index j = 0; j < x.cols(); ++j)
    for (Index i = 0; i < x.rows(); ++i) leave_hole(x.coeffRef(i, j), active, reason);
}

// Tells whether an algorithm's results satisfy their equation in slope too. It pushes arbitrary tangents through the
// statements that were recorded since it was made.
template <class T>
class SlopeCheck {
 public:
  SlopeCheck() : tape_(Tape<T>::innermost()) {
    if (tape_ != nullptr) start_ = tape_->size(), edges_ = tape_->last_edge() - tape_->first_edge();
  }

  // Whether the slopes of `left` and `right` agree, relative to their own and to those of `scale`.
  bool agrees(const auto& left, const auto& right, const auto& scale, T tolerance = default_tolerance) {
    if (tape_ == nullptr) return true;
    const auto a = left.eval();
    const auto b = right.eval();
    const auto c = scale.eval();
    catch_up();
    T gap = 0;
    T size = 0;
    for (Index j = 0; j < a.cols(); ++j)
      for (Index i = 0; i < a.rows(); ++i) {
        const T one = std::abs(tangent(a(i, j)) - tangent(b(i, j)));
        if (!(one <= gap)) gap = one != one ? std::numeric_limits<T>::infinity() : one;
        size = std::max({size, std::abs(tangent(a(i, j))), std::abs(tangent(b(i, j))), std::abs(tangent(c(i, j)))});
      }
    return gap <= tolerance * size && std::isfinite(gap);
  }

  static constexpr T default_tolerance = std::same_as<T, float> ? T(1e-2) : T(1e-6);

 private:
  void catch_up() {
    if (!tape_->pass().records) return;
    for (Index s = start_ + Index(tangents_.size()); s < tape_->size(); ++s) {
      T sum = 0;
      for (int k = 0; k < int(tape_->edge_counts()[s]); ++k, ++edges_)
        sum += guarded_product(T(tape_->first_edge()[edges_].slope), at(tape_->first_edge()[edges_].operand));
      tangents_.push_back(sum);
    }
  }
  T at(Statement s) const {
    if (s >= start_) return tangents_[std::size_t(s - start_)];
    return s == 0 || s == tape_->probe() ? 0 : 1 + T((s * 0x9e3779b97f4a7c15 >> 20) * 0xbf58476d1ce4e5b9 >> 54) / 1024;
  }
  T tangent(const Var<T>& x) const {
    return Tape<T>::of(x.key_) != tape_ ? 0 : tape_->pass().records ? at(Statement(x.key_)) : x.tangent_;
  }
  std::complex<T> tangent(const std::complex<Var<T>>& z) const { return {tangent(z.real()), tangent(z.imag())}; }

  Tape<T>* tape_;
  Index start_ = 0;
  Index edges_ = 0;
  std::vector<Delayed<T, T>> tangents_;
};

// The same values as constants.
template <class D>
auto held_still(const Eigen::MatrixBase<D>& x) {
  using Scalar = typename D::Scalar;
  const auto still = [](const Scalar& e) -> Scalar {
    if constexpr (VarLike<Scalar>) return e.value();
    else return {e.real().value(), e.imag().value()};
  };
  return x.unaryExpr(still).eval();
}

// Our version of one of Eigen's classes derives from Eigen's own for this type, which is the same in all but name.
template <class M>
using Unguarded =
    Eigen::Matrix<typename M::Scalar, M::RowsAtCompileTime, M::ColsAtCompileTime,
                  int(M::Options) | int(Eigen::DontAlign), M::MaxRowsAtCompileTime, M::MaxColsAtCompileTime>;
template <class M>
concept Guardable = std::is_base_of_v<Eigen::PlainObjectBase<M>, M> && (int(M::Options) & int(Eigen::DontAlign)) == 0;
template <class M>
concept Guarded = OfVars<typename M::Scalar> && Guardable<M>;

template <class M>
using RealUnder = RealIn<typename Eigen::NumTraits<typename M::Scalar>::Real>;

}  // namespace pullback::detail
