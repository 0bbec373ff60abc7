// What makes Var an Eigen scalar that mixes with plain numbers.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>

#include "pullback/tape/complex.hpp"

namespace pullback::detail {

// Four products make one statement.
template <class Sum, class A, class B>
[[gnu::noinline]] Sum dot_product(const A* a, Index a_step, const B* b, Index b_step, Index count) {
  const auto term = [&](Index k) PULLBACK_INLINE_LAMBDA { return a[k * a_step] * b[k * b_step]; };
  Sum sum = term(0);
  Index k = 1;
  for (; k + 4 <= count; k += 4) sum += (term(k) + term(k + 1)) + (term(k + 2) + term(k + 3));
  for (; k < count; ++k) sum += term(k);
  return sum;
}

template <class A, class B>
concept SlopedProduct = VarOperands<A, B> || Symbolic<A> || Symbolic<B>;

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
              a.cols() == 0
                  ? Scalar()
                  : pullback::detail::dot_product<Scalar>(a.data() + i * a.rowStride(), a.colStride(),
                                                          b.data() + j * b.colStride(), b.rowStride(), a.cols()));
  }
};

template <class Lhs, class Rhs>
  requires pullback::detail::SlopedProduct<typename Lhs::Scalar, typename Rhs::Scalar>
struct generic_product_impl<Lhs, Rhs, DenseShape, DenseShape, GemmProduct> : pullback_product<Lhs, Rhs> {};
template <class Lhs, class Rhs>
  requires pullback::detail::SlopedProduct<typename Lhs::Scalar, typename Rhs::Scalar>
struct generic_product_impl<Lhs, Rhs, DenseShape, DenseShape, GemvProduct> : pullback_product<Lhs, Rhs> {};

// The arithmetic that one of Eigen's functors stands for.
template <class Functor>
struct pullback_arithmetic {};
#define PULLBACK_ARITHMETIC(functor, op)                                            \
  template <class A, class B>                                                       \
    requires pullback::detail::VarOperands<A, B>                                    \
  struct pullback_arithmetic<functor<A, B>> {                                       \
    PULLBACK_INLINE static auto of(const auto& a, const auto& b) { return a op b; } \
    using is_known = void;                                                          \
  };
PULLBACK_ARITHMETIC(scalar_sum_op, +)
PULLBACK_ARITHMETIC(scalar_difference_op, -)
PULLBACK_ARITHMETIC(scalar_product_op, *)
PULLBACK_ARITHMETIC(scalar_quotient_op, /)
#undef PULLBACK_ARITHMETIC

// An element of `a + 2 * b - c` is one statement, where Eigen's own evaluator would make a Var of each part.
template <class Functor, class Lhs, class Rhs>
  requires requires { typename pullback_arithmetic<Functor>::is_known; }
struct binary_evaluator<CwiseBinaryOp<Functor, Lhs, Rhs>, IndexBased, IndexBased>
    : evaluator_base<CwiseBinaryOp<Functor, Lhs, Rhs>> {
  using XprType = CwiseBinaryOp<Functor, Lhs, Rhs>;
  using CoeffReturnType = typename XprType::Scalar;
  static constexpr int left = int(evaluator<Lhs>::Flags);
  static constexpr int right = int(evaluator<Rhs>::Flags);
  enum {
    CoeffReadCost =
        int(evaluator<Lhs>::CoeffReadCost) + int(evaluator<Rhs>::CoeffReadCost) + int(functor_traits<Functor>::Cost),
    Flags = (left & int(RowMajorBit)) | ((left | right) & int(HereditaryBits) & ~int(RowMajorBit)) |
            (((left ^ right) & int(RowMajorBit)) == 0 ? left & right & int(LinearAccessBit) : 0),
    Alignment = 0
  };

  EIGEN_STRONG_INLINE explicit binary_evaluator(const XprType& x) : lhs_(x.lhs()), rhs_(x.rhs()) {}

  EIGEN_STRONG_INLINE CoeffReturnType coeff(Index row, Index col) const { return pending(row, col); }
  EIGEN_STRONG_INLINE CoeffReturnType coeff(Index index) const { return pending(index); }
  template <class... At>
  PULLBACK_INLINE auto pending(At... at) const {
    return pullback_arithmetic<Functor>::of(part(lhs_, at...), part(rhs_, at...));
  }

 private:
  PULLBACK_INLINE static auto part(const auto& operand, auto... at) {
    if constexpr (requires { operand.pending(at...); }) return operand.pending(at...);
    else return operand.coeff(at...);
  }

  evaluator<Lhs> lhs_;
  evaluator<Rhs> rhs_;
};

}  // namespace internal
}  // namespace Eigen
