// Sums over one part of a partition, without forming the part. The sum of f(parts[p]) is row p of the segment sums of
// f(data). All parts share those, so the data is read once and in order, instead of once for each part and with gaps.
#pragma once

#include "pullback/ops/indexed/gather.hpp"

namespace pullback::detail {

template <Handle V>
class PartSum {
 public:
  // The sum of x, or nothing if x is no such part.
  static constexpr Value offer(Value x, std::int64_t axes) {
    PartSum walk;
    if ((axes & 1) == 0 || !is_differentiable(x.type()) || x.builder->deriving || !walk.accepts(x)) return {};
    const V plan = walk.positions_.input(0).input(0);
    if (!has_small_table(x, V(plan.input(1)))) return {};
    // The segment sums must leave every scope around them, as only a loop lets them, or each part would repeat them.
    if (walk.deepest_ > plan.step().scope) return {};
    for (int scope = x.builder->scope; scope > plan.step().scope; scope = x.builder->steps[scope].scope)
      if (!x.builder->has(scope, kind::loop)) return {};
    const V sums = sum_by_id(V(walk.on_all_rows(x)), plan.input(0), plan.input(1));
    return reduce<Sum>(V(item(sums, walk.positions_.input(1).input(1))), axes >> 1);
  }

 private:
  // The table has a row for each part, read or not. Either few rows or short ones keep it near the size of the inputs.
  static constexpr bool has_small_table(V x, V count) {
    constexpr Index limit = 64;
    if (count.is_constant() && count.attribute() <= limit) return true;
    Index width = 1;
    for (int axis = 1; axis < x.rank() && width <= limit; ++axis) {
      const V n = x.extent(axis);
      width *= n.is_constant() && n.attribute() <= limit ? n.attribute() : limit + 1;
    }
    return width <= limit;
  }

  // Whether x is a few cheap steps on one part. Parts that each have a formula of their own then lose little, although
  // each formula runs on every row.
  constexpr bool accepts(V x) {
    if (x.rank() == 0) {
      deepest_ = math::max(deepest_, x.step().scope);
      return true;
    }
    if (x.template is<Gather>()) return x.attribute() == 0 && is_the_part(x.input(1));
    if (!x.has(kind::elementwise) || x.has(trait::costly | trait::check) || ++steps_ > 8) return false;
    for (const V input : x.inputs())
      if (!accepts(input)) return false;
    return true;
  }

  constexpr bool is_the_part(V positions) {
    if (positions_) return positions == positions_;
    positions_ = positions;
    if (!positions.template is<Take<Slice>>()) return false;
    const V start = positions.input(1);
    return start.template is<Take<Slice>>() && is_plan(V(positions.input(0)), start.input(0));
  }

  static constexpr Value on_all_rows(V x) {
    if (x.rank() == 0) return x;
    if (x.template is<Gather>()) return x.input(0);
    Values inputs = x.inputs();
    V array;
    for (Value& input : inputs) {
      input = on_all_rows(input);
      if (input.rank() > 0) array = input;
    }
    return map_arrays(x.step().op, x.type(), inputs.begin(), inputs.size(), array);
  }

  V positions_;
  int steps_ = 0;
  int deepest_ = 0;  // among the scopes of the scalar operands
};

// A sum that the user wrote.
template <Handle V>
constexpr Value written_sum(V x, std::int64_t axes) {
  const Value by_parts = PartSum<V>::offer(x, axes);
  return by_parts ? by_parts : sum(x, axes);
}

}  // namespace pullback::detail
