// What the functions of symmetric matrices share: eigenvectors without a rule, and Lyapunov's equation, whose solution
// divides by sums of eigenvalues and so is smooth where they repeat.
#pragma once

#include "pullback/kernels/linalg/qr.hpp"
#include "pullback/ops/linalg/matmul.hpp"

namespace pullback::detail {

// The product of matrices that have one batch.
template <Handle V>
constexpr Value chain(V a, Handle auto... more) {
  ((a = batch_product(a, more, batch_of(a))), ...);
  return a;
}

// Vectors repeated as the rows of matrices of this shape, or as their columns.
constexpr Value in_each_row(Handle auto w, const Values& shape) { return broadcast(w, shape, 1 << (w.rank() - 1)); }
constexpr Value in_each_column(Handle auto w, const Values& shape) { return broadcast(w, shape, 1 << w.rank()); }

constexpr Value diagonal_matrices(Handle auto w, const Values& shape) { return put<Diagonal>(w, zeros(w, shape), {}); }

// a / b, and 0 where a is: a direction that the cotangent lacks needs no slope.
constexpr Value quotient_unless_zero(Handle auto a, Value b) { return map<GuardedDiv>(a, b).with_mask(a.masked); }

// The base of an op whose value is input 0, which other steps have computed without derivatives.
struct Precomputed : KernelOp<trait::costly> {
  static constexpr void run(auto& /*context*/, auto y, auto value, const auto&... /*for_the_rule*/) {
    copy_array(y, value);
  }
};

enum class Definiteness : std::uint8_t { any, semidefinite, definite };

// Eigenvalues and eigenvectors, checked as the attribute says. As for `LuFactors`, the ops that read them have the
// rule.
struct SymmetricFactors : KernelOp<trait::costly | trait::pinned | trait::multiple | trait::no_derivative> {
  static constexpr const char* name = "symmetric_factors";
  template <class T, int Rank>
  static void run(auto& context, View<T, Rank - 1> values, View<T, Rank> vectors, View<T, Rank> a) {
    using namespace linalg;
    if (a.size() == 0) return;
    eigh_all(context, values, vectors, a);
    const auto wanted = Definiteness(context.attribute);
    const auto check = [wanted](const Stack<T>& w, const Stack<T>& given) {
      Refusal refusal;
      for (Index k = 0; k < w.extent[0] && !refusal; ++k) {
        double top = 0;
        refusal = measure_entries(item(given, k), top);
        if (wanted == Definiteness::definite && w(k, 0, 0) <= 0)
          refusal = {"is not positive definite: eigenvalue %td is %g", k, 0, w(k, 0, 0)};
        if (wanted == Definiteness::semidefinite && w(k, 0, 0) < -tie_tolerance(w, k))
          refusal = {"is not positive definite or semidefinite: eigenvalue %td is %g", k, 0, w(k, 0, 0)};
        for (Index i = 0; wanted != Definiteness::any && i < w.extent[1] && w(k, i, 0) < 0; ++i) w(k, i, 0) = 0;
        refusal.item = k;
      }
      return refusal;
    };
    for_each_stack(context.label, check, as_columns(values), a);
  }
};

// The eigenvalues w and eigenvectors v of symmetric matrices.
template <Handle V>
struct Eigenbasis {
  V w, v;

  static constexpr Eigenbasis of(V a, Definiteness wanted = Definiteness::any) {
    const V both = add_step<SymmetricFactors>(a.builder, Type::none, {a}, {}, int(wanted));
    const V values = add_result(both, 0, a.type(), shape_without(a, 1 << (a.rank() - 1)));
    return {values, add_result(both, 1, a.type(), a.shape())};
  }
  constexpr V into(V x) const { return chain(V(transposed(v)), x, v); }
  constexpr V out_of(V x) const { return chain(v, x, V(transposed(v))); }
  // The symmetric matrix with these eigenvalues instead.
  constexpr V with_values(V values) const {
    return fold_matrix(V(chain(V(v * V(in_each_row(values, v.shape()))), V(transposed(v)))), linalg::hermitian_part);
  }
};

// x with s x + x s = c, or with c - c^T on the right if `skew`. The inputs after x are c, s and the basis of s.
template <bool skew>
struct Lyapunov : Precomputed {
  static constexpr const char* name = "lyapunov";
  template <Handle V>
  static constexpr Value of(V c, V s, const Eigenbasis<V>& basis) {
    V turned = basis.into(V(stop_gradient(c)).with_mask(c.masked));
    if (skew) turned = turned - V(transposed(turned));
    const V sums = V(in_each_row(basis.w, s.shape())) + V(in_each_column(basis.w, s.shape()));
    const V x = basis.out_of(quotient_unless_zero(turned, sums));
    return add_step<Lyapunov>(c.builder, c.type(), {x, c, s, basis.w, basis.v}, s.shape()).with_mask(c.masked);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V x, const Site& in) {
    const V y = of(g, V(in[2]), {in[3], in[4]});
    if (!in.active[2]) return {{{}, y}};
    const V turned = transposed(x);
    return {{{}, y, (V(chain(y, turned)) + V(chain(turned, y))) * (skew ? -0.5 : -1.0)}};
  }
};

template <class A>
constexpr Type real_matrix_type() {
  static_assert(EigenForm<A> || A::rank >= 2,
                "pullback: this op takes a matrix, or a tensor whose last two axes are one.");
  return operand_type<Domain::real, A>();
}
template <class A>
using RealSquareForm = SquareForm<A, (factored_type<A>(), real_matrix_type<A>())>;

}  // namespace pullback::detail
