// A choice among branches, as steps. Its derivative makes the same choice, and computes again what it needs of the
// branch.
#pragma once

#include "pullback/scopes/scope.hpp"

namespace pullback::detail {

struct Branch : OpenerOp<> {
  static constexpr const char* name = "branch";
};

// Input k + 1 is its value if branch k runs.
struct Merge : ResultOp<> {
  static constexpr const char* name = "merge";
};

// Input 0 chooses among the branches that follow. True takes the first, and an index out of range the last.
struct Switch : CloserOp {
  static constexpr const char* name = "switch";

  template <int id, int k = 1, class Machine>
  PULLBACK_INLINE static constexpr void execute(Machine& m) {
    if constexpr (k + 1 < Machine::program.steps[id].count) {
      const auto choice = m.template get<Machine::input(id, 0)>();
      if (choice != (std::same_as<decltype(choice), const bool> ? 1 : k - 1)) return execute<id, k + 1>(m);
    }
    ActionsOf<Machine, Machine::input(id, k)>::run(m);
    for_each_dependent<Machine, Merge, id>([&]<int merge>() PULLBACK_INLINE_LAMBDA { m.template take<merge, k>(); });
  }

  static constexpr void pull_scope(Sweep& sweep, Handle auto end) { pull_switch(static_cast<Reverse&>(sweep), end); }
  static constexpr void push_scope(Sweep& sweep, Handle auto end) { push_switch(static_cast<Forward&>(sweep), end); }
};

// Collects branches and what each yields.
template <Handle V>
class Choice {
 public:
  constexpr explicit Choice(V index) : inputs_{index} {}

  constexpr void add(Value branch, const Values& results) {
    inputs_.push(branch);
    results_.push(results);
  }
  constexpr Value closer() const { return closer_; }
  constexpr void close() { closer_ = add_step<Switch>(V(inputs_[0]).builder, Type::none, inputs_); }

  // Result n of whichever branch runs, whose shape is known.
  constexpr Value merged(int n, const Values& shape) const {
    Values values;
    for (const Values& results : results_) values.push(results[n]);
    return merge(values, shape);
  }

  // The same, where the branches' shapes may differ.
  constexpr Value merged(int n) const {
    Values shape(results_[0][n].rank());
    for (int axis = 0; axis < shape.size(); ++axis) {
      Values sizes;
      for (int k = 0; k < results_.size(); ++k) sizes.push(outer_shape(results_[k][n], inputs_[k + 1])[axis]);
      shape[axis] = merge(sizes, {});
    }
    return merged(n, shape);
  }

 private:
  constexpr Value merge(const Values& values, const Values& shape) const {
    bool same = closer_.builder->visible(values[0].id);
    for (const Value& x : values) same = same && x == values[0];
    if (same) return values[0];
    Values inputs{closer_};
    inputs.append(values);
    return add_step<Merge>(closer_.builder, values[0].type(), inputs, shape);
  }

  Values inputs_;
  List<Values> results_;
  V closer_;
};

// Opens a copy of each branch in turn, holding what `merges` take from it. `derive(k, clone, captures)` adds its
// results.
template <Handle V>
constexpr Choice<V> derive_switch(V original, const Values& merges, Captures& captures, const auto& is_wanted,
                                  const auto& prepare, const auto& adjust, const auto& derive) {
  const auto copy_of = [&](int k) {
    Clone clone(original.input(k), original.id);
    for (const Value& merge : merges) clone.require(merge.input(k));
    return clone;
  };
  for (int k = 1; k < original.step().count; ++k) captures.add(copy_of(k), is_wanted);
  prepare();
  Choice<V> choice(original.input(0));
  for (int k = 1; k < original.step().count; ++k) {
    const Value branch = enter<Branch>(original, {});
    Clone clone = copy_of(k);
    captures.apply(clone);
    clone.run(adjust);
    if (original.builder->full()) choice.add(branch, captures.variables);
    else choice.add(branch, derive(k, clone));
    leave(branch);
  }
  choice.close();
  return choice;
}

template <Handle V>
constexpr void pull_switch(Reverse& reverse, V original) {
  Values merges;
  Values residuals;  // that a loop around the switch has kept
  for (const Value& merge : projections_of(original, reverse.end())) {
    if (reverse.cotangent(merge)) merges.push(merge);
    if (is_residual(merge) && reverse.as_seen(merge) != merge) residuals.push(merge);
  }
  Values copies;
  Values stand_ins;
  const auto use_residuals = [&](V step, V copy) -> Value {
    for (const V kept : residuals) {
      if (step.is_constant() || kept.inputs().find(step) < 0) continue;
      const V saved = reverse.as_seen(kept);
      copies.push(copy), stand_ins.push(is_differentiable(copy.type()) ? surrogate(saved, copy) : saved);
      return stand_ins.back();
    }
    return copy;
  };
  Captures captures;
  Values so_far;
  const auto withdraw = [&] {
    for (const Value& x : captures.originals) so_far.push(reverse.withdraw(x));
  };
  const auto derive = [&](int k, const Clone& clone) {
    Reverse inner(original.builder, captures.variables, reverse.repeats());
    for (int n = 0; n < copies.size(); ++n) inner.show_as(copies[n], stand_ins[n]);
    for (int n = 0; n < so_far.size(); ++n) inner.accumulate(captures.variables[n], so_far[n]);
    for (const Value& merge : merges) {
      const V result = clone(merge.input(k));
      inner.accumulate(result, conform(V(reverse.cotangent(merge)), result.shape()));
    }
    inner.run();
    Values cotangents;
    for (const Value& x : captures.variables) cotangents.push(inner.gradient(x));
    return cotangents;
  };
  const auto choice = derive_switch(
      original, merges, captures, [&](Value x) { return reverse.is_active(x.id); }, withdraw, use_residuals, derive);
  // The zero that a value gets from a branch that does not read it must survive an infinite slope.
  for (int n = 0; n < so_far.size(); ++n)
    reverse.accumulate(captures.originals[n],
                       choice.merged(n, captures.originals[n].shape()).with_mask(!so_far[n] || so_far[n].masked));
}

template <Handle V>
constexpr void push_switch(Forward& forward, V original) {
  Values merges;
  for (const Value& merge : projections_of(original, forward.end()))
    if (forward.is_active(merge.id)) merges.push(merge);
  if (merges.empty()) return;
  Captures captures;
  const auto derive = [&](int k, const Clone& clone) {
    Values tangents;
    Values results;
    for (const Value& x : captures.originals) tangents.push(forward.tangent(x));
    for (const Value& merge : merges) results.push(clone(merge.input(k)));
    const Forward inner(forward, captures.variables, tangents, results);
    for (Value& y : results) y = inner.tangent_or_zeros(y);
    return results;
  };
  const auto choice = derive_switch(
      original, merges, captures, [&](Value x) { return bool(forward.tangent(x)); }, [] {},
      [](Value /*step*/, Value copy) { return copy; }, derive);
  for (int n = 0; n < merges.size() && !original.builder->full(); ++n)
    forward.set(merges[n], choice.merged(n, merges[n].shape()).with_mask(true));
}

}  // namespace pullback::detail
