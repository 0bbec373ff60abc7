// A fused loop's way through a block with gathers or scatters. Alone they would keep the load ports busy while memory
// idles, and the body would do the opposite, so they take turns with it pack by pack.
#pragma once

#include "pullback/execution/loop_body.hpp"

namespace pullback::detail {

#ifdef __OPTIMIZE__
inline constexpr bool optimizing = true;
#else
inline constexpr bool optimizing = false;
#endif

// Whether a source or sink can move one pack at a time: single elements of a vector, or a piece of a matrix's row.
template <class Machine, int step>
constexpr bool moves_packs() {
  using D = typename Machine::template Definition<step>;
  constexpr Step own = Machine::program.steps[step];
  if constexpr (!Indexed<D> || own.count != (own.has(kind::sink) ? 3 : 2) || real_of(own.type) != own.type ||
                !is_differentiable(own.type)) {
    return false;
  } else {
    constexpr int rank = Machine::program.steps[domain_of(Machine::program, Machine::plan.places, step)].rank;
    return rank == 1 || (rank == 2 && own.attribute == 0 && D::moves_slices);
  }
}

template <class Loop, class Machine, int width>
struct ByPacks {
  static constexpr const auto& code = Loop::code;
  using Body = LoopBody<Loop, width>;

  static constexpr bool possible = [] {
    bool some = false;
    if constexpr (optimizing && width > 1 && code.costly == 0 && code.instruction_count > 0) {
      PULLBACK_DETAIL_EACH_K(code.sources.count, some = some || moves_packs<Machine, code.sources[k].step>());
      PULLBACK_DETAIL_EACH_K(code.sinks.count, some = some || moves_packs<Machine, code.sinks[k].step>());
    }
    return some;
  }();

  // Rows of a table beyond the second-level cache go by blocks, which fetch them ahead.
  PULLBACK_INLINE static bool suits(Machine& m, const Block<Loop::rank>& block) {
    bool fits = block.count % width == 0;
    if constexpr (Loop::rank == 2) {
      const Index length = block.extent[1];
      fits = block.order == Order::row_major && length % width == 0 && length <= Loop::capacity;
    }
    const auto look = [&]<int, int, int>(const auto& table, const auto& ids) PULLBACK_INLINE_LAMBDA {
      fits =
          fits && table.stride[Loop::rank - 1] == 1 && ids.stride[0] == 1 && (Loop::rank == 1 || table.size() <= 32768);
    };
    for_each_mover<false>(m, look), for_each_mover<true>(m, look);
    return fits;
  }

  PULLBACK_INLINE static void run(Machine& m, const Block<Loop::rank>& block, typename Body::Registers& uniforms,
                                  typename Body::Addresses& at, typename Body::Totals& totals) {
    typename Body::Totals own;
    Body::clear(own);
    // A vector is one row. Its tables and ids are local, since the compiler cannot tell that no store changes them.
    const Index length = Loop::rank == 1 ? block.count : block.extent[Loop::rank - 1];
    const Index first = Loop::rank == 1 ? block.start : block.start / length;
    Mover movers[unsigned(code.sources.count + code.sinks.count)];
    const auto begin = [&]<int n, int, int>(const auto& table, const auto& ids)
                           PULLBACK_INLINE_LAMBDA { movers[n] = {table.data, table.stride[0], ids.data + first}; };
    for_each_mover<false>(m, begin), for_each_mover<true>(m, begin);
    for (Index row = 0, i = 0; i < block.count; ++row) {
      for (Index column = 0; column < length; column += width, i += width) {
        [[maybe_unused]] Banks<Stages<width>, counts_from(code.stages)> packs;
        typename Body::Addresses here;
        PULLBACK_DETAIL_EACH_K(code.stored.count, cell<code.stored[k].type>(here, code.stored.at[k].cell) =
                                                      cell<code.stored[k].type>(at, code.stored.at[k].cell) + i);
        PULLBACK_DETAIL_EACH_K(code.staged.count, cell<code.staged[k].type>(here, code.staged.at[k].cell) =
                                                      is_fleeting<k>
                                                          ? cell<code.staged[k].type>(packs, code.staged.at[k].stage).at
                                                          : cell<code.staged[k].type>(at, code.staged.at[k].cell) + i);
        const auto move = [&]<int n, int step, int value>(const auto& table, const auto& ids) PULLBACK_INLINE_LAMBDA {
          using D = typename Machine::template Definition<step>;
          auto* pack = cell<Machine::program.steps[step].type>(here, value);
          auto* data = static_cast<decltype(table.data)>(movers[n].table);
          const auto* id = static_cast<decltype(ids.data)>(movers[n].ids);
          if constexpr (Loop::rank == 1) D::template move_pack<width, ids_of<step>>(data, id + column, pack);
          else D::template move_row_pack<width, ids_of<step>>(data + column, movers[n].stride, id[row], pack);
        };
        for_each_mover<false>(m, move);
        Body::template step<Fullness::full>(uniforms, here, own, 0, 0);
        for_each_mover<true>(m, move);
      }
    }
    Body::merge(totals, own);
  }

 private:
  struct Mover {
    void* table;
    Index stride;
    void* ids;
  };

  // Calls `visit<n, step, cell>(table, ids)` on each source, or on each sink, that moves packs. n numbers them all.
  template <bool sinks>
  PULLBACK_INLINE static void for_each_mover(Machine& m, const auto& visit) {
    for_each_index(UpTo<sinks ? code.sinks.count : code.sources.count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr int step = sinks ? code.sinks[k].step : code.sources[k].step;
      if constexpr (moves_packs<Machine, step>())
        visit.template
        operator()<sinks ? code.sources.count + k : k, step, sinks ? code.sinks[k].cell : code.sources[k].cell>(
            m.template get<sinks ? step : Machine::input(step, 0)>(),
            m.template get<Machine::input(step, sinks ? 2 : 1)>());
    });
  }

  template <int step>
  static constexpr Step ids_of =
      Machine::program.steps[Machine::input(step, Machine::program.has(step, kind::sink) ? 2 : 1)];

  // Whether nothing needs the whole block of staged lane k, so that its packs can stay in registers.
  template <int k>
  static constexpr bool is_fleeting = []<int... s>(std::integer_sequence<int, s...>) {
    constexpr Lane lane = code.staged[k];
    return (lane.role == Lane::computed || (lane.role == Lane::source && moves_packs<Machine, lane.step>())) &&
           ((code.sinks[s].cell != lane.cell || code.sinks[s].type != lane.type ||
             moves_packs<Machine, code.sinks[s].step>()) &&
            ...);
  }(UpTo<code.sinks.count>{});
};

}  // namespace pullback::detail
