// Runs a fused loop block by block: sources and scattered inputs fill small buffers, the body runs once over the block,
// and sinks take their share while it is in the first-level cache.
#pragma once

#include "pullback/runtime/loop_body.hpp"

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
  static constexpr int capacity = code.stage_count <= 4 ? 1024 : code.stage_count <= 12 ? 512 : 128;
  template <int step>
  using Definition = typename Machine::template Definition<step>;

  static constexpr void run(Machine& m) {
    if constexpr (Machine::literal) {
      if (std::is_constant_evaluated()) return run_at<1>(m);
    }
    // Between scalar loads and stores, the widest packs cost more in clock speed and ports than they save.
    constexpr bool narrow = pack_bytes > 32 && may_go_by_packs<code.width(pack_bytes)>() && code.cells[int(Type::boolean)] == 0;
    run_at<code.width(narrow ? 32 : pack_bytes)>(m);
  }

 private:
  template <int step>
  static constexpr bool needs_rows() {
    return requires { Definition<step>::row_major; };
  }

  // It jumps about in an array of the loop's rank, which costs more in the wrong order than a stream does.
  template <int step>
  static constexpr bool is_indexed() {
    return requires { Definition<step>::indexed; };
  }

  // The order in which most arrays can be read or written in place.
  PULLBACK_INLINE static constexpr Order choose_order(Machine& m, const Index* extent) {
    int votes = 0;
    bool by_row = rank == 1;
    if constexpr (rank > 1) {
      const auto vote = [&](const auto& x, int weight = 1) PULLBACK_INLINE_LAMBDA {
        if (x.data != nullptr && x.stride[0] != 0 && x.stride[rank - 1] != 0)
          votes += x.order() == Order::row_major ? weight : -weight;
      };
      for_each_index(UpTo<code.lane_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
        constexpr Lane lane = code.lanes[k];
        if constexpr (lane.role == Lane::stream || (lane.stored && Machine::plan.places[lane.step].output >= 0))
          vote(m.template get<lane.step>());
        if constexpr (lane.role == Lane::source) {
          by_row = by_row || needs_rows<lane.step>();
          if constexpr (is_indexed<lane.step>()) vote(m.template get<Machine::input(lane.step, 0)>(), 2);
        }
      });
      for_each_index(UpTo<code.sink_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
        constexpr int step = code.sinks[k].step;
        by_row = by_row || needs_rows<step>();
        if constexpr (is_indexed<step>())
          vote(m.template get<Machine::plan.places[step].output >= 0 && !Machine::plan.places[step].inherits ? step : Machine::input(step, 1)>(), 2);
      });
    }
    return by_row || votes > 0 || (votes == 0 && (rank > 2 || extent[rank - 1] >= extent[0])) ? Order::row_major
                                                                                              : Order::column_major;
  }

  template <class D>
  PULLBACK_INLINE static constexpr Index preferred_block(const auto&... x) {
    if constexpr (requires { D::block_size(x...); }) return D::block_size(x...);
    else return capacity;
  }

  // Whole rows where they are short, and whole packs where possible.
  template <int width>
  PULLBACK_INLINE static constexpr Index block_size(Machine& m, const Block<rank>& block) {
    Index size = capacity;
    for_each_index(UpTo<code.lane_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr Lane lane = code.lanes[k];
      if constexpr (lane.role == Lane::source) {
        m.template with_inputs<lane.step>([&](const auto&... x) PULLBACK_INLINE_LAMBDA {
          size = math::min(size, preferred_block<Definition<code.lanes[k].step>>(x...));
        });
      }
    });
    if constexpr (rank == 1) return size;
    const Index row = block.extent[block.order == Order::row_major ? rank - 1 : 0];
    return row == 0 || row > size ? size : size - size % (row * width <= size ? row * width : row);
  }

  template <int width>
  [[gnu::noinline]] static constexpr void run_at(Machine& m) {
    using Body = LoopBody<FusedLoop, width>;
    const auto shape = m.template shape<code.domain>();
    const Index size = m.memory.checked_size(shape, Machine::template label<code.domain>);
    Block<rank> whole{{}, choose_order(m, shape.extent), 0, size};
    for (int axis = 0; axis < rank; ++axis) whole.extent[axis] = shape.extent[axis];

    for_each_index(UpTo<code.lane_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      if constexpr (code.lanes[k].stored) m.template allocate<code.lanes[k].step>(whole.order);
    });
    for_each_index(UpTo<code.sink_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      if constexpr (code.sinks[k].total < 0) m.template begin_sink<code.sinks[k].step>(whole.order);
    });
    typename Body::Totals totals;
    Body::clear(totals);
    run_blocks<width>(m, whole, totals);
    Body::for_each_total([&]<class D, Sink sink, Type type>() PULLBACK_INLINE_LAMBDA {
      m.template result<sink.step>() = static_cast<Native<type>>(combine_lanes<D>(cell<type>(totals, sink.total)));
    });
  }

  template <int width>
  PULLBACK_INLINE static constexpr void run_blocks(Machine& m, Block<rank> block,
                                                   typename LoopBody<FusedLoop, width>::Totals& totals) {
    using Body = LoopBody<FusedLoop, width>;
    typename Body::Registers r;
    typename Body::Addresses at;
    Banks<Stages<capacity>, counts_from(code.stages)> stages;
    const Index end = block.start + block.count;
    const Index stride = block_size<width>(m, block);
    for (; block.start < end; block.start += stride) {
      block.count = end - block.start < stride ? end - block.start : stride;
      const bool by_packs = may_go_by_packs<width>() && block.count % width == 0 && has_unit_strides(m);
      for_each_index(UpTo<code.lane_count>{},
                     [&]<int k>() PULLBACK_INLINE_LAMBDA { prepare<code.lanes[k]>(m, block, at, stages, by_packs); });
      for_each_index(UpTo<code.lane_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
        constexpr Lane lane = code.lanes[k];
        if constexpr (lane.role == Lane::uniform)
          cell<lane.type>(r, lane.cell) =
              spread_lanes<typename Packs<width>::template Of<lane.type>>(m.template get<lane.step>());
      });
      if (!by_packs) Body::run(r, at, totals, block.count);
      else if constexpr (may_go_by_packs<width>()) run_by_packs<width>(m, block, r, at, totals);
      for_each_index(UpTo<code.sink_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
        constexpr Sink sink = code.sinks[k];
        constexpr Lane lane = code.lanes[sink.lane];
        if constexpr (sink.total < 0) {
          if (by_packs && is_pointwise<sink.step>()) return;
          auto context = m.template context<sink.step>();
          m.template with_inputs<sink.step, program.has(sink.step, trait::updates) ? 0b11 : 0b1>(
              [&](const auto&... x) PULLBACK_INLINE_LAMBDA {
                Definition<sink.step>::consume(context, block, m.template result<sink.step>(),
                                               cell<lane.type>(at, lane.cell), x...);
              });
        }
      });
    }
  }

  // A gather from a vector, or a scatter into one. Alone it would keep the load ports busy while memory idles, and the
  // body would do the opposite, so they take turns pack by pack.
  template <int step>
  static constexpr bool is_pointwise() {
    constexpr Step own = program.steps[step];
    return rank == 1 && own.count == (own.has(trait::sink) ? 3 : 2) && real_of(own.type) == own.type &&
           is_differentiable(own.type) && requires { Definition<step>::by_packs; };
  }

  // Calls `visit<step, lane>(table, ids)` on each such source, or on each such sink.
  template <bool sinks>
  PULLBACK_INLINE static constexpr void for_each_pointwise(Machine& m, const auto& visit) {
    for_each_index(UpTo<sinks ? code.sink_count : code.lane_count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr Lane lane = code.lanes[sinks ? code.sinks[k].lane : k];
      constexpr int step = sinks ? code.sinks[k].step : lane.step;
      if constexpr ((sinks || lane.role == Lane::source) && is_pointwise<step>())
        visit.template operator()<step, lane>(m.template get<sinks ? step : Machine::input(step, 0)>(),
                                              m.template get<Machine::input(step, sinks ? 2 : 1)>());
    });
  }

  template <int width>
  static constexpr bool may_go_by_packs() {
    if constexpr (!optimizing || width == 1 || rank > 1 || code.costly || code.instruction_count == 0) return false;
    else
      return []<int... k>(std::integer_sequence<int, k...>) {
        return (is_pointwise<Machine::plan.order[members.first + k]>() || ...);
      }(UpTo<members.count>{});
  }

  PULLBACK_INLINE static constexpr bool has_unit_strides([[maybe_unused]] Machine& m) {
    bool unit = true;
    if constexpr (may_go_by_packs<2>()) {
      const auto look = [&]<int, Lane>(const auto& table, const auto& ids) PULLBACK_INLINE_LAMBDA {
        unit = unit && table.stride[0] == 1 && ids.stride[0] == 1;
      };
      for_each_pointwise<false>(m, look), for_each_pointwise<true>(m, look);
    }
    return unit;
  }

  template <int width, class Body = LoopBody<FusedLoop, width>>
  PULLBACK_INLINE static void run_by_packs(Machine& m, const Block<rank>& block, typename Body::Registers& r,
                                           typename Body::Addresses& at, typename Body::Totals& totals) {
    typename Body::Totals own;
    Body::clear(own);
    for (Index i = 0; i < block.count; i += width) {
      const auto move = [&]<int step, Lane lane>(const auto& table, const auto& ids) PULLBACK_INLINE_LAMBDA {
        Definition<step>::template move_pack<width>(table.data, ids.data + block.start + i, cell<lane.type>(at, lane.cell) + i);
      };
      for_each_pointwise<false>(m, move);
      Body::template step<false>(r, at, own, i, 0);
      for_each_pointwise<true>(m, move);
    }
    Body::merge(totals, own);
  }

  // Points a lane at its block, and fills the block unless the body does.
  template <Lane lane>
  PULLBACK_INLINE static constexpr void prepare(Machine& m, const Block<rank>& block, auto& at, auto& stages, [[maybe_unused]] bool by_packs) {
    if constexpr (lane.stored) cell<lane.type>(at, lane.cell) = m.template get<lane.step>().data + block.start;
    else if constexpr (lane.stage >= 0) cell<lane.type>(at, lane.cell) = cell<lane.type>(stages, lane.stage).at;
    if constexpr (lane.role == Lane::stream) {
      const auto& x = m.template result<lane.step>();
      auto*& address = cell<lane.type>(at, lane.cell);
      if (rank == 1 ? x.stride[0] == 1 : x.is_dense(block.order)) address = x.data + block.start;
      else read_block(x, Block<rank>(block), address);
    } else if constexpr (lane.role == Lane::source) {
      if (by_packs && is_pointwise<lane.step>()) return;
      auto context = m.template context<lane.step>();
      m.template with_inputs<lane.step>([&](const auto&... x) PULLBACK_INLINE_LAMBDA {
        Definition<lane.step>::block(context, block, cell<lane.type>(at, lane.cell), x...);
      });
    }
  }
};

}  // namespace pullback::detail
