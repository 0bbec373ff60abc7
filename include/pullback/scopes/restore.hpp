// How the backward pass of a loop with a budget gets each state: from the latest snapshot, by running the body again,
// and leaving new snapshots on the way. These steps give only values; derivatives go through the history they stand
// for.
#pragma once

#include "pullback/scopes/loop.hpp"

namespace pullback::detail {

// A copy, so that the stack is free to be updated in place.
struct LoadSnapshot : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "load_snapshot";
  static constexpr void run(auto& /*context*/, auto& y, auto stack, Index k) {
    copy_array(as_view(y), row_of(stack, k));
  }
};
// Does nothing if the place is negative.
struct SaveSnapshot : KernelOp<trait::updates | trait::no_derivative> {
  static constexpr const char* name = "save_snapshot";
  PULLBACK_INLINE static constexpr void run(auto& /*context*/, auto stack, auto x, Index k) {
    if (k >= 0) set_row<dynamic>(stack, k, x);
  }
};
// The iteration of the next snapshot, once one has been taken at `position`.
struct NextSnapshot : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "next_snapshot";
  PULLBACK_INLINE static constexpr void run(auto& /*context*/, Index& y, Index planned, Index position, Index target,
                                            Index spare) {
    y = planned > position ? planned : position + binomial_advance(target - position + 1, spare);
  }
};

// The values of `states`, carries of the loop that `end` closes, at iteration `target`, which `backward` counts down.
template <Handle V>
constexpr Values restore_states(V end, const Values& states, V backward, V target) {
  const V loop = end.input(0);
  const V capacity = loop.input(1);
  Clone body(loop, end.id);
  for (const Value& state : states) body.require(state);
  for (int k = 0; k < body.parameters().size(); ++k)
    if (body.parameters()[k].template is<Carry>()) body.require(body.back_edge(body.parameters()[k]).input(1));
  Values carries;
  for (const Value& x : body.parameters())
    if (x.is<Carry>()) carries.push(x);

  // The positions are one more stack, after those of the carries.
  Values stacks;
  for (const Value& state : carries) {
    Values shape{capacity};
    shape.append(outer_shape(state, loop));
    stacks.push(carry(backward, add_step<Snapshots>(end.builder, state.type(), {end, state}, shape)));
  }
  stacks.push(carry(backward, add_step<SnapshotPositions>(end.builder, Type::i64, {end}, {capacity})));
  const V old_top = carry(backward, add_step<LastSnapshot>(end.builder, Type::i64, {end}));
  const auto load = [&](V stack, V k) {
    return V(add_step<LoadSnapshot>(stack.builder, stack.type(), {stack, k}, shape_without(stack, 1)));
  };
  const auto plan = [&](V planned, V position, V top) {
    return V(add_step<NextSnapshot>(top.builder, Type::i64, {planned, position, target, capacity - 1 - top}));
  };
  const V first_top = where(V(greater(load(stacks.back(), old_top), target)), old_top - 1, old_top);
  Values loaded;
  for (const V stack : stacks) loaded.push(load(stack, first_top));
  const V start = loaded.back();
  const V first_planned = plan(start, start, first_top);

  const V again = open_loop(V(target - start));
  const V position = start + V(counter_of(again));
  const V top = carry(again, first_top);
  const V planned = carry(again, first_planned);
  Values now;
  for (int k = 0; k < carries.size(); ++k) now.push(carry(again, loaded[k])), body.replace(carries[k], now[k]);
  for (const Value& x : body.parameters())
    if (x.is<Counter>()) body.replace(x, position);
  body.run();
  const V saves = map<And>(V(equal(position + 1, planned)), V(less(planned, target)));
  const V new_top = where(saves, top + 1, top);
  Values updated;
  for (int k = 0; k < stacks.size(); ++k) {
    const V value = k < carries.size() ? body(body.back_edge(carries[k]).input(1)) : position + 1;
    if (k < carries.size()) set_next(V(now[k]), value);
    updated.push(carry(again, stacks[k]));
    set_next(V(updated[k]), add_step<SaveSnapshot>(value.builder, value.type(),
                                                   {value, updated[k], where(saves, new_top, -1)}, updated[k].shape()));
  }
  set_next(top, new_top);
  set_next(planned, plan(planned, position + 1, new_top));
  const V done = close_loop(again);

  for (int k = 0; k < stacks.size(); ++k) set_next(V(stacks[k]), final_of(done, updated[k]));
  set_next(old_top, final_of(done, top));
  Values restored;
  for (const Value& state : states) restored.push(final_of(done, now[carries.find(state)]));
  return restored;
}

}  // namespace pullback::detail
