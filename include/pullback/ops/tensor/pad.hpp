// A border of one value around an array.
#pragma once

#include "pullback/ops/tensor/axes.hpp"

namespace pullback {
namespace detail {

// x amid zeros. The widths are checked counts, one for each axis.
template <Handle V>
constexpr Value amid_zeros(V x, const Values& before, const Values& after) {
  Values shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = V(shape[axis]) + before[axis] + after[axis];
  if (has_shape(x, shape)) return x;
  volume(x, shape);
  return put<Slice>(x, zeros(x, shape), before);
}

// The widths are those before each axis and then those after, or one pair for all axes.
template <Type type>
struct Padding {
  static constexpr const char* name = "pad";
  template <Handle V>
  static constexpr Value lower(V given, V filler, Handle auto... n) {
    const V x = converted(given, type);
    const V value = converted(filler, type);
    const Values widths{count_from(n)...};
    Values before;
    Values after;
    for (int axis = 0, half = widths.size() / 2; axis < x.rank(); ++axis)
      before.push(widths[axis % half]), after.push(widths[half + axis % half]);
    const V padded = amid_zeros(x, before, after);
    if (value.equals(0)) return padded;
    const V inside = amid_zeros(V(fill(V(constant(x, 1)), x.shape())), before, after);
    return where(V(equal(inside, 0)), value, padded);
  }
};

template <Operand X, Operand Filler>
constexpr auto record_pad(const X& x, const Filler& value, const auto&... widths) {
  using F = FormOf<X>;
  static_assert(F::rank > 0 && FormOf<Filler>::rank == 0, "pullback: pad takes an array, and a scalar for its border.");
  constexpr Type type = operand_type<Domain::numbers, F, FormOf<Filler>>();
  return record<Padding<type>, AtRank<F, F::rank, type>>(x, value, widths...);
}

template <Operand X>
constexpr auto pad_each_axis(const X& x, const auto& before, const auto& after, const auto& value) {
  return with_integers(before, [&](const auto&... first) {
    return with_integers(after, [&](const auto&... last) {
      static_assert(sizeof...(first) == FormOf<X>::rank && sizeof...(last) == FormOf<X>::rank,
                    "pullback: pad takes the widths before and after each axis; give as many as the operand's rank.");
      return record_pad(x, value, first..., last...);
    });
  });
}

}  // namespace detail

// x with `before` and `after` copies of `value` along each axis. The widths are integers, or lists of one for each
// axis.
template <detail::Operand Filler = int>
constexpr auto pad(const detail::Operand auto& x, const detail::IntegerOperand auto& before,
                   const detail::IntegerOperand auto& after, const Filler& value = 0) {
  return detail::record_pad(x, value, before, after);
}
template <detail::Operand Filler = int>
constexpr auto pad(const detail::Operand auto& x, const detail::Integers auto& before,
                   const detail::Integers auto& after, const Filler& value = 0) {
  return detail::pad_each_axis(x, before, after, value);
}
template <detail::IntegerOperand N, std::size_t Before, std::size_t After, detail::Operand Filler = int>
constexpr auto pad(const detail::Operand auto& x, const N (&before)[Before], const N (&after)[After],
                   const Filler& value = 0) {
  return detail::pad_each_axis(x, before, after, value);
}

}  // namespace pullback
