// Writes a loop that only adds terms to a scalar as the sum of a batch, in which local_terms.hpp can find them. Other
// derivatives leave such a loop alone, since a batch needs memory for all its items and adds in another order.
#pragma once

#include "pullback/transforms/batch.hpp"

namespace pullback::detail {

// Whether the next state is `state` plus what does not depend on any state.
template <Handle V>
constexpr bool only_adds_to(V state, V next, const BatchPlan<V>& plan) {
  const V loop = state.input(0);
  Values sums{state};
  for (int id = loop.id + 1; id < plan.end(); ++id) {
    const V x{loop.builder, id};
    if (!plan.is_required(id) || x == state) continue;
    if (x.template is<Carry>() && x.input(0) == loop) return false;
    int count = 0;
    for (const Value& input : x.inputs()) count += int(sums.find(input) >= 0);
    if (count == 0) continue;
    const bool adds = count == 1 && (x.template is<Add>() || (x.template is<Sub>() && sums.find(x.input(0)) >= 0));
    const bool chooses = is_one_of<Merge, Where>(x) && count == x.step().count - 1;
    if (x.rank() > 0 || !(adds || chooses)) return false;
    sums.push(x);
  }
  return sums.find(next) >= 0;
}

// What a loop adds to the state whose last value this is, or nothing if that cannot be batched.
template <Handle V>
constexpr V batched_increase(V last) {
  const V end = last.input(0);
  const V state = last.input(1);
  const V loop = end.input(0);
  if (end.step().count > 1 || !state.template is<Carry>()) return {};
  const V next = Clone(loop, end.id).back_edge(state).input(1);
  const BatchPlan<V> plan(loop, {next}, Items::any);
  if (plan.obstacle != Obstacle::none || (plan.needs_items && !plan.has_items()) || !only_adds_to(state, next, plan))
    return {};
  Batch<V> batch(loop, plan);
  batch.replace(state, constant(state, 0));
  return sum(V(batch.run({next})[0]), 1);
}

// The scalar y, computed from such sums in place of their loops.
template <Handle V>
constexpr V with_sums_batched(const Values& variables, V y) {
  const Activity active(y.builder, variable_steps(variables), y.id + 1);
  Values copies(active.end());
  const auto copy = [&](Value x) -> V { return x.id < copies.size() && copies[x.id] ? copies[x.id] : x; };
  for (int id = active.first(); id < active.end(); ++id) {
    const V x{y.builder, id};
    if (!active[id] || x.rank() > 0 || x.step().scope != 0) continue;
    if (x.template is<Final>()) {
      if (const V increase = batched_increase(x)) copies[id] = copy(x.input(1).input(1)) + increase;
    } else if (x.has(kind::elementwise)) {
      Values inputs = x.inputs();
      bool changed = false;
      for (Value& input : inputs) changed = changed || copy(input) != input, input = copy(input);
      if (changed) copies[id] = with_inputs(x, inputs, {});
    }
  }
  return copy(y);
}

}  // namespace pullback::detail
