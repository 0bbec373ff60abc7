// Element-wise steps as instructions on numbered registers, and the listing of a run of scalar steps.
#pragma once

#include <utility>

#include "pullback/program/prune.hpp"

namespace pullback::detail {

// A constant keeps its bits in `x[0]` and `x[1]`.
struct Instruction {
  Name op;
  std::uint32_t types;  // four bits each: the result's, then the inputs'
  int y;
  int x[4];
};

constexpr Instruction instruction_of(const Program& program, const Placement* places, int id, auto register_of) {
  const Step& step = program.steps[id];
  Instruction code{step.op->id, std::uint32_t(step.type), 0, {int(step.attribute), int(step.attribute >> 32), 0, 0}};
  for (int k = 0; k < step.count; ++k) {
    const int input = places[program.operands[step.first + k]].source;
    code.types |= std::uint32_t(program.steps[input].type) << 4 * (k + 1);
    code.x[k] = register_of(input);
  }
  code.y = register_of(id);
  return code;
}

// From this bit on, `types` counts the steps that one instruction computes together.
inline constexpr int together_shift = 24;
// Code with many costly steps calls them instead of inlining them, which keeps its compile time linear.
inline constexpr std::uint32_t out_of_line = 1 << 23;
inline constexpr int most_inlined = 8;

constexpr bool is_library_function(const Step& step) {
  return (step.traits & trait::costly) != 0 && step.count == 1 && (step.type == Type::f32 || step.type == Type::f64);
}

// Three or four independent scalar steps of one costly op, such as the sines of a small vector, become one instruction
// on a pack. To bring them side by side, steps are sorted by how many costly steps lie before them.
template <unsigned N>
struct Code {
  Instruction at[N]{};
  int count = 0;

  constexpr Code(const Program& program, const Placement* places, const int* steps) {
    int costly = 0;
    for (unsigned k = 0; k < N; ++k) {
      at[count++] = instruction_of(program, places, steps[k], [places](int id) { return places[id].cell; });
      costly += int(is_library_function(program.steps[steps[k]]));
    }
    if (costly >= 3) pack(program, places, steps);
  }

 private:
  constexpr void pack(const Program& program, const Placement* places, const int* steps) {
    List<int> ready(steps[N - 1] + 1);
    List<List<int>> stages;
    for (int k = 0; k < int(N); ++k) {
      const Step& step = program.steps[steps[k]];
      int level = 0;
      for (int i = 0; i < step.count; ++i)
        if (const int input = places[program.operands[step.first + i]].source;
            input < ready.size() && ready[input] > level)
          level = ready[input];
      while (ready.size() <= steps[k]) ready.push(0);
      ready[steps[k]] = level + int(is_library_function(step));
      while (stages.size() <= 2 * level + 1) stages.push({});
      stages[2 * level + int(is_library_function(step))].push(k);
    }
    List<Instruction> sorted;
    List<bool> placed(count);
    int groups = 0;
    for (int stage = 0; stage < stages.size(); ++stage) {
      for (const int k : stages[stage]) {
        if (placed[k]) continue;
        List<int> alike;
        for (int i = 0; stage % 2 == 1 && i < stages[stage].size() && alike.size() < 4; ++i)
          if (const int other = stages[stage][i];
              other >= k && !placed[other] && at[other].op == at[k].op && at[other].types == at[k].types)
            alike.push(other);
        sorted.push(at[k]);
        if (alike.size() < 3) continue;
        // In the order of their inputs, so that the sines and the cosines of one vector share their work.
        for (int i = 1; i < alike.size(); ++i)
          for (int j = i; j > 0 && at[alike[j]].x[0] < at[alike[j - 1]].x[0]; --j) std::swap(alike[j], alike[j - 1]);
        sorted.back().types |=
            std::uint32_t(alike.size()) << together_shift | (groups++ < most_inlined ? 0 : out_of_line);
        for (int i = 0; i < 4; ++i) {
          const int member = alike[i < alike.size() ? i : 0];
          sorted.back().x[i] = at[member].y << 16 | at[member].x[0];
          placed[member] = true;
        }
      }
    }
    if (sorted.size() == count) return;  // The written order needs fewer registers.
    count = sorted.size();
    for (int k = 0; k < count; ++k) at[k] = sorted[k];
  }
};

}  // namespace pullback::detail
