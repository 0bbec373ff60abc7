// Finds the steps that must run: those that the results depend on, and the checks.
#pragma once

#include "pullback/passes/common_subexpressions.hpp"

namespace pullback::detail {

constexpr List<Placement> eliminate_dead_code(const Program& program) {
  List<Placement> list(program.size);
  Placement* places = list.begin();
  eliminate_common_subexpressions(program, places);
  List<int> back_edges(program.size);
  for (int id = 0; id < program.size; ++id) {
    const Step& step = program.steps[id];
    if ((step.traits & (kind::back_edge | kind::closer)) == 0) continue;
    if (step.has(kind::back_edge)) back_edges[program.input(id, 0)] = id;
    for (int k = 0; k < step.count && step.has(kind::closer); ++k)
      if (program.has(program.input(id, k), kind::opener)) places[program.input(id, k)].closer = id;
  }

  List<int> stack(program.size);
  int* pending = stack.begin();
  const auto mark = [&](int id) {
    if (id != 0 && !places[id].live) places[*pending++ = id].live = true;
  };
  for_each_output_operand(program, places, mark);
  for (int id = 1; id < program.size; ++id) {
    const Step& step = program.steps[id];
    if ((step.traits & (trait::check | kind::given)) == 0) continue;
    int scope = step.scope;
    while (places[scope].closer != 0) scope = program.steps[scope].scope;
    const bool is_leaf = step.count == 0 && step.type != Type::none;
    if (scope == 0 && (step.has(trait::check) || is_leaf)) mark(id);
  }
  while (pending != stack.begin()) {
    const int id = *--pending;
    const Step& step = program.steps[id];
    for (const int* in = program.operands + step.first, *last = in + step.count + step.rank; in != last; ++in)
      if (const int input = places[*in].leader; !places[input].live && input != 0)
        places[*pending++ = input].live = true;
    if (step.scope != 0) mark(places[step.scope].closer), mark(back_edges[id]);
    if ((step.traits & trait::multiple) == 0) continue;
    for (int k = program.result_count(id); k > 0; --k) mark(id + k);
  }
  return list;
}

}  // namespace pullback::detail
