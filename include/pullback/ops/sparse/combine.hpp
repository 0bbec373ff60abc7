// Ops on two sparse matrices. Each works out a plan on the ids alone, and the values follow it by gathers and scatters.
#pragma once

#include "pullback/ops/sparse/entries.hpp"

namespace pullback::detail {

struct SortOrder : KernelOp<trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "sort_order";
  static constexpr void run(auto& context, View<Index, 1> y, auto keys) {
    sort_order(y.data, context.template scratch<Index>(y.size()), keys);
  }
};

struct MatchCount : KernelOp<trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "count_matches";
  static constexpr void run(auto& /*context*/, Index& y, auto left, auto sorted) {
    y = 0;
    for_each_match(left, sorted, [&y](Index /*k*/, Index first, Index last) { y += last - first; });
  }
};

// The positions of each pair of equal keys. The keys on the right come sorted, with the order that sorted them.
struct Matches : KernelOp<trait::multiple | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "matches";
  static constexpr void run(auto& /*context*/, View<Index, 1> in_left, View<Index, 1> in_right, auto left, auto sorted,
                            View<Index, 1> order) {
    Index next = 0;
    for_each_match(left, sorted, [&](Index k, Index first, Index last) {
      for (; first < last; ++first, ++next) in_left(next) = k, in_right(next) = order(first);
    });
  }
};

template <Handle V>
struct Join {
  V left, right;

  constexpr Join(V left_keys, V right_keys) {
    Builder* builder = left_keys.builder;
    const Value order = add_step<SortOrder>(builder, Type::i64, {right_keys}, right_keys.shape());
    const Value sorted = gather_points(right_keys, {order});
    const Value count = add_step<MatchCount>(builder, Type::i64, {left_keys, sorted});
    const Value pairs = add_step<Matches>(builder, Type::none, {left_keys, sorted, order});
    left = add_result(pairs, 0, Type::i64, {count});
    right = add_result(pairs, 1, Type::i64, {count});
  }
};

// Each entry's position, column by column.
template <Handle V>
constexpr Value entry_keys(const Entries<V>& s) {
  volume(s.values, s.shape);
  return V(converted(s.along(1), Type::i64)) * V(s.shape[0]) + V(converted(s.along(0), Type::i64));
}

// Adds up the entries that lie in one place.
template <Handle V>
constexpr Entries<V> coalesced(Entries<V> s) {
  const V places = KeyRanks::of(V(entry_keys(s)), false);
  const V samples = LastPosition::of(places);
  for (Value& ids : s.ids) ids = gather_points(V(ids), {samples});
  s.values = add_points(s.values, zeros(s.values, samples.shape()), {places});
  return s;
}

template <Handle V>
constexpr Value bundle_entries(const Entries<V>& s, Type id_type) {
  Values all{s.values};
  for (const V ids : s.ids) all.push(converted(ids, id_type));
  all.append(s.shape);
  return bundle(s.values.builder, all);
}

// These are the combinations: each has a `name` and `of(a, b)`, whose result has no repeated entries.

template <bool subtract>
struct SparseSum {
  static constexpr const char* name = subtract ? "subtract" : "add";
  template <Handle V>
  static constexpr Entries<V> of(Entries<V> a, const Entries<V>& b) {
    for (int axis = 0; axis < 2; ++axis) {
      const V own = a.along(axis);
      a.shape[axis] = same_size(V(a.shape[axis]), b.shape[axis], 1, axis);
      a.ids[axis] = concat(own, {own, b.along(axis)}, 0);
    }
    a.values = concat(a.values, {a.values, subtract ? -b.values : b.values}, 0);
    return coalesced(a);
  }
};

struct SparseCwiseProduct {
  static constexpr const char* name = "cwiseProduct";
  template <Handle V>
  static constexpr Entries<V> of(Entries<V> a, const Entries<V>& b) {
    for (int axis = 0; axis < 2; ++axis) a.shape[axis] = same_size(V(a.shape[axis]), b.shape[axis], 1, axis);
    const Join<V> pairs(entry_keys(a), entry_keys(b));
    a.values = V(gather_points(a.values, {pairs.left})) * V(gather_points(b.values, {pairs.right}));
    for (Value& ids : a.ids) ids = gather_points(V(ids), {pairs.left});
    return coalesced(a);
  }
};

// One term for each multiplication, so the plan grows with their number and never with the shape.
struct SparseMatrixProduct {
  static constexpr const char* name = "product";
  template <Handle V>
  static constexpr Entries<V> of(Entries<V> a, const Entries<V>& b) {
    same_size(V(a.shape[1]), b.shape[0], 1, 0);
    const Join<V> pairs(b.along(0), a.along(1));
    a.values = V(gather_points(a.values, {pairs.right})) * V(gather_points(b.values, {pairs.left}));
    a.ids = {gather_points(V(a.ids[0]), {pairs.right}), gather_points(V(b.ids[1]), {pairs.left})};
    a.shape[1] = b.shape[1];
    return coalesced(a);
  }
};

struct SameIds : CheckOp<trait::data_dependent> {
  static constexpr const char* name = "same_ids";
  static constexpr void run(auto& context, Index& y, auto expected, auto given) {
    for (Index k = 0; k < expected.extent[0]; ++k)
      if (expected(k) != given(k))
        fail<ShapeError>(context.label, "entry %td is at %td on axis %d, where the pattern has %td", k, Index(given(k)),
                         int(context.attribute), Index(expected(k)));
    y = 0;
  }
};

// The values of a tangent or cotangent, at the entries of what it belongs to. Where those may repeat, only their
// order tells them apart, so the patterns must be one.
template <bool distinct, int rank, Type type>
struct Aligning {
  static constexpr const char* name = "seed";
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    const Values all{first, rest...};
    const Entries<V> x(all, 0, rank, type);
    const Entries<V> seed(all, 2 * rank + 1, rank, type);
    for (int axis = 0; axis < rank; ++axis) same_size(V(x.shape[axis]), seed.shape[axis], 1, axis);
    if constexpr (distinct) {
      const Join<V> pairs(entry_keys(x), entry_keys(seed));
      return add_points(V(gather_points(seed.values, {pairs.right})), zeros_like(x.values), {pairs.left});
    } else {
      for (int axis = 0; axis < rank; ++axis)
        if (x.ids[axis] != seed.ids[axis])
          add_step<SameIds>(first.builder, Type::i64, {x.ids[axis], conform(V(seed.ids[axis]), x.values.shape())}, {},
                            axis);
      return seed.values;
    }
  }
};

struct Coalescing {
  static constexpr const char* name = "coalesce";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& /*more*/) {
    return coalesced(s).values;
  }
};

template <class Combination, Type type, Type id_type>
struct Combining {
  static constexpr const char* name = Combination::name;
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    const Values all{first, rest...};
    Entries<V> both[] = {{all, 0, 2, type}, {all, 5, 2, type}};
    for (Entries<V>& s : both)
      for (int axis = 0; axis < 2; ++axis) s.ids[axis] = converted(s.along(axis), id_type);
    return bundle_entries(Combination::of(both[0], both[1]), id_type);
  }
};

}  // namespace pullback::detail
