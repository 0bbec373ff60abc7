// Eigen's algorithms that do not take Symbols. Each stops or skips by the values that it meets, so the derivative of
// one path through it can be wrong, and the tape's remedies need those values.
#pragma once

#include <Eigen/Eigenvalues>

#include "pullback/generate/eigen/members.hpp"

namespace Eigen {

#define PULLBACK_REFUSAL(T, what) \
  static_assert(pullback::detail::refused<T>, "pullback: generated code has no " what "; use pb::taped there.");

#define PULLBACK_NO_SCHUR_FORM(Name)                         \
  template <class M>                                         \
    requires pullback::detail::Symbolic<typename M::Scalar>  \
  class Name<M> {                                            \
    PULLBACK_REFUSAL(M, "Schur form, and so no EigenSolver") \
  };
PULLBACK_NO_SCHUR_FORM(RealSchur)
PULLBACK_NO_SCHUR_FORM(ComplexSchur)
PULLBACK_NO_SCHUR_FORM(RealQZ)
#undef PULLBACK_NO_SCHUR_FORM

template <class T>
struct NumTraits<std::complex<pullback::Symbol<T>>> {
  PULLBACK_REFUSAL(T, "complex numbers, and so no matrix functions")
};

template <class Derived>
class IterativeSolverBase;
template <class Derived>
  requires pullback::detail::Symbolic<typename internal::traits<Derived>::MatrixType::Scalar>
class IterativeSolverBase<Derived> {
  PULLBACK_REFUSAL(Derived, "iterative solvers")
};

template <class T, class Int>
class internal::CompressedStorage<pullback::Symbol<T>, Int> {
  PULLBACK_REFUSAL(T, "sparse matrices, and finds the zeros of dense ones by itself")
};
#undef PULLBACK_REFUSAL

}  // namespace Eigen
