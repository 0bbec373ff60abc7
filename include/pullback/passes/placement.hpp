// What the passes decide about each step.
#pragma once

#include "pullback/program/program.hpp"
#include "pullback/support/list.hpp"

namespace pullback::detail {

// Each pass fills its own part.
struct Placement {
  // common_subexpressions.hpp
  int leader;  // the step itself, or the one that stands for it
  // dead_code.hpp
  int closer;  // for a step that opens a scope
  bool live;
  // schedule.hpp
  bool stored;       // An array is written to memory, and a scalar is read by other than scalar steps of its scope.
  int action;        // -1 if another step fills it
  int first_action;  // for a step that opens a scope
  int action_count;
  // storage.hpp
  int position;      // in the order of execution
  int end;           // for a scope or its closer: the position after all that is inside
  int owner;         // the step whose memory it uses
  int cell;          // among the scalars of its type, or among the arrays
  int slot;          // the workspace's buffer, or -1
  int fixed;         // its offset on the stack, or -1
  int output;        // the result that it may be written straight into, or -1
  bool out_of_line;  // for a step that opens a scope: Its steps call code that they share with others.
  bool inherits;     // It takes the output's memory over from the step that it updates.
};

// A listed result goes from registers to the caller, so only its inputs count as used.
constexpr void for_each_output_operand(const Program& program, const Placement* places, auto visit) {
  for (int k = 0; k < program.steps[program.outputs].count; ++k) {
    const int id = places[program.input(program.outputs, k)].leader;
    const Step& step = program.steps[id];
    if (!step.has(kind::element_list)) visit(id);
    for (int i = step.has(kind::element_list) ? 0 : step.count; i < step.count + step.rank; ++i)
      visit(places[program.input(id, i)].leader);
  }
}

}  // namespace pullback::detail
