// What a loop's backward pass needs of an array that the loop updates in place. Keeping the array at every iteration
// would take quadratic time and memory, so the elements that the body reads are kept instead.
//
// Reads in an inner branch or loop are out of the outer loop's sight. So when such a scope closes, it exports them as
// residuals: projections that the outer loop keeps, and that the inner scope's rule then finds.
#pragma once

#include "pullback/scopes/loop.hpp"
#include "pullback/scopes/switch.hpp"

namespace pullback::detail {

// A large array that is, or comes from, the state of a loop by updates in place.
constexpr bool is_updated_array(Value x) {
  if (x.rank() == 0 || is_small(x)) return false;
  if (x.has(kind::alias)) return is_updated_array(x.input(0));
  return x.is<Carry>() || (x.step().scope != 0 && (x.has(trait::updates) || x.is<Merge>() || x.is<Final>()));
}

constexpr bool reads_updated_array(Value x) {
  return (x.is<Take<Slice>>() || x.is<Take<Diagonal>>()) && is_updated_array(x.input(0));
}

// Whether a loop keeps x, a step of its body, rather than computing it again. `end` closes the loop.
constexpr bool is_worth_saving(Handle auto x, Value end) {
  if (!has_steady_shape(x, end.input(0))) return false;
  if (x.has(trait::costly) || x.template is<Surrogate>() || reads_updated_array(x) || is_residual(x)) return true;
  if (x.has(kind::result)) return x.template is<Result>() || x.template is<Merge>() || x.template is<Final>();
  if (x.rank() > 0 || is_differentiable(x.type())) return false;
  for (int id = x.id + 1; id < end.id; ++id)
    if (Value{x.builder, id}.is<Switch>() && x.builder->input(id, 0) == x.id) return true;
  return false;
}

// For a scope that has just closed inside another.
template <Handle V>
constexpr void export_residuals(V closer) {
  Builder& builder = *closer.builder;
  if (builder.scope == 0) return;
  const bool is_loop = closer.template is<EndLoop>();
  const int first = closer.input(is_loop ? 0 : 1).id;
  bool reads = false;
  for (int id = first; id < closer.id && !reads; ++id) reads = reads_updated_array(builder[id]) && !builder.visible(id);

  for (int id = first + 1; reads && id < closer.id; ++id) {
    const V x = builder[id];
    const V scope = builder[x.step().scope];
    const int k = closer.inputs().find(scope);
    if (k < 0 || x.type() == Type::none || x.step().traits == Builder::replaced) continue;
    if (is_loop) {
      if (x.template is<Carry>() ? x.rank() == 0 : is_worth_saving(x, closer) && !is_updated_array(x))
        history_of(closer, x, outer_shape(x, scope), residual_mark);
    } else if ((reads_updated_array(x) || is_residual(x)) && x.rank() == 0) {
      const V nothing = constant(x, 0);
      Values inputs{closer};
      for (int branch = 1; branch < closer.step().count; ++branch) inputs.push(branch == k ? x : nothing);
      add_step<Merge>(x.builder, x.type(), inputs, {}, residual_mark);
    }
  }
}

}  // namespace pullback::detail
