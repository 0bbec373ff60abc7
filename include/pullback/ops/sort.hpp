// Sorting, and the places of the extremes. The order has no derivative; sorted values move with their elements.
#pragma once

#include "pullback/kernels/sort.hpp"
#include "pullback/ops/tensor/axes.hpp"

namespace pullback {
namespace detail {

// The places of the first elements in sorted order along axis 0.
template <bool descending, bool nan_first>
struct Ranking : KernelOp<trait::costly | trait::no_derivative> {
  static constexpr const char* name = "ranking";
  template <class T, int Rank>
  static constexpr void run(auto& context, View<Index, Rank> y, View<T, Rank> x) {
    if (y.size() == 0) return;
    auto* items = context.template scratch<RankedItem<T>>(y.extent[0] == 1 ? 0 : x.extent[0]);
    for (Index n = 0, count = line_count(y); n < count; ++n)
      rank_line<descending, nan_first>(line_of(y, n), line_of(x, n), items);
  }
  // `count` is checked.
  static constexpr Value of(Handle auto x, Value count) {
    Values shape = x.shape();
    shape[0] = count;
    return add_step<Ranking>(x.builder, Type::i64, {x}, shape);
  }
};

// y[i] = x[places[i]] along axis 0, or the transpose of that, for places that are distinct.
template <bool undoes>
struct Reorder : KernelOp<trait::linear | (undoes ? 0 : trait::masks)> {
  static constexpr const char* name = undoes ? "put_along" : "take_along";
  template <class T, int Rank>
  static constexpr void run(auto& /*context*/, View<T, Rank> y, View<T, Rank> x, View<Index, Rank> places) {
    if constexpr (undoes) fill_array(y, T{});
    for (Index n = 0, count = line_count(places); n < count; ++n) {
      const View<T, 1> to = line_of(y, n);
      const View<T, 1> from = line_of(x, n);
      const View<Index, 1> at = line_of(places, n);
      for (Index i = 0; i < at.extent[0]; ++i) to(undoes ? at(i) : i) = from(undoes ? i : at(i));
    }
  }
  static constexpr Value of(Handle auto x, Value places, const Values& shape) {
    return add_step<Reorder>(x.builder, x.type(), {x, places}, shape).with_mask(x.masked);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Reorder<!undoes>::of(g, in[1], in[0].shape());
  }
};

// Input 0, a number of elements to take from as many as input 1.
struct TakenCount : CheckOp<> {
  static constexpr const char* name = "taken_count";
  static constexpr void run(auto& context, Index& y, Index count, Index extent) {
    if (count < 0 || count > extent)
      fail<ShapeError>(context.label, "an axis of size %td does not have %td elements to take", extent, count);
    y = count;
  }
  static constexpr Value of(Handle auto count, Value extent) {
    if (is_known_within(integer(count.builder, 0), count, extent)) return count;
    return add_step<TakenCount>(count.builder, Type::i64, {count, extent});
  }
};

// An array with one axis, by default the last, moved to the front.
template <Handle V>
struct AxisInFront {
  Values order;
  V moved;

  constexpr explicit AxisInFront(V x, Handle auto... axis)
      : order(leading(x, indices_of(V(Values{axis..., integer(x.builder, -1)}[0])), x.rank())),
        moved(rearranged(x, order)) {}
  constexpr Value restored(V y, const Values& shape = {}) const {
    return rearranged(y, inverse_order(y, order), shape);
  }
};

template <bool gives_places>
struct Sorting {
  static constexpr const char* name = gives_places ? "argsort" : "sort";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... axis) {
    const AxisInFront<V> front(x, axis...);
    const V places = Ranking<false, false>::of(front.moved, front.moved.extent(0));
    if constexpr (gives_places) return front.restored(places, x.shape());
    else return front.restored(Reorder<false>::of(front.moved, places, places.shape()), x.shape());
  }
};

struct TakingLargest {
  static constexpr const char* name = "top_k";
  template <Handle V>
  static constexpr Value lower(V x, V k, Handle auto... axis) {
    const AxisInFront<V> front(x, axis...);
    const V count = TakenCount::of(V(converted(k, Type::i64)), front.moved.extent(0));
    const V places = Ranking<true, true>::of(front.moved, count);
    const V values = Reorder<false>::of(front.moved, places, places.shape());
    return bundle(x.builder, {front.restored(values), front.restored(places)});
  }
};

template <bool largest>
struct PlaceOfExtreme {
  static constexpr const char* name = largest ? "argmax" : "argmin";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... axis) {
    if constexpr (sizeof...(axis) == 0) x = reshape_unchecked(x, {size_of(x)});
    else x = AxisInFront<V>(x, axis...).moved;
    const V one = TakenCount::of(V(integer(x.builder, 1)), x.extent(0));
    return item(V(Ranking<largest, true>::of(x, one)), integer(x.builder, 0));
  }
};

template <class X>
concept Sortable = Operand<X> && FormOf<X>::rank > 0 && !is_complex(FormOf<X>::type);

template <class X, class... Axis>
using PlacesForm = AtRank<FormOf<X>, sizeof...(Axis) == 0 ? 0 : FormOf<X>::rank - 1, Type::i64>;

}  // namespace detail

// Ascending, along the last axis unless another is given. Ties keep their order, and NaN comes last.
template <detail::Sortable X, detail::OneAxis... Axis>
  requires(sizeof...(Axis) <= 1)
constexpr auto sort(const X& x, const Axis&... axis) {
  return detail::record<detail::Sorting<false>, detail::FormOf<X>>(x, detail::axis_in(axis)...);
}
template <detail::Sortable X, detail::OneAxis... Axis>
  requires(sizeof...(Axis) <= 1)
constexpr auto argsort(const X& x, const Axis&... axis) {
  using namespace detail;
  return record<Sorting<true>, Retyped<FormOf<X>, Type::i64>>(x, axis_in(axis)...);
}

// The tuple of the k largest elements, in descending order, and their places.
template <detail::Sortable X, detail::OneAxis... Axis>
  requires(sizeof...(Axis) <= 1)
constexpr auto top_k(const X& x, const detail::IntegerOperand auto& k, const Axis&... axis) {
  using namespace detail;
  using To = AtRank<FormOf<X>, FormOf<X>::rank>;
  return RecordingSeveral<TakingLargest, To, Retyped<To, Type::i64>>{}(x, k, axis_in(axis)...);
}

// The place of the first extreme or NaN along an axis. Without one, all the elements are counted row by row.
template <detail::Sortable X, detail::OneAxis... Axis>
  requires(sizeof...(Axis) <= 1)
constexpr auto argmax(const X& x, const Axis&... axis) {
  return detail::record<detail::PlaceOfExtreme<true>, detail::PlacesForm<X, Axis...>>(x, detail::axis_in(axis)...);
}
template <detail::Sortable X, detail::OneAxis... Axis>
  requires(sizeof...(Axis) <= 1)
constexpr auto argmin(const X& x, const Axis&... axis) {
  return detail::record<detail::PlaceOfExtreme<false>, detail::PlacesForm<X, Axis...>>(x, detail::axis_in(axis)...);
}

}  // namespace pullback
