// Parts of an array. `Take` views one and `Put` adds into one, each the other's rule. A `Place` says which part.
#pragma once

#include "pullback/primitives/convert.hpp"

namespace pullback::detail {

// A box, with one start for each axis. The attribute is the bit set of axes that the result lacks.
struct Slice {
  static constexpr const char* take = "slice";
  static constexpr const char* put = "add_slice";
  static constexpr const char* set = "set_slice";
  template <class T, int Rank, int From>
  PULLBACK_INLINE static constexpr View<T, Rank> place(View<T, Rank> part, const View<T, From>& x, std::int64_t dropped,
                                                       std::same_as<Index> auto... start) {
    part.data = part.size() == 0 ? x.data : &x(start...);
    for (int k = 0, own = 0; k < From; ++k)
      if ((dropped >> k & 1) == 0) part.stride[own++] = x.stride[k];
    return part;
  }
};

struct Diagonal {
  static constexpr const char* take = "diagonal";
  static constexpr const char* put = "add_diagonal";
  static constexpr const char* set = "set_diagonal";
  // The last two axes become one.
  template <class T, int Rank>
  static constexpr View<T, Rank> place(View<T, Rank> part, const View<T, Rank + 1>& x, std::int64_t /*attribute*/) {
    part.data = x.data;
    for (int k = 0; k < Rank; ++k) part.stride[k] = x.stride[k];
    part.stride[Rank - 1] += x.stride[Rank];
    return part;
  }
};

template <class Place>
struct Put;

// Which element of a small array a step reads, or -1 if that is not a constant.
constexpr int fixed_position(const Site& in) {
  Index position = 0;
  for (int axis = 0; axis + 1 < in.count; ++axis) {
    if (!in[axis + 1].is_constant()) return -1;
    position = position * in[0].extent(axis).attribute() + in[axis + 1].attribute();
  }
  return int(position);
}

template <class Place>
struct Take : ViewOp<trait::linear | trait::masks> {
  static constexpr const char* name = Place::take;
  PULLBACK_INLINE static constexpr auto view(auto& context, auto y, auto x, auto... start) {
    return Place::place(y, x, context.attribute, start...);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    if (const int k = g.rank() == 0 && is_small(in[0]) ? fixed_position(in) : -1; k >= 0) {
      Values all = elements_of(zeros_like(in[0]), unrolled_size(in[0].shape()));
      all[k] = g;
      return from_elements(g, all, in[0].shape());
    }
    return put<Place>(g, zeros_like(in[0]), in.from(1), in.attribute);
  }
};

template <class Place>
struct Put : KernelOp<trait::updates | trait::linear | trait::has_rewrite> {
  static constexpr const char* name = Place::put;
  static constexpr auto long_sums = LongSums::never;
  // It takes a value straight from the fused loop that computes it. Not inside a scope: if that fused loop read the
  // base too, each iteration would copy it.
  static constexpr Value rewrite(Value y) {
    if (y.step().scope == 0 && y.input(0).rank() > 0 && y.input(0).has(kind::elementwise | kind::source))
      y.builder->steps[y.id].traits |= kind::sink;
    return {};
  }
  template <class T, int Rank>
  static constexpr void consume(auto& context, const Block<Rank>& block, auto y, const T* values, auto... start) {
    View<T, Rank> part{};
    for (int axis = 0; axis < Rank; ++axis) part.extent[axis] = block.extent[axis];
    add_block(Place::place(part, y, context.attribute, start...), block, values);
  }
  PULLBACK_INLINE static constexpr void run(auto& context, auto y, auto value, auto... start) {
    const auto part = Place::place(as_view(value), y, context.attribute, start...);
    if constexpr (is_view<decltype(value)>) add_array(part, value);
    else *part.data = math::add(*part.data, value);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Cotangents{{take<Place>(g, in.from(2), in[0].shape(), in.attribute), g}};
  }
};

template <class Place>
constexpr Value take(Handle auto x, const Values& starts, const Values& shape, std::int64_t attribute = 0) {
  if (x.template is<Fill>()) return fill(x.input(0).with_mask(x.masked), shape);
  const bool listed = x.template is<Elements>() && x.rank() <= 2;
  bool known = shape.empty() ? listed : (listed || is_small(x)) && unrolled_size(shape) > 0;
  for (const Value& start : starts) known = known && start.is_constant();
  if (known) {
    const Index cols = x.extent(x.rank() - 1).attribute();
    if (starts.empty()) return pick(x, shape, 0, 0, cols + 1);
    const Index first =
        starts.size() == 2 ? starts[0].attribute() * cols + starts[1].attribute() : starts[0].attribute();
    return pick(x, shape, first, cols, attribute == 2 ? cols : 1);
  }
  Values inputs{x};
  inputs.append(starts);
  return add_step<Take<Place>>(x.builder, x.type(), inputs, shape, attribute).with_mask(x.masked);
}

template <class Place>
constexpr Value put(Handle auto value, Value base, const Values& starts, std::int64_t attribute = 0) {
  Values inputs{value, base};
  inputs.append(starts);
  return add_step<Put<Place>>(value.builder, base.type(), inputs, base.shape(), attribute)
      .with_mask(value.masked && is_zeros(base));
}

constexpr Value read_element(Handle auto x, int k) {
  Values starts(x.rank());
  Index rest = k;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const Index n = axis > 0 ? x.extent(axis).attribute() : rest + 1;
    starts[axis] = integer(x.builder, rest % n);
    rest /= n;
  }
  return take<Slice>(x, starts, {}, all_axes(x.rank()));
}

// `counts[k]` elements from `starts[k]` on each axis, checked. The axes in the bit set `dropped` must have a count
// of 1.
constexpr Value slice(Handle auto x, Values starts, const Values& counts, std::int64_t dropped = 0) {
  Values shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    starts[axis] = within(decltype(x)(starts[axis]), counts[axis], x.extent(axis), axis);
    if ((dropped >> axis & 1) == 0) shape.push(counts[axis]);
  }
  return take<Slice>(x, starts, shape, dropped);
}

// The starts of the box that begins at `start` on one axis.
constexpr Values starts_at(Value start, int axis, int rank) {
  Values starts(rank);
  for (int k = 0; k < rank; ++k) starts[k] = k == axis ? start : integer(start.builder, 0);
  return starts;
}

// x[index] along an axis, which the result lacks. The index is not checked.
constexpr Value item(Handle auto x, Value index, int axis = 0) {
  return take<Slice>(x, starts_at(index, axis, x.rank()), shape_without(x, 1 << axis), 1 << axis);
}
constexpr Value add_item(Handle auto value, Value base, Value index, int axis = 0) {
  return put<Slice>(value, base, starts_at(index, axis, base.rank()), 1 << axis);
}

// Joins arrays of one type and rank along an axis.
template <Handle V>
constexpr Value concat(V first, Values parts, int axis) {
  Values shape = first.shape();
  V end = integer(first.builder, 0);
  Values starts;
  for (int k = 0; k < parts.size(); ++k) {
    shape[axis] = parts[k].extent(axis);
    parts[k] = conform(V(parts[k]), shape, k);
    starts.push(end);
    end = end + shape[axis];
  }
  shape = V(parts[0]).shape();
  shape[axis] = end;
  if (unrolled_size(shape) > 0) {
    const int rows = axis == 0 ? 1 : int(shape[0].attribute());
    Values all;
    for (int row = 0; row < rows; ++row) {
      for (const V part : parts) {
        const int length = int(axis == 0 && shape.size() == 2 ? part.extent(0).attribute() * shape[1].attribute()
                                                              : part.extent(axis).attribute());
        for (int k = 0; k < length; ++k) all.push(element(part, row * length + k));
      }
    }
    return from_elements(first, all, shape);
  }
  Value joined = zeros(first, shape);
  for (int k = 0; k < parts.size(); ++k)
    joined = put<Slice>(V(parts[k]), joined, starts_at(starts[k], axis, shape.size()));
  return joined;
}

}  // namespace pullback::detail
