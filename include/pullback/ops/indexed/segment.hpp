// Reductions over the rows that share an id. Each is a struct with a `name`, a `domain` and `of(rows, ids, count)`.
#pragma once

#include "pullback/kernels/segment.hpp"
#include "pullback/ops/indexed/gather.hpp"
#include "pullback/ops/reduction.hpp"

namespace pullback {
namespace detail {

// One number for each row of `like`, repeated along the row.
constexpr Value per_row(Handle auto x, Value like) { return broadcast(x, like.shape(), all_axes(like.rank()) - 1); }

// D, whose kernel takes matrices, on rows of any rank.
template <class D, Handle V>
constexpr Value on_matrices(const Values& given, V ids, Value count, std::int64_t attribute = 0) {
  Values arrays = given;
  Values shape = arrays[0].shape();
  const Value width = count_along(V(arrays[0]), all_axes(shape.size()) - 1);
  for (Value& x : arrays)
    x = shape.size() == 1 ? broadcast(V(x), {shape[0], width}, 2) : reshape_unchecked(V(x), {shape[0], width});
  arrays.push(ids);
  if (D::keeps_rows) arrays.push(count);
  else shape[0] = count;
  return reshape_unchecked(V(add_step<D>(ids.builder, arrays[0].type(), arrays, {shape[0], width}, attribute)), shape);
}

struct SegmentSum {
  static constexpr const char* name = "unsorted_segment_sum";
  static constexpr Domain domain = Domain::numbers;
  static constexpr Value of(Handle auto x, Value ids, Value count) { return sum_by_id(x, ids, count); }
};

template <bool root>
struct SegmentMean {
  static constexpr const char* name = root ? "unsorted_segment_sqrt_n" : "unsorted_segment_mean";
  static constexpr Domain domain = Domain::floating;
  template <Handle V>
  static constexpr Value of(V x, Value ids, Value count) {
    const V sums = sum_by_id(x, ids, count);
    const V sizes = converted(V(Histogram::of(V(ids), count)), real_of(x.type()));
    const V divisor = where(V(equal(sizes, 0)), 1, root ? sqrt(sizes) : sizes);
    return sums / V(per_row(V(converted(divisor, x.type())), sums));
  }
};

// Tied entries share the cotangent equally. A NaN wins, and takes the cotangent.
template <bool greatest>
struct SegmentExtreme : KernelOp<trait::masks | trait::data_dependent> {
  static constexpr const char* name = greatest ? "unsorted_segment_max" : "unsorted_segment_min";
  static constexpr Domain domain = Domain::ordered;
  static constexpr bool keeps_rows = false;
  template <class T>
  static constexpr void run(auto& context, View<T, 2> y, View<T, 2> x, auto ids) {
    extreme_of_segments<greatest>(context, y, x, ids);
  }
  template <Handle V>
  static constexpr Value pull(V g, V y, const Site& in) {
    const V x = in[0];
    const V chosen = map<Or>(V(equal(x, gather_slices(y, in[1]))), V(map<IsNan>(x)));
    const V ties = sum_by_id(V(converted(chosen, x.type())), in[1], y.extent(0));
    return where(chosen, gather_slices(V(g / V(where(V(equal(ties, 0)), 1, ties))), in[1]), 0);
  }
  template <Handle V>
  static constexpr Value of(V x, Value ids, Value count) {
    return on_matrices<SegmentExtreme>({x}, V(ids), count);
  }
};

// `Recurrence`, with one state for each segment.
struct SegmentRecurrence : KernelOp<trait::masks | trait::data_dependent> {
  static constexpr const char* name = "segment_recurrence";
  static constexpr bool keeps_rows = true;
  static constexpr std::int64_t backward = 1;
  static constexpr std::int64_t from_one = 2;
  static constexpr std::int64_t guarded = 4;
  template <class T>
  static constexpr void run(auto& context, View<T, 2> y, View<T, 2> a, View<T, 2> b, auto ids, Index count) {
    const std::int64_t code = context.attribute;
    T* states = context.template scratch<T>(checked_size(context.label, std::array{count, y.extent[1]}, 1));
    recur_in_segments(context, y, a, b, ids, dense_view(states, Order::row_major, count, y.extent[1]),
                      T((code & from_one) != 0 ? 1 : 0), (code & backward) != 0, (code & guarded) != 0);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V y, const Site& in) {
    const std::int64_t code = (~in.attribute & backward) | (g.masked ? guarded : 0);
    const V later = on_matrices<SegmentRecurrence>({in[0], g}, V(in[2]), in[3], code).with_mask(g.masked);
    return {{later * y, later}};
  }
};

// An entry's slope is the product of those before it and those after it, so zeros need no special case.
struct SegmentProduct : KernelOp<trait::masks | trait::data_dependent> {
  static constexpr const char* name = "unsorted_segment_prod";
  static constexpr Domain domain = Domain::numbers;
  static constexpr bool keeps_rows = false;
  template <class T>
  static constexpr void run(auto& context, View<T, 2> y, View<T, 2> x, auto ids) {
    product_of_segments(context, y, x, ids);
  }
  template <Handle V>
  static constexpr Value pull(V g, V y, const Site& in) {
    const auto running = [&](std::int64_t direction) -> V {
      return on_matrices<SegmentRecurrence>({in[0], zeros_like(V(in[0]))}, V(in[1]), y.extent(0),
                                            SegmentRecurrence::from_one | direction);
    };
    return V(gather_slices(g, in[1])) * (running(0) * running(SegmentRecurrence::backward));
  }
  template <Handle V>
  static constexpr Value of(V x, Value ids, Value count) {
    return on_matrices<SegmentProduct>({x}, V(ids), count);
  }
};

// Without `drops`, no id is negative.
template <Handle V>
constexpr Value softmax_by_id(V x, V ids, Value count, bool drops) {
  const V top = SegmentExtreme<true>::of(V(stop_gradient(x)), ids, count);
  V weights = exp(V(map<Gap>(x, V(gather_slices(V(shift_for(top)), ids)))));
  if (drops) weights = where(V(per_row(V(greater_equal(ids, 0)), x)), weights, 0);
  const V totals = sum_by_id(weights, ids, count);
  return weights * V(gather_slices(1 / V(one_for_zero(totals)), ids));
}

struct SegmentSoftmax {
  static constexpr const char* name = "unsorted_segment_softmax";
  static constexpr Domain domain = Domain::real;
  template <Handle V>
  static constexpr Value of(V x, Value ids, Value count) {
    return softmax_by_id(x, V(ids), count, true);
  }
};

template <class Reduction, Type type>
struct OverSegments {
  static constexpr const char* name = Reduction::name;
  template <Handle V>
  static constexpr Value lower(V data, V segment_ids, V num_segments) {
    const Labelled<V> all(converted(data, type), segment_ids);
    const Value count = count_from(num_segments);
    const V y = Reduction::of(all.rows, CheckedIds::of(all.ids, count, Role::segment_ids), count);
    return std::same_as<Reduction, SegmentSoftmax> ? reshape_unchecked(y, data.shape()) : y;
  }
};

template <Type type>
struct SortedSegmentSum {
  static constexpr const char* name = "segment_sum";
  template <Handle V>
  static constexpr Value lower(V data, V segment_ids) {
    const Labelled<V> all(converted(data, type), segment_ids);
    return sum_by_id(all.rows, all.ids, IdCount::of(all.ids, Role::segment_ids));
  }
};

template <class Reduction, Operand Data, Operand Ids>
constexpr auto over_segments(const Data& data, const Ids& ids, const auto& count) {
  constexpr Type type = operand_type<Reduction::domain, FormOf<Data>>();
  static_assert(rank_after_ids<Data, Ids>() >= 0);
  using Form = std::conditional_t<std::same_as<Reduction, SegmentSoftmax>, Retyped<FormOf<Data>, type>,
                                  decltype(form_of_rows<Data, Ids, type>())>;
  if constexpr (!IdOperand<Ids> || FormOf<Ids>::rank > FormOf<Data>::rank)
    return data;  // so that no other error follows
  else return record<OverSegments<Reduction, type>, Form>(data, ids, count);
}

}  // namespace detail

// Row s of the result reduces the slices of `data` whose id is s. A negative id drops its slice.
#define PULLBACK_OVER_SEGMENTS(name, Reduction)                                                  \
  constexpr auto name(const detail::Operand auto& data, const detail::Operand auto& segment_ids, \
                      const detail::IntegerOperand auto& num_segments) {                         \
    return detail::over_segments<detail::Reduction>(data, segment_ids, num_segments);            \
  }
PULLBACK_OVER_SEGMENTS(unsorted_segment_sum, SegmentSum)
PULLBACK_OVER_SEGMENTS(unsorted_segment_mean, SegmentMean<false>)
PULLBACK_OVER_SEGMENTS(unsorted_segment_sqrt_n, SegmentMean<true>)
PULLBACK_OVER_SEGMENTS(unsorted_segment_prod, SegmentProduct)
PULLBACK_OVER_SEGMENTS(unsorted_segment_max, SegmentExtreme<true>)
PULLBACK_OVER_SEGMENTS(unsorted_segment_min, SegmentExtreme<false>)
// This one keeps the shape of `data`, and gives 0 for a dropped slice.
PULLBACK_OVER_SEGMENTS(unsorted_segment_softmax, SegmentSoftmax)
#undef PULLBACK_OVER_SEGMENTS

// The ids are sorted, and the last sets the number of rows.
template <detail::Operand Data, detail::Operand Ids>
constexpr auto segment_sum(const Data& data, const Ids& segment_ids) {
  using namespace detail;
  static_assert(rank_after_ids<Data, Ids>() >= 0 && FormOf<Ids>::rank == 1,
                "pullback: segment_sum takes a vector of ids; write pb::unsorted_segment_sum for other ranks.");
  constexpr Type type = operand_type<Domain::numbers, FormOf<Data>>();
  return record<SortedSegmentSum<type>, decltype(form_of_rows<Data, Ids, type>())>(data, segment_ids);
}

}  // namespace pullback
