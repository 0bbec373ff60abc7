// A sparse tensor as steps see it, and the pair of ops that connect its entries to a dense array.
#pragma once

#include "pullback/ops/indexed/gather.hpp"
#include "pullback/ops/sparse/pattern.hpp"

namespace pullback::detail {

// y[k] = x[ids_0[k], ids_1[k], ...]
struct GatherPoints : SourceOp<trait::linear | trait::masks | trait::data_dependent> {
  static constexpr const char* name = "gather_points";
  static constexpr bool moves_slices = false;
  template <class T, int Rank>
  static constexpr void block(auto& /*context*/, const Block<1>& block, T* y, View<T, Rank> x, auto... ids) {
    for_each_point(x, block, [y](Index i, const T& element) { y[i] = element; }, ids...);
  }
  template <int width, const Step& /*ids_step*/>
  PULLBACK_INLINE static void move_pack(auto* x, auto* ids, auto* y) {
    gather_pack<width, false>(x, ids, y);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return add_points(g, zeros_like(in[0]), in.from(1));
  }
};

// Input 1, with input 0's element k added at [ids_0[k], ids_1[k], ...].
struct AddPoints : SinkOp<trait::updates | trait::linear | trait::data_dependent> {
  static constexpr const char* name = "add_points";
  static constexpr bool moves_slices = false;
  template <class T, int Rank>
  static constexpr void consume(auto& /*context*/, const Block<1>& block, View<T, Rank> y, const T* values,
                                auto... ids) {
    for_each_point(y, block, [values](Index i, T& element) { element = math::add(element, values[i]); }, ids...);
  }
  static constexpr auto long_sums = LongSums::in_double;
  static Index longest_sum(auto& context, const Block<1>& /*block*/, auto y, auto... ids) {
    int axis = 0;
    return std::min({most_repeats(context, ids, y.extent[axis++])...});
  }
  template <int width, const Step& /*ids_step*/>
  PULLBACK_INLINE static void move_pack(auto* y, auto* ids, auto* values) {
    scatter_add_pack<width, false>(y, ids, values);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Cotangents{{gather_points(g, in.from(2)), g}};
  }
};

constexpr Value gather_points(Handle auto x, const Values& ids) {
  if (x.rank() == 0) return x;
  if (x.template is<Fill>()) return fill(x.input(0).with_mask(x.masked), ids[0].shape());
  Values inputs{x};
  inputs.append(ids);
  return add_step<GatherPoints>(x.builder, x.type(), inputs, ids[0].shape()).with_mask(x.masked);
}

constexpr Value add_points(Handle auto values, Value base, const Values& ids) {
  Values inputs{values, base};
  inputs.append(ids);
  return add_step<AddPoints>(values.builder, base.type(), inputs, base.shape())
      .with_mask(values.masked && is_zeros(base));
}

// The ids along one axis of a sparse tensor, fit to index a dense axis. One of size 1 may be stretched.
struct DenseIds : ViewOp<trait::check | trait::no_derivative> {
  static constexpr const char* name = "dense_ids";
  static constexpr std::int64_t may_stretch = 16;
  template <Id Int>
  static constexpr Int zero = 0;
  template <Id Int>
  static constexpr View<Int, 1> view(auto& context, View<Int, 1> /*y*/, View<Int, 1> ids, Index sparse, Index dense) {
    const int axis = int(context.attribute & 15);
    if (dense == 1 && (context.attribute & may_stretch) != 0) return repeated(const_cast<Int&>(zero<Int>), ids);
    if (dense != sparse)
      fail<ShapeError>(context.label, "the dense operand has size %td, where axis %d of the sparse one has %td", dense,
                       axis, sparse);
    if (dense > std::numeric_limits<Int>::max())
      fail<LimitError>(context.label, "axis %d has size %td, but this op takes at most %td", axis, dense,
                       max_narrow_extent);
    return ids;
  }
};

template <Handle V>
struct Entries {
  V values;
  Values ids, shape;  // one of each for every axis

  // From the parts of a `Sparse`, which start at `first`.
  constexpr Entries(const Values& all, int first, int rank, Type type)
      : values(conform(V(converted(V(all[first]), type)), all[first + 1].shape(), 0)),
        ids(all.slice(first + 1, rank)),
        shape(all.slice(first + 1 + rank, rank)) {
    for (int axis = 1; axis < rank; ++axis) ids[axis] = conform(V(ids[axis]), ids[0].shape(), 0);
  }

  constexpr int rank() const { return ids.size(); }

  constexpr V into(int axis, Value dense_extent, bool stretch = false) const {
    return add_step<DenseIds>(values.builder, ids[axis].type(), {ids[axis], shape[axis], dense_extent},
                              ids[axis].shape(), axis | (stretch ? DenseIds::may_stretch : 0));
  }
  constexpr V along(int axis) const { return into(axis, shape[axis]); }

  // Where the entries lie in a dense array, whose axes are the last ones.
  constexpr Values points_in(Value dense, bool stretch) const {
    Values points;
    for (int axis = 0; axis < dense.rank(); ++axis)
      points.push(into(rank() - dense.rank() + axis, dense.extent(axis), stretch));
    return points;
  }
};

// Numbers the distinct keys in ascending order. With the attribute set, the numbers need only be small.
struct KeyRanks : KernelOp<trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "rank_keys";
  static constexpr void run(auto& context, View<Index, 1> y, View<Index, 1> keys) {
    if (context.attribute != 0 && range_of(keys).greatest <= 2 * y.size()) return copy_array(y, keys);
    const auto order = dense_view(context.template scratch<Index>(y.size()), Order::row_major, y.size());
    sort_order(order.data, y.data, keys);
    rank_keys(y, keys, order);
  }
  static constexpr Value of(Handle auto keys, bool may_skip) {
    return add_step<KeyRanks>(keys.builder, Type::i64, {converted(keys, Type::i64)}, keys.shape(), may_skip);
  }
};

}  // namespace pullback::detail
