// All that the passes decide about a program, as one constant.
#pragma once

#include "pullback/program/storage.hpp"

namespace pullback::detail {

// An element-wise step on numbered registers. A constant keeps its bits in `x[0]` and `x[1]`.
struct Instruction {
  Name op;
  std::uint32_t types;  // four bits each: the result's, then the inputs'
  int y;
  int x[4];
};

constexpr Instruction instruction_of(const Program& program, const Placement* places, int id, auto register_of) {
  const Step& step = program.steps[id];
  Instruction code{step.op->id, std::uint32_t(step.type), 0, {int(step.attribute), int(step.attribute >> 32), 0, 0}};
  for (int k = 0; k < step.count; ++k) {
    const int input = places[program.operands[step.first + k]].source;
    code.types |= std::uint32_t(program.steps[input].type) << 4 * (k + 1);
    code.x[k] = register_of(input);
  }
  code.y = register_of(id);
  return code;
}

template <unsigned N>
struct Plan {
  Placement places[N]{};
  int order[N]{};
  Action actions[N]{};
  int arrays[N]{};  // the step of each array cell
  Totals totals{};

  constexpr explicit Plan(const Program& program) {
    List<Placement> list = prune(program);
    const Schedule schedule(program, list.begin());
    totals = Storage(program, list.begin(), schedule).totals;
    for (int id = 0; id < program.size; ++id) {
      const Placement& place = places[id] = list[id];
      if (place.stored && place.live && program.steps[id].rank > 0) arrays[place.cell] = id;
    }
    for (int k = 0; k < schedule.order.size(); ++k) order[k] = schedule.order[k];
    for (int k = 0; k < schedule.actions.size(); ++k) actions[k] = schedule.actions[k];
  }
};

template <unsigned N>
struct Code {
  Instruction at[N]{};

  constexpr Code(const Program& program, const Placement* places, const int* steps) {
    for (unsigned k = 0; k < N; ++k)
      at[k] = instruction_of(program, places, steps[k], [places](int id) { return places[id].cell; });
  }
};

}  // namespace pullback::detail
