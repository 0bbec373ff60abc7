// Steps on vectors of ids. They are the index plans: the forward and the backward pass share them like any other step,
// and every call makes them afresh.
#pragma once

#include "pullback/kernels/ids.hpp"
#include "pullback/ops/tensor/axes.hpp"

namespace pullback::detail {

template <class T>
concept IdOperand = Operand<T> && is_integer(FormOf<T>::type);

// What messages call the ids.
enum class Role : std::uint8_t { indices, segment_ids, partitions };
constexpr const char* name_of(Role role) {
  return role == Role::indices ? "indices" : role == Role::segment_ids ? "segment_ids" : "partitions";
}

// The ids themselves, so that nothing reads them ahead of the check. Only segment ids may be negative.
struct CheckedIds : ViewOp<trait::check | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "check_ids";
  template <Id Int>
  static constexpr View<Int, 1> view(auto& context, View<Int, 1> /*y*/, View<Int, 1> ids, Index end) {
    const auto role = Role(context.attribute);
    check_ids(context.label, name_of(role), ids, end, role == Role::segment_ids);
    return ids;
  }
  static constexpr Value of(Handle auto ids, Value end, Role role) {
    return add_step<CheckedIds>(ids.builder, ids.type(), {ids, end}, ids.shape(), int(role));
  }
};

// Whether this step may give ids that drop their slice.
constexpr bool may_be_negative(const Step& ids) {
  return ids.op->id != hash_of<CheckedIds>() || Role(ids.attribute) == Role::segment_ids;
}

// One more than the greatest id. None may be negative, and segment ids must be sorted.
struct IdCount : CheckOp<trait::data_dependent> {
  static constexpr const char* name = "id_count";
  static constexpr void run(auto& context, Index& y, auto ids) {
    const auto role = Role(context.attribute);
    y = id_count(context.label, name_of(role), ids, role == Role::segment_ids);
  }
  static constexpr Value of(Handle auto ids, Role role = Role::indices) {
    return add_step<IdCount>(ids.builder, Type::i64, {ids}, {}, int(role));
  }
};

struct Histogram : KernelOp<trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "count_ids";
  static constexpr void run(auto& /*context*/, View<Index, 1> y, auto ids) { count_ids(y, ids); }
  static constexpr Value of(Handle auto ids, Value count) {
    return add_step<Histogram>(ids.builder, Type::i64, {ids}, {count});
  }
};

// For each id up to the greatest, the last position that holds it, or -1.
struct LastPosition : KernelOp<trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "last_position";
  static constexpr void run(auto& /*context*/, View<Index, 1> y, auto ids) { find_last(y, ids); }
  static constexpr Value of(Handle auto ids) {
    return add_step<LastPosition>(ids.builder, Type::i64, {ids}, {IdCount::of(ids)});
  }
};

// The positions of part 0's rows, then part 1's and so on; and where each part starts among them.
struct PartitionPlan : KernelOp<trait::multiple | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "partition_plan";
  static constexpr void run(auto& /*context*/, View<Index, 1> order, View<Index, 1> offsets, auto ids, Index count) {
    group_by_id(order.data, offsets.data, count, ids);
  }
};

// Whether these are the two results of one plan.
constexpr bool is_plan(Handle auto order, Value offsets) {
  return order.template is<Result>() && order.input(0).template is<PartitionPlan>() &&
         offsets == order.input(0).result(1);
}

// Rows of indices as row-major positions among the other inputs, which are extents.
struct FlatIds : CheckOp<trait::data_dependent> {
  static constexpr const char* name = "flat_ids";
  static constexpr void run(auto& context, View<Index, 1> y, auto indices, std::same_as<Index> auto... n) {
    const Index extent[] = {n..., 0};
    if (indices.extent[1] != Index(sizeof...(n)))
      fail<ShapeError>(context.label, "the indices have %td columns, where %zu are expected", indices.extent[1],
                       sizeof...(n));
    flatten_ids(context.label, y, indices, extent);
  }
};

// x with its first `count` axes as one. With none, x gains an axis of size 1.
template <Handle V>
constexpr Value merge_leading(V x, int count) {
  Values shape{count_along(x, all_axes(count))};
  shape.append(x.shape().from(count));
  return count == 0 ? broadcast(x, shape, 1) : reshape_unchecked(x, shape);
}
constexpr Value flattened(Handle auto x) { return merge_leading(x, x.rank()); }

// Data and ids whose shape is a prefix of the data's, as one row for each id.
template <Handle V>
struct Labelled {
  V ids, rows;
  constexpr Labelled(V data, V given)
      : ids(flattened(V(conform(given, data.shape().slice(0, given.rank()))))),
        rows(merge_leading(data, given.rank())) {}
};

template <Operand Data, Operand Ids>
constexpr int rank_after_ids() {
  constexpr int rest = FormOf<Data>::rank - FormOf<Ids>::rank;
  static_assert(IdOperand<Ids>, "pullback: ids must be integers; write pb::cast<int>(ids).");
  static_assert(rest >= 0,
                "pullback: the ids have more axes than the data; their shape must be a prefix of the data's.");
  return rest < 0 ? 0 : rest;
}

// The form of data whose leading axes have become one, of a size known only at run time.
template <Operand Data, Operand Ids, Type type = FormOf<Data>::type>
constexpr auto form_of_rows() {
  using F = FormOf<Data>;
  if constexpr (EigenForm<F> && F::rank == 2 && FormOf<Ids>::rank == 1)
    return form::Dense<type, F::kind, dynamic, F::cols>{};
  else return AtRank<F, rank_after_ids<Data, Ids>() + 1, type>{};
}

}  // namespace pullback::detail
