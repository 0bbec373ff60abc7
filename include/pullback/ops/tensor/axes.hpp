// Axes and shapes as users name them, and the steps that move axes known only at run time.
//
// In a frozen function an axis is a constant, and these steps never appear. Elsewhere the named axes are moved to the
// front by a view, so that the op itself still works on fixed ones.
#pragma once

#include <tuple>

#include "pullback/call/record.hpp"
#include "pullback/operands/tensor.hpp"
#include "pullback/ops/shape.hpp"

namespace pullback {

// What `pb::axes` returns.
template <class... Axis>
struct Axes {
  std::tuple<Axis...> each;
};

template <detail::IntegerOperand... Axis>
constexpr Axes<Axis...> axes(const Axis&... axis) {
  return {{axis...}};
}

namespace detail {

// Calls `use` on the integers of a braced list, an array or a tuple.
template <IntegerOperand T, std::size_t N>
constexpr auto with_integers(const T (&list)[N], const auto& use) {
  return [&]<std::size_t... k>(std::index_sequence<k...>) { return use(list[k]...); }(std::make_index_sequence<N>{});
}
template <IntegerOperand T, std::size_t N>
constexpr auto with_integers(const std::array<T, N>& list, const auto& use) {
  return std::apply(use, list);
}
template <IntegerOperand... T>
constexpr auto with_integers(const std::tuple<T...>& list, const auto& use) {
  return std::apply(use, list);
}

struct IgnoreIntegers {
  constexpr int operator()(const auto&... /*n*/) const { return 0; }
};
template <class T>
concept Integers = requires(const T& list) { with_integers(list, IgnoreIntegers{}); };

template <IntegerOperand T>
constexpr const T& axis_in(const T& axis) {
  return axis;
}
template <class T>
constexpr const T& axis_in(const Axes<T>& named) {
  return std::get<0>(named.each);
}
// An integer, or `pb::axes` of one.
template <class T>
concept OneAxis = requires(const T& axis) { axis_in(axis); };

// A negative axis counts from the end.
constexpr Index axis_from_start(Index axis, int rank) { return axis < 0 ? axis + rank : axis; }

// Eigen operands give Eigen-like results wherever the rank allows.
template <class F, int Rank, Type type>
constexpr auto form_at_rank() {
  static_assert(Rank <= max_rank, "pullback: the result's rank would pass 8; write pb::reshape to merge axes first.");
  if constexpr (Rank == 0) return form::Scalar<type>{};
  else if constexpr (!EigenForm<F> || Rank > 2) return form::Tensor<type, Rank>{};
  else if constexpr (Rank == 1) return Retyped<VectorLike<F, dynamic>, type>{};
  else return form::Dense<type, F::kind, dynamic, dynamic>{};
}
template <class F, int Rank, Type type = F::type>
using AtRank = decltype(form_at_rank<F, Rank, type>());

template <Handle... V>
constexpr Values indices_of(V... n) {
  return {converted(n, Type::i64)...};
}

// The number of elements of a shape from the user.
struct Volume : CheckOp<trait::shape_check> {
  static constexpr const char* name = "volume";
  static constexpr void run(auto& context, Index& y, std::same_as<Index> auto... n) {
    y = checked_size(context.label, std::array{n...}, 1);
  }
};

constexpr Value volume(Handle auto any, const Values& shape) {
  Index size = 1;
  for (const Value& n : shape)
    if (!n.is_constant() || n.attribute() < 0 || __builtin_mul_overflow(size, n.attribute(), &size))
      return add_step<Volume>(any.builder, Type::i64, shape);
  return integer(any.builder, size);
}

// The bit set of these axes, or -1 unless they are constants, distinct and in range.
constexpr std::int64_t known_axes(const Values& named, int rank) {
  std::int64_t set = 0;
  for (const Value& axis : named) {
    const Index k = axis_from_start(axis.attribute(), rank);
    if (!axis.is_constant() || k < 0 || k >= rank || (set >> k & 1) != 0) return -1;
    set |= std::int64_t(1) << k;
  }
  return set;
}

// The axis at one position, once the named axes lead and the others follow in order. The attribute's hexadecimal
// digits are the rank and the position.
struct AxisAt : CheckOp<trait::shape_check> {
  static constexpr const char* name = "axis";
  static constexpr Index among(const Index* named, int count, std::int64_t set, int position) {
    if (position < count) return named[position];
    for (int axis = 0, next = count;; ++axis)
      if ((set >> axis & 1) == 0 && next++ == position) return axis;
  }
  static constexpr void run(auto& context, Index& y, std::same_as<Index> auto... axis) {
    Index named[] = {axis...};
    const int rank = int(context.attribute >> 4);
    std::int64_t set = 0;
    for (Index& k : named) {
      if (k < -rank || k >= rank) fail<IndexError>(context.label, "axis %td is outside the rank %d", k, rank);
      k = axis_from_start(k, rank);
      if ((set >> k & 1) != 0) fail<IndexError>(context.label, "axis %td is named twice", k);
      set |= std::int64_t(1) << k;
    }
    y = among(named, sizeof...(axis), set, int(context.attribute & 15));
  }
};

// The permutation that brings the named axes to the front.
constexpr Values leading(Handle auto any, const Values& named, int rank) {
  const std::int64_t set = known_axes(named, rank);
  Index known[max_rank]{};
  for (int k = 0; set >= 0 && k < named.size(); ++k) known[k] = axis_from_start(named[k].attribute(), rank);
  Values order(rank);
  for (int k = 0; k < rank; ++k)
    order[k] = set >= 0 ? integer(any.builder, AxisAt::among(known, named.size(), set, k))
                        : add_step<AxisAt>(any.builder, Type::i64, named, {}, rank << 4 | k);
  return order;
}

template <Handle V>
constexpr Value choose(V which, const Values& options) {
  if (which.is_constant()) return options[int(which.attribute())];
  Value chosen = options[0];
  for (int k = 1; k < options.size(); ++k) chosen = where(V(equal(which, k)), options[k], chosen);
  return chosen;
}

template <Handle V>
constexpr Values inverse_order(V any, const Values& order) {
  Values inverse(order.size());
  for (int axis = 0; axis < order.size(); ++axis) {
    inverse[axis] = integer(any.builder, 0);
    for (int k = 1; k < order.size(); ++k) inverse[axis] = where(V(equal(V(order[k]), axis)), k, inverse[axis]);
  }
  return inverse;
}

// Axis k of the result is the one that input k + 1 names.
struct Rearrange : ViewOp<trait::linear> {
  static constexpr const char* name = "permute";
  template <class T, int Rank>
  static constexpr View<T, Rank> view(auto& /*context*/, View<T, Rank> /*y*/, View<T, Rank> x, auto... axis) {
    return {x.data, {x.extent[axis]...}, {x.stride[axis]...}};
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return rearranged(g, inverse_order(g, in.from(1)), in[0].shape());
  }
};

// Give the result's `shape` where it is at hand, which saves choosing among extents.
template <Handle V>
constexpr Value rearranged(V x, const Values& order, Values shape = {}) {
  std::int64_t digits = 0;
  for (int k = 0; k < order.size() && digits >= 0; ++k)
    digits = order[k].is_constant() ? digits | order[k].attribute() << 4 * k : -1;
  if (digits >= 0) return permute(x, digits);
  if (x.rank() == 1) return x;
  if (shape.empty())
    for (const V axis : order) shape.push(choose(axis, x.shape()));
  Values inputs{x};
  inputs.append(order);
  return add_step<Rearrange>(x.builder, x.type(), inputs, shape).with_mask(x.masked);
}

}  // namespace detail
}  // namespace pullback
