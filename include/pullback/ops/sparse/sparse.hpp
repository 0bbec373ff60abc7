// The sparse operand, and the ops on one of any rank. Nothing here makes it dense unless that is the op's result.
#pragma once

#include "pullback/ops/indexed/segment.hpp"
#include "pullback/ops/sparse/dense_product.hpp"
#include "pullback/ops/tensor/layout.hpp"

namespace pullback {

// What `pb::sparse` returns, and how a traced function sees an Eigen::SparseMatrix. Its parts are the values, the ids
// of each axis, and the extents. `distinct` says that no entry is repeated. Members that have Eigen's names are for
// rank 2, and call the functions of operators.hpp.
template <bool distinct, class Stored, class... Part>
class Sparse {
 public:
  static constexpr int rank = sizeof...(Part) / 2;
  using Scalar = detail::Native<detail::FormOf<Stored>::type>;

  std::tuple<Stored, Part...> parts_;

  constexpr const Stored& values() const& { return std::get<0>(parts_); }
  constexpr Stored values() && { return std::get<0>(std::move(parts_)); }
  constexpr Stored coeffs() const { return values(); }

  // The same pattern with other values.
  template <detail::Operand Other>
  constexpr auto with_values(const Other& other) const {
    static_assert(detail::FormOf<Other>::rank == 1,
                  "pullback: a sparse operand's values are a vector; write pb::reshape first.");
    // The pattern joins the trace at once, since it may belong to a matrix that dies before the result is used.
    const auto kept = [&](const auto& part) {
      if constexpr (Traced<Other>) return detail::lift(detail::trace_of(other), part);
      else return part;
    };
    return std::apply(
        [&](const auto& /*old*/, const auto&... part) {
          return Sparse<distinct, Other, decltype(kept(part))...>{{other, kept(part)...}};
        },
        parts_);
  }

  constexpr auto rows() const { return std::get<rank + 1>(parts_); }
  constexpr auto cols() const { return std::get<rank + 2>(parts_); }
  constexpr auto nonZeros() const { return pullback::extent(values(), 0); }
  constexpr auto sum() const { return pullback::sum(values()); }
  constexpr auto conjugate() const { return with_values(pullback::conj(values())); }
  constexpr auto transpose() const { return sparse_transpose(*this); }
  constexpr auto adjoint() const { return conjugate().transpose(); }
  constexpr auto toDense() const { return sparse_to_matrix(*this); }
  constexpr auto squaredNorm() const { return detail::whole<detail::SquaredNormOf>(distinct_values(*this)); }
  constexpr auto norm() const { return pullback::norm(distinct_values(*this)); }
  constexpr auto cwiseProduct(const auto& other) const { return sparse_cwise_product(*this, other); }
};

namespace detail {

// The plain value of a sparse result.
template <bool distinct, class... Part>
struct OwnedSparse {
  using type = Sparse<distinct, Part...>;
};

template <bool distinct, class... Part>
struct Structure<Sparse<distinct, Part...>> {
  static constexpr int size = sizeof...(Part);
  template <int k>
  static constexpr auto& get(auto& x) {
    return std::get<std::size_t(k)>(x.parts_);
  }
  template <class... Other>
  using Owned = typename OwnedSparse<distinct, Other...>::type;
  template <class... Other>
  static constexpr Sparse<distinct, Other...> traced(const Other&... part) {
    return {{part...}};
  }
  // A derivative has the pattern of what it belongs to.
  static constexpr bool has_layout = true;
  template <bool seed>
  static constexpr auto on_layout(const auto& x, const auto& other) {
    if constexpr (seed) return on_pattern_of(x, other);
    else return x.with_values(other.values());
  }
};

// `of(x)` gives a `Sparse`, for each type that can stand for one.
template <class T>
struct AsSparse {};
template <bool distinct, class... Part>
struct AsSparse<Sparse<distinct, Part...>> {
  static constexpr const Sparse<distinct, Part...>& of(const Sparse<distinct, Part...>& x) { return x; }
};

template <class T>
concept SparseOperand = requires { &AsSparse<T>::of; };
template <SparseOperand T>
using SparseOf = std::remove_cvref_t<decltype(AsSparse<T>::of(std::declval<const T&>()))>;
template <SparseOperand T>
using StoredForm = FormOf<PartOf<SparseOf<T>, 0>>;

// The recipe's `of` takes the entries, and a list of the other operands.
template <class Recipe, int rank, Type type>
struct WithEntries {
  static constexpr const char* name = Recipe::name;
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    const Values all{first, rest...};
    return Recipe::of(Entries<V>(all, 0, rank, type), all.from(2 * rank + 1));
  }
};

template <class Recipe, class Form, SparseOperand S>
constexpr auto record_sparse(const S& s, const auto&... more) {
  using Lowered = WithEntries<Recipe, SparseOf<S>::rank, Form::type>;
  return std::apply([&](const auto&... part) { return record<Lowered, Form>(part..., more...); },
                    AsSparse<S>::of(s).parts_);
}

template <class S, Domain domain = Domain::numbers, class... Dense>
inline constexpr Type entry_type = operand_type<domain, StoredForm<S>, FormOf<Dense>...>();

template <bool divide>
struct Scaling {
  static constexpr const char* name = divide ? "sparse_dense_div" : "sparse_dense_mul";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& more) {
    const V dense = converted(V(more[0]), s.values.type());
    const V factors = gather_points(dense, s.points_in(dense, true));
    return divide ? s.values / factors : s.values * factors;
  }
};

template <bool divide, SparseOperand S, Operand Dense>
constexpr auto scale_entries(const S& s, const Dense& dense) {
  static_assert(FormOf<Dense>::rank <= SparseOf<S>::rank,
                "pullback: the dense operand has more axes than the sparse one, which never broadcasts; write "
                "pb::reshape first.");
  using Form = Retyped<StoredForm<S>, entry_type<S, divide ? Domain::floating : Domain::numbers, Dense>>;
  return AsSparse<S>::of(s).with_values(record_sparse<Scaling<divide>, Form>(s, dense));
}

struct AddingToDense {
  static constexpr const char* name = "sparse_dense_add";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& more) {
    const V dense = converted(V(more[0]), s.values.type());
    return add_points(s.values, dense, s.points_in(dense, false));
  }
};

// The other operands are the axes to sum over.
template <bool summing>
struct Densifying {
  static constexpr const char* name = summing ? "sparse_reduce_sum" : "sparse_to_dense";
  template <Handle V>
  static constexpr Value of(Entries<V> s, Values named) {
    for (Value& axis : named) axis = converted(V(axis), Type::i64);
    const Values kept = leading(s.values, named, s.rank()).from(named.size());
    if (kept.empty()) return sum(s.values, 1);
    Entries<V> rest = s;
    rest.ids = rest.shape = {};
    for (const V axis : kept) rest.ids.push(choose(axis, s.ids)), rest.shape.push(choose(axis, s.shape));
    const V base = zeros(s.values, rest.shape);
    return add_points(s.values, base, rest.points_in(base, false));
  }
};

struct SparseSoftmax {
  static constexpr const char* name = "sparse_softmax";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& /*more*/) {
    if (s.rank() == 1) return SoftmaxOf::of(s.values, 1);
    V groups = KeyRanks::of(V(s.ids[0]), true);
    for (int axis = 1; axis + 1 < s.rank(); ++axis) {
      const V next = KeyRanks::of(V(s.ids[axis]), true);
      groups = KeyRanks::of(V(groups * V(IdCount::of(next)) + next), true);
    }
    return softmax_by_id(s.values, groups, IdCount::of(groups), false);
  }
};

struct SparseMatmul {
  static constexpr const char* name = "sparse_dense_matmul";
  template <Handle V>
  static constexpr Value of(Entries<V> s, const Values& more) {
    V dense = converted(V(more[0]), s.values.type());
    if (more.size() > 1) s = transposed_if(V(more[1]), s, true);
    if (more.size() > 2) {
      const V flag = more[2];
      const V first = converted(flag, Type::i64);
      dense = where(flag, conj(dense), dense);
      if (dense.rank() == 2) dense = rearranged(dense, {first, 1 - first});
    }
    return times_dense(s, dense);
  }
};

}  // namespace detail

template <detail::AnyPattern P, detail::Operand Stored>
constexpr auto sparse(const P& pattern, const Stored& values) {
  using namespace detail;
  static_assert(FormOf<Stored>::rank == 1,
                "pullback: a sparse operand's values are a vector; write pb::reshape first.");
  return [&]<int... k>(std::integer_sequence<int, k...>) {
    return Sparse<false, Stored, PartOf<P, k>...>{{values, Structure<P>::template get<k>(pattern)...}};
  }(PartsOf<P>{});
}

// Each entry times, or over, the element of `dense` at its place. `dense` broadcasts, and the pattern stays.
constexpr auto sparse_dense_mul(const detail::SparseOperand auto& s, const detail::Operand auto& dense) {
  return detail::scale_entries<false>(s, dense);
}
constexpr auto sparse_dense_div(const detail::SparseOperand auto& s, const detail::Operand auto& dense) {
  return detail::scale_entries<true>(s, dense);
}

template <detail::SparseOperand S, detail::Operand Dense>
constexpr auto sparse_dense_add(const S& s, const Dense& dense) {
  using namespace detail;
  static_assert(FormOf<Dense>::rank == SparseOf<S>::rank,
                "pullback: sparse_dense_add takes operands of one shape; write pb::broadcast_to first.");
  return record_sparse<AddingToDense, Retyped<FormOf<Dense>, entry_type<S, Domain::numbers, Dense>>>(s, dense);
}

// The flags are `adjoint_a` and `adjoint_b`. `dense` may be a vector.
template <detail::SparseOperand S, detail::Operand Dense, detail::Operand... Flag>
  requires(sizeof...(Flag) <= 2 &&
           ((detail::FormOf<Flag>::type == detail::Type::boolean && detail::FormOf<Flag>::rank == 0) && ...))
constexpr auto sparse_dense_matmul(const S& s, const Dense& dense, const Flag&... adjoint) {
  using namespace detail;
  using F = FormOf<Dense>;
  static_assert(
      SparseOf<S>::rank == 2 && (F::rank == 1 || F::rank == 2),
      "pullback: sparse_dense_matmul takes a sparse matrix and a dense matrix or vector; write pb::reshape first.");
  constexpr Type type = entry_type<S, Domain::floating, Dense>;
  constexpr int cols = F::rank == 1 ? 1 : sizeof...(Flag) == 2 ? dynamic : F::cols;
  using Form = std::conditional_t<EigenForm<F>, form::Dense<type, F::kind, dynamic, cols>, form::Tensor<type, F::rank>>;
  return record_sparse<SparseMatmul, Form>(s, dense, adjoint...);
}

template <detail::SparseOperand S>
constexpr auto sparse_to_dense(const S& s) {
  using namespace detail;
  return record_sparse<Densifying<false>, AtRank<StoredForm<S>, SparseOf<S>::rank, entry_type<S>>>(s);
}

// The result is dense, and lacks these axes.
template <detail::SparseOperand S, class... Axis>
constexpr auto sparse_reduce_sum(const S& s, const Axes<Axis...>& named) {
  using namespace detail;
  constexpr int rank = SparseOf<S>::rank - int(sizeof...(Axis));
  static_assert(rank >= 0, "pullback: there are more axes than the operand has; name each of its axes at most once.");
  using Form = AtRank<StoredForm<S>, std::max(rank, 0), entry_type<S>>;
  return std::apply([&](const auto&... axis) { return record_sparse<Densifying<true>, Form>(s, axis...); }, named.each);
}

// Among the stored entries that agree in all but the last index. Repeats are separate entries.
template <detail::SparseOperand S>
constexpr auto sparse_softmax(const S& s) {
  using namespace detail;
  return AsSparse<S>::of(s).with_values(
      record_sparse<SparseSoftmax, Retyped<StoredForm<S>, entry_type<S, Domain::real>>>(s));
}

}  // namespace pullback
