// Views of a whole array: broadcast, permuted, reversed and reshaped.
#pragma once

#include "pullback/primitives/window.hpp"

namespace pullback::detail {

// Repeats along the new axes, a bit set in the attribute, and along axes of size 1.
struct Broadcast : ViewOp<trait::linear> {
  static constexpr const char* name = "broadcast";
  template <class T, int Rank>
  static constexpr View<T, Rank> view(auto& context, View<T, Rank> y, auto x) {
    return stretched<Rank>(x, y.extent, context.attribute);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) { return sum_to(g, in[0].shape(), in.attribute); }
};

constexpr bool has_shape(Value x, const Values& shape) {
  bool same = x.rank() == shape.size();
  for (int axis = 0; same && axis < shape.size(); ++axis)
    same = x.extent(axis).id == x.builder->canonical(shape[axis].id);
  return same;
}

constexpr Value broadcast(Handle auto x, const Values& shape, std::int64_t added) {
  if (has_shape(x, shape)) return x;
  if (x.rank() == 0 || x.template is<Fill>()) return fill(decltype(x)(unfilled(x).with_mask(x.masked)), shape);
  if (unrolled_size(shape) > 0 && is_small(x)) {
    const Index last = x.extent(x.rank() - 1).attribute();
    const bool repeats_rows = (added & 1) != 0 || x.extent(0).equals(1);
    if (added == 2) return pick(x, shape, 0, repeats_rows ? 0 : 1, 0);
    return pick(x, shape, 0, repeats_rows ? 0 : last, last == 1 ? 0 : 1);
  }
  return add_step<Broadcast>(x.builder, x.type(), {x}, shape, added).with_mask(x.masked);
}

// Axis k of the result is the axis that the attribute's kth hexadecimal digit names.
struct Permute : ViewOp<trait::linear> {
  static constexpr const char* name = "permute";
  template <class T, int Rank>
  PULLBACK_INLINE static constexpr View<T, Rank> view(auto& context, const View<T, Rank>& y, const View<T, Rank>& x) {
    // Field by field, since reading a view whole just after writing its parts would stall.
    if constexpr (Rank == 2) return {x.data, {y.extent[0], y.extent[1]}, {x.stride[1], x.stride[0]}};
    View<T, Rank> moved = y;
    moved.data = x.data;
    for (int k = 0; k < Rank; ++k) moved.stride[k] = x.stride[context.attribute >> 4 * k & 15];
    return moved;
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    std::int64_t inverse = 0;
    for (std::int64_t k = 0; k < g.rank(); ++k) inverse |= k << 4 * (in.attribute >> 4 * k & 15);
    return permute(g, inverse);
  }
};

template <Handle V>
constexpr Value permute(V x, std::int64_t digits) {
  Values shape(x.rank());
  std::int64_t composed = 0;
  bool moves = false;
  for (int k = 0; k < x.rank(); ++k) {
    const int from = int(digits >> 4 * k & 15);
    shape[k] = x.extent(from);
    moves = moves || from != k;
    composed |= (x.attribute() >> 4 * from & 15) << 4 * k;
  }
  if (!moves) return x;
  if (x.template is<Permute>()) return permute(V(x.input(0).with_mask(x.masked)), composed);
  if (x.template is<Fill>()) return fill(V(x.input(0).with_mask(x.masked)), shape);
  if (is_small(x)) return pick(x, shape, 0, 1, shape[0].attribute());
  return add_step<Permute>(x.builder, x.type(), {x}, shape, digits).with_mask(x.masked);
}

// Swaps the last two axes.
constexpr Value transposed(Handle auto x) {
  std::int64_t digits = 0;
  for (std::int64_t k = 0, rank = x.rank(); k < rank; ++k) digits |= (k < rank - 2 ? k : 2 * rank - 3 - k) << 4 * k;
  return x.rank() < 2 ? x : permute(x, digits);
}

// Reverses the axes in the attribute's bit set.
struct Flip : ViewOp<trait::linear> {
  static constexpr const char* name = "reverse";
  template <class T, int Rank>
  static constexpr View<T, Rank> view(auto& context, View<T, Rank> /*y*/, View<T, Rank> x) {
    for (int k = 0; k < Rank && x.size() > 0; ++k)
      if ((context.attribute >> k & 1) != 0) x.data += (x.extent[k] - 1) * x.stride[k], x.stride[k] = -x.stride[k];
    return x;
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) { return flip(g, in.attribute); }
};

constexpr Value flip(Handle auto x, std::int64_t axes) {
  return add_step<Flip>(x.builder, x.type(), {x}, x.shape(), axes).with_mask(x.masked);
}

// The same elements, row by row, in another shape of the same size.
struct Reshape : ViewOp<trait::may_copy | trait::linear> {
  static constexpr const char* name = "reshape";
  static constexpr bool can_view(auto x) { return x.is_dense(Order::row_major); }
  static constexpr auto view(auto& /*context*/, auto y, auto x) {
    y.data = x.data;
    y.make_dense(Order::row_major);
    return y;
  }
  static constexpr void run(auto& context, auto y, auto x) { copy_array(view(context, x, y), x); }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) { return reshape_unchecked(g, in[0].shape()); }
};

template <Handle V>
constexpr Value reshape_unchecked(V x, const Values& shape) {
  if (has_shape(x, shape)) return x;
  if (x.rank() == 0 || x.template is<Fill>()) return fill(V(unfilled(x).with_mask(x.masked)), shape);
  if (shape.empty()) return take<Slice>(x, starts_at(x, -1, x.rank()), {}, all_axes(x.rank()));
  if (x.template is<Reshape>()) return reshape_unchecked(V(x.input(0).with_mask(x.masked)), shape);
  if (is_small(x) && unrolled_size(shape) > 0) return pick(x, shape, 0, shape.back().attribute(), 1);
  return add_step<Reshape>(x.builder, x.type(), {x}, shape).with_mask(x.masked);
}

// A size that is known only once another step has run, such as a check.
struct After : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "after";
  static constexpr void run(auto& /*context*/, Index& y, Index size, const auto& /*earlier*/) { y = size; }
};

template <Handle V>
constexpr Value reshape(V x, Values shape) {
  V size = integer(x.builder, 1);
  for (const Value& n : shape) size = size * V(n);
  const V own = size_of(x);
  const Value checked = same_size(size, own, 0);
  if (own.is_constant() && size.is_constant() && own != size) return zeros(x, shape);
  if (own != size && !checked.is_constant()) {
    for (Value& n : shape)
      if (!n.is_constant()) n = shape.size() == 1 ? checked : add_step<After>(x.builder, Type::i64, {n, checked});
  }
  return reshape_unchecked(x, shape);
}

// Arrays of one type and shape, along a new first axis.
template <Handle V>
constexpr Value stack(V first, Values parts) {
  Values shape{integer(first.builder, parts.size())};
  if (first.rank() == 0) return from_elements(first, parts, shape);
  for (int k = 0; k < parts.size(); ++k) parts[k] = conform(V(parts[k]), first.shape(), k);
  shape.append(first.shape());
  if (const int size = unrolled_size(shape); size > 0) {
    Values all;
    for (const V part : parts) all.append(elements_of(part, size / parts.size()));
    return from_elements(first, all, shape);
  }
  Value joined = zeros(first, shape);
  for (int k = 0; k < parts.size(); ++k) joined = add_item(V(parts[k]), joined, integer(first.builder, k));
  return joined;
}

}  // namespace pullback::detail
