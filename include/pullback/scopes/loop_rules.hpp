// The derivatives of a loop. Backward, a second loop counts down and carries the cotangents of the state and of what
// the body captures. It reads states, costly results and the choices of branches from histories, and computes the rest
// again; pruning then drops every history that no rule reads. Forward, a second loop carries the tangents beside the
// state.
#pragma once

#include "pullback/scopes/joint_sweeps.hpp"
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

// One copy of a loop for several forward sweeps.
template <Handle V>
class LoopPushforward {
 public:
  constexpr LoopPushforward(const List<Forward*>& sweeps, V end)
      : sweeps_(sweeps), end_(end), body_(end.input(0), end.id) {
    int last = 0;
    for (const Forward* sweep : sweeps) last = sweep->end() > last ? sweep->end() : last;
    for (const Value& y : projections_of(end, last))
      if (active_in(y) > 0 && (y.is<Final>() || y.is<History>())) moving_.push(y), body_.require(y.input(1));
  }

  constexpr void run() {
    if (moving_.empty()) return;
    carries_ = require_recurrence(body_, [](Value /*carry*/) { return true; });
    captures_.add(body_, [this](Value x) { return pushed_in(x) > 0; });
    captures_.apply(body_);
    abreast_ = may_go_abreast();
    List<Values> tangents = first_tangents();

    const V loop = open_loop(V(trips_of(end_)), end_.input(0).attribute() == Loop::only_sums && !abreast_);
    for (const Value& x : body_.parameters())
      if (x.is<Counter>()) body_.replace(x, counter_of(loop));
    Values variables = captures_.variables;
    const int captured = variables.size();
    Values states;
    for (const Value& state : carries_) {
      states.push(carry(loop, state.input(1)));
      variables.push(active_in(state) > 0 ? whole_variable(V(states.back())) : states.back());
      body_.replace(state, variables.back());
    }
    // As a constant, a capture's tangent would simplify each direction's steps in another way.
    for (int k = 0; k < variables.size(); ++k) {
      if (k < captured && (!abreast_ || variables[k].rank() > 0)) continue;
      for (Value& t : tangents[k]) {
        if (t) t = carry(loop, t).with_mask((t.masked || abreast_) && sweeps_[0]->guards_loops);
        if (t && k < captured) set_next(V(t), t);
      }
    }
    body_.run();
    Values results;
    for (const Value& state : carries_) results.push(body_(body_.back_edge(state).input(1)));
    for (const Value& y : moving_) results.push(body_(y.input(1)));
    JointSweeps<V> inner;
    for (int d = 0; d < sweeps_.size(); ++d) {
      Values own;
      for (const Values& each : tangents) own.push(each[d]);
      inner.add(end_.builder, variables, own, results, sweeps_[d]->repeats(), sweeps_[d]->override()).guards_loops =
          sweeps_[d]->guards_loops;
    }
    inner.run(loop);

    for (int k = 0; k < carries_.size(); ++k) {
      set_next(V(states[k]), results[k]);
      if (active_in(carries_[k]) == 0) continue;
      const Values next = tangents_of(results[k], inner);
      for (int d = 0; d < sweeps_.size(); ++d)
        if (const V state = tangents[captured + k][d]) set_next(state, next[d]);
    }
    List<Values> sources;
    for (int n = 0; n < moving_.size(); ++n) {
      if (moving_[n].is<Final>()) sources.push(tangents[captured + carries_.find(moving_[n].input(1))]);
      else sources.push(tangents_of(results[carries_.size() + n], inner));
    }
    project(close_loop(loop), sources);
  }

 private:
  // In how many of the sweeps.
  constexpr int active_in(Value x) const {
    int count = 0;
    for (const Forward* sweep : sweeps_) count += int(sweep->is_active(x.id));
    return count;
  }
  constexpr int pushed_in(Value x) const {
    int count = 0;
    for (const Forward* sweep : sweeps_) count += int(bool(sweep->tangent(x)));
    return count;
  }

  // To share packs, all directions must take the same steps, so each gets zeros for the tangents that it lacks.
  constexpr bool may_go_abreast() const {
    bool may = sweeps_.size() > 2;
    for (const Value& x : captures_.originals)
      may = may && !is_complex(x.type()) && (x.rank() == 0 || pushed_in(x) == sweeps_.size());
    for (const Value& x : carries_) may = may && !is_complex(x.type()) && (x.rank() == 0 || active_in(x) == 0);
    return may;
  }

  // Of each capture and then of each carry, in each direction.
  constexpr List<Values> first_tangents() const {
    List<Values> all;
    const auto add = [&](V x, const auto& is_needed) {
      all.push({});
      for (const Forward* sweep : sweeps_)
        all.back().push(sweep->tangent(x) || !is_needed(*sweep) ? sweep->tangent(x) : zeros_like(x).with_mask(true));
    };
    for (const Value& x : captures_.originals) add(x, [this](const Forward& /*sweep*/) { return abreast_; });
    for (const Value& state : carries_)
      add(state.input(1),
          [&](const Forward& sweep) { return abreast_ ? active_in(state) > 0 : sweep.is_active(state.id); });
    return all;
  }

  constexpr Values tangents_of(V x, const JointSweeps<V>& inner) const {
    Values each;
    for (int d = 0; d < sweeps_.size(); ++d) each.push(inner[d].tangent_or_zeros(x));
    if (abreast_) return marked_abreast(x, each);
    return each;
  }

  constexpr void project(V done, const List<Values>& sources) const {
    for (int n = 0; n < moving_.size(); ++n) {
      const Value y = moving_[n];
      for (int d = 0; d < sweeps_.size(); ++d) {
        if (!sweeps_[d]->is_active(y.id)) continue;
        const Value source = sources[n][d];
        const Value tangent =
            y.is<Final>() ? final_of(done, source) : history_of(done, source, outer_shape(y, done.input(0)).from(1));
        sweeps_[d]->set(y, tangent.with_mask(source.masked));
      }
    }
  }

  const List<Forward*>& sweeps_;
  V end_;
  Clone body_;
  Values moving_;
  Values carries_;
  Captures captures_;
  bool abreast_ = false;
};

template <Handle V>
constexpr void push_loop(const List<Forward*>& sweeps, V end) {
  LoopPushforward<V>(sweeps, end).run();
}

}  // namespace pullback::detail
