// A front end's program with its plan, or else the one sentence that says why there is none.
#pragma once

#include "pullback/passes/plan.hpp"
#include "pullback/program/constant_program.hpp"

namespace pullback::detail {

// `Source::lowered` is a `ConstantProgram`, and `Source::mistake` what is wrong with it.
template <class Source>
constexpr auto plan_of() {
  return Plan<unsigned(Source::lowered.size)>(Source::lowered.view());
}

// Only a long program can pass the compiler's limit, and asking takes Clang an evaluation of its own.
template <class Source>
concept CanPlan =
    Source::mistake == Mistake::none &&
    (Source::lowered.size <= 1000 || requires { typename std::bool_constant<(plan_of<Source>(), true)>; });

struct NoProgram {
  static constexpr ConstantProgram lowered{{{&root_op, "", 0, 0, 0, 0, 0, 0, Type::none, false}}, {}, 1, 0, 0, {}};
};

template <class Source>
struct Planned {
  static constexpr Mistake mistake = Source::mistake;
  static constexpr bool fits =
      demand<CanPlan<Source>, mistake == Mistake::none ? Mistake::too_many_steps : mistake, Source>();
  using Used = std::conditional_t<fits, Source, NoProgram>;
  static constexpr Program program = Used::lowered.view();
  static constexpr auto plan = plan_of<Used>();
};

}  // namespace pullback::detail
