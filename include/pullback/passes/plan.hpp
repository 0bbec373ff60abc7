// All that the passes decide about a program, as one constant.
#pragma once

#include "pullback/passes/storage.hpp"

namespace pullback::detail {

template <unsigned N>
struct Plan {
  Placement places[N]{};
  int order[N]{};
  Action actions[N]{};
  int arrays[N]{};  // the step of each array cell
  int action_count = 0;
  Totals totals{};

  constexpr explicit Plan(const Program& program) {
    List<Placement> list = eliminate_dead_code(program);
    const Schedule schedule(program, list.begin());
    totals = Storage(program, list.begin(), schedule).totals;
    for (int id = 0; id < program.size; ++id) {
      const Placement& place = places[id] = list[id];
      if (place.stored && place.live && program.steps[id].rank > 0) arrays[place.cell] = id;
    }
    for (int k = 0; k < schedule.order.size(); ++k) order[k] = schedule.order[k];
    for (const Action& action : schedule.actions) actions[action_count++] = action;
  }
};

}  // namespace pullback::detail
