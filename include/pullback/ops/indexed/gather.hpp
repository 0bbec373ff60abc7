// Gather and scatter-add, each the other's rule. Both work inside fused loops, so the slices between a gather and a
// scatter are never stored whole.
#pragma once

#include "pullback/kernels/gather.hpp"
#include "pullback/ops/indexed/ids.hpp"

namespace pullback {
namespace detail {

// Slices along the attribute's axis, by checked ids. A negative id gives zeros.
struct Gather : SourceOp<trait::linear | trait::masks | trait::data_dependent> {
  static constexpr const char* name = "gather";
  static constexpr bool moves_slices = true;
  template <class T, int Rank>
  static constexpr void block(auto& context, const Block<Rank>& block, T* y, View<T, Rank> table, auto ids) {
    gather_block(table, int(context.attribute), ids, block, y);
  }
  template <int width, const Step& ids_step>
  PULLBACK_INLINE static void move_pack(auto* table, auto* ids, auto* y) {
    gather_pack<width, may_be_negative(ids_step)>(table, ids, y);
  }
  template <int width, const Step& ids_step, class T>
  PULLBACK_INLINE static void move_row_pack(T* table, Index stride, Index id, T* y) {
    move_row_piece<Gathering, Pack<T, width>, may_be_negative(ids_step)>(table, stride, id, y);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return scatter_add(g, zeros_like(in[0]), in[1], int(in.attribute));
  }
};

// Input 1, with each slice of input 0 added where its id says. A negative id drops its slice.
struct ScatterAdd : SinkOp<trait::updates | trait::linear | trait::masks | trait::data_dependent> {
  static constexpr const char* name = "scatter_add";
  static constexpr bool moves_slices = true;
  template <class T, int Rank>
  static constexpr void consume(auto& context, const Block<Rank>& block, View<T, Rank> y, const T* slices, auto ids) {
    scatter_add_block(y, int(context.attribute), ids, block, slices);
  }
  static constexpr auto long_sums = LongSums::in_double;
  static Index longest_sum(auto& context, const auto& /*block*/, auto y, auto ids) {
    return most_repeats(context, ids, y.extent[context.attribute]);
  }
  template <int width, const Step& ids_step>
  PULLBACK_INLINE static void move_pack(auto* y, auto* ids, auto* values) {
    scatter_add_pack<width, may_be_negative(ids_step)>(y, ids, values);
  }
  template <int width, const Step& ids_step, class T>
  PULLBACK_INLINE static void move_row_pack(T* y, Index stride, Index id, T* values) {
    move_row_piece<Scattering, Pack<T, width>, may_be_negative(ids_step)>(y, stride, id, values);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Cotangents{{gather_slices(g, in[2], int(in.attribute)), g}};
  }
};

constexpr Value gather_slices(Handle auto table, Value ids, int axis = 0) {
  Values shape = table.shape();
  shape[axis] = ids.extent(0);
  return add_step<Gather>(table.builder, table.type(), {table, ids}, shape, axis).with_mask(table.masked);
}

constexpr Value scatter_add(Handle auto slices, Value base, Value ids, int axis = 0) {
  return add_step<ScatterAdd>(slices.builder, base.type(), {slices, base, ids}, base.shape(), axis)
      .with_mask(slices.masked && is_zeros(base));
}

// `count` rows, each the sum of the rows with its id.
constexpr Value sum_by_id(Handle auto rows, Value ids, Value count) {
  Values shape = rows.shape();
  shape[0] = count;
  return scatter_add(rows, zeros(rows, shape), ids);
}

// The axes of the indices take the place of `axis`.
template <Handle V>
constexpr Value gather_along(V params, V indices, int axis) {
  const Value ids = CheckedIds::of(V(flattened(indices)), params.extent(axis), Role::indices);
  const V slices = gather_slices(params, ids, axis);
  if (indices.rank() == 0) return item(slices, integer(params.builder, 0), axis);
  Values shape = params.shape().slice(0, axis);
  shape.append(indices.shape());
  shape.append(params.shape().from(axis + 1));
  return reshape_unchecked(slices, shape);
}

struct GatherAlong : ViewRecipe {
  static constexpr const char* name = "gather";
  template <Handle V>
  static constexpr Value lower(V params, V indices) {
    return gather_along(params, indices, 0);
  }
  template <Handle V>
  static constexpr Value lower(V params, V indices, V axis) {
    const Values order = leading(params, indices_of(axis), params.rank());
    if (order[0].is_constant()) return gather_along(params, indices, int(order[0].attribute()));
    const V slices = gather_along(V(rearranged(params, order)), indices, 0);
    Values places;
    for (int k = 0; k < indices.rank(); ++k) places.push(V(order[0]) + k);
    return rearranged(slices, inverse_order(params, leading(params, places, slices.rank())));
  }
};

// X(rows, all), X(all, cols) or X(rows, cols).
template <bool rows, bool cols>
struct Selection : ViewRecipe {
  static constexpr const char* name = "gather";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... given) {
    const Values indices{given...};
    if (rows) x = gather_along(x, V(indices[0]), 0);
    return cols ? gather_along(x, V(indices.back()), x.rank() - 1) : x;
  }
};

// The last axis of the indices addresses these extents.
template <Handle V>
constexpr Value flat_ids(V indices, const Values& extents) {
  const V rows = merge_leading(indices, indices.rank() - 1);
  Values inputs{rows};
  inputs.append(extents);
  return add_step<FlatIds>(indices.builder, Type::i64, inputs, {rows.extent(0)});
}

template <int depth>
struct GatherNd {
  static constexpr const char* name = "gather_nd";
  template <Handle V>
  static constexpr Value lower(V params, V indices) {
    const Value ids = flat_ids(indices, params.shape().slice(0, depth));
    Values shape = indices.shape().slice(0, indices.rank() - 1);
    shape.append(params.shape().from(depth));
    return reshape_unchecked(V(gather_slices(V(merge_leading(params, depth)), ids)), shape);
  }
};

struct ScatterNd {
  static constexpr const char* name = "scatter_nd";
  template <Handle V>
  static constexpr Value lower(V indices, V updates, Handle auto... n) {
    const Values shape{count_from(n)...};
    const int batch = indices.rank() - 1;
    const int depth = shape.size() - (updates.rank() - batch);
    const Value count = volume(indices, shape.slice(0, depth));
    Values expected = indices.shape().slice(0, batch);
    expected.append(shape.from(depth));
    const V rows = merge_leading(V(conform(updates, expected)), batch);
    return reshape_unchecked(V(sum_by_id(rows, flat_ids(indices, shape.slice(0, depth)), count)), shape);
  }
};

template <Operand Indices, Operand Updates, Integers Shape>
constexpr auto scatter_into_shape(const Indices& indices, const Updates& updates, const Shape& shape) {
  return with_integers(shape, [&](const auto&... n) {
    constexpr int rest = FormOf<Updates>::rank - (FormOf<Indices>::rank - 1);
    static_assert(IdOperand<Indices>, "pullback: indices must be integers; write pb::cast<int>(indices).");
    static_assert(FormOf<Indices>::rank > 0 && rest >= 0 && rest <= int(sizeof...(n)),
                  "pullback: scatter_nd takes indices [i..., d] and updates [i..., shape[d:]]; reshape them to fit.");
    return record<ScatterNd, AtRank<FormOf<Updates>, sizeof...(n)>>(indices, updates, n...);
  });
}

template <class T>
concept IdVector = IdOperand<T> && FormOf<T>::rank == 1;
template <class T>
concept EigenAll = std::same_as<T, Eigen::internal::all_t>;
template <class T>
concept Selector = IdVector<T> || EigenAll<T> || IntegerOperand<T>;

template <Selector Key>
constexpr int selected_size(int extent) {
  if constexpr (EigenAll<Key>) return extent;
  else if constexpr (IdVector<Key>) return FormOf<Key>::extents[0] == 1 ? dynamic : FormOf<Key>::extents[0];
  else return 1;
}

namespace form {

template <class F, Name Tree, IdOperand Key>
  requires(FormOf<Key>::rank > 0)
constexpr auto subscript(const Expr<F, Tree>& x, const Key& indices) {
  if constexpr (EigenForm<F>) {
    static_assert(VectorForm<F> && IdVector<Key>,
                  "pullback: x(indices) takes two vectors; write X(indices, Eigen::all) or pb::gather.");
    return record<GatherAlong, VectorLike<F, selected_size<Key>(dynamic)>>(x, indices);
  } else {
    return record<GatherAlong, AtRank<F, F::rank - 1 + FormOf<Key>::rank>>(x, indices);
  }
}

template <EigenForm F, Name Tree, Selector Key, Selector Other>
  requires(!IntegerOperand<Key> || !IntegerOperand<Other>)
constexpr auto subscript(const Expr<F, Tree>& x, const Key& rows, const Other& cols) {
  using To = Resized<F, selected_size<Key>(F::rows), selected_size<Other>(F::cols)>;
  if constexpr (EigenAll<Key> && EigenAll<Other>) {
    return x;
  } else if constexpr (IntegerOperand<Key>) {
    return subscript(x.row(rows), Eigen::internal::all_t{}, cols);
  } else if constexpr (IntegerOperand<Other>) {
    return subscript(x.col(cols), rows, Eigen::internal::all_t{});
  } else {
    static_assert(F::rank == 2 || (F::cols == 1 && EigenAll<Other>) || (F::rows == 1 && EigenAll<Key>),
                  "pullback: a vector has one axis to index; write x(indices).");
    if constexpr (EigenAll<Other>) return record<Selection<true, false>, To>(x, rows);
    else if constexpr (EigenAll<Key>) return record<Selection<false, true>, To>(x, cols);
    else return record<Selection<true, true>, To>(x, rows, cols);
  }
}

}  // namespace form
}  // namespace detail

// out[p..., i..., q...] = params[p..., indices[i...], q...], along axis 0 unless another is given.
template <detail::Operand Params, detail::Operand Indices, detail::IntegerOperand... Axis>
  requires(sizeof...(Axis) <= 1)
constexpr auto gather(const Params& params, const Indices& indices, const Axis&... axis) {
  using namespace detail;
  using F = FormOf<Params>;
  demand<IdOperand<Indices>, Mistake::real_indices, FormOf<Indices>>();
  static_assert(F::rank > 0, "pullback: a scalar has no axis to gather along; write pb::reshape(x, 1) first.");
  if constexpr (!IdOperand<Indices> || F::rank == 0) return params;  // so that no other error follows
  else return record<GatherAlong, AtRank<F, F::rank - 1 + FormOf<Indices>::rank>>(params, indices, axis...);
}
template <class Axis>
constexpr auto gather(const detail::Operand auto& params, const detail::Operand auto& indices, const Axes<Axis>& axis) {
  return pullback::gather(params, indices, std::get<0>(axis.each));
}

// out[i..., q...] = params[indices[i..., :], q...]. The length of the indices' last axis sets the result's rank, so it
// is known at compile time: it is `Depth`, or fixed in the indices' type, or else the rank of `params`.
template <int Depth = detail::dynamic, detail::Operand Params, detail::Operand Indices>
constexpr auto gather_nd(const Params& params, const Indices& indices) {
  using namespace detail;
  using F = FormOf<Params>;
  using Ids = FormOf<Indices>;
  static_assert(IdOperand<Indices> && Ids::rank > 0,
                "pullback: gather_nd takes an array of integers; give one row for each slice.");
  constexpr int depth = known_size(Depth, known_size(Ids::extents[Ids::rank > 0 ? Ids::rank - 1 : 0], F::rank));
  static_assert(depth >= 0 && depth <= F::rank,
                "pullback: the indices address more axes than there are; give them fewer columns.");
  return record<GatherNd<depth>, AtRank<F, Ids::rank - 1 + F::rank - depth>>(params, indices);
}

// Zeros of this shape, with each updates[i...] added at indices[i..., :].
constexpr auto scatter_nd(const detail::Operand auto& indices, const detail::Operand auto& updates,
                          const detail::Integers auto& shape) {
  return detail::scatter_into_shape(indices, updates, shape);
}
template <detail::IntegerOperand N, std::size_t Rank>
constexpr auto scatter_nd(const detail::Operand auto& indices, const detail::Operand auto& updates,
                          const N (&shape)[Rank]) {
  return detail::scatter_into_shape(indices, updates, shape);
}

}  // namespace pullback
