// The derivatives of a loop. Backward, a second loop counts down and carries the cotangents of the state and of what
// the body captures. It reads states, costly results and the choices of branches from histories, and computes the rest
// again; pruning then drops every history that no rule reads. Forward, a second loop carries the tangents beside the
// state.
#pragma once

#include "pullback/scopes/residuals.hpp"
#include "pullback/scopes/restore.hpp"

namespace pullback::detail {

// A cotangent that dies away over many iterations would stick at the smallest subnormal numbers, which are rounding
// noise and very slow. It becomes zero once fewer than ten bits of it are left.
struct Fade : Map<1> {
  static constexpr const char* name = "fade";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x) {
    return select(math::abs(x) < splat<V>(1024 * std::numeric_limits<ElementOf<V>>::denorm_min()), V{}, x);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto /*x*/) { return g; }
};

constexpr Value faded(Handle auto g) {
  return (g.rank() == 0 || g.has(kind::elementwise)) && !is_complex(g.type()) ? map<Fade>(g) : g;
}

// Makes the body's copy hold the next value of each carry that it reads and that `follow` accepts. Gives those carries.
constexpr Values require_recurrence(Clone& body, const auto& follow) {
  Values carries;
  for (int k = 0; k < body.parameters().size(); ++k) {
    const Value x = body.parameters()[k];
    if (!x.is<Carry>() || !follow(x)) continue;
    carries.push(x);
    body.require(body.back_edge(x).input(1));
  }
  return carries;
}

template <Handle V>
class LoopPullback {
 public:
  constexpr LoopPullback(Reverse& reverse, V end)
      : reverse_(reverse), end_(end), loop_(end.input(0)), body_(loop_, end.id) {
    for (const Value& y : projections_of(end, reverse.end())) {
      if (reverse.cotangent(y) && (y.is<Final>() || y.is<History>())) seeded_.push(y), body_.require(y.input(1));
      if (is_residual(y)) residuals_.push(y);
    }
    const auto is_active = [&](Value x) { return reverse.is_active(x.id); };
    carries_ = require_recurrence(body_, is_active);
    captures_.add(body_, is_active);
  }

  constexpr void run() {
    const V trips = trips_of(end_);
    const V backward = open_loop(trips, carries_.empty() && !has_budget());
    const V i = trips - 1 - V(counter_of(backward));
    const bool masks = body_masks();
    Values state_cotangents;
    for (const V state : carries_) {
      Value last;
      for (const Value& y : seeded_)
        if (y.is<Final>() && y.input(1) == state) last = reverse_.cotangent(y);
      state_cotangents.push(starting_from(backward, last, state).with_mask(masks || !last || last.masked));
    }
    Values sums;
    for (const V x : captures_.originals) {
      Value so_far = reverse_.withdraw(x);
      if (sums_in_double(x)) {
        leave(backward);
        so_far = so_far ? converted(V(so_far), Type::f64) : constant(x.builder, Type::f64, 0).with_mask(true);
      }
      sums.push(starting_from(backward, so_far, x).with_mask(!so_far || so_far.masked));
    }

    Values variables = replace_parameters(backward, i);
    variables.append(captures_.variables);
    Values originals;
    Values stand_ins;
    captures_.apply(body_);
    body_.run([&](V original, V copy) -> Value {
      if (has_budget() || !is_worth_saving(original, end_)) return copy;
      const V saved = item(history(original), i);
      originals.push(copy), stand_ins.push(reverse_.is_active(original.id) ? surrogate(saved, copy) : saved);
      return stand_ins.back();
    });
    if (end_.builder->full()) return leave(backward);

    Reverse inner(end_.builder, variables, reverse_.repeats());
    for (int k = 0; k < originals.size(); ++k) inner.show_as(originals[k], stand_ins[k]);
    for (int k = 0; k < sums.size(); ++k)
      if (!sums_in_double(captures_.originals[k])) inner.accumulate(captures_.variables[k], sums[k]);
    for (int k = 0; k < carries_.size(); ++k)
      inner.accumulate(body_(body_.back_edge(carries_[k]).input(1)), state_cotangents[k]);
    for (const Value& y : seeded_)
      if (y.is<History>()) inner.accumulate(body_(y.input(1)), item(V(reverse_.cotangent(y)), i));
    inner.run();
    for (int k = 0; k < carries_.size(); ++k) set_next(V(state_cotangents[k]), faded(V(inner.gradient(variables[k]))));
    for (int k = 0; k < sums.size(); ++k) {
      const V g = inner.gradient(captures_.variables[k]);
      set_next(V(sums[k]), sums_in_double(captures_.originals[k]) ? V(sums[k]) + V(converted(g, Type::f64)) : g);
    }
    const V done = close_loop(backward);

    Values totals;
    for (const Value& sum : sums) totals.push(final_of(done, sum).with_mask(sum.masked));
    for (int k = 0; k < sums.size(); ++k)
      reverse_.accumulate(captures_.originals[k], converted(V(totals[k]), captures_.originals[k].type()));
    for (int k = 0; k < carries_.size(); ++k)
      reverse_.accumulate(carries_[k].input(1),
                          final_of(done, state_cotangents[k]).with_mask(state_cotangents[k].masked));
  }

 private:
  // It gets a term from every iteration, too many for a float.
  static constexpr bool sums_in_double(Value x) { return x.rank() == 0 && x.type() == Type::f32; }

  constexpr bool has_budget() const { return loop_.step().count > 1; }

  // A carry that starts as `first`, or as zeros shaped like x. These are made outside, whatever the current scope.
  constexpr Value starting_from(V backward, Value first, V x) const {
    leave(backward);
    const Value start = first ? first : zeros(x, outer_shape(x, loop_));
    backward.builder->scope = backward.id;
    return carry(backward, start);
  }

  // Whether one iteration may hand the one before a cotangent with zeros that mean "ignored".
  constexpr bool body_masks() const {
    for (int id = loop_.id + 1; id < end_.id; ++id) {
      const Value x{end_.builder, id};
      if (!body_.is_required(id) || !x.has(trait::masks | kind::closer)) continue;
      if (x.has(kind::closer | kind::elementwise) ||
          (is_inside(x.input(0), loop_) && reverse_.is_active(x.input(0).id)))
        return true;
    }
    for (const Value& y : seeded_)
      if (reverse_.cotangent(y).masked) return true;
    return false;
  }

  // Gives the variables that stand for the active carries.
  constexpr Values replace_parameters(V backward, V i) {
    Values states;
    for (const Value& x : body_.parameters()) {
      if (x.is<Counter>()) body_.replace(x, i);
      else states.push(x);
    }
    Values restored;
    if (has_budget()) restored = restore_states(end_, states, backward, i);
    Values variables(carries_.size());
    for (int k = 0; k < states.size(); ++k) {
      V value = item(history(states[k]), i);
      if (has_budget()) value = surrogate(V(restored[k]), value);
      if (const int n = carries_.find(states[k]); n >= 0) value = variables[n] = whole_variable(value);
      body_.replace(states[k], value);
    }
    return variables;
  }

  // The values of x at every iteration, as an outer loop has kept them if it has.
  constexpr V history(V x) const {
    for (const V kept : residuals_)
      if (kept.input(1) == x) return reverse_.as_seen(kept);
    return history_of(end_, x);
  }

  Reverse& reverse_;
  V end_;
  V loop_;
  Clone body_;
  Values seeded_;
  Values residuals_;
  Values carries_;
  Captures captures_;
};

template <Handle V>
constexpr void pull_loop(Reverse& reverse, V end) {
  LoopPullback<V>(reverse, end).run();
}

template <Handle V>
constexpr void push_loop(Forward& forward, V end) {
  Clone body(end.input(0), end.id);
  Values moving;
  for (const Value& y : projections_of(end, forward.end()))
    if (forward.is_active(y.id) && (y.is<Final>() || y.is<History>())) moving.push(y), body.require(y.input(1));
  if (moving.empty()) return;
  const Values carries = require_recurrence(body, [](Value /*carry*/) { return true; });
  Captures captures;
  captures.add(body, [&](Value x) { return bool(forward.tangent(x)); });
  captures.apply(body);
  Values variables = captures.variables;
  Values tangents;
  for (const Value& x : captures.originals) tangents.push(forward.tangent(x));
  Values firsts;
  for (const Value& state : carries)
    firsts.push(forward.tangent(state.input(1)) ? forward.tangent(state.input(1))
                                                : zeros_like(V(state.input(1))).with_mask(true));

  const V loop = open_loop(V(trips_of(end)), end.input(0).attribute() == Loop::only_sums);
  Values states;
  Values state_tangents(carries.size());
  Values results;
  for (const Value& x : body.parameters())
    if (x.is<Counter>()) body.replace(x, counter_of(loop));
  for (int k = 0; k < carries.size(); ++k) {
    states.push(carry(loop, carries[k].input(1)));
    if (forward.is_active(carries[k].id)) {
      state_tangents[k] = carry(loop, firsts[k]).with_mask(firsts[k].masked);
      variables.push(whole_variable(V(states[k]))), tangents.push(state_tangents[k]);
    }
    body.replace(carries[k], state_tangents[k] ? variables.back() : states[k]);
  }
  body.run();
  for (const Value& state : carries) results.push(body(body.back_edge(state).input(1)));
  for (const Value& y : moving) results.push(body(y.input(1)));
  const Forward inner(forward, variables, tangents, results);
  for (int k = 0; k < carries.size(); ++k) {
    set_next(V(states[k]), results[k]);
    if (state_tangents[k]) set_next(V(state_tangents[k]), inner.tangent_or_zeros(results[k]));
  }
  for (Value& y : results) y = inner.tangent_or_zeros(y);
  const V done = close_loop(loop);

  for (int n = 0; n < moving.size(); ++n) {
    const Value y = moving[n];
    const Value source = y.is<Final>() ? state_tangents[carries.find(y.input(1))] : results[carries.size() + n];
    const Value tangent =
        y.is<Final>() ? final_of(done, source) : history_of(done, source, outer_shape(y, loop).from(1));
    forward.set(y, tangent.with_mask(source.masked));
  }
}

}  // namespace pullback::detail
