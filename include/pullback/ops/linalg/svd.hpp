// The singular value decomposition and the pseudo-inverse. That has a rule of its own, which needs no single vector and
// so holds at repeated singular values.
#pragma once

#include "pullback/kernels/linalg/svd.hpp"
#include "pullback/ops/linalg/eigh.hpp"
#include "pullback/ops/linalg/symmetric.hpp"

namespace pullback {
namespace detail {

template <class T, int Rank>
void on_singular_factors(auto& context, const View<T, Rank>& a, const auto& kernel, const auto&... results) {
  const Index count = linalg::OneSidedJacobi<T>::scratch_size(a.extent[Rank - 2], a.extent[Rank - 1]);
  linalg::for_each_matrix(context, a, count, kernel, results...);
}

template <Handle V>
constexpr Value shorter_side(V a) {
  return where(V(less(V(rows_of(a)), columns_of(a))), rows_of(a), columns_of(a));
}

// `term(x)`, for the part x of g that the orthonormal columns of q miss. They miss nothing if q is square, and then
// this is absent, or zero where only the run finds that out.
template <Handle V>
constexpr Value beyond_columns(V q, V g, const auto& term) {
  if (rows_of(q) == columns_of(q)) return {};
  const V rest = term(g - V(chain(q, V(chain(V(transposed(q)), g)))));
  return where(V(greater(V(rows_of(q)), columns_of(q))), rest, 0).with_mask(g.masked);
}

// The results are s, u and v. With p = u^T gu and q = v^T gv, the turns that u and v make together are divided by the
// gaps between singular values, as for `Eigh`, and those against each other by their sums.
struct Svd : KernelOp<trait::costly | trait::pinned | trait::multiple | trait::audited> {
  static constexpr const char* name = "svd";
  static void run(auto& context, auto s, auto u, auto v, auto a) {
    on_singular_factors(
        context, a, [](const auto&... x) { return linalg::singular_factors(x...); }, linalg::as_columns(s), u, v);
  }
  template <Handle V>
  static constexpr Value pull(const V* g, const V* y, const Site& /*in*/) {
    const V s = y[0];
    const V u = y[1];
    const V v = y[2];
    const Values square = with_matrix(batch_of(u), columns_of(u), columns_of(u));
    const V p = g[1] ? chain(V(transposed(u)), g[1]) : zeros(s, square);
    const V q = g[2] ? chain(V(transposed(v)), g[2]) : zeros(s, square);
    check_ties(g, 3, s, V(-s), p + q);
    V left = g[0] ? V(in_each_row(g[0], u.shape())) * u : Value{};
    if (g[1] || g[2]) {
      const auto skew = [](V x) { return V(x - V(transposed(x))) * 0.5; };
      const V gaps = add_step<InverseGaps>(s.builder, s.type(), {-s}, square);
      const V sums = V(in_each_row(s, square)) + V(in_each_column(s, square));
      left = sum_of_present(left, V(chain(u, V(quotient_unless_zero(skew(p - q), sums)) - skew(p + q) * gaps)));
    }
    const auto over_values = [s](V x) { return quotient_unless_zero(x, in_each_row(s, x.shape())); };
    if (g[1]) left = sum_of_present(left, V(beyond_columns(u, g[1], over_values)));
    const V right = g[2] ? beyond_columns(v, g[2], over_values) : Value{};
    return sum_of_present(V(chain(left, V(transposed(v)))), V(right ? chain(u, V(transposed(right))) : Value{}));
  }
};

// The number of columns of a matrix, which must not exceed that of its rows.
struct NotWide : CheckOp<trait::shape_check> {
  static constexpr const char* name = "not_wide";
  static constexpr void run(auto& context, Index& y, Index rows, Index columns) {
    if (rows < columns)
      fail<ShapeError>(context.label, "the matrix is %td by %td, and needs at least as many rows as columns", rows,
                       columns);
    y = columns;
  }
  static constexpr Value of(Handle auto a) {
    if (shorter_side(a) == columns_of(a)) return columns_of(a);
    return add_step<NotWide>(a.builder, Type::i64, {rows_of(a), columns_of(a)});
  }
};

// Its rule holds the rank fixed (Golub and Pereyra, "The differentiation of pseudo-inverses", 1973). No product in it
// is square in the longer side unless the matrix is wide.
struct PseudoInverse : KernelOp<trait::costly | trait::pinned> {
  static constexpr const char* name = "pinv";
  static void run(auto& context, auto y, auto a) {
    on_singular_factors(context, a, [](const auto&... x) { return linalg::pseudo_inverse(x...); }, y);
  }
  static constexpr Value of(Handle auto a) {
    return add_step<PseudoInverse>(a.builder, a.type(), {a}, with_matrix(batch_of(a), columns_of(a), rows_of(a)));
  }
  template <Handle V>
  static constexpr Value pull(V g, V p, const Site& in) {
    const V a = in[0];
    const V pt = transposed(p);
    const V gt = transposed(g);
    const V seen = chain(p, gt);
    const V outside = gt - V(chain(a, seen));
    const V unseen = seen - V(chain(seen, V(chain(p, a))));
    return V(chain(outside, V(chain(p, pt)))) + V(chain(pt, unseen - V(transposed(seen))));
  }
};

// A's batch, with matrices or column vectors of these sizes.
template <class A, int Rows, int Cols>
using FactorForm = std::conditional_t<A::kind == Kind::tensor, form::Tensor<real_matrix_type<A>(), A::rank>,
                                      form::Dense<real_matrix_type<A>(), Kind::matrix, Rows, Cols>>;
template <class A>
inline constexpr int shorter_size = A::rows < A::cols ? A::rows : A::cols;  // or `dynamic`, which is below all

template <class A>
struct SvdOf {
  static constexpr const char* name = "svd";
  using Left = FactorForm<A, A::rows, shorter_size<A>>;
  using Right = FactorForm<A, A::cols, shorter_size<A>>;
  using Middle =
      std::conditional_t<EigenForm<A>, FactorForm<A, shorter_size<A>, 1>, form::Tensor<Left::type, A::rank - 1>>;
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = matrices<A>(x, Left::type);
    const V k = shorter_side(a);
    Values values = batch_of(a);
    values.push(k);
    const V all = add_step<Svd>(a.builder, Type::none, {a});
    const V s = add_result(all, 0, a.type(), values);
    const V u = add_result(all, 1, a.type(), with_matrix(batch_of(a), rows_of(a), k));
    const V v = add_result(all, 2, a.type(), with_matrix(batch_of(a), columns_of(a), k));
    return bundle(a.builder, {in_form<Left>(u), s, in_form<Right>(v)});
  }
};

template <class A>
struct PinvOf {
  static constexpr const char* name = "pinv";
  using To = FactorForm<A, A::cols, A::rows>;
  template <Handle V>
  static constexpr Value lower(V x) {
    return in_form<To>(V(PseudoInverse::of(V(matrices<A>(x, To::type)))));
  }
};

}  // namespace detail

// The tuple (u, s, v) with a = u diag(s) v^T, thin. The values descend, and each column of v has its largest entry
// positive.
template <detail::Operand A>
constexpr auto svd(const A& a) {
  using Recipe = detail::SvdOf<detail::FormOf<A>>;
  return detail::RecordingSeveral<Recipe, typename Recipe::Left, typename Recipe::Middle, typename Recipe::Right>{}(a);
}

// Moore and Penrose's inverse.
template <detail::Operand A>
constexpr auto pinv(const A& a) {
  using Recipe = detail::PinvOf<detail::FormOf<A>>;
  return detail::record<Recipe, typename Recipe::To>(a);
}

}  // namespace pullback
