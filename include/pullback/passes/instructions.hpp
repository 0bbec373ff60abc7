// Element-wise steps as instructions on numbered registers.
#pragma once

#include "pullback/passes/placement.hpp"

namespace pullback::detail {

struct Instruction {
  Name op;
  std::uint32_t types;      // four bits each: the result's, then the inputs'. The flags below follow.
  std::uint64_t registers;  // 16 bits each, in the same order. As one argument, they take the compiler least time.
};

// The op is called, not inlined, which keeps the compile time of code with many costly steps linear.
inline constexpr std::uint32_t out_of_line = 1 << 23;
inline constexpr int most_inlined = 8;
// From this bit on, `types` counts the consecutive registers that one instruction computes together, in a pack.
inline constexpr int together_shift = 24;
// All lanes of such a pack share one register as their first operand. The next bit says so of the second.
inline constexpr std::uint32_t shared_operand = 1 << 20;

constexpr bool is_library_function(const Step& step) {
  return (step.traits & trait::costly) != 0 && step.count == 1 && (step.type == Type::f32 || step.type == Type::f64);
}

}  // namespace pullback::detail
