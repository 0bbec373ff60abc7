// Eigen's operators and members on sparse matrices. They are the named ops of sparse.hpp and combine.hpp in disguise.
#pragma once

#include "pullback/ops/diagonal.hpp"
#include "pullback/ops/sparse/combine.hpp"
#include "pullback/ops/sparse/eigen.hpp"

namespace pullback {
namespace detail {

// Between two of Eigen's own types, an operator is Eigen's.
template <class T>
concept Ours = Traced<T> || (SparseOperand<T> && !EigenSparse<T>);
template <class S, class X>
concept SparseWithDense = SparseOperand<S> && Operand<X> && (Ours<S> || Ours<X>);
template <class A, class B>
concept SparseWithSparse = SparseOperand<A> && SparseOperand<B> && (Ours<A> || Ours<B>);

template <SparseOperand S>
constexpr void require_matrix() {
  static_assert(SparseOf<S>::rank == 2,
                "pullback: this takes a sparse matrix; write a named op such as pb::sparse_dense_mul for other ranks.");
}

template <SparseOperand A, SparseOperand B>
constexpr auto with_both(const A& a, const B& b, const auto& use) {
  return std::apply(
      [&](const auto&... x) {
        return std::apply([&](const auto&... y) { return use(x..., y...); }, AsSparse<B>::of(b).parts_);
      },
      AsSparse<A>::of(a).parts_);
}

template <class Combination, SparseOperand A, SparseOperand B>
constexpr auto combine_sparse(const A& a, const B& b) {
  require_matrix<A>(), require_matrix<B>();
  constexpr Type type = operand_type<Domain::numbers, StoredForm<A>, StoredForm<B>>();
  constexpr Type id_type = common_type<FormOf<PartOf<SparseOf<A>, 1>>, FormOf<PartOf<SparseOf<B>, 1>>>();
  using Ids = form::Tensor<id_type, 1>;
  using Size = form::Scalar<Type::i64>;
  using Record = RecordingSeveral<Combining<Combination, type, id_type>, form::Dense<type, Kind::array, dynamic, 1>,
                                  Ids, Ids, Size, Size>;
  return std::apply([]<class... Part>(const Part&... part) { return Sparse<true, Part...>{{part...}}; },
                    with_both(a, b, Record{}));
}

template <bool divide, SparseOperand S>
constexpr auto scale_values(const S& s, const auto& factor) {
  const auto& entries = AsSparse<S>::of(s);
  if constexpr (divide) return entries.with_values(detail::divide(entries.values(), factor));
  else return entries.with_values(elementwise<Times, Domain::numbers>(entries.values(), factor));
}

// An Eigen vector counts as the matrix that it is, and must have the sparse one's shape.
template <class Recipe, class From, class To>
struct AsMatrices {
  static constexpr const char* name = Recipe::name;
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& more) {
    const V y = Recipe::of(s, {conform(V(as_matrix<From>(V(more[0]))), s.shape)});
    return y.rank() == 2 ? from_matrix<To>(y) : y;
  }
};

template <SparseOperand S, Operand X>
constexpr auto add_to_dense(const S& s, const X& x) {
  using F = FormOf<X>;
  using Form = Retyped<F, entry_type<S, Domain::numbers, X>>;
  static_assert(F::rank > 0, "pullback: adding a scalar would make a sparse matrix dense; write S.toDense() first.");
  if constexpr (EigenForm<F> && SparseOf<S>::rank == 2)
    return record_sparse<AsMatrices<AddingToDense, F, Form>, Form>(s, x);
  else return pullback::sparse_dense_add(s, x);
}

template <class Dense>
struct RowTimesColumn {
  static constexpr const char* name = "product";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& more) {
    return SparseMatmul::of(s, {as_matrix<Dense>(V(more[0]))});
  }
};

template <int axis>
struct ScalingAlong {
  static constexpr const char* name = "product";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& more) {
    const V factors = conform(V(converted(V(more[0]), s.values.type())), {s.shape[axis]});
    return s.values * V(gather_points(factors, {s.along(axis)}));
  }
};

template <int axis, SparseOperand S, Traced X>
constexpr auto scale_along(const S& s, const X& factors) {
  require_matrix<S>();
  using Form = Retyped<StoredForm<S>, entry_type<S, Domain::numbers, X>>;
  return AsSparse<S>::of(s).with_values(record_sparse<ScalingAlong<axis>, Form>(s, factors));
}

template <SparseOperand S, Operand X>
constexpr auto sparse_times(const S& s, const X& x) {
  using F = FormOf<X>;
  static_assert(F::kind != Kind::array,
                "pullback: a sparse matrix times an array is ambiguous; write .matrix() for the matrix product, or "
                "S.cwiseProduct(x).");
  static_assert(
      F::kind != Kind::tensor,
      "pullback: a sparse matrix times a tensor is ambiguous; write pb::sparse_dense_matmul or pb::sparse_dense_mul.");
  if constexpr (F::rank == 0) return scale_values<false>(s, x);
  else if constexpr (!RowForm<F>) return pullback::sparse_dense_matmul(s, x);
  else
    return record_sparse<RowTimesColumn<F>,
                         form::Dense<entry_type<S, Domain::floating, X>, Kind::matrix, dynamic, F::cols>>(s, x);
}

}  // namespace detail

template <bool distinct, class Stored, class... Part>
constexpr auto sparse_transpose(const Sparse<distinct, Stored, Part...>& s) {
  detail::require_matrix<Sparse<distinct, Stored, Part...>>();
  return std::apply([]<class V, class Int, class J, class M, class N>(
                        const V& values, const Int& i, const J& j, const M& m,
                        const N& n) { return Sparse<distinct, V, J, Int, N, M>{{values, j, i, n, m}}; },
                    s.parts_);
}

// A matrix, as in Eigen, even though the stored values are an array. Those of a tensor give a tensor.
template <bool distinct, class Stored, class... Part>
constexpr auto sparse_to_matrix(const Sparse<distinct, Stored, Part...>& s) {
  using namespace detail;
  using S = Sparse<distinct, Stored, Part...>;
  if constexpr (S::rank != 2 || !EigenForm<FormOf<Stored>>) return pullback::sparse_to_dense(s);
  else return record_sparse<Densifying<false>, form::Dense<entry_type<S>, Kind::matrix, dynamic, dynamic>>(s);
}

// The values once repeated entries are added up, in no particular order.
template <bool distinct, class Stored, class... Part>
constexpr auto distinct_values(const Sparse<distinct, Stored, Part...>& s) {
  using namespace detail;
  require_matrix<Sparse<distinct, Stored, Part...>>();
  if constexpr (distinct) return s.values();
  else return record_sparse<Coalescing, AtRank<FormOf<Stored>, 1>>(s);
}

template <detail::SparseOperand S, class X>
constexpr auto sparse_cwise_product(const S& s, const X& x) {
  using namespace detail;
  if constexpr (SparseOperand<X>) {
    return combine_sparse<SparseCwiseProduct>(s, x);
  } else if constexpr (EigenForm<FormOf<X>> && SparseOf<S>::rank == 2) {
    using Form = Retyped<StoredForm<S>, entry_type<S, Domain::numbers, X>>;
    return AsSparse<S>::of(s).with_values(record_sparse<AsMatrices<Scaling<false>, FormOf<X>, Form>, Form>(s, x));
  } else {
    return pullback::sparse_dense_mul(s, x);
  }
}

// `given`, a tangent or cotangent, on the pattern of x.
template <bool distinct, class Stored, class... Part, class Given>
constexpr auto on_pattern_of(const Sparse<distinct, Stored, Part...>& x, const Given& given) {
  using namespace detail;
  static_assert(SparseOperand<Given>,
                "pullback: a sparse value's tangent or cotangent is sparse too; give one of its type.");
  using Recipe = Aligning<distinct, sizeof...(Part) / 2, FormOf<Stored>::type>;
  return x.with_values(
      with_both(x, given, [](const auto&... part) { return record<Recipe, FormOf<Stored>>(part...); }));
}

template <bool distinct, class... Part>
constexpr auto operator-(const Sparse<distinct, Part...>& s) {
  return s.with_values(detail::elementwise<detail::Negate, detail::Domain::numbers>(s.values()));
}

template <class S, class X>
  requires detail::SparseWithDense<S, X>
constexpr auto operator*(const S& s, const X& x) {
  return detail::sparse_times(s, x);
}
template <class X, class S>
  requires detail::SparseWithDense<S, X>
constexpr auto operator*(const X& x, const S& s) {
  if constexpr (detail::FormOf<X>::rank == 0) return detail::scale_values<false>(s, x);
  else return pullback::transpose(detail::sparse_times(detail::AsSparse<S>::of(s).transpose(), pullback::transpose(x)));
}
template <class... D, detail::SparseOperand S>
constexpr auto operator*(const DiagonalView<D...>& d, const S& s) {
  return detail::scale_along<0>(s, d.diagonal());
}
template <detail::SparseOperand S, class... D>
constexpr auto operator*(const S& s, const DiagonalView<D...>& d) {
  return detail::scale_along<1>(s, d.diagonal());
}
template <class S, class X>
  requires detail::SparseWithDense<S, X> && (detail::FormOf<X>::rank == 0)
constexpr auto operator/(const S& s, const X& x) {
  return detail::scale_values<true>(s, x);
}

template <class S, class X>
  requires detail::SparseWithDense<S, X>
constexpr auto operator+(const S& s, const X& x) {
  return detail::add_to_dense(s, x);
}
template <class X, class S>
  requires detail::SparseWithDense<S, X>
constexpr auto operator+(const X& x, const S& s) {
  return detail::add_to_dense(s, x);
}
template <class S, class X>
  requires detail::SparseWithDense<S, X>
constexpr auto operator-(const S& s, const X& x) {
  if constexpr (Traced<X>) return detail::add_to_dense(s, -x);
  else return detail::add_to_dense(s, detail::elementwise<detail::Negate, detail::Domain::numbers>(x));
}
template <class X, class S>
  requires detail::SparseWithDense<S, X>
constexpr auto operator-(const X& x, const S& s) {
  return detail::add_to_dense(-detail::AsSparse<S>::of(s), x);
}

#define PULLBACK_SPARSE_OPERATOR(op, Combination)             \
  template <class A, class B>                                 \
    requires detail::SparseWithSparse<A, B>                   \
  constexpr auto operator op(const A& a, const B& b) {        \
    return detail::combine_sparse<detail::Combination>(a, b); \
  }
PULLBACK_SPARSE_OPERATOR(+, SparseSum<false>)
PULLBACK_SPARSE_OPERATOR(-, SparseSum<true>)
PULLBACK_SPARSE_OPERATOR(*, SparseMatrixProduct)
#undef PULLBACK_SPARSE_OPERATOR

namespace detail::form {
constexpr auto cwiseProduct(const Traced auto& x, const SparseOperand auto& s) { return sparse_cwise_product(s, x); }
}  // namespace detail::form

}  // namespace pullback
