// The SIMD body of a fused loop. It sees only pointers to one block of each array.
#pragma once

#include "pullback/kernels/reduce.hpp"
#include "pullback/program/loop_layout.hpp"
#include "pullback/runtime/registers.hpp"

namespace pullback::detail {

// A truth value is a mask as wide as the other lanes.
template <int width>
struct Packs {
  template <Type type>
  using Of = Pack<std::conditional_t<type != Type::boolean, Native<type>,
                                     std::conditional_t<pack_bytes / width == 8, std::int64_t, std::int32_t>>,
                  width>;
};
template <>
struct Packs<1> : Scalars {};

struct Pointers {
  template <Type type>
  using Of = Native<type>*;
};

template <class V, class T>
PULLBACK_INLINE constexpr V spread_lanes(T x) {
  if constexpr (Packed<V> && std::same_as<T, bool>) return splat<V>(-int(x));
  else return splat<V>(x);
}

template <class V, bool partial, class T>
PULLBACK_INLINE constexpr V read_lanes(const T* from, int left) {
  if constexpr (Packed<V> && std::same_as<T, bool>) {
    using Bytes = Pack<std::int8_t, lanes<V>>;
    return -__builtin_convertvector((read_lanes<Bytes, partial>(reinterpret_cast<const std::int8_t*>(from), left)), V);
  } else {
    return partial ? load_first<V>(from, left) : load<V>(from);
  }
}

template <bool partial, class T, class V>
PULLBACK_INLINE constexpr void write_lanes(T* to, V v, int left) {
  if constexpr (Packed<V> && std::same_as<T, bool>)
    write_lanes<partial>(reinterpret_cast<std::int8_t*>(to), __builtin_convertvector(-v, Pack<std::int8_t, lanes<V>>),
                         left);
  else if constexpr (partial) store_first(to, v, left);
  else store(to, v);
}

// `Loop::code` is a `LoopLayout`, and `Loop::Definition<step>` the op of a step.
template <class Loop, int width>
struct LoopBody {
  static constexpr const auto& code = Loop::code;
  using Registers = Banks<Packs<width>, counts_from(code.cells)>;
  using Totals = Banks<Packs<width>, counts_from(code.totals)>;
  using Addresses = Banks<Pointers, counts_from(code.cells)>;
  // A short body would wait for its own sums, so it keeps several.
  static constexpr int ways = width > 1 && code.reduces && !code.costly && code.instruction_count <= 24 ? 4 : 1;

  // Calls `visit(op, total)` for each reduction to a scalar, where `total(totals)` finds its accumulator.
  PULLBACK_INLINE static constexpr void for_each_total(const auto& visit) {
    for_each_index(UpTo<code.sink_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr Sink sink = code.sinks[k];
      if constexpr (sink.total >= 0)
        visit.template operator()<typename Loop::template Definition<sink.step>, sink, code.lanes[sink.lane].type>();
    });
  }

  PULLBACK_INLINE static constexpr void clear(Totals& totals) {
    for_each_total([&]<class D, Sink sink, Type type>() PULLBACK_INLINE_LAMBDA {
      cell<type>(totals, sink.total) =
          spread_lanes<typename Packs<width>::template Of<type>>(D::template identity<Native<type>>());
    });
  }

  PULLBACK_INLINE static constexpr void merge(Totals& totals, Totals& more) {
    for_each_total([&]<class D, Sink sink, Type type>() PULLBACK_INLINE_LAMBDA {
      cell<type>(totals, sink.total) = D::combine(cell<type>(totals, sink.total), cell<type>(more, sink.total));
    });
  }

  template <bool partial>
  PULLBACK_INLINE static constexpr void step(Registers& r, Addresses& at, Totals& totals, Index i, int left) {
    for_each_index(UpTo<code.lane_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr Lane lane = code.lanes[k];
      if constexpr (lane.read && (lane.role == Lane::stream || lane.role == Lane::source))
        cell<lane.type>(r, lane.cell) = read_lanes<typename Packs<width>::template Of<lane.type>, partial>(
            cell<lane.type>(at, lane.cell) + i, left);
    });
    execute_all<Loop>(r, UpTo<code.instruction_count>{});
    for_each_index(UpTo<code.lane_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr Lane lane = code.lanes[k];
      if constexpr (lane.role == Lane::computed && (lane.stored || lane.stage >= 0))
        write_lanes<partial>(cell<lane.type>(at, lane.cell) + i, cell<lane.type>(r, lane.cell), left);
    });
    for_each_total([&]<class D, Sink sink, Type type>() PULLBACK_INLINE_LAMBDA {
      auto& total = cell<type>(totals, sink.total);
      constexpr int value = code.lanes[sink.lane].cell;
      const auto next = D::combine(total, cell<type>(r, value));
      if constexpr (partial) total = select(first_lanes<typename Packs<width>::template Of<type>>(left), next, total);
      else total = next;
    });
  }

  // Each block has sums of its own, which keeps the rounding error of long sums small.
  PULLBACK_INLINE static constexpr void run(Registers& r, Addresses& at, Totals& totals, Index count) {
    if constexpr (code.instruction_count == 0 && !code.reduces) return;
    Totals own;
    clear(own);
    Index i = 0;
    if constexpr (ways > 1) {
      Totals second = own;
      Totals third = own;
      Totals fourth = own;
      for (; i + 4 * width <= count; i += 4 * width) {
        step<false>(r, at, own, i, 0), step<false>(r, at, second, i + width, 0);
        step<false>(r, at, third, i + 2 * width, 0), step<false>(r, at, fourth, i + 3 * width, 0);
      }
      merge(own, second), merge(third, fourth), merge(own, third);
      for (; i < count; i += width) step<true>(r, at, own, i, count - i < width ? int(count - i) : width);
    } else {
      for (; i + width <= count; i += width) step<false>(r, at, own, i, 0);
      if constexpr (width > 1) {
        if (i < count) step<true>(r, at, own, i, int(count - i));
      }
    }
    merge(totals, own);
  }
};

}  // namespace pullback::detail
