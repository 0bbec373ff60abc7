// Runs a fused loop block by block: sources and scattered inputs fill small buffers, the body runs once over the block,
// and sinks take their share while it is in the first-level cache. Threads take ranges of blocks.
#pragma once

#include "pullback/runtime/loop_body.hpp"
#include "pullback/runtime/loop_order.hpp"
#include "pullback/runtime/workspace.hpp"

namespace pullback::detail {

#ifdef __OPTIMIZE__
inline constexpr bool optimizing = true;
#else
inline constexpr bool optimizing = false;
#endif

template <int capacity>
struct Stages {
  template <Type type>
  struct Of {
    alignas(64) Native<type> at[unsigned(capacity)];
  };
};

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
    constexpr bool narrow =
        pack_bytes > 32 && may_go_by_packs<code.width(pack_bytes)>() && code.cells[int(Type::boolean)] == 0;
    return code.width(narrow ? 32 : pack_bytes);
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
    const Index stride = block_stride(whole, size, width);

    Totals<width> totals;
    LoopBody<FusedLoop, width>::clear(totals);
    if constexpr (has_threads) run_on_threads<width>(m, whole, stride, totals);
    else run_blocks<width>(m, whole, stride, totals);
    PULLBACK_DETAIL_EACH_K(
        code.totals.count,
        m.template result<code.totals[k].step>() = static_cast<Native<code.totals[k].type>>(
            combine_lanes<DefinitionOf<code.totals[k].op>>(cell<code.totals[k].type>(totals, code.total_cell[k]))));
  }

 private:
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
    if constexpr (requires { Definition<step>::indexed; }) {
      constexpr Placement place = Machine::plan.places[step];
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
      bool by_packs = may_go_by_packs<width>() && block.count % width == 0;
      if constexpr (may_go_by_packs<width>()) {
        const auto look = [&]<int, int>(const auto& table, const auto& ids) PULLBACK_INLINE_LAMBDA {
          by_packs = by_packs && table.stride[0] == 1 && ids.stride[0] == 1;
        };
        for_each_pointwise(m, look, code.sources), for_each_pointwise(m, look, code.sinks);
      }
      PULLBACK_DETAIL_EACH_K(
          code.sources.count,
          run_block<code.sources[k].step>(m, block, cell<code.sources[k].type>(at, code.sources.at[k].cell), by_packs));
      PULLBACK_DETAIL_EACH_K(code.uniforms.count,
                             spread_lanes(cell<code.uniforms[k].type>(r, code.uniforms.at[k].cell),
                                          code.uniforms.at[k].constant
                                              ? constant_value<Native<code.uniforms[k].type>>(code.uniforms.at[k].bits)
                                              : cell<code.uniforms[k].type>(m.scalars, code.uniforms.at[k].home)));
      if (!by_packs) Body::run(r, at, totals, block.count);
      else if constexpr (may_go_by_packs<width>()) run_by_packs<width>(m, block, r, at, totals);
      PULLBACK_DETAIL_EACH_K(
          code.sinks.count,
          run_block<code.sinks[k].step>(m, block, cell<code.sinks[k].type>(at, code.sinks.at[k].cell), by_packs));
    }
  }

  // A source fills `values`, and a sink takes them.
  template <int step>
  PULLBACK_INLINE static constexpr void run_block(Machine& m, const Block<rank>& block, auto* values, bool by_packs) {
    if (by_packs && is_pointwise<step>()) return;
    auto context = m.template context<step>();
    constexpr int skipped = program.has(step, trait::source) ? 0 : program.has(step, trait::updates) ? 0b11 : 0b1;
    m.template with_inputs<step, skipped>([&](const auto&... x) PULLBACK_INLINE_LAMBDA {
      if constexpr (skipped == 0) Definition<step>::block(context, block, values, x...);
      else Definition<step>::consume(context, block, m.template result<step>(), values, x...);
    });
  }

  // ---- A gather from a vector, or a scatter into one. Alone it would keep the load ports busy while memory idles, and
  // the body would do the opposite, so they take turns pack by pack.

  template <int step>
  static constexpr bool is_pointwise() {
    constexpr Step own = program.steps[step];
    return rank == 1 && own.count == (own.has(trait::sink) ? 3 : 2) && real_of(own.type) == own.type &&
           is_differentiable(own.type) && requires { Definition<step>::by_packs; };
  }

  template <int width>
  static constexpr bool may_go_by_packs() {
    if constexpr (!optimizing || width == 1 || rank > 1 || code.costly > 0 || code.instruction_count == 0 ||
                  code.sources.count + code.sinks.count == 0)
      return false;
    else
      return []<int... k>(std::integer_sequence<int, k...>) {
        return (is_pointwise<Machine::plan.order[members.first + k]>() || ...);
      }(UpTo<members.count>{});
  }

  // Calls `visit<step, cell>(table, ids)` on each such source, or on each such sink.
  template <class Member, unsigned N>
  PULLBACK_INLINE static constexpr void for_each_pointwise(Machine& m, const auto& visit,
                                                           const Roster<Member, N>& /*which*/) {
    constexpr bool sinks = std::same_as<Member, Sink>;
    for_each_index(UpTo<sinks ? code.sinks.count : code.sources.count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr int step = sinks ? code.sinks[k].step : code.sources[k].step;
      if constexpr (is_pointwise<step>())
        visit.template operator()<step, sinks ? code.sinks[k].cell : code.sources[k].cell>(
            m.template get<sinks ? step : Machine::input(step, 0)>(),
            m.template get<Machine::input(step, sinks ? 2 : 1)>());
    });
  }

  // Whether nothing needs the whole block of staged lane k, so that its packs can stay in registers.
  template <int k>
  static constexpr bool is_fleeting = []<int... s>(std::integer_sequence<int, s...>) {
    constexpr Lane lane = code.staged[k];
    return (lane.role == Lane::computed || (lane.role == Lane::source && is_pointwise<lane.step>())) &&
           ((code.sinks[s].cell != lane.cell || code.sinks[s].type != lane.type ||
             is_pointwise<code.sinks[s].step>()) &&
            ...);
  }(UpTo<code.sinks.count>{});

  template <int width, class Body = LoopBody<FusedLoop, width>>
  PULLBACK_INLINE static void run_by_packs(Machine& m, const Block<rank>& block, typename Body::Registers& r,
                                           typename Body::Addresses& at, Totals<width>& totals) {
    Totals<width> own;
    Body::clear(own);
    for (Index i = 0; i < block.count; i += width) {
      [[maybe_unused]] Banks<Stages<width>, counts_from(code.stages)> packs;
      typename Body::Addresses here;
      PULLBACK_DETAIL_EACH_K(code.stored.count, cell<code.stored[k].type>(here, code.stored.at[k].cell) =
                                                    cell<code.stored[k].type>(at, code.stored.at[k].cell) + i);
      PULLBACK_DETAIL_EACH_K(code.staged.count, cell<code.staged[k].type>(here, code.staged.at[k].cell) =
                                                    is_fleeting<k>
                                                        ? cell<code.staged[k].type>(packs, code.staged.at[k].stage).at
                                                        : cell<code.staged[k].type>(at, code.staged.at[k].cell) + i);
      const auto move = [&]<int step, int value>(const auto& table, const auto& ids) PULLBACK_INLINE_LAMBDA {
        Definition<step>::template move_pack<width>(table.data, ids.data + block.start + i,
                                                    cell<program.steps[step].type>(here, value));
      };
      for_each_pointwise(m, move, code.sources);
      Body::template step<Fullness::full>(r, here, own, 0, 0);
      for_each_pointwise(m, move, code.sinks);
    }
    Body::merge(totals, own);
  }

  // ---- Threads. Every part but the first has a copy of the machine, with sinks' results of its own, merged in order.

  template <int width>
  [[gnu::noinline]] static constexpr void run_part(Machine& m, const Block<rank>& block, Index stride,
                                                   Totals<width>& totals) {
    run_blocks<width>(m, block, stride, totals);
  }

  template <int width>
  static constexpr void run_on_threads(Machine& m, const Block<rank>& whole, Index stride, Totals<width>& totals) {
    Index work = whole.count * (code.instruction_count + 12 * code.costly + 2 * (code.loads.count + code.stores.count));
    PULLBACK_DETAIL_EACH_K(code.sources.count, work += block_work<code.sources[k].step>(m, whole.count));
    PULLBACK_DETAIL_EACH_K(code.sinks.count, work += block_work<code.sinks[k].step>(m, whole.count));
    int parts = parts_for(m.memory.workspace().threads, work);
    PULLBACK_DETAIL_EACH_K(code.sinks.count,
                           parts = 4 * parts * m.template get<code.sinks[k].step>().size() > work ? 1 : parts);
    if (parts == 1) run_part<width>(m, whole, stride, totals);
    else split<width>(m, whole, stride, totals, parts, UpTo<code.sinks.count>{});
  }

  template <int step>
  static constexpr Index block_work(Machine& m, Index count) {
    Index work = 8 * count;
    m.template with_inputs<step, program.has(step, trait::source) ? 0 : 1>(
        [&](const auto&... x) { work += 2 * (0 + ... + as_view(x).size()); });
    return work;
  }

  template <int width, int... k>
  static void split(Machine& m, const Block<rank>& whole, Index stride, Totals<width>& totals, int parts,
                    std::integer_sequence<int, k...> /*sinks*/) {
    auto context = m.template context<code.domain>();
    const std::tuple spare{context.template scratch<Native<program.steps[code.sinks[k].step].type>>(
        (parts - 1) * m.template get<code.sinks[k].step>().size())...};
    [[maybe_unused]] const auto share = [&]<int n>(int part) {
      auto y = m.template get<code.sinks[n].step>();
      y.data = std::get<n>(spare) + (part - 1) * y.size();
      return y;
    };
    Totals<width> each[max_parts];
    run_parts(context.threads(), parts, [&](int part) {
      Memory memory(m.memory.workspace(), Memory::Shared{});
      Machine own(m, memory);
      if (part > 0)
        (fill_array(own.template result<code.sinks[k].step>() = share.template operator()<k>(part),
                    neutral<code.sinks[k].step>()),
         ...);
      Block<rank> range = whole;
      range.start = part_start(part, parts, whole.count, stride);
      range.count = part_start(part + 1, parts, whole.count, stride) - range.start;
      Totals<width> sums = totals;
      run_part<width>(own, range, stride, sums);
      each[part] = sums;
    });
    for (int part = 0; part < parts; ++part) {
      LoopBody<FusedLoop, width>::merge(totals, each[part]);
      if (part > 0)
        (merge_share<code.sinks[k].step>(m.template get<code.sinks[k].step>(), share.template operator()<k>(part)),
         ...);
    }
  }

  // A sink that is no reduction adds up what it takes.
  template <int step, class T = Native<program.steps[step].type>>
  static constexpr T neutral() {
    if constexpr (program.has(step, trait::reduces)) return Definition<step>::template identity<T>();
    else return T{};
  }
  template <int step, class T, int Rank>
  static void merge_share(const View<T, Rank>& y, const View<T, Rank>& share) {
    if constexpr (!program.has(step, trait::reduces)) add_array(y, share);
    else
      zip_runs(y, share, [](T* a, Index a_stride, const T* b, Index b_stride, Index count) {
        combine_run(a, a_stride, b, b_stride, count,
                    [](auto first, auto second) { return Definition<step>::combine(first, second); });
      });
  }
};

}  // namespace pullback::detail
