// The eigendecomposition of a symmetric or Hermitian matrix.
#pragma once

#include "pullback/ops/linalg/determinant.hpp"
#include "pullback/ops/noticed.hpp"
#include "pullback/program/activity.hpp"

namespace pullback {
namespace detail {

// F(i, j) = 1 / (w[j] - w[i]), and 0 where the two eigenvalues are equal to within rounding.
struct InverseGaps : KernelOp<> {
  static constexpr const char* name = "inverse_gaps";
  static constexpr void run(auto& /*context*/, auto f, auto w) {
    linalg::for_all_stacks([](const auto&... s) { linalg::inverse_gaps(s...); }, f, linalg::as_columns(w));
  }
  template <Handle V>
  static constexpr Value pull(V g, V f, const Site& /*in*/) {
    const V terms = g * f * f;
    return V(sum(terms, 1 << (f.rank() - 1))) - V(sum(terms, 1 << (f.rank() - 2)));
  }
};

// In each column, 1 / v at the entry v that `Eigh` made real and positive, and 0 elsewhere.
struct InverseAnchors : KernelOp<> {
  static constexpr const char* name = "inverse_anchors";
  static constexpr void run(auto& /*context*/, auto y, auto v) {
    linalg::for_all_stacks([](const auto&... s) { linalg::inverse_anchors(s...); }, y, v);
  }
  static constexpr auto pull(auto g, auto y, const auto& /*in*/) { return -(g * y * y); }
};

// Throws where the function tells repeated eigenvalues, or their eigenvectors, apart. Its inputs are the eigenvalues,
// their cotangent, V^T gV, and where a value and a vector may meet as in V f(w) V^T. The attribute says
// that they are singular values.
struct TiesAreAlike : CheckOp<> {
  static constexpr const char* name = "ties_are_alike";
  static void run(auto& context, Index& y, auto w, auto gw, auto turns, auto meets) {
    y = 0;
    linalg::for_all_stacks([&](const auto&... s) { y += Index(!linalg::ties_are_alike(s...)); }, turns,
                           linalg::as_columns(w), linalg::as_columns(gw), linalg::as_columns(meets));
    if (y != 0 && context.attribute != 0)
      fail<NumericError>(context.label,
                         "singular values are repeated, and this derivative does not follow from their vectors; write "
                         "pb::polar, pb::lstsq or pb::spectral, or treat repeated ones alike");
    if (y != 0)
      fail<NumericError>(context.label,
                         "eigenvalues are repeated, and this derivative does not follow from their vectors; for a "
                         "matrix function write pb::spectral, pb::sqrtm or pb::logm, or treat repeated ones alike");
  }
};

// Adds that check. `g` has the cotangent of the values w, and then those of one or two sets of vectors.
template <Handle V>
constexpr void check_ties(const V* g, int count, V w, V ascending, V turns) {
  const auto is_probe = [](V x) { return x && (x.template is<Elements>() ? x.input(0) : x).template is<Variable>(); };
  if (is_probe(g[0]) && is_probe(g[1])) return;  // Forward mode is audited as a whole.
  V meets = zeros_like(w);
  for (int k = 1; k < count; ++k) {
    // Out of a loop or a branch, the way from w to gV cannot be seen.
    if (!g[0] || !g[k] || (w.builder->scope == 0 && !Activity(w.builder, {w})[g[k].id])) continue;
    const V columns = sum(V(converted(V(noticed(g[k])), w.type())), 1 << (turns.rank() - 2));
    meets = meets + V(where(V(noticed(g[0])), columns, 0));
  }
  add_step<TiesAreAlike>(w.builder, Type::i64, {ascending, g[0] ? g[0] : zeros_like(w), turns, meets}, {}, count - 2);
}

// For a Hermitian input the cotangent is conj(V) (diag(gw) + F * (V^T gV)) V^T (Giles, "Collected matrix derivative
// results", 2008). Between equal eigenvalues F is 0: their eigenvectors move together, and do not turn among
// themselves.
struct Eigh : KernelOp<trait::costly | trait::pinned | trait::multiple | trait::audited> {
  static constexpr const char* name = "eigh";
  static void run(auto& context, auto values, auto vectors, auto a) { linalg::eigh_all(context, values, vectors, a); }
  template <Handle V>
  static constexpr Value pull(const V* g, const V* y, const Site& /*in*/) {
    const V v = y[1];
    const Values batch = batch_of(v);
    V left = g[0] ? V(down_columns(V(converted(g[0], v.type())), v)) * V(conj(v)) : Value{};
    const V seen = g[1] ? batch_product(V(transposed(v)), with_phase(g[1], v), batch) : zeros_like(v);
    check_ties(g, 2, y[0], y[0], seen);
    if (g[1]) {
      const V gaps = converted(V(add_step<InverseGaps>(v.builder, y[0].type(), {y[0]}, v.shape())), v.type());
      const V turns = seen * gaps;
      const V moved = batch_product(V(conj(v)), turns, batch);
      left = left ? left + moved : moved;
    }
    return batch_product(left, transposed(v), batch);
  }

 private:
  static constexpr Value down_columns(Handle auto row, Value v) {
    return broadcast(row, v.shape(), 1 << (v.rank() - 2));
  }

  // A complex eigenvector also turns by the phase that keeps its anchor real.
  template <Handle V>
  static constexpr Value with_phase(V g, V v) {
    if (!is_complex(v.type())) return g;
    const V along = imag(V(sum(g * v, 1 << (v.rank() - 2))));
    const V turning = map<MakeComplex>(V(constant(along, 0)), along).with_mask(g.masked);
    return g - V(down_columns(turning, v)) * V(add_step<InverseAnchors>(v.builder, v.type(), {v}, v.shape()));
  }
};

template <class A, class Vectors>
struct EighOf {
  static constexpr const char* name = "eigh";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = fold_matrix(V(square_matrices<A>(x, Vectors::type)), linalg::hermitian_part);
    const V both = add_step<Eigh>(a.builder, Type::none, {a});
    const V values = add_result(both, 0, real_of(a.type()), shape_without(a, 1 << (a.rank() - 1)));
    const V vectors = add_result(both, 1, a.type(), a.shape());
    return bundle(a.builder, {values, in_form<Vectors>(vectors)});
  }
};

}  // namespace detail

// The tuple (eigenvalues, eigenvectors) of (a + a^H) / 2. Eigenvalues ascend. Eigenvectors are columns of length 1,
// each with its largest entry real and positive.
template <detail::Operand A>
constexpr auto eigh(const A& a) {
  using namespace detail;
  using F = FormOf<A>;
  using Vectors = SquareForm<F, factored_type<F>()>;
  constexpr Type real_type = real_of(Vectors::type);
  using Eigenvalues = std::conditional_t<EigenForm<F>, form::Dense<real_type, Kind::matrix, Vectors::rows, 1>,
                                         form::Tensor<real_type, F::rank - 1>>;
  return RecordingSeveral<EighOf<F, Vectors>, Eigenvalues, Vectors>{}(a);
}

}  // namespace pullback
