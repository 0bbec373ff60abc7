// The Cholesky factor, and solves with it.
#pragma once

#include "pullback/ops/linalg/congruence.hpp"

namespace pullback {
namespace detail {

// L with L L^H = A, from A's lower triangle. With P the lower triangle of L^T g, its diagonal halved, the cotangent is
// L^-T P conj(L)^-1, folded onto the triangle (Murray, "Differentiation of the Cholesky decomposition", 2016).
struct Cholesky : KernelOp<trait::costly | trait::pinned | trait::masks> {
  static constexpr const char* name = "cholesky";
  template <class Context>
  static constexpr void run(Context& context, auto l, auto a) {
    linalg::cholesky_all<fixed_order<Context>>(context, l, a);
  }
  static constexpr Value of(Handle auto a) {
    return add_step<Cholesky>(a.builder, a.type(), {a}, a.shape(), order_bits(a));
  }
  template <Handle V>
  static constexpr Value pull(V g, V l, const Site& /*in*/) {
    if (const V d = diagonal_behind(g); d && !is_complex(l.type()) && !is_small(l)) {
      const V halved = d.with_mask(g.masked) * (0.5 * V(take<Diagonal>(l, {}, d.shape())));
      return fold_matrix(V(InverseCongruence::of(l, halved)), linalg::hermitian_from_lower.adjoint());
    }
    const V product = batch_product(V(transposed(l)), fold_matrix(g, linalg::triangle(true, true)), batch_of(l));
    const System<ByTriangle, V> upper{l, flag(l, true), flag(l, true)};
    const V left = upper.solve(fold_matrix(product, {{2, 1, 0}, {}}));
    return fold_matrix(V(upper.solve(conj(V(transposed(left))))), linalg::hermitian_from_lower.adjoint());
  }
};

// The cotangent goes straight to A, in n^2 steps per column, and not through the factor in n^3.
struct ByCholesky {
  static constexpr const char* name = "cholesky_solve";
  static constexpr Traits more_traits = trait::masks;
  template <int N>
  static constexpr void run(auto& context, auto x, auto /*a*/, auto b, auto l, bool transposed) {
    linalg::solve_all_positive<N>(context, x, l, b, transposed);
  }
  static constexpr Value read(Handle auto whole, const Site& /*in*/) {
    return fold_matrix(whole, linalg::hermitian_from_lower.adjoint());
  }
  template <Handle V>
  static constexpr System<ByCholesky, V> system(V a, V transposed) {
    return {a, Cholesky::of(a), transposed};
  }
};

template <class A, class To, bool symmetrises>
struct CholeskyOf {
  static constexpr const char* name = symmetrises ? "cholesky" : "llt";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = square_matrices<A>(x, To::type);
    return in_form<To>(V(Cholesky::of(symmetrises ? V(fold_matrix(a, linalg::hermitian_part)) : a)));
  }
};

template <bool symmetrises, Operand A>
constexpr auto record_cholesky(const A& a) {
  using To = SquareForm<FormOf<A>, factored_type<FormOf<A>>()>;
  return record<CholeskyOf<FormOf<A>, To, symmetrises>, To>(a);
}

}  // namespace detail

// The lower-triangular l with l l^H = (a + a^H) / 2.
template <detail::Operand A>
constexpr auto cholesky(const A& a) {
  return detail::record_cholesky<true>(a);
}

}  // namespace pullback
