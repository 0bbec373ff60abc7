// Runs a fused loop block by block: sources and scattered inputs fill small buffers, the body runs once over the block,
// and sinks take their share while it is in the first-level cache.
#pragma once

#include "pullback/execution/loop_by_lines.hpp"
#include "pullback/execution/loop_by_packs.hpp"
#include "pullback/execution/loop_order.hpp"
#include "pullback/execution/loop_threads.hpp"
#include "pullback/execution/single_step.hpp"
#include "pullback/execution/sinks.hpp"
#include "pullback/primitives/small.hpp"

namespace pullback::detail {

template <class D>
struct Yielding {
  PULLBACK_INLINE static constexpr void run(auto context, const auto& block, auto* values, const auto&... x) {
    D::block(context, block, values, x...);
  }
};

template <class D>
struct BlockSize {
  PULLBACK_INLINE static constexpr Index run(const auto&... x) { return D::block_size(x...); }
};

template <class Machine, int action>
struct FusedLoop {
  static constexpr const auto& program = Machine::program;
  static constexpr Action members = Machine::plan.actions[action];
  static constexpr LoopLayout<unsigned(members.count)> code{program, Machine::plan.places,
                                                            Machine::plan.order + members.first};
  static constexpr int rank = program.steps[code.domain].rank;
  static constexpr int capacity = code.staged.count <= 4    ? largest_block
                                  : code.staged.count <= 12 ? 512
                                  : code.staged.count <= 48 ? 128
                                                            : 64;
  static constexpr bool out_of_line =
      Machine::plan.places[program.steps[Machine::plan.order[members.first]].scope].out_of_line;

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
    Block<rank> whole;
    Job<Covering>::run(whole, m.template shape<code.domain>(), m.memory, +Machine::template label<code.domain>);
    if constexpr (rank > 1) whole.order = vote_on_order(m).winner(whole);

    PULLBACK_DETAIL_EACH_K(code.stored.count, m.template allocate<code.stored[k].step>(whole.order));
    PULLBACK_DETAIL_EACH_K(code.sinks.count, begin_sink<code.sinks[k].step>(m, whole.order));

    Index size = capacity;
    PULLBACK_DETAIL_EACH_K(code.sources.count, limit_block<code.sources[k].step>(m, size));
    const Index unit = Job<BlockStride>::run(whole, size, width);
    // Where no buffer is filled, a block only bounds the length of its running sums, which floats need shorter.
    Index stride = unit;
    if constexpr (code.sources.count + code.sinks.count == 0) {
      bool in_place = true;
      PULLBACK_DETAIL_EACH_K(code.streams.count,
                             in_place &= Job<IsDense>::run(m.template get<code.streams[k].step>(), whole.order));
      if (in_place) stride = code.cells[int(Type::f32)] + code.cells[int(Type::c64)] > 0 ? 4096 : 24576;
    }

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
  template <class Work>
  using Job = CalledIf<out_of_line, Work>;
  // What a sink reads besides its values and its base.
  template <int step>
  using OtherInputs = typename Machine::template Inputs<step, program.has(step, trait::updates) ? 0b11 : 0b1>;

  template <int width>
  static constexpr bool may_go_by_packs() {
    if constexpr (code.sources.count + code.sinks.count == 0) return false;
    else return ByPacks<FusedLoop, Machine, width>::possible;
  }

  // A costly body would gain little, and lose more to the last pack of each line.
  template <int width>
  static constexpr bool may_go_by_lines() {
    if constexpr (optimizing && width > 1 && code.repeats.count > 0 && code.costly == 0)
      return !may_go_by_packs<width>();
    else return false;
  }

  template <int step>
  static constexpr bool moves_slices() {
    if constexpr (Indexed<Definition<step>>) return Definition<step>::moves_slices;
    else return false;
  }

  PULLBACK_INLINE static constexpr OrderVote vote_on_order(Machine& m) {
    OrderVote vote;
    PULLBACK_DETAIL_EACH_K(code.streams.count, vote.votes += Job<Voting>::run(m.template get<code.streams[k].step>()));
    PULLBACK_DETAIL_EACH_K(code.outputs.count, vote.votes += Job<Voting>::run(m.template get<code.outputs[k].step>()));
    PULLBACK_DETAIL_EACH_K(code.sources.count, vote_for<code.sources[k].step>(m, vote));
    PULLBACK_DETAIL_EACH_K(code.sinks.count, vote_for<code.sinks[k].step>(m, vote));
    return vote;
  }

  // Jumping about in an array of the loop's rank costs more in the wrong order than a stream does.
  template <int step>
  PULLBACK_INLINE static constexpr void vote_for([[maybe_unused]] Machine& m, [[maybe_unused]] OrderVote& vote) {
    constexpr Placement place = Machine::plan.places[step];
    if constexpr (moves_slices<step>() && !is_chained(program, Machine::plan.places, step)) {
      constexpr int array = program.has(step, kind::source)        ? Machine::input(step, 0)
                            : place.output >= 0 && !place.inherits ? step
                                                                   : Machine::input(step, 1);
      vote.votes += 2 * Job<Voting>::run(m.template get<array>());
    }
  }

  template <int step>
  PULLBACK_INLINE static constexpr void begin_sink(Machine& m, [[maybe_unused]] Order order) {
    if constexpr (moves_slices<step>()) {
      // A filled base has no order of its own to keep.
      if constexpr (program.steps[Machine::input(step, 1)].op->id == hash_of<Fill>())
        return copy_array(m.template allocate<step>(m.template offered_order<step>(order)),
                          m.template get<Machine::input(step, 1)>());
    }
    prepare_result<step, step>(m);
    if constexpr (!program.has(step, trait::updates))
      Job<Beginning<Definition<step>>>::run(m.template context<step>(), m.template get<step>());
  }

  template <int step>
  PULLBACK_INLINE static constexpr void limit_block([[maybe_unused]] Machine& m, [[maybe_unused]] Index& size) {
    if constexpr (program.has(step, trait::costly))
      size = math::min(size,
                       m.template call<step, BlockSize<Definition<step>>>(typename Machine::template Inputs<step>{}));
  }

  template <int k>
  static constexpr bool sums_in_double = SumsInDouble<Definition<code.sinks[k].step>, Native<code.sinks[k].type>>;

  // The sums take the first free buffers, one for each sink.
  template <int k>
  PULLBACK_INLINE static constexpr void* open_sums([[maybe_unused]] Machine& m,
                                                   [[maybe_unused]] const Block<rank>& all) {
    if constexpr (sums_in_double<k>) {
      constexpr int step = code.sinks[k].step;
      if (std::is_constant_evaluated() || all.count <= most_float_terms) return nullptr;
      auto context = m.template context<step>();
      const int slot = context.next + k;
      context.next += code.sinks.count;
      return [&]<int... x>(std::integer_sequence<int, x...>) PULLBACK_INLINE_LAMBDA {
        return OpeningSums<Definition<step>>::run(context, slot, all, m.template get<step>(), m.template get<x>()...);
      }(OtherInputs<step>{});
    } else {
      return nullptr;
    }
  }

  template <int k>
  PULLBACK_INLINE static constexpr void carry_block([[maybe_unused]] Machine& m, [[maybe_unused]] void* sums) {
    if constexpr (sums_in_double<k> && rank == 2) {
      if (sums != nullptr) carry_sums(sums, m.template get<code.sinks[k].step>());
    }
  }

  template <int k>
  PULLBACK_INLINE static constexpr void finish_sums([[maybe_unused]] Machine& m, [[maybe_unused]] void* sums) {
    if constexpr (sums_in_double<k>) {
      if (sums != nullptr) close_sums(sums, m.template get<code.sinks[k].step>());
    }
  }

  template <int width>
  PULLBACK_INLINE static constexpr void run_blocks(Machine& m, Block<rank> block, Index stride, Totals<width>& totals) {
    using Body = LoopBody<FusedLoop, width>;
    typename Body::Registers uniforms;
    typename Body::Addresses at;
    [[maybe_unused]] Banks<Stages<capacity>, counts_from(code.stages)> stages;
    [[maybe_unused]] void* sums[unsigned(code.sinks.count + 1)];
    // Packs are added as floats. That will do for one block of rows, if the table is small enough to carry after each.
    [[maybe_unused]] bool needs_doubles = false;
    PULLBACK_DETAIL_EACH_K(code.sinks.count,
                           needs_doubles |= (sums[k] = open_sums<k>(m, block)) != nullptr &&
                                            (rank == 1 || m.template get<code.sinks[k].step>().size() > capacity / 2));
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
                                                    m.template get<code.stored[k].step>().data + block.start);
      PULLBACK_DETAIL_EACH_K(code.staged.count, cell<code.staged[k].type>(at, code.staged.at[k].cell) =
                                                    cell<code.staged[k].type>(stages, code.staged.at[k].stage).at);
      [[maybe_unused]] bool by_lines = false;
      if constexpr (may_go_by_lines<width>()) by_lines = ByLines<FusedLoop, Machine, width>::suits(m, block);
      PULLBACK_DETAIL_EACH_K(
          code.streams.count,
          by_lines && code.streams[k].repeat >= 0
              ? void()
              : point_at_stream(cell<code.streams[k].type>(at, code.streams.at[k].cell),
                                m.template get<code.streams[k].step>(), block, block.start == first));
      [[maybe_unused]] bool by_packs = false;
      if constexpr (may_go_by_packs<width>())
        by_packs = !needs_doubles && ByPacks<FusedLoop, Machine, width>::suits(m, block);
      PULLBACK_DETAIL_EACH_K(code.sources.count,
                             by_packs && moves_packs<Machine, code.sources[k].step>()
                                 ? void()
                                 : m.template call<code.sources[k].step, Yielding<Definition<code.sources[k].step>>>(
                                       typename Machine::template Inputs<code.sources[k].step>{},
                                       m.template context<code.sources[k].step>(), block,
                                       cell<code.sources[k].type>(at, code.sources.at[k].cell)));
      PULLBACK_DETAIL_EACH_K(code.uniforms.count,
                             spread_lanes(cell<code.uniforms[k].type>(uniforms, code.uniforms.at[k].cell),
                                          m.template get<code.uniforms[k].step>()));
      if constexpr (may_go_by_lines<width>())
        ByLines<FusedLoop, Machine, width>::run(m, block, by_lines, uniforms, at, totals);
      else if (!by_packs) Body::run(uniforms, at, totals, block.count);
      else if constexpr (may_go_by_packs<width>())
        ByPacks<FusedLoop, Machine, width>::run(m, block, uniforms, at, totals);
      PULLBACK_DETAIL_EACH_K(
          code.sinks.count,
          by_packs && moves_packs<Machine, code.sinks[k].step>()
              ? carry_block<k>(m, sums[k])
              : m.template call<code.sinks[k].step, Consuming<Definition<code.sinks[k].step>>>(
                    OtherInputs<code.sinks[k].step>{}, m.template context<code.sinks[k].step>(), sums[k], block,
                    m.template get<code.sinks[k].step>(), cell<code.sinks[k].type>(at, code.sinks.at[k].cell)));
      if constexpr (cascades) {
        if (++blocks % 128 == 0) Body::merge(earlier, totals), Body::clear(totals);
      }
    }
    if constexpr (cascades) Body::merge(totals, earlier);
    PULLBACK_DETAIL_EACH_K(code.sinks.count, finish_sums<k>(m, sums[k]));
  }
};

}  // namespace pullback::detail
