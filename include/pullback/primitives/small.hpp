// Arrays that need no loop. A small array of fixed size is a list of scalars, and ops on it unroll at once, so that it
// lives in registers. A filled array is one scalar.
#pragma once

#include "pullback/kernels/strided.hpp"
#include "pullback/primitives/extents.hpp"

namespace pullback::detail {

inline constexpr int small_size = 16;
inline constexpr int compact_small_size = 9;

// The number of elements if arrays of this shape are unrolled, and otherwise 0.
constexpr int unrolled_size(const Values& shape) {
  Index size = shape.size() == 1 || shape.size() == 2 ? 1 : 0;
  for (const Value& n : shape)
    size *= n.is_constant() && n.attribute() > 0 && n.attribute() <= small_size ? n.attribute() : 0;
  return size <= compact_small_size || (size <= small_size && !shape[0].builder->compact) ? int(size) : 0;
}
constexpr bool is_small(Value x) { return x.builder->steps[x.id].rank > 0 && unrolled_size(x.shape()) > 0; }

struct Fill : ViewOp<trait::linear> {
  static constexpr const char* name = "fill";
  template <class T, int Rank>
  static constexpr View<T, Rank> view(auto& /*context*/, View<T, Rank> y, View<T, 0> x) {
    return repeated(*x.data, y);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return total(g); }
};

constexpr Value fill(Handle auto x, const Values& shape) {
  return shape.empty() ? x : add_step<Fill>(x.builder, x.type(), {x}, shape).with_mask(x.masked);
}
constexpr Value zeros(Handle auto like, const Values& shape) { return fill(constant(like, 0), shape); }
constexpr Value zeros_like(Handle auto x) { return zeros(x, x.shape()); }
constexpr bool is_zeros(Handle auto x) { return (x.template is<Fill>() ? x.input(0) : x).equals(0); }

// An array of these scalars, row by row.
struct Elements : KernelOp<trait::linear | kind::element_list> {
  static constexpr const char* name = "elements";
  template <class T, int Rank>
  PULLBACK_INLINE static constexpr void run(auto& /*context*/, View<T, Rank> y, auto... x) {
    ((*y.data++ = x), ...);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) { return elements_of(g, in.count); }
};

constexpr Value from_elements(Handle auto first, const Values& all, const Values& shape) {
  if (shape.empty()) return all[0];
  bool masked = true;
  for (const Value& x : all) masked = masked && (x.masked || x.equals(0));
  return add_step<Elements>(first.builder, first.type(), all, shape).with_mask(masked);
}

// Element k, row by row, of a scalar or an array of fixed size.
constexpr Value element(Handle auto x, int k) {
  const Step& step = x.builder->steps[x.id];
  if (step.rank == 0) return x;
  if ((step.traits & kind::element_list) != 0)
    return {x.builder, x.builder->operands[step.first + (k < step.count ? k : 0)], x.masked};
  if (x.template is<Fill>()) return x.input(0).with_mask(x.masked);
  return read_element(x, k).with_mask(x.masked);
}

constexpr Values elements_of(Handle auto x, int count) {
  Values all(count);
  for (int k = 0; k < count; ++k) all[k] = element(x, k);
  return all;
}

// The small array whose element (i, j) is element `first + i * row_step + j * step` of x.
constexpr Value pick(Handle auto x, const Values& shape, Index first, Index row_step, Index step) {
  const Index rows = shape.size() == 2 ? shape[0].attribute() : 1;
  const Index cols = shape.empty() ? 1 : shape.back().attribute();
  Values all;
  for (Index i = 0; i < rows; ++i)
    for (Index j = 0; j < cols; ++j) all.push(element(x, int(first + i * row_step + j * step)));
  return from_elements(decltype(x)(all[0]), all, shape);
}

// x, checked to have this shape. If it cannot, zeros stand in until the check throws.
constexpr Value conform(Handle auto x, const Values& shape, int operand = 1) {
  bool fits = true;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const Value own = x.extent(axis);
    const Value joint = same_size(decltype(x)(shape[axis]), own, operand, axis);
    fits = fits && (!own.is_constant() || own == joint);
  }
  return fits ? x : zeros(x, shape);
}

}  // namespace pullback::detail
