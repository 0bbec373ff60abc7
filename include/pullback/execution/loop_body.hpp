// The SIMD body of a fused loop. It sees only pointers to one block of each array.
#pragma once

#include "pullback/execution/registers.hpp"
#include "pullback/kernels/reduce.hpp"
#include "pullback/passes/loop_layout.hpp"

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

// Room for one block of an array.
template <int capacity>
struct Stages {
  template <Type type>
  struct Of {
    alignas(64) Native<type> at[unsigned(capacity)];
  };
};

struct Pointers {
  template <Type type>
  using Of = Native<type>*;
};

template <class V, class T>
PULLBACK_INLINE constexpr void spread_lanes(V& v, T x) {
  if constexpr (Packed<V> && std::same_as<T, bool>) v = splat<V>(-int(x));
  else v = splat<V>(x);
}

// Whether a pack has all its lanes. If it may not, `called` is `either` with the loads and stores out of line.
enum class Fullness : std::uint8_t { full, either, called };

template <class V>
[[gnu::noinline, gnu::pure]] V load_some(const ElementOf<V>* from, int left) {
  return left == lanes<V> ? load<V>(from) : load_first<V>(from, left);
}
template <class V>
[[gnu::noinline]] void store_some(ElementOf<V>* to, V v, int left) {
  left == lanes<V> ? store(to, v) : store_first(to, v, left);
}

template <Fullness fullness, class V, class T>
PULLBACK_INLINE constexpr void read_lanes(V& v, const T* from, int left) {
  if constexpr (Packed<V> && std::same_as<T, bool>) {
    Pack<std::int8_t, lanes<V>> bytes;
    read_lanes<fullness>(bytes, reinterpret_cast<const std::int8_t*>(from), left);
    v = -__builtin_convertvector(bytes, V);
  } else if constexpr (fullness == Fullness::full) {
    v = load<V>(from);
  } else if constexpr (fullness == Fullness::called) {
    v = load_some<V>(from, left);
  } else {
    v = __builtin_expect(left == lanes<V>, 1) ? load<V>(from) : load_first<V>(from, left);
  }
}

template <Fullness fullness, class T, class V>
PULLBACK_INLINE constexpr void write_lanes(T* to, V v, int left) {
  if constexpr (Packed<V> && std::same_as<T, bool>)
    write_lanes<fullness>(reinterpret_cast<std::int8_t*>(to), __builtin_convertvector(-v, Pack<std::int8_t, lanes<V>>),
                          left);
  else if constexpr (fullness == Fullness::full) store(to, v);
  else if constexpr (fullness == Fullness::called) store_some(to, v, left);
  else if (__builtin_expect(left == lanes<V>, 1)) store(to, v);
  else store_first(to, v, left);
}

template <Name op, Fullness fullness, class V>
PULLBACK_INLINE constexpr void add_to_total(V& total, V v, [[maybe_unused]] int left) {
  if constexpr (fullness == Fullness::full) total = DefinitionOf<op>::combine(total, v);
  else total = select(first_lanes<V>(left), DefinitionOf<op>::combine(total, v), total);
}

// `Loop::code` is a `LoopLayout`.
template <class Loop, int width>
struct LoopBody {
  static constexpr const auto& code = Loop::code;
  using Registers = Banks<Packs<width>, rounded_counts(code.cells)>;
  using Addresses = Banks<Pointers, rounded_counts(code.cells)>;
  using Totals = Banks<Packs<width>, counts_from(code.total_cells)>;

  PULLBACK_INLINE static constexpr void clear([[maybe_unused]] Totals& totals) {
    PULLBACK_DETAIL_EACH_K(
        code.totals.count,
        spread_lanes(cell<code.totals[k].type>(totals, code.total_cell[k]),
                     DefinitionOf<code.totals[k].op>::template identity<Native<code.totals[k].type>>()));
  }

  PULLBACK_INLINE static constexpr void merge([[maybe_unused]] Totals& totals, [[maybe_unused]] Totals& more) {
    PULLBACK_DETAIL_EACH_K(code.totals.count, add_to_total<code.totals[k].op, Fullness::full>(
                                                  cell<code.totals[k].type>(totals, code.total_cell[k]),
                                                  cell<code.totals[k].type>(more, code.total_cell[k]), 0));
  }

  template <Fullness fullness>
  PULLBACK_INLINE static constexpr void step(Registers& uniforms, Addresses& at, Totals& totals, Index i, int left,
                                             const Index* masks = nullptr) {
    step<fullness>(uniforms, at, totals, i, left, masks, UpTo<code.uniforms.count>{}, UpTo<code.loads.count>{},
                   UpTo<code.instruction_count>{}, UpTo<code.stores.count>{}, UpTo<code.totals.count>{});
  }

  // Each block has sums of its own, which keeps the rounding error of long sums small. Each of `code.repeats` is read
  // at its position and-ed with its mask, if there are `masks`.
  PULLBACK_INLINE static constexpr void run(Registers& uniforms, Addresses& at, Totals& totals, Index count,
                                            [[maybe_unused]] const Index* masks = nullptr) {
    if constexpr (code.instruction_count > 0 || code.totals.count > 0) {
      Totals own;
      clear(own);
      Index i = 0;
      // A long body is compiled once, for whole packs and the last. A short one would wait for its sums, so it keeps
      // more.
      constexpr bool is_long = code.costly > 0 || code.instruction_count > 16;
      // Testing the inverses here lets the compiler drop their tests from the main loop. The last loop takes odd ones.
      bool usual = true;
      if constexpr (width > 1 && !is_long) {
        PULLBACK_DETAIL_EACH_K(code.inverses.count, usual = usual && __builtin_isnormal(cell<code.inverses[k].type>(
                                                                         uniforms, code.inverses.at[k].cell)[0]));
      }
      if constexpr (width > 1 && !is_long && code.totals.count > 0) {
        Totals second = own;
        [[maybe_unused]] Totals third = own;
        [[maybe_unused]] Totals fourth = own;
        for (const Index last = count - ways * width; usual && i <= last; i += ways * width) {
          step<Fullness::full>(uniforms, at, own, i, 0, masks);
          step<Fullness::full>(uniforms, at, second, i + width, 0, masks);
          if constexpr (ways == 4) {
            step<Fullness::full>(uniforms, at, third, i + 2 * width, 0, masks);
            step<Fullness::full>(uniforms, at, fourth, i + 3 * width, 0, masks);
          }
        }
        if constexpr (ways == 4) merge(third, fourth), merge(second, third);
        merge(own, second);
      } else if constexpr (width == 1 || !is_long) {
        for (; usual && i + width <= count; i += width) step<Fullness::full>(uniforms, at, own, i, 0, masks);
      }
      if constexpr (width > 1) {
        constexpr Fullness last = Loop::out_of_line && !is_long ? Fullness::called : Fullness::either;
        for (; i < count; i += width)
          step<last>(uniforms, at, own, i, count - i < width ? int(count - i) : width, masks);
      }
      merge(totals, own);
    }
  }

 private:
  // How many packs a short body takes at a time, each with sums of its own. Caches follow a stream of stores best at
  // two lines a turn, and a body with many operations or sums has other work while each sum waits.
  static constexpr int ways =
      (pack_bytes == 64 && code.stores.count > 0) || code.instruction_count > 8 || code.totals.count > 2 ? 2 : 4;

  // Its registers are local, so that the compiler turns them into SSA values before it does anything else.
  template <Fullness fullness, int... fixed, int... in, int... k, int... out, int... sum>
  PULLBACK_INLINE static constexpr void step([[maybe_unused]] Registers& uniforms, [[maybe_unused]] Addresses& at,
                                             [[maybe_unused]] Totals& totals, [[maybe_unused]] Index i,
                                             [[maybe_unused]] int left, [[maybe_unused]] const Index* masks,
                                             std::integer_sequence<int, fixed...> /*uniforms*/,
                                             std::integer_sequence<int, in...> /*loads*/,
                                             std::integer_sequence<int, k...> /*instructions*/,
                                             std::integer_sequence<int, out...> /*stores*/,
                                             std::integer_sequence<int, sum...> /*totals*/) {
    Registers r;
    [[maybe_unused]] const char done[] = {
        (cell<code.uniforms[fixed].type>(r, code.uniforms.at[fixed].cell) =
             cell<code.uniforms[fixed].type>(uniforms, code.uniforms.at[fixed].cell),
         char{})...,
        (read_lanes<fullness>(
             cell<code.loads[in].type>(r, code.loads.at[in].cell),
             cell<code.loads[in].type>(at, code.loads.at[in].cell) +
                 (code.loads[in].repeat >= 0 && masks != nullptr ? i & masks[code.loads.at[in].repeat] : i),
             left),
         char{})...,
        (execute<code.at[k].op, code.at[k].types>(r, code.at[k].registers), char{})...,
        (write_lanes<fullness>(cell<code.stores[out].type>(at, code.stores.at[out].cell) + i,
                               cell<code.stores[out].type>(r, code.stores.at[out].cell), left),
         char{})...,
        (add_to_total<code.totals[sum].op, fullness>(cell<code.totals[sum].type>(totals, code.total_cell[sum]),
                                                     cell<code.totals[sum].type>(r, code.totals.at[sum].cell), left),
         char{})...};
  }
};

}  // namespace pullback::detail
