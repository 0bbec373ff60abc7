// A program as a constant. Memory that a constant expression allocates cannot outlive it, so the steps are copied out.
#pragma once

#include "pullback/program/builder.hpp"

namespace pullback::detail {

// The compiler's limit on a constant expression may come first.
inline constexpr int max_steps = 12000;

// The unused part of its arrays costs the compiler nothing, and none of it reaches the executable.
struct ConstantProgram {
  Step steps[max_steps];
  int operands[6 * max_steps];
  int size;
  int operand_count;
  int outputs;
  Mistake mistake;  // If there is one, the program is empty.

  constexpr void refuse(Mistake reason) { steps[0].op = &root_op, size = 1, mistake = reason; }

  constexpr void copy(const Builder& builder) {
    if (builder.mistake != Mistake::none) return refuse(builder.mistake);
    if (builder.full() || builder.operand_count > 6 * max_steps) return refuse(Mistake::too_many_steps);
    size = builder.size, operand_count = builder.operand_count, outputs = builder.outputs;
    for (int id = 0; id < size; ++id) steps[id] = builder.steps[id];
    for (int k = 0; k < operand_count; ++k) operands[k] = builder.operands[k];
  }

  constexpr Program view() const {
    return {const_cast<Step*>(steps), const_cast<int*>(operands), size, operand_count, outputs};
  }
};

struct Effort {
  int limit;
  bool compact;
};

// Asking first turns the compiler's own limit into a `false`. GCC remembers the result, and Clang computes it again.
template <class Lowering, int limit, bool compact>
concept Lowers =
    requires { typename std::enable_if_t<Lowering::run({limit, compact}).mistake != Mistake::too_many_steps>; };

// `Lowering::run(effort)` gives a `ConstantProgram`, or something derived from one. A program that is too long with its
// small arrays and Jacobians unrolled is lowered again, with loops for more of them.
template <class Lowering>
constexpr auto lower_or_refuse() {
#ifdef PULLBACK_SHOW_LOWERING_ERRORS
  static_assert(Lowering::run({1000, false}).size > 0);
#endif
  if constexpr (Lowers<Lowering, max_steps, false>) {
    return Lowering::run({max_steps, false});
  } else if constexpr (Lowers<Lowering, max_steps, true>) {
    return Lowering::run({max_steps, true});
  } else {
    constexpr bool starts = requires { typename std::bool_constant<(Lowering::run({1000, false}).size > 0)>; };
    decltype(Lowering::run({})) nothing{};
    nothing.refuse(starts ? Mistake::too_many_steps : Mistake::not_constant);
    return nothing;
  }
}

}  // namespace pullback::detail
