// What one fused loop reads, computes and writes, with the registers of its body.
#pragma once

#include "pullback/program/plan.hpp"

namespace pullback::detail {

// A value in the loop's body.
struct Lane {
  enum Role : std::uint8_t { uniform, stream, source, computed };
  Role role;
  Type type;
  int step;
  int cell;
  bool read;    // by the body
  bool stored;  // in an array of its own
  int stage;    // its buffer for one block, or -1
};

struct Sink {
  int step;
  int lane;
  int total;  // its accumulator, if it reduces to a scalar, or -1
};

template <unsigned N>
struct LoopLayout {
  Lane lanes[5 * N]{};
  Sink sinks[N]{};
  Instruction at[N]{};
  int lane_count = 0;
  int sink_count = 0;
  int instruction_count = 0;
  int stage_count = 0;
  int cells[type_count]{};
  int stages[type_count]{};
  int totals[type_count]{};
  int domain = 0;
  bool reduces = false;
  bool costly = false;

  constexpr LoopLayout(const Program& program, const Placement* places, const int* steps) {
    domain = domain_of(program, places, steps[0]);
    const auto lane_of = [&](int id) -> Lane& {
      for (int k = lane_count - 1; k >= 0; --k)
        if (lanes[k].step == id) return lanes[k];
      const Step& step = program.steps[id];
      const bool own = places[id].action == places[steps[0]].action;
      const Lane::Role role = step.rank == 0            ? Lane::uniform
                              : !own                    ? Lane::stream
                              : step.has(trait::source) ? Lane::source
                                                        : Lane::computed;
      Lane& lane =
          lanes[lane_count++] = {role, step.type, id, cells[int(step.type)]++, false, own && places[id].stored, -1};
      if (role == Lane::stream || role == Lane::source) stage(lane);
      return lane;
    };
    for (unsigned k = 0; k < N; ++k) {
      const int id = steps[k];
      const Step& step = program.steps[id];
      if (step.has(trait::source)) {
        lane_of(id);
      } else if (step.has(trait::sink)) {
        Lane& lane = lane_of(domain_of(program, places, id));
        const bool in_register = step.has(trait::reduces) && step.rank == 0;
        sinks[sink_count++] = {id, int(&lane - lanes), in_register ? totals[int(step.type)]++ : -1};
        if (in_register) lane.read = reduces = true;
        else stage(lane);
      } else {
        costly = costly || step.has(trait::costly);
        at[instruction_count++] = instruction_of(program, places, id, [&](int value) {
          lane_of(value).read = true;
          return lane_of(value).cell;
        });
      }
    }
  }

  // How many elements the body takes at once, given packs of so many bytes.
  constexpr int width(int bytes) const {
    const auto uses = [this](Type type) { return cells[int(type)] > 0; };
    const bool wide = uses(Type::f64) || uses(Type::i64);
    if (uses(Type::c64) || uses(Type::c128) || (wide && uses(Type::f32))) return 1;
    return bytes / (wide ? 8 : 4);
  }

 private:
  constexpr void stage(Lane& lane) {
    if (lane.stage < 0 && !lane.stored) lane.stage = stages[int(lane.type)]++, ++stage_count;
  }
};

}  // namespace pullback::detail
