// Once all derivatives are taken, removes aliases and eliminates the common subexpressions that they hid. So `f(x)`
// beside `grad(f)(x)` runs f once, although the gradient traced it again on a variable of its own.
#pragma once

#include "pullback/passes/placement.hpp"

namespace pullback::detail {

// Tells whether a value has several names, which is the only way for equal steps to have passed the builder.
constexpr bool resolve_aliases(const Program& program, Placement* places) {
  List<int> names(program.size);
  int* read_as = names.begin();
  bool several = false;
  for (int id = 0; id < program.size; ++id) {
    const Step& step = program.steps[id];
    const int* in = program.operands + step.first;
    places[id].leader = (step.traits & kind::alias) != 0 ? places[*in].leader : id;
    if (several || (step.traits & (kind::alias | kind::given)) != 0) continue;
    for (const int* last = in + step.count; in != last; ++in) {
      int& name = read_as[places[*in].leader];
      several = several || (name != 0 && name != *in);
      name = *in;
    }
  }
  return several;
}

constexpr bool are_equal_steps(const Program& program, const Placement* places, const Step& a, const Step& b) {
  bool equal = a.op->id == b.op->id && a.attribute == b.attribute && a.type == b.type && a.count == b.count &&
               a.rank == b.rank && a.scope == b.scope;
  for (int k = 0; equal && k < a.count + a.rank; ++k)
    equal = places[program.operands[a.first + k]].leader == places[program.operands[b.first + k]].leader;
  return equal;
}

constexpr void eliminate_common_subexpressions(const Program& program, Placement* places) {
  if (!resolve_aliases(program, places)) return;
  constexpr Traits kept = kind::given | trait::unique | trait::pinned | trait::check | trait::multiple;
  List<int> table(2 * program.size);
  for (int id = 1; id < program.size; ++id) {
    const Step& step = program.steps[id];
    if ((step.traits & kind::alias) != 0) places[id].leader = places[program.operands[step.first]].leader;
    // An integer may be an extent, which is read by its own number.
    if ((step.traits & (kept | kind::alias)) != 0 || is_integer(step.type)) continue;
    Name hash = step.op->id + Name(step.attribute);
    for (int k = 0; k < step.count; ++k) hash = hash * 8191 + Name(places[program.operands[step.first + k]].leader);
    int at = int((hash * 0x9e3779b97f4a7c15 >> 32) % Name(table.size()));
    while (table[at] != 0 && !are_equal_steps(program, places, program.steps[table[at]], step))
      at = (at + 1) % table.size();
    if (table[at] == 0) table[at] = id;
    places[id].leader = table[at];
  }
}

}  // namespace pullback::detail
