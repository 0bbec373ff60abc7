// Replaces part of an array. Where the array is not read again it happens in place, and so does its derivative.
#pragma once

#include "pullback/primitives/window.hpp"

namespace pullback::detail {

// A view's elements in memory of their own, so that what it views is free to be updated in place.
struct Copy : KernelOp<trait::linear> {
  static constexpr const char* name = "copy";
  static constexpr void run(auto& /*context*/, auto y, auto x) { copy_array(y, x); }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return g; }
};

// x as it is now, whatever is later done to the array that it may view.
template <Handle V>
constexpr Value detached(V x) {
  if (x.rank() == 0 || !x.has(kind::view) || x.template is<Fill>()) return x;
  if (is_small(x)) return from_elements(x, elements_of(x, unrolled_size(x.shape())), x.shape()).with_mask(x.masked);
  return add_step<Copy>(x.builder, x.type(), {x}, x.shape()).with_mask(x.masked);
}

// Input 1, with input 0 in the place of a part.
template <class Place>
struct Overwrite : KernelOp<trait::updates | trait::overwrites | trait::linear | trait::masks> {
  static constexpr const char* name = Place::set;
  PULLBACK_INLINE static constexpr void run(auto& context, auto y, auto value, auto... start) {
    const auto part = Place::place(as_view(value), y, context.attribute, start...);
    if constexpr (is_view<decltype(value)>) copy_array(part, value);
    else *part.data = value;
  }
  template <Handle V>
  static constexpr Value of(V value, Value base, const Values& starts, std::int64_t attribute) {
    Values inputs{value, base};
    inputs.append(starts);
    return add_step<Overwrite>(value.builder, base.type(), inputs, base.shape(), attribute);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V /*y*/, const Site& in) {
    const V part = detached(V(take<Place>(g, in.from(2), in[0].shape(), in.attribute)));
    return {{part, of(V(zeros_like(V(in[0]))), g, in.from(2), in.attribute)}};
  }
};

}  // namespace pullback::detail
