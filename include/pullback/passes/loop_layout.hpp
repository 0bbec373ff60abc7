// What one fused loop reads, computes and writes, with the registers of its body.
#pragma once

#include "pullback/passes/reciprocals.hpp"
#include "pullback/passes/schedule.hpp"
#include "pullback/primitives/rearrange.hpp"

namespace pullback::detail {

// A value in the loop's body.
struct Lane {
  enum Role : std::uint8_t { uniform, stream, source, computed };
  Role role;
  Type type;
  int step;
  int cell;     // among the body's registers
  bool read;    // by the body
  bool stored;  // in an array of its own
  int stage;    // its buffer for one block, or -1
  int repeat;   // its place among the `repeats`, or -1
};

struct Sink {
  Name op;
  Type type;
  int step;
  int cell;  // of the value that it takes
};

template <class T, unsigned N>
struct Roster {
  T at[N]{};
  int count = 0;
  constexpr T& push(const T& item) { return at[count++] = item; }
  constexpr const T& operator[](int k) const { return at[k]; }
};

// The lanes are listed once for each thing that is done with them, so that the runtime needs no case for each lane.
template <unsigned N>
struct LoopLayout {
  Instruction at[N]{};
  int instruction_count = 0;
  Roster<Lane, 4 * N> uniforms, streams, loads, staged;
  Roster<Lane, N> sources, stored, stores;
  Roster<Lane, 3 * N> repeats;  // broadcast rows and columns that only the body reads
  Roster<Lane, N> outputs;      // stored ones that may go straight to the caller
  Roster<Lane, N> inverses;     // that stand in for divisors
  Roster<Sink, N> totals;       // reductions to a scalar, which stay in registers
  Roster<Sink, N> sinks;
  int cells[type_count]{};
  int stages[type_count]{};
  int total_cells[type_count]{};
  int total_cell[N]{};
  int domain = 0;
  int costly = 0;

  constexpr LoopLayout(const Program& program, const Placement* places, const int* steps) {
    domain = domain_of(program, places, steps[0]);
    Roster<Lane, 5 * N> lanes;
    List<int> known(steps[N - 1] + 1);  // each step's lane, plus one
    const auto lane_of = [&](int id) -> Lane& {
      if (known[id] != 0) return lanes.at[known[id] - 1];
      known[id] = lanes.count + 1;
      const Step& step = program.steps[id];
      const bool own = places[id].action == places[steps[0]].action;
      const Lane::Role role = step.rank == 0           ? Lane::uniform
                              : !own                   ? Lane::stream
                              : step.has(kind::source) ? Lane::source
                                                       : Lane::computed;
      Lane& lane = lanes.push({role, step.type, id, cells[int(step.type)]++, false, own && places[id].stored, -1, -1});
      if (role == Lane::stream || role == Lane::source) stage(lane);
      return lane;
    };
    for (unsigned k = 0; k < N; ++k) {
      const int id = steps[k];
      const Step& step = program.steps[id];
      if (step.has(kind::source)) {
        lane_of(id);
      } else if (step.has(kind::sink)) {
        add_sink(step, id, lane_of(domain_of(program, places, id)));
      } else {
        costly += int(step.has(trait::costly));
        Instruction& added = at[instruction_count++];
        for (int i = 1; i <= step.count + 1; ++i) {
          const int place = i <= step.count ? i : 0;  // The result comes last, and has the first place.
          Lane& lane = lane_of(place == 0 ? id : places[program.input(id, i - 1)].leader);
          lane.read = true;
          added.types |= std::uint32_t(lane.type) << 4 * place;
          added.registers |= std::uint64_t(lane.cell) << 16 * place;
        }
        added.op = relaxed_op(program, places, steps, int(N), id);
        if (is_library_function(step)) added.types |= out_of_line;
        if (added.op != step.op->id) inverses.push(lane_of(places[program.input(id, 2)].leader));
      }
    }
    for (int k = 0; k < lanes.count; ++k) enrol(program, lanes.at[k]);
    for (int k = 0; k < stored.count; ++k)
      if (places[stored[k].step].output >= 0) outputs.push(stored[k]);
    for (int k = 0; costly <= most_inlined && k < instruction_count; ++k) at[k].types &= ~out_of_line;
  }

  // How many elements the body takes at once, given packs of so many bytes.
  constexpr int width(int bytes) const {
    const auto uses = [this](Type type) { return cells[int(type)] > 0; };
    const bool wide = uses(Type::f64) || uses(Type::i64);
    if (uses(Type::c64) || uses(Type::c128)) return 1;
    return bytes / (wide ? 8 : 4);
  }

 private:
  constexpr void stage(Lane& lane) {
    if (lane.stage < 0 && !lane.stored) lane.stage = stages[int(lane.type)]++;
  }

  constexpr void add_sink(const Step& step, int id, Lane& lane) {
    if (step.has(kind::reduction) && step.rank == 0) {
      total_cell[totals.count] = total_cells[int(step.type)]++;
      totals.push({step.op->id, lane.type, id, lane.cell});
      lane.read = true;
    } else {
      sinks.push({step.op->id, lane.type, id, lane.cell});
      stage(lane);
    }
  }

  constexpr bool is_repeat(const Step& step, const Lane& lane) const {
    bool is = step.rank == 2 && step.op->id == hash_of<Broadcast>() && lane.type != Type::boolean;
    for (int k = 0; is && k < sinks.count; ++k) is = sinks[k].type != lane.type || sinks[k].cell != lane.cell;
    return is;
  }

  constexpr void enrol(const Program& program, Lane lane) {
    if (is_repeat(program.steps[lane.step], lane)) lane.repeat = repeats.count, repeats.push(lane);
    if (lane.role == Lane::uniform) uniforms.push(lane);
    if (lane.role == Lane::stream) streams.push(lane);
    if (lane.role == Lane::source) sources.push(lane);
    if (lane.read && (lane.role == Lane::stream || lane.role == Lane::source)) loads.push(lane);
    if (lane.role == Lane::computed && (lane.stored || lane.stage >= 0)) stores.push(lane);
    if (lane.stored) stored.push(lane);
    if (lane.stage >= 0) staged.push(lane);
  }
};

}  // namespace pullback::detail
