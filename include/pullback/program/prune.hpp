// Finds the steps that must run: those that the results depend on, and the checks.
#pragma once

#include "pullback/program/merge.hpp"

namespace pullback::detail {

constexpr List<Placement> prune(const Program& program) {
  List<Placement> list(program.size);
  Placement* places = list.begin();
  merge(program, places);
  List<int> follower(program.size);
  for (int id = 0; id < program.size; ++id) {
    const Step& step = program.steps[id];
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
