// Turns a loop over items whose body is scalar arithmetic into the same arithmetic on whole columns, which then fuses.
#pragma once

#include "pullback/scopes/loop.hpp"

namespace pullback::detail {

// The stacked `outputs` of an open loop without state, or nothing if its body has any other kind of step. On success
// the loop has been left and is never closed, so it is pruned.
template <Handle V>
constexpr Values vectorized(V loop, const Values& outputs) {
  Builder* builder = loop.builder;
  const V count = loop.input(0);
  const auto is_item_element = [&](V x) {
    if (!x.template is<Take<Slice>>() || x.rank() > 0 || !x.input(1).template is<Counter>() ||
        x.input(1).input(0) != loop)
      return false;
    for (int k = 0; k < x.step().count; ++k)
      if (k != 1 && is_inside(x.input(k), loop)) return false;
    return true;
  };
  const int end = builder->size;
  Clone body(loop, end);
  for (const V y : outputs) {
    if (y.rank() > 0 && !y.template is<Elements>()) return {};
    for (const Value& piece : listed_in(y)) body.require(piece);
  }
  for (int id = loop.id + 1; id < end; ++id) {
    const V x = (*builder)[id];
    if (body.contains(id) && x.has(trait::check)) return {};
    if (!body.is_required(id) || x.template is<Counter>() || is_item_element(x)) continue;
    if (x.rank() > 0 || x.step().scope != loop.id || !x.has(kind::elementwise | kind::alias)) return {};
  }

  leave(loop);
  const auto column = [&](Value x) { return V(x.rank() == 0 ? fill(V(x), {count}) : x); };
  for (int id = loop.id + 1; id < end && !builder->full(); ++id) {
    const V x = (*builder)[id];
    if (!body.is_required(id) || x.template is<Counter>()) continue;
    Values inputs = x.inputs();
    builder->label = x.step().label;
    if (is_item_element(x)) {
      inputs[1] = integer(builder, 0);
      body.replace(x, take<Slice>(V(inputs[0]), inputs.from(1), {count}, x.attribute() - 1));
      continue;
    }
    for (Value& input : inputs) input = column(body(input));
    body.replace(x, x.has(kind::alias)
                        ? with_inputs(x, inputs, {count})
                        : map_arrays(x.step().op, x.type(), inputs.begin(), inputs.size(), V(inputs[0])));
  }
  Values stacked;
  for (const V y : outputs) {
    if (y.rank() == 0) {
      stacked.push(column(body(y)));
      continue;
    }
    Values columns = y.inputs();
    for (Value& piece : columns) piece = column(body(piece));
    Values shape{count};
    shape.append(y.shape());
    stacked.push(reshape_unchecked(V(transposed(V(stack(V(columns[0]), columns)))), shape));
  }
  return stacked;
}

}  // namespace pullback::detail
