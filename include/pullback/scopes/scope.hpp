// What branches and loops share. A scope's steps lie between an opener and a closer. The closer runs them, and fills
// the projections that follow it: the only steps outside that may name a step inside.
//
// A derivative of either is another of its kind, whose body is a copy of the original with a sweep run over it.
#pragma once

#include "pullback/execution/actions.hpp"
#include "pullback/passes/clone.hpp"
#include "pullback/passes/forward.hpp"
#include "pullback/scopes/pieces.hpp"

namespace pullback::detail {

template <class D>
constexpr Value enter(Handle auto any, const Values& inputs, std::int64_t attribute = 0) {
  const Value scope = add_step<D>(any.builder, Type::none, inputs, {}, attribute);
  any.builder->scope = scope.id;
  return scope;
}
constexpr void leave(Value scope) { scope.builder->scope = scope.step().scope; }

constexpr Values projections_of(Value closing, int end) {
  Values found;
  for (int id = closing.id + 1; id < end; ++id)
    if (closing.builder->has(id, kind::result) && closing.builder->input(id, 0) == closing.id)
      found.push({closing.builder, id});
  return found;
}

constexpr bool is_inside(Value x, Value scope) { return x.builder->encloses(scope.id, x.step().scope); }

// x's extents as the outside of a scope knows them. One that differs from run to run stays inside.
constexpr Values outer_shape(Value x, Value scope) {
  Values shape(x.rank());
  for (int axis = 0; axis < shape.size(); ++axis) {
    Value n{x.builder, x.builder->extent(x.id, axis)};
    while (is_inside(n, scope) && n.has(kind::size_equality)) n = n.input(is_inside(n.input(0), scope) ? 1 : 0);
    shape[axis] = n.has(kind::size_equality) && n.input(0).is_constant() ? n.input(0) : n;
  }
  return shape;
}
constexpr bool has_steady_shape(Value x, Value scope) {
  for (const Value& n : outer_shape(x, scope))
    if (is_inside(n, scope)) return false;
  return true;
}

// Unlike `variable`, this keeps a small array whole.
constexpr Value whole_variable(Handle auto x) { return add_step<Variable>(x.builder, x.type(), {x}, x.shape()); }

// The values from outside that copies of scopes are differentiated in.
struct Captures {
  Values originals;
  Values variables;

  constexpr void add(const Clone& clone, const auto& is_wanted) {
    for (const auto& x : clone.outside()) {
      if (!is_differentiable(x.type()) || !is_wanted(x) || originals.find(x) >= 0) continue;
      originals.push(x);
      variables.push(add_step<Variable>(x.builder, x.type(), {x}, x.shape()));
    }
  }
  constexpr void apply(Clone& clone) const {
    for (int k = 0; k < originals.size(); ++k) clone.replace(originals[k], variables[k]);
  }
};

// The live steps of one op whose input 0 is a given step.
template <unsigned N>
struct Dependents {
  int at[N]{};
  int count = 0;

  constexpr Dependents(const Program& program, const Placement* places, Name op, int parent) {
    for (int id = parent + 1; id < program.size; ++id)
      if (places[id].live && program.steps[id].op->id == op &&
          (program.steps[id].has(kind::back_edge) ? program.steps[id].scope : program.input(id, 0)) == parent)
        at[count++] = id;
  }
};
template <class Machine, class Op, int parent>
inline constexpr Dependents<unsigned(Machine::program.size)> dependents{Machine::program, Machine::plan.places,
                                                                        hash_of<Op>(), parent};

// Calls `visit.operator()<id>()` for each of them.
template <class Machine, class Op, int parent>
PULLBACK_INLINE constexpr void for_each_dependent(const auto& visit) {
  [&]<int... k>(std::integer_sequence<int, k...>) PULLBACK_INLINE_LAMBDA {
    [[maybe_unused]] const char done[] = {
      0,
      (visit.template operator()<dependents<Machine, Op, parent>.at[k]>(), char{})...
    };
  }(UpTo<dependents<Machine, Op, parent>.count>{});
}

}  // namespace pullback::detail
