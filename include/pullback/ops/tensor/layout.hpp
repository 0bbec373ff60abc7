// Ops that move a tensor's elements without changing them. All but concat are views.
#pragma once

#include "pullback/ops/tensor/axes.hpp"

namespace pullback {
namespace detail {

struct ExtentAlong {
  static constexpr const char* name = "extent";
  template <Handle V>
  static constexpr Value lower(V x, V axis) {
    return choose(V(leading(x, indices_of(axis), x.rank())[0]), x.shape());
  }
};

struct ReshapeTo {
  static constexpr const char* name = "reshape";
  static constexpr Value lower(Handle auto x, Handle auto... n) {
    const Values shape{count_from(n)...};
    volume(x, shape);  // The product of the extents must not wrap around to the right size.
    return reshape(x, shape);
  }
};

struct BroadcastTo {
  static constexpr const char* name = "broadcast_to";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... n) {
    Values shape{count_from(n)...};
    volume(x, shape);
    const int added = shape.size() - x.rank();
    for (int axis = added; axis < shape.size(); ++axis)
      shape[axis] =
          same_size(V(shape[axis]), joint_size(V(shape[axis]), x.extent(axis - added), axis), 0, axis - added);
    return broadcast(x, shape, all_axes(added));
  }
};

struct PermuteBy {
  static constexpr const char* name = "permute";
  static constexpr Value lower(Handle auto x, Handle auto... axis) {
    return rearranged(x, leading(x, indices_of(axis...), x.rank()));
  }
};

struct SliceOf {
  static constexpr const char* name = "slice";
  static constexpr Value lower(Handle auto x, Handle auto... n) {
    const Values numbers = indices_of(n...);
    return slice(x, numbers.slice(0, x.rank()), numbers.from(x.rank()));
  }
};

// Fixes the leading axes.
struct ItemOf : ViewRecipe {
  static constexpr const char* name = "index";
  static constexpr Value lower(Handle auto x, Handle auto... index) {
    Values starts = indices_of(index...);
    Values counts = x.shape();
    for (int axis = 0; axis < starts.size(); ++axis) counts[axis] = integer(x.builder, 1);
    while (starts.size() < x.rank()) starts.push(integer(x.builder, 0));
    return slice(x, starts, counts, all_axes(sizeof...(index)));
  }
};

template <Type type>
struct ConcatAlong {
  static constexpr const char* name = "concat";
  template <Handle V>
  static constexpr Value lower(V axis, Handle auto... part) {
    const Values named = indices_of(axis);
    Values parts{converted(part, type)...};
    const int rank = parts[0].rank();
    const Values order = leading(axis, named, rank);
    if (order[0].is_constant()) return concat(V(parts[0]), parts, int(order[0].attribute()));
    for (Value& one : parts) one = rearranged(V(one), order);
    return rearranged(V(concat(V(parts[0]), parts, 0)), inverse_order(axis, order));
  }
};

template <class Recipe, Operand X, Integers Shape>
constexpr auto record_with_shape(const X& x, const Shape& shape) {
  return with_integers(shape,
                       [&](const auto&... n) { return record<Recipe, AtRank<FormOf<X>, sizeof...(n)>>(x, n...); });
}

template <Operand X, Integers Starts, Integers Sizes>
constexpr auto slice_of(const X& x, const Starts& starts, const Sizes& sizes) {
  return with_integers(starts, [&](const auto&... start) {
    return with_integers(sizes, [&](const auto&... size) {
      constexpr int rank = FormOf<X>::rank;
      static_assert(sizeof...(start) == rank && sizeof...(size) == rank,
                    "pullback: slice takes one start and one size for each axis; give as many as the operand's rank.");
      return record<SliceOf, AtRank<FormOf<X>, rank>>(x, start..., size...);
    });
  });
}

namespace form {

template <Type type, int Rank, Name Tree, IntegerOperand... Int>
constexpr auto subscript(const Expr<Tensor<type, Rank>, Tree>& x, const Int&... index) {
  static_assert(sizeof...(Int) <= Rank,
                "pullback: there are more indices than the tensor has axes; give at most its rank.");
  return record<ItemOf, AtRank<Tensor<type, Rank>, sizeof...(Int) <= Rank ? Rank - int(sizeof...(Int)) : 0>>(x,
                                                                                                             index...);
}

}  // namespace form
}  // namespace detail

// The same elements as a tensor, so that they broadcast.
template <detail::Operand X>
constexpr auto as_tensor(const X& x) {
  using F = detail::FormOf<X>;
  return detail::record<detail::Identity, detail::AtRank<detail::form::Tensor<F::type, F::rank>, F::rank>>(x);
}

template <detail::Operand X>
  requires(detail::FormOf<X>::rank > 0)
constexpr auto extent(const X& x, const detail::IntegerOperand auto& axis) {
  return detail::record<detail::ExtentAlong, detail::form::Literal<detail::Type::i64>>(x, axis);
}

// Elements are read and placed row by row, whatever the operand's storage order.
template <detail::Operand X, detail::IntegerOperand... N>
constexpr auto reshape(const X& x, const N&... extents) {
  return detail::record<detail::ReshapeTo, detail::AtRank<detail::FormOf<X>, sizeof...(N)>>(x, extents...);
}
constexpr auto reshape(const detail::Operand auto& x, const detail::Integers auto& shape) {
  return detail::record_with_shape<detail::ReshapeTo>(x, shape);
}
template <detail::IntegerOperand N, std::size_t Rank>
constexpr auto reshape(const detail::Operand auto& x, const N (&shape)[Rank]) {
  return detail::record_with_shape<detail::ReshapeTo>(x, shape);
}

template <detail::Operand X, detail::IntegerOperand... N>
constexpr auto broadcast_to(const X& x, const N&... extents) {
  static_assert(sizeof...(N) >= detail::FormOf<X>::rank,
                "pullback: broadcast_to cannot remove axes; give at least as many extents as the operand's rank.");
  return detail::record<detail::BroadcastTo, detail::AtRank<detail::FormOf<X>, sizeof...(N)>>(x, extents...);
}

// Axis k of the result is the kth of `order`.
template <detail::Operand X, class... Axis>
constexpr auto permute(const X& x, const Axes<Axis...>& order) {
  static_assert(sizeof...(Axis) == detail::FormOf<X>::rank,
                "pullback: permute takes every axis once; give as many as the operand's rank.");
  return detail::record_with_shape<detail::PermuteBy>(x, order.each);
}

constexpr auto slice(const detail::Operand auto& x, const detail::Integers auto& starts,
                     const detail::Integers auto& sizes) {
  return detail::slice_of(x, starts, sizes);
}
template <detail::IntegerOperand Int, detail::IntegerOperand N, std::size_t Starts, std::size_t Sizes>
constexpr auto slice(const detail::Operand auto& x, const Int (&starts)[Starts], const N (&sizes)[Sizes]) {
  return detail::slice_of(x, starts, sizes);
}

template <detail::Operand First, detail::Operand... Rest>
constexpr auto concat(const std::tuple<First, Rest...>& parts, const detail::IntegerOperand auto& axis) {
  using namespace detail;
  using F = FormOf<First>;
  static_assert(F::rank > 0 && ((FormOf<Rest>::rank == F::rank) && ...),
                "pullback: concat along an axis takes arrays of one rank; write pb::reshape first.");
  constexpr Type type = operand_type<Domain::any, F, FormOf<Rest>...>();
  using Kept = std::conditional_t<(EigenForm<FormOf<Rest>> && ...), F, form::Tensor<type, F::rank>>;
  return std::apply(
      [&](const auto&... x) { return record<ConcatAlong<type>, AtRank<Kept, F::rank, type>>(axis, x...); }, parts);
}
template <detail::Operand... X, class Axis>
constexpr auto concat(const std::tuple<X...>& parts, const Axes<Axis>& axis) {
  return pullback::concat(parts, std::get<0>(axis.each));
}

}  // namespace pullback
