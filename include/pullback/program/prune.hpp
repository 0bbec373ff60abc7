// Finds the steps that must run: those that the results depend on, and the checks.
#pragma once

#include "pullback/core/list.hpp"
#include "pullback/core/program.hpp"

namespace pullback::detail {

// What the passes decide about one step. Each pass fills its own part.
struct Placement {
  // prune.hpp
  int source;  // the step itself, or the one that it is an alias of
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

constexpr List<Placement> prune(const Program& program) {
  List<Placement> list(program.size);
  Placement* places = list.begin();
  List<int> follower(program.size);
  for (int id = 0; id < program.size; ++id) {
    const Step& step = program.steps[id];
    places[id].source = (step.traits & trait::alias) != 0 ? places[program.operands[step.first]].source : id;
    if ((step.traits & (trait::follows | trait::closes)) == 0) continue;
    if (step.has(trait::follows)) follower[program.input(id, 0)] = id;
    for (int k = 0; k < step.count && step.has(trait::closes); ++k)
      if (program.has(program.input(id, k), trait::opens)) places[program.input(id, k)].closer = id;
  }

  List<int> stack(program.size);
  int* pending = stack.begin();
  const auto mark = [&](int id) {
    if (id != 0 && !places[id].live) places[*pending++ = id].live = true;
  };
  for_each_output_operand(program, places, mark);
  for (int id = 1; id < program.size; ++id) {
    const Step& step = program.steps[id];
    if ((step.traits & (trait::check | trait::given)) == 0) continue;
    int scope = step.scope;
    while (places[scope].closer != 0) scope = program.steps[scope].scope;
    const bool is_leaf = step.count == 0 && step.type != Type::none;
    if (scope == 0 && (step.has(trait::check) || is_leaf)) mark(id);
  }
  while (pending != stack.begin()) {
    const int id = *--pending;
    const Step& step = program.steps[id];
    for (const int* in = program.operands + step.first, *last = in + step.count + step.rank; in != last; ++in)
      mark(places[*in].source);
    if (step.scope != 0) mark(places[step.scope].closer), mark(follower[id]);
    if ((step.traits & trait::multiple) == 0) continue;
    for (int next = id + 1; next < program.size && program.has(next, trait::result) && program.input(next, 0) == id;
         ++next)
      mark(next);
  }
  return list;
}

}  // namespace pullback::detail
