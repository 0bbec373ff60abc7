// What `.ldlt()` gives: solves that take semidefinite matrices, and the diagonal factor.
#pragma once

#include "pullback/kernels/linalg/ldlt.hpp"
#include "pullback/ops/indexed/gather.hpp"
#include "pullback/ops/linalg/solve.hpp"

namespace pullback::detail {

// Pivoted LU, which unlike L D L^H with diagonal pivots is stable for every indefinite matrix. A singular one is solved
// as Eigen does, and its derivatives keep the same pivots zero.
struct ByHermitian {
  static constexpr const char* name = "ldlt";
  static constexpr Traits more_traits = 0;
  template <int N>
  static constexpr void run(auto& context, auto x, auto a, auto b, auto factors, bool transposed) {
    linalg::solve_all<N>(context, x, a, factors, b, {.transpose = transposed, .lenient = true});
    const auto mend = [&](const auto&... stack) { return linalg::solve_singular(context.scratchpad(), stack...); };
    linalg::for_each_stack(context.label, mend, x, transposed ? linalg::transposed(a) : a, b);
  }
  static constexpr Value read(Value whole, const Site& /*in*/) { return whole; }
  // The matrix that a's lower triangle stands for.
  template <Handle V>
  static constexpr System<ByHermitian, V> system(V a, V transposed) {
    const V whole = fold_matrix(a, linalg::hermitian_from_lower);
    return {whole, lu_factors(whole), transposed};
  }
};

struct PivotOrder : KernelOp<trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "pivot_order";
  static constexpr void run(auto& /*context*/, View<Index, 1> order, auto a) { linalg::order_pivots(order.data, a); }
};

// L and D of a symmetric matrix, without pivoting, in one matrix. With M = L^-1 dA L^-T, dD is M's diagonal and dL is
// L times M's strict lower triangle over D.
struct LdlFactors : KernelOp<trait::costly> {
  static constexpr const char* name = "ldl";
  static constexpr void run(auto& /*context*/, auto f, auto a) { copy_array(f, a), linalg::factor_ldl(f); }
  template <Handle V>
  static constexpr Value pull(V g, V f, const Site& /*in*/) {
    const auto below = [](V x) -> V { return fold_matrix(x, linalg::triangle(true, false)); };
    const auto diagonal_of = [](V x) -> V { return take<Diagonal>(x, {}, {x.extent(0)}); };
    const V d = diagonal_of(f);
    const V inverses = where(V(equal(d, 0)), 0, 1 / V(where(V(equal(d, 0)), 1, d)));
    const V turned = below(V(matmul(V(transposed(below(f))), below(g)))) + below(g);
    const V middle = put<Diagonal>(diagonal_of(g), turned * V(broadcast(inverses, f.shape(), 1)), {});
    const System<ByTriangle, V> upper{f, flag(f, true), flag(f, true), matrix_flag::unit};
    return transposed(V(upper.solve(transposed(V(upper.solve(middle))))));
  }
};

template <class A, Type type>
struct PivotsOf {
  static constexpr const char* name = "ldlt";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = fold_matrix(V(square_matrices<A>(x, type)), linalg::hermitian_from_lower);
    const V order = add_step<PivotOrder>(a.builder, Type::i64, {a}, {a.extent(0)});
    const V pivoted = gather_slices(V(gather_slices(a, order, 0)), order, 1);
    return take<Diagonal>(V(add_step<LdlFactors>(a.builder, type, {pivoted}, a.shape())), {}, {a.extent(0)});
  }
};

}  // namespace pullback::detail
