// What the passes decide about each step.
#pragma once

#include "pullback/core/list.hpp"
#include "pullback/core/program.hpp"

namespace pullback::detail {

// Each pass fills its own part.
struct Placement {
  // merge.hpp
  int source;  // the step itself, or the one that stands for it
  // prune.hpp
  int closer;  // for a step that opens a scope
  bool live;
  // schedule.hpp
  bool stored;       // an array that is written to memory
  int action;        // -1 if another step fills it
  int first_action;  // for a step that opens a scope
  int action_count;
  // storage.hpp
  int position;   // in the order of execution
  int end;        // for a scope or its closer: the position after all that is inside
  int owner;      // the step whose memory it uses
  int cell;       // among the scalars of its type, or among the arrays
  int slot;       // the workspace's buffer, or -1
  int fixed;      // its offset on the stack, or -1
  int output;     // the result that it may be written straight into, or -1
  bool inherits;  // that memory from the step that it updates
};

// A listed result goes from registers to the caller, so only its inputs count as used.
constexpr void for_each_output_operand(const Program& program, const Placement* places, auto visit) {
  for (int k = 0; k < program.steps[program.outputs].count; ++k) {
    const int id = places[program.input(program.outputs, k)].source;
    const Step& step = program.steps[id];
    if (!step.has(trait::lists)) visit(id);
    for (int i = step.has(trait::lists) ? 0 : step.count; i < step.count + step.rank; ++i)
      visit(places[program.input(id, i)].source);
  }
}

}  // namespace pullback::detail
