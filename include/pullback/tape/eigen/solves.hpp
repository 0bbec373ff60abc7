// Eigen's triangular solves and LU on Vars, which its Cholesky and QR solves rest on too.
#pragma once

#include <Eigen/LU>

#include "pullback/tape/eigen/members.hpp"

namespace pullback::detail {

// By full pivoting down to the last two rows, so that two derivatives are right at any rank.
template <class Matrix>
typename Matrix::Scalar determinant_at_any_rank(Matrix a) {
  typename Matrix::Scalar product = 1;
  Index n = a.rows();
  for (; n > 2; --n) {
    Index row = 0;
    Index col = 0;
    if (values_of(a.topLeftCorner(n, n)).cwiseAbs().maxCoeff(&row, &col) == 0) return 0;
    a.row(row).swap(a.row(n - 1)), a.col(col).swap(a.col(n - 1));
    product *= (row == n - 1) == (col == n - 1) ? a(n - 1, n - 1) * 1 : a(n - 1, n - 1) * -1;
    for (Index i = 0; i + 1 < n; ++i) {
      const typename Matrix::Scalar factor = a(i, n - 1) / a(n - 1, n - 1);
      for (Index j = 0; j + 1 < n; ++j) a(i, j) -= factor * a(n - 1, j);
    }
  }
  if (n < 2) return a(0, 0);
  return product * (a(0, 0) * a(1, 1) - a(0, 1) * a(1, 0));
}

// Eigen's `Lu`, which also keeps the matrix.
template <class Self, class Lu, class Matrix>
class GuardedLu : public Lu {
 public:
  using MatrixType = Matrix;
  using Lu::Lu;
  template <class Input>
  explicit GuardedLu(const Eigen::EigenBase<Input>& a) {
    compute(a);
  }
  template <class Input>
  explicit GuardedLu(Eigen::EigenBase<Input>& a) {
    compute(a);
  }

  template <class Input>
  Self& compute(const Eigen::EigenBase<Input>& a) {
    Lu::compute(std::as_const(matrix_ = a.derived()));
    return static_cast<Self&>(*this);
  }

  typename Matrix::Scalar determinant() const {
    if (matrix_.size() == 0) return 1;
    if constexpr (Symbolic<typename Matrix::Scalar>) {
      return determinant_of_symbols(matrix_, this->matrixLU().diagonal(), Lu::determinant());
    } else {
      const auto pivots = values_of(this->matrixLU().diagonal()).cwiseAbs().eval();
      const bool is_regular = pivots.minCoeff() > RealUnder<Matrix>(1e-4) * pivots.maxCoeff();
      return is_regular ? Lu::determinant() : with_value(determinant_at_any_rank(matrix_), Lu::determinant().value());
    }
  }

 private:
  Matrix matrix_;
};

template <class M>
concept GuardedReal = Sloped<typename M::Scalar> && Guardable<M>;

}  // namespace pullback::detail

namespace Eigen {

#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
#define PULLBACK_LU(Name)                                                                                           \
  template <pullback::detail::GuardedReal M, class Permutation>                                                     \
  class Name<M, Permutation>                                                                                        \
      : public pullback::detail::GuardedLu<Name<M, Permutation>, Name<pullback::detail::Unguarded<M>, Permutation>, \
                                           M> {                                                                     \
   public:                                                                                                          \
    using Name::GuardedLu::GuardedLu;                                                                               \
  };

namespace internal {
template <class Scalar>
  requires pullback::detail::OfVars<Scalar> || pullback::detail::Symbolic<Scalar>
struct is_identically_zero_impl<Scalar> {
  static bool run(const Scalar& x) { return pullback::detail::is_constant_zero(x); }
};
}  // namespace internal
#else
#define PULLBACK_LU(Name)                                                                                \
  template <pullback::detail::GuardedReal M>                                                             \
  class Name<M> : public pullback::detail::GuardedLu<Name<M>, Name<pullback::detail::Unguarded<M>>, M> { \
   public:                                                                                               \
    using Name::GuardedLu::GuardedLu;                                                                    \
  };

// Eigen asks this only before it skips an entry of a right-hand side.
namespace numext {
#define PULLBACK_DETAIL_NEVER_SKIPPED(...)                                   \
  template <>                                                                \
  inline bool not_equal_strict(const __VA_ARGS__& x, const __VA_ARGS__& y) { \
    return pullback::detail::joint_key(x) != 0 || x != y;                    \
  }
PULLBACK_DETAIL_NEVER_SKIPPED(pullback::Var<float>)
PULLBACK_DETAIL_NEVER_SKIPPED(pullback::Var<double>)
PULLBACK_DETAIL_NEVER_SKIPPED(std::complex<pullback::Var<float>>)
PULLBACK_DETAIL_NEVER_SKIPPED(std::complex<pullback::Var<double>>)
}  // namespace numext
#endif
PULLBACK_LU(PartialPivLU)
PULLBACK_LU(FullPivLU)
#undef PULLBACK_LU

}  // namespace Eigen
