// The forward sweep: appends the steps that push tangents from variables to results. It needs no second table of rules.
// An element-wise rule multiplies by the slope in either direction, a linear op is its own rule, and any other is the
// reverse of its reverse, unless it has a forward rule.
#pragma once

#include "pullback/passes/reverse.hpp"

namespace pullback::detail {

// Those of `variables` that have a tangent.
constexpr Values moving(const Values& variables, const Values& tangents) {
  Values some;
  for (int k = 0; k < variables.size(); ++k)
    if (tangents[k]) some.push(variables[k]);
  return some;
}

// An element-wise rule multiplies by the slope, in either direction.
template <Handle V>
constexpr Value tangent_by_slopes(V y, const Site& in, const V* tangents) {
  V sum;
  for (int k = 0; k < in.count; ++k) {
    if (tangents[k].id == 0) continue;
    Value pulled[3];
    pull_elementwise(y.step(), in, tangents[k], pulled);
    sum = accumulated(sum, V(pulled[k]));
  }
  return sum;
}

// A reverse rule is linear in its cotangent, so sweeping back over it applies the transpose of the transpose.
template <Handle V>
constexpr Values tangents_by_transposing(V y, const Site& in, const V* tangents) {
  Values probes{y};
  if (y.has(trait::multiple)) probes = Values(in.results, y.builder->result_count(y.id));
  for (Value& probe : probes) probe = is_differentiable(probe.type()) ? variable(V(zeros_like(V(probe)))) : Value{};
  Values pulled(in.count);
  y.step().op->pull(in, probes.begin(), pulled.begin());
  Reverse reverse(y.builder, moving(probes, probes));
  for (int k = 0; k < in.count; ++k) {
    const V t = tangents[k];
    if (pulled[k] && t) reverse.accumulate(pulled[k], pulled[k].rank() > t.rank() ? fill(t, pulled[k].shape()) : t);
  }
  reverse.run();
  for (Value& probe : probes)
    if (probe) probe = reverse.gradient(probe);
  return probes;
}

// The tangents of step y's results, as they follow from its traits and its reverse rule.
template <Handle V>
constexpr Values tangents_by_rule(V y, const Site& in, const V* tangents) {
  if (y.has(kind::alias)) return {tangents[0]};
  if (y.has(trait::linear)) {
    Values inputs(tangents, in.count);
    for (int k = 0; k < in.count; ++k)
      if (!inputs[k]) inputs[k] = is_differentiable(in[k].type()) ? zeros_like(V(in[k])) : in[k];
    return {with_inputs(y, inputs, y.shape())};
  }
  if (!y.has(kind::elementwise)) return tangents_by_transposing(y, in, tangents);
  const V t = tangent_by_slopes(y, in, tangents);
  return {t && t.rank() < y.rank() ? fill(t, y.shape()) : t};
}

class Forward : public Sweep {
 public:
  // Sees each step first, in nested scopes too, and tells whether it has dealt with it.
  struct Override {
    bool is_set;
    bool (*visit)(Forward&, int step);
  };

  // The zeros that a loop's tangents start from are masked, unless the caller has another way for results that are NaN.
  bool guards_loops = true;

  // Such a sweep waits for `stop_at` or `finish`.
  struct Paused {};

  // `variables` come from `variable`, and `tangents` may be absent. Only what `results` depend on is visited.
  constexpr Forward(Paused /*tag*/, Builder* builder, const Values& variables, const Values& tangents,
                    const Values& results, bool repeats, Override override)
      : Sweep(builder, variable_steps(moving(variables, tangents)), repeats, override.is_set ? 0 : end_of(results)),
        override_(override),
        needed_(derivatives_.size()),
        next_(active_.first()) {
    for (int k = 0; k < variables.size(); ++k) {
      if (!tangents[k] || !is_differentiable(variables[k].type())) continue;
      const Values steps = variable_steps({variables[k]});
      for (int i = 0; i < steps.size(); ++i)
        set(steps[i], steps[i] == variables[k] ? tangents[k] : element(tangents[k], i));
    }
    find_needed(results);
  }
  constexpr Forward(Builder* builder, const Values& variables, const Values& tangents, const Values& results,
                    bool repeats = false, Override override = {})
      : Forward(Paused{}, builder, variables, tangents, results, repeats, override) {
    finish();
  }
  // A sweep over the copy of a scope that `outer` has met.
  constexpr Forward(const Forward& outer, const Values& variables, const Values& tangents, const Values& results)
      : Forward(outer.builder_, variables, tangents, results, outer.repeats(), outer.override_) {}

  // Runs up to this step, and leaves it to the caller. Tells whether it would have visited it.
  constexpr bool stop_at(int id) {
    if (id < next_ || id >= end() || !needed_[id - active_.first()] || !builder_->visible(id)) return false;
    run_up_to(id);
    next_ = id + 1;
    return true;
  }
  constexpr void finish() { run_up_to(end()); }
  constexpr Override override() const { return override_; }

  constexpr Value tangent(Value x) const { return derivative(x.id); }
  constexpr Value tangent_or_zeros(Value x) const { return tangent(x) ? tangent(x) : zeros_like(x); }

  constexpr void set(Value x, Value t) {
    if (active_[x.id] && !(t.masked && t.id != 0 && t.equals(0))) derivatives_[x.id - active_.first()] = t;
  }

 private:
  constexpr void find_needed(const Values& results) {
    const int first = active_.first();
    const int last = end();
    const int scope = builder_->scope;
    bool* needed = needed_.begin();
    for (const Value& y : results)
      if (active_[y.id]) needed[y.id - first] = true;
    for (int id = last - 1; id >= first; --id) {
      const Step& step = builder_->steps[id];
      if (!needed[id - first] && (step.scope == scope || builder_->visible(id))) continue;
      for (const int* in = builder_->operands + step.first, *stop = in + step.count; in != stop; ++in)
        if (*in >= first) needed[*in - first] = true;
    }
  }

  constexpr void run_up_to(int last) {
    const int first = active_.first();
    const int scope = builder_->scope;
    const bool* needed = needed_.begin();
    const Deriving deriving(builder_);
    const Value* tangents = derivatives_.begin();
    for (int id = next_; id < last && builder_->size <= builder_->limit; ++id) {
      const Step& step = builder_->steps[id];
      if (!needed[id - first] || (step.traits & kind::result) != 0 || (step.scope != scope && !builder_->visible(id)))
        continue;
      builder_->label = step.label;
      if (override_.is_set && override_.visit(*this, id)) continue;
      if ((step.traits & kind::closer) != 0) step.op->push_scope(*this, {builder_, id});
      else if (tangents[id - first].id != 0 || !active_[id]) continue;
      else if ((step.traits & (kind::elementwise | trait::linear)) == kind::elementwise)
        push_quickly(id, first, tangents);
      else push({builder_, id});
    }
    next_ = last;
  }

  // Most steps are element-wise, and this way builds no lists.
  constexpr void push_quickly(int id, int first, const Value* tangents) {
    const Step& step = builder_->steps[id];
    Value inputs[3];
    Value in[3];
    bool moves = false;
    bool masked = true;
    for (int k = 0; k < step.count; ++k) {
      const int input = builder_->operands[step.first + k];
      inputs[k] = {builder_, input};
      if (input >= first && tangents[input - first].id != 0)
        in[k] = tangents[input - first], moves = true, masked = masked && in[k].masked;
    }
    if (!moves) return;
    const Value y{builder_, id};
    const Site site{y, nullptr, inputs, nullptr, step.count, 0, repeats()};
    Value t;
    if ((step.traits & trait::has_push) != 0) step.op->push(site, in, &t);
    else t = tangent_by_slopes(y, site, in);
    if (t.id == 0) return;
    if (builder_->steps[t.id].rank < step.rank) t = fill(t, y.shape());
    set(y, {builder_, t.id, t.masked || masked || (step.traits & trait::masks) != 0});
  }

  constexpr void push(Value y) {
    Visit visit(y, [this](int input) { return bool(derivative(input)); });
    const Site site = visit.site(repeats());
    Values in(site.count);
    bool moves = false;
    bool masked = true;
    for (int k = 0; k < site.count; ++k) {
      in[k] = tangent(site[k]);
      if (in[k]) moves = true, masked = masked && in[k].masked;
    }
    if (!moves) return;

    Values results = visit.results();
    if (!y.has(trait::multiple)) results.push(y);
    Values out(results.size());
    if (y.has(trait::has_push)) y.step().op->push(site, in.begin(), out.begin());
    else out = tangents_by_rule(y, site, in.begin());
    for (int k = 0; k < results.size(); ++k)
      if (out[k]) set(results[k], out[k].with_mask(out[k].masked || masked));
  }

  Override override_;
  List<bool> needed_;
  int next_;
};

}  // namespace pullback::detail
