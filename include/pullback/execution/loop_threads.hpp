// A fused loop on threads, which take ranges of blocks. Each part has a copy of the machine. Every part but the first
// has sinks' results of its own, which are merged in order.
#pragma once

#include <tuple>

#include "pullback/execution/context.hpp"
#include "pullback/execution/loop_body.hpp"

namespace pullback::detail {

template <class Loop, class Machine, int width>
struct LoopThreads {
  static constexpr const auto& program = Machine::program;
  static constexpr const auto& code = Loop::code;
  using Totals = typename LoopBody<Loop, width>::Totals;

  // Blocks have `stride` elements, and parts start at multiples of `unit`.
  static constexpr void run(Machine& m, const Block<Loop::rank>& whole, Index stride, Index unit, Totals& totals) {
    Index work = whole.count * (code.instruction_count + 12 * code.costly + 2 * (code.loads.count + code.stores.count));
    PULLBACK_DETAIL_EACH_K(code.sources.count, work += block_work<code.sources[k].step>(m, whole.count));
    PULLBACK_DETAIL_EACH_K(code.sinks.count, work += block_work<code.sinks[k].step>(m, whole.count));
    int parts = parts_for(m.memory.threads(), work);
    PULLBACK_DETAIL_EACH_K(code.sinks.count,
                           parts = 4 * parts * m.template get<code.sinks[k].step>().size() > work ? 1 : parts);
    if (parts == 1) run_part(m, whole, stride, totals);
    else split(m, whole, stride, unit, totals, parts, UpTo<code.sinks.count>{});
  }

 private:
  [[gnu::noinline]] static constexpr void run_part(Machine& m, const Block<Loop::rank>& block, Index stride,
                                                   Totals& totals) {
    Loop::template run_blocks<width>(m, block, stride, totals);
  }

  template <int step>
  static constexpr Index block_work(Machine& m, Index count) {
    return [&]<int... x>(std::integer_sequence<int, x...>) {
      [[maybe_unused]] const auto size = [](const auto& input) { return as_view(input).size(); };
      return 8 * count + 2 * (0 + ... + size(m.template get<x>()));
    }(typename Machine::template Inputs<step, program.has(step, kind::source) ? 0 : 1>{});
  }

  template <int... k>
  static void split(Machine& m, const Block<Loop::rank>& whole, Index stride, Index unit, Totals& totals, int parts,
                    std::integer_sequence<int, k...> /*sinks*/) {
    [[maybe_unused]] auto context = m.template context<code.domain>();
    const std::tuple spare{context.template scratch<Native<program.steps[code.sinks[k].step].type>>(
        head_of(k) == k ? (parts - 1) * m.template get<code.sinks[k].step>().size() : 0)...};
    [[maybe_unused]] const auto share = [&]<int n>(int part) {
      auto y = m.template get<code.sinks[n].step>();
      y.data = std::get<head_of(n)>(spare) + (part - 1) * y.size();
      return y;
    };
    Totals each[max_parts];
    run_parts(m.memory.threads(), parts, [&](int part) {
      Memory memory(m.memory.workspace(), Memory::Shared{});
      Machine own(m, memory, m.stack);
      if (part > 0) {
        ((own.template result<code.sinks[k].step>() = share.template operator()<k>(part)), ...);
        ((head_of(k) == k ? fill_array(own.template get<code.sinks[k].step>(), neutral<code.sinks[k].step>()) : void()),
         ...);
      }
      Block<Loop::rank> range = whole;
      range.start = part_start(part, parts, whole.count, unit);
      range.count = part_start(part + 1, parts, whole.count, unit) - range.start;
      Totals sums = totals;
      run_part(own, range, stride, sums);
      each[part] = sums;
    });
    for (int part = 0; part < parts; ++part) {
      LoopBody<Loop, width>::merge(totals, each[part]);
      if (part > 0)
        ((head_of(k) == k ? merge_share<code.sinks[k].step>(m.template get<code.sinks[k].step>(),
                                                            share.template operator()<k>(part))
                          : void()),
         ...);
    }
  }

  // The first of the sinks that add into one array with sink k.
  static consteval int head_of(int k) {
    for (int n = k - 1; n >= 0 && is_chained(program, Machine::plan.places, code.sinks[k].step); --n)
      if (code.sinks[n].step == Machine::input(code.sinks[k].step, 1)) k = n;
    return k;
  }

  // A sink that is no reduction adds up what it takes.
  template <int step, class T = Native<program.steps[step].type>>
  static constexpr T neutral() {
    if constexpr (program.has(step, kind::reduction)) return Machine::template Definition<step>::template identity<T>();
    else return T{};
  }
  template <int step, class T, int Rank>
  static void merge_share(const View<T, Rank>& y, const View<T, Rank>& share) {
    using D = typename Machine::template Definition<step>;
    if constexpr (!program.has(step, kind::reduction)) add_array(y, share);
    else
      zip_runs(y, share, [](T* a, Index a_stride, const T* b, Index b_stride, Index count) {
        combine_run(a, a_stride, b, b_stride, count, [](auto first, auto second) { return D::combine(first, second); });
      });
  }
};

}  // namespace pullback::detail
