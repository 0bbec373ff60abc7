// The product of batches of matrices.
#pragma once

#include "pullback/ops/linalg/matrix.hpp"

namespace pullback {
namespace detail {

// Sums over the batch axes that its result lacks or has at size 1. So each cotangent is one more such product, and
// that of a shared matrix never exists at the size of the batch.
struct BatchProduct : KernelOp<trait::costly | trait::chooses_order> {
  static constexpr const char* name = "batch_matmul";
  static constexpr bool any_order = true;
  static constexpr Order order(auto /*a*/, auto /*b*/) { return Order::row_major; }
  template <class Context>
  static constexpr void run(Context& context, auto c, auto a, auto b) {
    linalg::multiply_all<has_flag<Context>(matrix_flag::guarded)>(context, c, a, b,
                                                                  has_flag<Context>(matrix_flag::negated) ? -1 : 1);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V /*c*/, const Site& in) {
    const bool guarded = (in.attribute & matrix_flag::guarded) != 0;
    const bool negated = (in.attribute & matrix_flag::negated) != 0;
    const V a = in[0].with_mask(guarded);
    const V b = in[1].with_mask(guarded);
    return {{batch_product(g, transposed(b), batch_of(a), negated),
             batch_product(V(transposed(a)), g, batch_of(b), negated)}};
  }
};

// a b or -a b, with these batch axes.
template <Handle V>
constexpr Value batch_product(V a, Value b, const Values& batch, bool negated = false) {
  const Values shape = with_matrix(batch, rows_of(a), columns_of(b));
  if (is_small(a) && is_small(b) && unrolled_size(shape) > 0) return negated ? -V(MatMul::of(a, b)) : MatMul::of(a, b);
  const bool guarded = a.masked || b.masked;
  const std::int64_t flags = (guarded ? matrix_flag::guarded : 0) | (negated ? matrix_flag::negated : 0);
  return add_step<BatchProduct>(a.builder, a.type(), {a, b}, shape, flags).with_mask(guarded);
}

// The form of a product or a solution: an Eigen matrix of that size, or a tensor with the batch axes of both.
// A vector B gives vectors.
template <class A, class B, Type type, int Rows, int Cols>
constexpr auto applied_form() {
  static_assert(B::rank >= 1, "pullback: the second operand must be a vector, a matrix or a tensor, not a scalar.");
  constexpr int rank = A::rank > 2 ? A::rank : 2;
  if constexpr (EigenForm<A> && EigenForm<B>) return form::Dense<type, Kind::matrix, Rows, Cols>{};
  else return form::Tensor<type, (B::rank == 1 ? rank - 1 : B::rank > rank ? B::rank : rank)>{};
}
template <class A, class B, Type type, int Rows, int Cols>
using AppliedForm = decltype(applied_form<A, B, type, Rows, Cols>());

// `compute(b)` on b as matrices, and its result in the form To.
template <class B, class To, Handle V>
constexpr Value on_columns(V b, const auto& compute) {
  if constexpr (To::kind == Kind::tensor && B::rank == 1) {
    const V x = compute(V(reshape_unchecked(V(converted(b, To::type)), {b.extent(0), integer(b.builder, 1)})));
    return reshape_unchecked(x, shape_without(x, std::int64_t(1) << (x.rank() - 1)));
  } else {
    return in_form<To>(V(compute(V(matrices<B>(b, To::type)))));
  }
}

template <class A, class B, class To>
struct BatchMultiplying {
  static constexpr const char* name = "matmul";
  template <Handle V>
  static constexpr Value lower(V left, V right, Handle auto... given) {
    const Values adjoint{given..., flag(left, false), flag(left, false)};
    const V a = adjoint_if(V(matrices<A>(left, To::type)), V(adjoint[0]));
    return on_columns<B, To>(right, [&](V b) {
      b = To::kind == Kind::tensor && B::rank == 1 ? conjugated_if(b, V(adjoint[1])) : adjoint_if(b, V(adjoint[1]));
      b = conform(b, with_matrix(batch_of(b), columns_of(a), columns_of(b)));
      if constexpr (A::rank == 2 && B::rank == 2) return MatMul::of(a, b);
      else return batch_product(a, b, joint_batch(a, b));
    });
  }
};

// A fixed extent survives a flag only if it is that of a square.
template <class F>
constexpr int flagged_extent(bool flagged, int extent) {
  return flagged && F::rows != F::cols ? dynamic : extent;
}

}  // namespace detail

// a b on the last two axes; the others broadcast. b may be a vector. The flags are `adjoint_a` and `adjoint_b`.
template <detail::Operand A, detail::Operand B, class... Flag>
  requires(sizeof...(Flag) <= 2 && detail::MatrixFlags<Flag...>)
constexpr auto matmul(const A& a, const B& b, const Flag&... adjoint) {
  using namespace detail;
  using L = FormOf<A>;
  using R = FormOf<B>;
  constexpr int flags = sizeof...(Flag);
  static_assert(EigenForm<L> || L::rank >= 2,
                "pullback: matmul takes a matrix first, or a tensor of rank 2 or more; write pb::dot for vectors.");
  if constexpr (flags == 0 && L::kind == Kind::matrix && R::kind == Kind::matrix && (Traced<A> || Traced<B>)) {
    return a * b;
  } else {
    constexpr Type type = operand_type<Domain::floating, L, R>();
    using To = AppliedForm<L, R, type, flagged_extent<L>(flags > 0, L::rows), flagged_extent<R>(flags > 1, R::cols)>;
    return record<BatchMultiplying<L, R, To>, To>(a, b, adjoint...);
  }
}

}  // namespace pullback
