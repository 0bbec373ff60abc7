// Eigen's eigenvalue solvers on Vars. The symmetric one is `pb::eigh`, as one node. The others rest on a Schur form,
// which is checked in slope.
#pragma once

#include <Eigen/Eigenvalues>

#include "pullback/ops/linalg/eigh.hpp"
#include "pullback/tape/eigen/geometry.hpp"
#include "pullback/tape/static_call.hpp"

namespace pullback {
namespace detail {

struct SymmetricEigen {
  constexpr auto operator()(const auto& a) const { return pullback::eigh(a); }
};

template <class... M>
void leave_schur_holes(VarKey active, const M&... factor) {
  (leave_hole(factor, active,
              "a Schur form drops slopes at a matrix that is triangular, has blocks or has repeated eigenvalues; write "
              "SelfAdjointEigenSolver or pb::spectral if it is symmetric"),
   ...);
}

template <class Self, class Schur, class M>
class GuardedSchur : public Schur {
 public:
  using MatrixType = M;
  explicit GuardedSchur(Index size = M::RowsAtCompileTime == Eigen::Dynamic ? 1 : M::RowsAtCompileTime) : Schur(size) {}
  template <class Input>
  explicit GuardedSchur(const Eigen::EigenBase<Input>& a, bool /*with_u*/ = true) : Schur(a.rows()) {
    compute(a);
  }

  template <class Input>
  Self& compute(const Eigen::EigenBase<Input>& input, bool /*with_u*/ = true) {
    const Unguarded<M> given = input.derived();
    SlopeCheck<RealUnder<M>> check;
    Schur::compute(given, true);
    const auto& u = this->matrixU();
    const auto a = given.template cast<typename std::remove_cvref_t<decltype(u)>::Scalar>().eval();
    if (this->info() == Eigen::Success && !check.agrees(a * u, u * this->matrixT(), a * held_still(u)))
      leave_schur_holes(joint_key(a), u, this->matrixT());
    return static_cast<Self&>(*this);
  }
};

}  // namespace detail

// A node cannot see whether a repeated eigenvalue meets its own vector later on, as in V f(w) V^T. The tape can.
template <detail::Operand A>
  requires detail::OnTape<A>
auto eigh(const A& a) {
  using namespace detail;
  using T = RealOnTape<A>;
  auto both = call_now(SymmetricEigen{}, a);
  const auto& [w, v] = both;
  const Index n = w.size();
  Tape<T>* const tape = Tape<T>::of(joint_key(w));
  const auto plain = values_of(w);
  const linalg::Stack<T> column{const_cast<T*>(plain.data()), {1, n, 1}, {0, 1, 0}};
  const auto is_tied = [&](Index i) {
    return i > 0 && i < n && plain(i) - plain(i - 1) <= linalg::tie_tolerance(column, 0);
  };
  for (Index i = 0; i < n && tape != nullptr; ++i)
    for (Index k = 0; k < n && (is_tied(i) || is_tied(i + 1)); ++k)
      tape->add_hole({Statement(w(i).key_), Statement(v(k, i).key_),
                      "eigenvalues are repeated, and this derivative does not follow from their vectors; for a matrix "
                      "function write pb::spectral, pb::sqrtm or pb::logm"});
  return both;
}

}  // namespace pullback

namespace Eigen {

template <pullback::detail::Guarded M>
class SelfAdjointEigenSolver<M> : public SelfAdjointEigenSolver<pullback::detail::Unguarded<M>> {
  using Own = SelfAdjointEigenSolver<pullback::detail::Unguarded<M>>;
  using T = pullback::detail::RealUnder<M>;
  using Vars = Matrix<pullback::Var<T>, Dynamic, Dynamic>;
  using Numbers = Matrix<T, Dynamic, Dynamic>;
  static_assert(pullback::detail::VarLike<typename M::Scalar>,
                "pullback: the tape has no complex eigh; write a static function with pb::eigh.");

 public:
  using MatrixType = M;
  SelfAdjointEigenSolver() = default;
  explicit SelfAdjointEigenSolver(Index size) : Own(size) {}
  template <class Input>
  explicit SelfAdjointEigenSolver(const EigenBase<Input>& a, int options = ComputeEigenvectors) {
    compute(a, options);
  }

  template <class Input>
  SelfAdjointEigenSolver& compute(const EigenBase<Input>& a, int options = ComputeEigenvectors) {
    const bool with_vectors = (options & EigenvaluesOnly) == 0;
    matrix_ = Vars(a.derived()).template selfadjointView<Lower>();
    const Numbers plain = pullback::detail::values_of(matrix_);
    this->m_isInitialized = true, this->m_eigenvectorsOk = with_vectors;
    this->m_info = plain.allFinite() ? Success : NoConvergence;
    if (this->m_info != Success) return *this;
    const auto [w, v] = pullback::eigh(matrix_);
    this->m_eivalues = w, this->m_eivec = v;
    // The signs are those that the same code gives on plain numbers.
    if (with_vectors) take_signs(SelfAdjointEigenSolver<Numbers>(plain).eigenvectors());
    return *this;
  }
  SelfAdjointEigenSolver& computeDirect(const M& a, int options = ComputeEigenvectors) {
    compute(a, options);
    using Plain = Matrix<T, M::RowsAtCompileTime, M::ColsAtCompileTime>;
    if (this->m_info == Success && this->m_eigenvectorsOk)
      take_signs(
          SelfAdjointEigenSolver<Plain>().computeDirect(Plain(pullback::detail::values_of(matrix_))).eigenvectors());
    return *this;
  }
  SelfAdjointEigenSolver& computeFromTridiagonal(const auto& diagonal, const auto& below,
                                                 int options = ComputeEigenvectors) {
    Vars a = diagonal.asDiagonal();
    a.diagonal(-1) = below;
    return compute(a, options);
  }

  // Two Newton steps on X X = A give two derivatives, at repeated eigenvalues too.
  M operatorSqrt() const {
    const SelfAdjointEigenSolver<Numbers> plain(pullback::detail::values_of(matrix_));
    const Numbers& v = plain.eigenvectors();
    const Matrix<T, Dynamic, 1> roots = plain.eigenvalues().cwiseSqrt();
    const Numbers sums = roots.rowwise().replicate(roots.size()).rowwise() + roots.transpose();
    Vars x = plain.operatorSqrt().template cast<pullback::Var<T>>();
    for (int round = 0; round < 2; ++round) {
      Vars step = v.transpose() * Vars(matrix_ - x * x) * v;
      for (Index k = 0; k < step.size(); ++k) step(k) = pullback::detail::with_value(step(k) / sums(k), 0);
      x += v * step * v.transpose();
    }
    return x;
  }
  M operatorInverseSqrt() const { return Vars(operatorSqrt()).inverse(); }

 private:
  void take_signs(const auto& vectors) {
    for (Index j = 0; j < vectors.cols(); ++j)
      if (pullback::detail::values_of(this->m_eivec.col(j)).col(0).dot(vectors.col(j)) < 0)
        this->m_eivec.col(j) *= T(-1);
  }

  Vars matrix_;
};

template <pullback::detail::Guarded M>
class RealSchur<M> : public pullback::detail::GuardedSchur<RealSchur<M>, RealSchur<pullback::detail::Unguarded<M>>, M> {
 public:
  using RealSchur::GuardedSchur::GuardedSchur;
};
template <pullback::detail::Guarded M>
class ComplexSchur<M>
    : public pullback::detail::GuardedSchur<ComplexSchur<M>, ComplexSchur<pullback::detail::Unguarded<M>>, M> {
 public:
  using ComplexSchur::GuardedSchur::GuardedSchur;
};

template <pullback::detail::Guarded M>
class RealQZ<M> : public RealQZ<pullback::detail::Unguarded<M>> {
  using Own = RealQZ<pullback::detail::Unguarded<M>>;

 public:
  using MatrixType = M;
  explicit RealQZ(Index size = M::RowsAtCompileTime == Dynamic ? 1 : M::RowsAtCompileTime) : Own(size) {}
  RealQZ(const M& a, const M& b, bool /*with_qz*/ = true) : Own(a.rows()) { compute(a, b); }

  RealQZ& compute(const M& a, const M& b, bool /*with_qz*/ = true) {
    using namespace pullback::detail;
    SlopeCheck<RealUnder<M>> check;
    Own::compute(a, b, true);
    const auto holds = [&](const M& given, const auto& form) {
      return check.agrees(given * this->matrixZ().transpose(), this->matrixQ() * form, given);
    };
    if (this->info() == Success && !(holds(a, this->matrixS()) && holds(b, this->matrixT())))
      leave_schur_holes(joint_key(a) | joint_key(b), this->matrixQ(), this->matrixZ(), this->matrixS(),
                        this->matrixT());
    return *this;
  }
};

}  // namespace Eigen
