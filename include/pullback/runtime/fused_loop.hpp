// Runs a fused loop block by block: sources and scattered inputs fill small buffers, the body runs once over the block,
// and sinks take their share while it is in the first-level cache.
#pragma once

#include "pullback/runtime/long_sums.hpp"
#include "pullback/runtime/loop_by_packs.hpp"
#include "pullback/runtime/loop_order.hpp"
#include "pullback/runtime/loop_threads.hpp"

namespace pullback::detail {

template <class Machine, int action>
struct FusedLoop {
  static constexpr const Program& program = Machine::program;
  static constexpr Action members = Machine::plan.actions[action];
  static constexpr LoopLayout<unsigned(members.count)> code{program, Machine::plan.places,
                                                            Machine::plan.order + members.first};
  static constexpr int rank = program.steps[code.domain].rank;
  static constexpr int capacity = code.staged.count <= 4 ? 1024 : code.staged.count <= 12 ? 512 : 128;
  template <int step>
  using Definition = typename Machine::template Definition<step>;
  template <int width>
  using Totals = typename LoopBody<FusedLoop, width>::Totals;

  // Between scalar loads and stores, the widest packs cost more in clock speed and ports than they save.
  static constexpr int best_width() {
    if constexpr (pack_bytes > 32 && rank == 1 && code.cells[int(Type::boolean)] == 0)
      return code.width(may_go_by_packs<code.width(pack_bytes)>() ? 32 : pack_bytes);
    else return code.width(pack_bytes);
  }

  template <int width>
  [[gnu::noinline]] static constexpr void run(Machine& m) {
    const auto shape = m.template shape<code.domain>();
    Block<rank> whole{{}, Order::row_major, 0, m.memory.checked_size(shape, Machine::template label<code.domain>)};
    for (int axis = 0; axis < rank; ++axis) whole.extent[axis] = shape.extent[axis];
    if constexpr (rank > 1) whole.order = vote_on_order(m).winner(whole);
    PULLBACK_DETAIL_EACH_K(code.stored.count, m.template allocate<code.stored[k].step>(whole.order));
    PULLBACK_DETAIL_EACH_K(code.sinks.count, m.template begin_sink<code.sinks[k].step>(whole.order));
    Index size = capacity;
    PULLBACK_DETAIL_EACH_K(code.sources.count, limit_block<code.sources[k].step>(m, size));
    const Index unit = block_stride(whole, size, width);
    // Where no buffer is filled, a block only bounds the length of its running sums, which floats need shorter.
    bool in_place = code.sources.count + code.sinks.count == 0;
    PULLBACK_DETAIL_EACH_K(code.streams.count,
                           in_place = in_place && array_cell<code.streams[k].home>(m.arrays).is_dense(whole.order));
    constexpr Index longest = code.cells[int(Type::f32)] + code.cells[int(Type::c64)] > 0 ? 4096 : 24576;
    const Index stride = in_place ? longest : unit;

    Totals<width> totals;
    LoopBody<FusedLoop, width>::clear(totals);
    if constexpr (has_threads) LoopThreads<FusedLoop, Machine, width>::run(m, whole, stride, unit, totals);
    else run_blocks<width>(m, whole, stride, totals);
    PULLBACK_DETAIL_EACH_K(
        code.totals.count,
        m.template result<code.totals[k].step>() = static_cast<Native<code.totals[k].type>>(
            combine_lanes<DefinitionOf<code.totals[k].op>>(cell<code.totals[k].type>(totals, code.total_cell[k]))));
  }

 private:
  template <class, class, int>
  friend struct LoopThreads;

  template <int width>
  static constexpr bool may_go_by_packs() {
    if constexpr (code.sources.count + code.sinks.count == 0) return false;
    else return ByPacks<FusedLoop, Machine, width>::possible;
  }

  PULLBACK_INLINE static constexpr OrderVote vote_on_order(Machine& m) {
    OrderVote vote;
    PULLBACK_DETAIL_EACH_K(code.streams.count, vote.add(array_cell<code.streams[k].home>(m.arrays)));
    PULLBACK_DETAIL_EACH_K(code.stored.count, Machine::plan.places[code.stored.at[k].step].output >= 0
                                                  ? vote.add(array_cell<code.stored[k].home>(m.arrays))
                                                  : void());
    PULLBACK_DETAIL_EACH_K(code.sources.count, vote_for<code.sources[k].step>(m, vote));
    PULLBACK_DETAIL_EACH_K(code.sinks.count, vote_for<code.sinks[k].step>(m, vote));
    return vote;
  }

  // An `indexed` op jumps about in an array of the loop's rank, which costs more in the wrong order than a stream does.
  template <int step>
  PULLBACK_INLINE static constexpr void vote_for([[maybe_unused]] Machine& m, OrderVote& vote) {
    vote.by_row = vote.by_row || requires { Definition<step>::row_major; };
    constexpr Placement place = Machine::plan.places[step];
    if constexpr (requires { Definition<step>::indexed; } && !is_chained(program, Machine::plan.places, step)) {
      constexpr int array = program.has(step, trait::source)       ? Machine::input(step, 0)
                            : place.output >= 0 && !place.inherits ? step
                                                                   : Machine::input(step, 1);
      vote.add(m.template get<array>(), 2);
    }
  }

  template <int step>
  PULLBACK_INLINE static constexpr void limit_block([[maybe_unused]] Machine& m, [[maybe_unused]] Index& size) {
    m.template with_inputs<step>([&](const auto&... x) PULLBACK_INLINE_LAMBDA {
      if constexpr (requires { Definition<step>::block_size(x...); })
        size = math::min(size, Definition<step>::block_size(x...));
    });
  }

  template <int width>
  PULLBACK_INLINE static constexpr void run_blocks(Machine& m, Block<rank> block, Index stride, Totals<width>& totals) {
    using Body = LoopBody<FusedLoop, width>;
    typename Body::Registers r;
    typename Body::Addresses at;
    [[maybe_unused]] Banks<Stages<capacity>, counts_from(code.stages)> stages;
    std::conditional_t<sinks_floats(), LongSums<FusedLoop, Machine>, NoLongSums> long_sums(m, block);
    // Float totals go up in three levels: over a block, over some blocks, and over all.
    constexpr bool cascades = code.total_cells[int(Type::f32)] + code.total_cells[int(Type::c64)] > 0;
    [[maybe_unused]] Totals<width> earlier;
    [[maybe_unused]] unsigned blocks = 0;
    if constexpr (cascades) Body::clear(earlier);
    const Index first = block.start;
    const Index end = first + block.count;
    for (; block.start < end; block.start += stride) {
      block.count = end - block.start < stride ? end - block.start : stride;
      PULLBACK_DETAIL_EACH_K(code.stored.count, cell<code.stored[k].type>(at, code.stored.at[k].cell) =
                                                    array_cell<code.stored[k].home>(m.arrays).data + block.start);
      PULLBACK_DETAIL_EACH_K(code.staged.count, cell<code.staged[k].type>(at, code.staged.at[k].cell) =
                                                    cell<code.staged[k].type>(stages, code.staged.at[k].stage).at);
      PULLBACK_DETAIL_EACH_K(code.streams.count,
                             point_at_stream(cell<code.streams[k].type>(at, code.streams.at[k].cell),
                                             array_cell<code.streams[k].home>(m.arrays), block, block.start == first));
      [[maybe_unused]] bool by_packs = false;
      if constexpr (may_go_by_packs<width>())
        by_packs = !long_sums.any() && ByPacks<FusedLoop, Machine, width>::suits(m, block);
      PULLBACK_DETAIL_EACH_K(
          code.sources.count,
          run_block<code.sources[k].step>(m, block, cell<code.sources[k].type>(at, code.sources.at[k].cell), by_packs));
      PULLBACK_DETAIL_EACH_K(code.uniforms.count,
                             spread_lanes(cell<code.uniforms[k].type>(r, code.uniforms.at[k].cell),
                                          code.uniforms.at[k].constant
                                              ? constant_value<Native<code.uniforms[k].type>>(code.uniforms.at[k].bits)
                                              : cell<code.uniforms[k].type>(m.scalars, code.uniforms.at[k].home)));
      if (!by_packs) Body::run(r, at, totals, block.count);
      else if constexpr (may_go_by_packs<width>()) ByPacks<FusedLoop, Machine, width>::run(m, block, r, at, totals);
      PULLBACK_DETAIL_EACH_K(
          code.sinks.count,
          long_sums.template consume<k>(block, cell<code.sinks[k].type>(at, code.sinks.at[k].cell))
              ? void()
              : run_block<code.sinks[k].step>(m, block, cell<code.sinks[k].type>(at, code.sinks.at[k].cell), by_packs));
      if constexpr (cascades) {
        if (++blocks % 128 == 0) Body::merge(earlier, totals), Body::clear(totals);
      }
    }
    if constexpr (cascades) Body::merge(totals, earlier);
    long_sums.finish();
  }

  static constexpr bool sinks_floats() {
    bool some = false;
    for (int k = 0; k < code.sinks.count; ++k) some = some || real_of(code.sinks[k].type) == Type::f32;
    return some;
  }

  // A source fills `values`, and a sink takes them.
  template <int step>
  PULLBACK_INLINE static constexpr void run_block(Machine& m, const Block<rank>& block, auto* values, bool by_packs) {
    if (by_packs && moves_packs<Machine, step>()) return;
    auto context = m.template context<step>();
    constexpr int skipped = program.has(step, trait::source) ? 0 : program.has(step, trait::updates) ? 0b11 : 0b1;
    m.template with_inputs<step, skipped>([&](const auto&... x) PULLBACK_INLINE_LAMBDA {
      if constexpr (skipped == 0) Definition<step>::block(context, block, values, x...);
      else Definition<step>::consume(context, block, m.template result<step>(), values, x...);
    });
  }
};

}  // namespace pullback::detail
