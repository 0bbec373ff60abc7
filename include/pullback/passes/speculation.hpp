// A guarded product differs from a plain one only where that is NaN, but its test halves the speed of scalar code. So a
// run with many of them is first tried without the guards, and is run again with them only if a NaN has come of it.
#pragma once

#include "pullback/passes/placement.hpp"
#include "pullback/primitives/arithmetic.hpp"

namespace pullback::detail {

// Fewer are not worth compiling their run twice.
inline constexpr int fewest_speculated = 48;

// The values of a run of scalar steps that would show such a NaN, or none if the run is not to be tried.
constexpr List<int> nan_witnesses(const Program& program, const Placement* places, const int* ids, int count,
                                  const auto& is_read_later) {
  int guards = 0;
  Type type = Type::none;
  for (int k = 0; k < count; ++k) {
    const Step& step = program.steps[ids[k]];
    if (step.has(trait::check)) return {};
    if (step.op->id != hash_of<GuardedMul>()) continue;
    if (guards++ > 0 && step.type != type) return {};
    type = step.type;
  }
  if (guards < fewest_speculated || (type != Type::f32 && type != Type::f64)) return {};

  enum State : std::uint8_t { exact, speculated, witness };
  List<State> states(program.size);
  for (int k = 0; k < count; ++k) {
    const Step& step = program.steps[ids[k]];
    const Name op = step.op->id;
    const bool passes_nan = op == hash_of<GuardedMul>() || op == hash_of<Mul>() || op == hash_of<Add>() ||
                            op == hash_of<Sub>() || op == hash_of<Negate>();
    bool depends = op == hash_of<GuardedMul>();
    for (int i = 0; i < step.count; ++i) {
      State& input = states[places[program.input(ids[k], i)].leader];
      if (input != exact && passes_nan) depends = true;
      else if (input != exact) input = witness;
    }
    if (depends) states[ids[k]] = is_read_later(ids[k]) ? witness : speculated;
  }
  List<int> witnesses;
  for (int k = 0; k < count; ++k)
    if (states[ids[k]] == witness) witnesses.push(ids[k]);
  return witnesses;
}

}  // namespace pullback::detail
