// Eigen's singular value decompositions on Vars. They stop turning once the value is diagonal, so we add the small
// turns that make the slopes diagonal too. Each is a Newton step, and doubles the order that is right.
#pragma once

#include <Eigen/SVD>

#include "pullback/tape/eigen/solves.hpp"

namespace pullback::detail {

template <class T>
struct ThinSvd {
  using Matrix = Eigen::Matrix<Var<T>, Eigen::Dynamic, Eigen::Dynamic>;
  Matrix u, v;
  Matrix middle;  // u^T a v, which is diagonal but for the slopes among equal singular values
  Eigen::Matrix<T, Eigen::Dynamic, 1> values;

  void compute(const Matrix& a) {
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
    const Eigen::JacobiSVD<Unguarded<Matrix>, int(Eigen::ComputeThinU) | int(Eigen::ComputeThinV)> svd(a);
#else
    const Eigen::JacobiSVD<Unguarded<Matrix>> svd(a, Eigen::ComputeThinU | Eigen::ComputeThinV);
#endif
    u = svd.matrixU(), v = svd.matrixV(), values = values_of(svd.singularValues());
  }

  bool are_equal(Index i, Index j) const {
    return std::abs(values(i) - values(j)) <= values(0) * (std::same_as<T, float> ? T(1e-5) : T(1e-10));
  }

  void refine(const Matrix& a) {
    const Tape<T>* tape = Tape<T>::of(joint_key(a));
    const Index n = values.size();
    for (int left = tape == nullptr ? 0 : tape->pass().curvatures ? 2 : 1;; --left) {
      middle = u.transpose() * a * v;
      for (Index j = 0; j < n; ++j)
        for (Index i = 0; i < n; ++i) middle(i, j).value_ = i == j ? values(i) : 0;
      if (left == 0) return;
      Matrix x = Matrix::Zero(n, n);
      Matrix y = x;
      for (Index j = 0; j < n; ++j)
        for (Index i = 0; i < j; ++i) {
          if (are_equal(i, j)) continue;
          const Var<T> even = (middle(i, j) + middle(j, i)) / (2 * (values(j) - values(i)));
          const Var<T> odd = (middle(i, j) - middle(j, i)) / (2 * (values(j) + values(i)));
          x(i, j) = even + odd, x(j, i) = -x(i, j);
          y(i, j) = even - odd, y(j, i) = -y(i, j);
        }
      if (tape->pass().curvatures) x += x * x / 2, y += y * y / 2;
      u += u * x, v += v * y;
    }
  }
};

// `is_jacobi` says that the slopes of Eigen's own vectors keep them orthogonal, so that they can be refined.
template <class Self, class Svd, class M, bool is_jacobi>
class GuardedSvd : public Svd {
  using T = RealUnder<M>;
  using Matrix = typename ThinSvd<T>::Matrix;
  static_assert(VarLike<typename M::Scalar>,
                "pullback: a complex SVD has no derivative here; write it in real blocks.");

 public:
  using MatrixType = M;
  GuardedSvd() = default;
  template <std::convertible_to<unsigned>... Options>
  GuardedSvd(Index rows, Index cols, Options... options) : Svd(rows, cols, unsigned(options)...) {}
  template <class Input, std::convertible_to<unsigned>... Options>
  explicit GuardedSvd(const Eigen::EigenBase<Input>& a, Options... options) {
    compute(a, options...);
  }

  template <class Input, std::convertible_to<unsigned>... Options>
  Self& compute(const Eigen::EigenBase<Input>& input, Options... options) {
    const Unguarded<M> given = input.derived();
    const Matrix a = given;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Eigen 5 wants the options as template arguments.
    Svd::compute(given, unsigned(options)...);
#pragma GCC diagnostic pop
    const Index n = this->m_singularValues.size();
    if (this->info() != Eigen::Success || n == 0) return static_cast<Self&>(*this);
    if (is_jacobi && this->computeU() && this->computeV())
      thin_ = {this->m_matrixU.leftCols(n), this->m_matrixV.leftCols(n), {}, values_of(this->m_singularValues)};
    else thin_.compute(a);
    thin_.refine(a);
    for (Index i = 0; i < n; ++i) hand_over(i, joint_key(thin_.middle.col(i)));
    return static_cast<Self&>(*this);
  }

  // It needs no single vector, and so is right among equal singular values too.
  template <class Rhs>
  auto solve(const Eigen::MatrixBase<Rhs>& b) const {
    const Index rank = this->rank();
    const Matrix c = thin_.u.leftCols(rank).transpose() * b;
    Matrix y = Matrix::Zero(rank, b.cols());
    for (int round = 0; round < 3; ++round)
      y += Matrix(thin_.values.head(rank).cwiseInverse().asDiagonal() *
                  Matrix(c - thin_.middle.topLeftCorner(rank, rank) * y));
    return Eigen::Matrix<Var<T>, M::ColsAtCompileTime, Rhs::ColsAtCompileTime>(thin_.v.leftCols(rank) * y);
  }

 private:
  void hand_over(Index i, VarKey active) {
    const bool is_repeated =
        (i > 0 && thin_.are_equal(i - 1, i)) || (i + 1 < thin_.values.size() && thin_.are_equal(i, i + 1));
    const auto give = [&](auto to, const auto& from) {
      to = from;
      if (is_repeated)
        leave_hole(to, active,
                   "singular values are repeated, and have no slopes apart; write solve(), or pb::polar for u v^T");
    };
    const auto turn = [i](const auto& own, const Matrix& thin) {
      return values_of(own.col(i)).cwiseProduct(values_of(thin.col(i))).sum() < 0 ? T(-1) : T(1);
    };
    const T sign = this->computeU()   ? turn(this->m_matrixU, thin_.u)
                   : this->computeV() ? turn(this->m_matrixV, thin_.v)
                                      : 1;
    if (this->computeU()) give(this->m_matrixU.col(i), sign * thin_.u.col(i));
    if (this->computeV()) give(this->m_matrixV.col(i), sign * thin_.v.col(i));
    give(this->m_singularValues.segment(i, 1), thin_.middle.col(i).segment(i, 1));
  }

  ThinSvd<T> thin_;
};

}  // namespace pullback::detail

namespace Eigen {

template <pullback::detail::Guarded M, int Options>
class JacobiSVD<M, Options>
    : public pullback::detail::GuardedSvd<JacobiSVD<M, Options>, JacobiSVD<pullback::detail::Unguarded<M>, Options>, M,
                                          true> {
 public:
  using JacobiSVD::GuardedSvd::GuardedSvd;
};

#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
template <pullback::detail::Guarded M, int Options>
class BDCSVD<M, Options>
    : public pullback::detail::GuardedSvd<BDCSVD<M, Options>, BDCSVD<pullback::detail::Unguarded<M>, Options>, M,
                                          false> {
#else
template <pullback::detail::Guarded M>
class BDCSVD<M> : public pullback::detail::GuardedSvd<BDCSVD<M>, BDCSVD<pullback::detail::Unguarded<M>>, M, false> {
#endif
 public:
  using BDCSVD::GuardedSvd::GuardedSvd;
};

}  // namespace Eigen
