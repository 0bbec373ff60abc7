// Runs a plan's actions in order. This is where a program becomes straight code.
#pragma once

#include "pullback/execution/fused_loop.hpp"
#include "pullback/execution/scalar_run.hpp"

namespace pullback::detail {

template <int action, class Machine>
PULLBACK_INLINE constexpr void run_action(Machine& m) {
  constexpr Action members = Machine::plan.actions[action];
  constexpr int id = Machine::plan.order[members.first];
  constexpr Step step = Machine::program.steps[id];
  if constexpr (members.sort == Action::scalars) {
    using Steps = ScalarSteps<typename Machine::Source, action>;
    CalledIf<Steps::own.is_long, Steps>::run(m.scalars);
  } else if constexpr (members.sort == Action::loop) {
    using Loop = FusedLoop<Machine, action>;
    if constexpr (Machine::literal) {
      if (std::is_constant_evaluated()) return Loop::template run<1>(m);
    }
    Loop::template run<Loop::best_width()>(m);
  } else if constexpr (step.has(kind::closer)) {
    Machine::template Definition<id>::template execute<id>(m);
  } else if constexpr (step.has(kind::view)) {
    run_view<id>(m, typename Machine::template Inputs<id>{});
  } else {
    constexpr int results = step.has(trait::multiple) ? Machine::program.result_count(id) : 1;
    run_kernel<id>(m, UpTo<results>{}, typename Machine::template Inputs<id, step.has(trait::updates) ? 0b10 : 0>{});
  }
}

template <int first, class Positions>
struct ActionList;
template <int first, int... k>
struct ActionList<first, std::integer_sequence<int, k...>> {
  PULLBACK_INLINE static constexpr void run([[maybe_unused]] auto& m) {
    [[maybe_unused]] const char done[] = {0, (run_action<first + k>(m), char{})...};
  }
};

// The actions from `first` up to `last`, which lie in that scope.
template <class Machine, int scope, int first, int last>
using Actions = CalledIf<Machine::plan.places[scope].out_of_line, ActionList<first, UpTo<last - first>>>;

template <class Machine, int scope, int first = Machine::plan.places[scope].first_action>
using ActionsOf = Actions<Machine, scope, first, first + Machine::plan.places[scope].action_count>;

}  // namespace pullback::detail
