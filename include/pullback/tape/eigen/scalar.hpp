// What makes Var an Eigen scalar that mixes with plain numbers.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>

#include "pullback/tape/complex.hpp"

namespace pullback::detail {

// Four products make one statement.
template <class A, class B>
[[gnu::noinline]] Var<RealIn<A, B>> dot_of_vars(const A* a, Index a_step, const B* b, Index b_step, Index count) {
  const auto term = [&](Index k) PULLBACK_INLINE_LAMBDA { return a[k * a_step] * b[k * b_step]; };
  Var<RealIn<A, B>> sum = term(0);
  Index k = 1;
  for (; k + 4 <= count; k += 4) sum += (term(k) + term(k + 1)) + (term(k + 2) + term(k + 3));
  for (; k < count; ++k) sum += term(k);
  return sum;
}

}  // namespace pullback::detail

namespace Eigen {

template <class T>
struct NumTraits<pullback::Var<T>> : GenericNumTraits<pullback::Var<T>> {
  using Real = pullback::Var<T>;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = T;
  // High costs make Eigen store a subexpression rather than record it twice, and keep it from unrolling.
  enum { RequireInitialization = 1, ReadCost = 2, AddCost = 16, MulCost = 16 };

  static Real dummy_precision() { return NumTraits<T>::dummy_precision(); }
  static int digits10() { return NumTraits<T>::digits10(); }
};
template <class T, int N>
struct NumTraits<pullback::VarExpr<T, N>> : NumTraits<pullback::Var<T>> {};

template <class T, class Op>
struct ScalarBinaryOpTraits<pullback::Var<T>, T, Op> {
  using ReturnType = pullback::Var<T>;
};
template <class T, class Op>
struct ScalarBinaryOpTraits<T, pullback::Var<T>, Op> {
  using ReturnType = pullback::Var<T>;
};

namespace internal {

// `(a * b) * matrix`.
template <class Scalar, class T, int N>
struct promote_scalar_arg<Scalar, pullback::VarExpr<T, N>, false> {
  using type = pullback::Var<T>;
};

// Eigen's blocked products cannot mix scalars, and may use threads, which a tape cannot.
template <class Lhs, class Rhs>
struct pullback_product : generic_product_impl_base<Lhs, Rhs, pullback_product<Lhs, Rhs>> {
  using Scalar = typename Product<Lhs, Rhs>::Scalar;

  template <class Dst>
  static void evalTo(Dst& dst, const Lhs& lhs, const Rhs& rhs) {
    for_each_entry(lhs, rhs, [&](Index i, Index j, const Scalar& sum) { dst.coeffRef(i, j) = sum; });
  }
  template <class Dst>
  static void scaleAndAddTo(Dst& dst, const Lhs& lhs, const Rhs& rhs, const Scalar& alpha) {
    for_each_entry(lhs, rhs, [&](Index i, Index j, const Scalar& sum) { dst.coeffRef(i, j) += alpha * sum; });
  }

 private:
  template <class X>
  static decltype(auto) in_memory(const X& x) {
    if constexpr (pullback::detail::InMemory<X>) return x;
    else return typename X::PlainObject(x);
  }

  static void for_each_entry(const Lhs& lhs, const Rhs& rhs, const auto& visit) {
    const auto& a = in_memory(lhs);
    const auto& b = in_memory(rhs);
    for (Index j = 0; j < b.cols(); ++j)
      for (Index i = 0; i < a.rows(); ++i)
        visit(i, j,
              a.cols() == 0 ? Scalar()
                            : pullback::detail::dot_of_vars(a.data() + i * a.rowStride(), a.colStride(),
                                                            b.data() + j * b.colStride(), b.rowStride(), a.cols()));
  }
};

template <class Lhs, class Rhs>
  requires pullback::detail::VarOperands<typename Lhs::Scalar, typename Rhs::Scalar>
struct generic_product_impl<Lhs, Rhs, DenseShape, DenseShape, GemmProduct> : pullback_product<Lhs, Rhs> {};
template <class Lhs, class Rhs>
  requires pullback::detail::VarOperands<typename Lhs::Scalar, typename Rhs::Scalar>
struct generic_product_impl<Lhs, Rhs, DenseShape, DenseShape, GemvProduct> : pullback_product<Lhs, Rhs> {};

}  // namespace internal
}  // namespace Eigen
