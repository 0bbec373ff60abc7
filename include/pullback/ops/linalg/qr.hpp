// The QR decomposition, and least squares by it or by the pseudo-inverse, with Eigen's spellings for them.
#pragma once

#include "pullback/ops/linalg/solve.hpp"
#include "pullback/ops/linalg/svd.hpp"

namespace pullback {
namespace detail {

// q in a = q r, for an a that is not wide; r is then a product like any other. The cotangent is (g - q m) r^-T, where m
// is symmetric with the lower triangle of g^T q. The attribute asks for full rank.
struct OrthogonalFactor : KernelOp<trait::costly | trait::pinned> {
  static constexpr const char* name = "qr";
  template <class T, int Rank>
  static void run(auto& context, View<T, Rank> q, View<T, Rank> a, Index columns) {
    const bool needs_full_rank = context.attribute != 0;
    const auto kernel = [=](const auto&... x) { return linalg::orthogonal_factor(x..., needs_full_rank); };
    linalg::for_each_matrix(context, a, (a.extent[Rank - 2] + 1) * (columns + 1), kernel, q);
  }
  template <Handle V>
  static constexpr System<ByTriangle, V> triangle(V q, V a) {
    return {chain(V(transposed(q)), a), flag(q, false), flag(q, false)};
  }
  template <Handle V>
  static constexpr Value pull(V g, V q, const Site& in) {
    const V m = fold_matrix(V(chain(V(transposed(g)), q)), linalg::hermitian_from_lower);
    return transposed(V(triangle(q, V(in[0])).solve(transposed(g - V(chain(q, m))))));
  }
};

template <class A>
struct QrOf {
  static constexpr const char* name = "qr";
  using Left = FactorForm<A, A::rows, shorter_size<A>>;
  using Right = FactorForm<A, shorter_size<A>, A::cols>;
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = matrices<A>(x, Left::type);
    const V k = shorter_side(a);
    const Values shape = with_matrix(batch_of(a), rows_of(a), k);
    const V first = k == columns_of(a) ? a : take<Slice>(a, starts_at(a, -1, a.rank()), shape);
    const V q = add_step<OrthogonalFactor>(a.builder, a.type(), {first, k}, shape);
    const V r = fold_matrix(V(chain(V(transposed(q)), a)), linalg::triangle(false, true));
    return bundle(a.builder, {in_form<Left>(q), in_form<Right>(r)});
  }
};

template <class A, class B, class To, bool by_qr>
struct LeastSquaresOf {
  static constexpr const char* name = by_qr ? "qr solve" : "lstsq";
  template <Handle V>
  static constexpr Value lower(V left, V right) {
    const V a = matrices<A>(left, To::type);
    return on_columns<B, To>(right, [&](V b) {
      b = conform(b, with_matrix(batch_of(b), rows_of(a), columns_of(b)));
      if constexpr (!by_qr) return batch_product(V(PseudoInverse::of(a)), b, joint_batch(a, b));
      const V q = add_step<OrthogonalFactor>(a.builder, a.type(), {a, NotWide::of(a)}, a.shape(), 1);
      return OrthogonalFactor::triangle(q, a).solve(batch_product(V(transposed(q)), b, joint_batch(a, b)));
    });
  }
};

template <bool by_qr, Operand A, Operand B>
constexpr auto record_least_squares(const A& a, const B& b) {
  using L = FormOf<A>;
  using R = FormOf<B>;
  demand<!EigenForm<L> || !EigenForm<R> || sizes_fit(L::rows, R::rows), Mistake::right_side_rows, L, R>();
  using To = AppliedForm<L, R, (real_matrix_type<L>(), operand_type<Domain::real, L, R>()), L::cols, R::cols>;
  return record<LeastSquaresOf<L, R, To, by_qr>, To>(a, b);
}

}  // namespace detail

// The tuple (q, r) with a = q r, thin. The diagonal of r is not negative.
template <detail::Operand A>
constexpr auto qr(const A& a) {
  using Recipe = detail::QrOf<detail::FormOf<A>>;
  return detail::RecordingSeveral<Recipe, typename Recipe::Left, typename Recipe::Right>{}(a);
}

// The shortest x among those that minimise |a x - b|, for an a of any shape and rank.
constexpr auto lstsq(const detail::Operand auto& a, const detail::Operand auto& b) {
  return detail::record_least_squares<false>(a, b);
}

// For a matrix of full column rank, on which pivoting changes no solution.
template <Traced A>
struct Qr {
  A matrix;

  constexpr auto solve(const detail::Operand auto& b) const { return detail::record_least_squares<true>(matrix, b); }
  void householderQ() const {
    static_assert(detail::refused<A>, "pullback: Eigen's reflections have no derivative here; write pb::qr(a).");
  }
  void matrixQR() const { householderQ(); }
};

template <Traced A>
struct CompleteOrthogonal {
  A matrix;

  constexpr auto solve(const detail::Operand auto& b) const { return pullback::lstsq(matrix, b); }
  constexpr auto pseudoInverse() const { return pullback::pinv(matrix); }
};

template <Traced A>
struct SingularValues : CompleteOrthogonal<A> {
  constexpr auto matrixU() const { return std::get<0>(pullback::svd(this->matrix)); }
  constexpr auto singularValues() const { return std::get<1>(pullback::svd(this->matrix)); }
  constexpr auto matrixV() const { return std::get<2>(pullback::svd(this->matrix)); }
};

namespace detail {

// The matrix, which must be square on each side for which Eigen's options, input 1, ask for all the vectors.
template <class A>
struct WithSvdOptions {
  static constexpr const char* name = "jacobiSvd, whose vectors are thin";
  template <Handle V>
  static constexpr Value lower(V x, V options) {
    const V a = matrices<A>(x, A::type);
    const auto check = [&](int full, V side, int axis) {
      const V bit = map<Quotient<false>>(V(converted(options, Type::i64)), V(integer(x.builder, full)));
      const V wanted = equal(V(map<Quotient<true>>(bit, V(integer(x.builder, 2)))), 1);
      same_size(V(where(wanted, shorter_side(a), side)), side, 0, axis);
    };
    check(Eigen::ComputeFullU, rows_of(a), 0), check(Eigen::ComputeFullV, columns_of(a), 1);
    return x;
  }
};

namespace form {

#define PULLBACK_DECOMPOSITION(name, Result) \
  template <Traced A>                        \
  constexpr Result<A> name(const A& a) {     \
    return {a};                              \
  }
PULLBACK_DECOMPOSITION(householderQr, Qr)
PULLBACK_DECOMPOSITION(colPivHouseholderQr, Qr)
PULLBACK_DECOMPOSITION(fullPivHouseholderQr, Qr)
PULLBACK_DECOMPOSITION(completeOrthogonalDecomposition, CompleteOrthogonal)
#undef PULLBACK_DECOMPOSITION

template <int Options = 0, Traced A, std::convertible_to<int> Flags = int>
constexpr auto jacobiSvd(const A& a, Flags options = Options) {
  const auto checked = record<WithSvdOptions<FormOf<A>>, FormOf<A>>(a, int(options));
  return pullback::SingularValues<std::remove_const_t<decltype(checked)>>{{checked}};
}
template <int Options = 0, Traced A, std::convertible_to<int> Flags = int>
constexpr auto bdcSvd(const A& a, Flags options = Options) {
  return jacobiSvd(a, options);
}

}  // namespace form
}  // namespace detail
}  // namespace pullback
