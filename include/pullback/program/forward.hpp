// The forward sweep: appends the steps that push tangents from variables to results. It needs no second table of rules.
// An element-wise rule multiplies by the slope in either direction, a linear op is its own rule, and any other is the
// reverse of its reverse, unless it has a forward rule.
#pragma once

#include "pullback/ops/base/apex.hpp"
#include "pullback/program/reverse.hpp"

namespace pullback::detail {

class Forward {
 public:
  // `variables` come from `variable`, and `tangents` may be absent. Only what `results` depend on is visited.
  constexpr Forward(Builder* builder, const Values& variables, const Values& tangents, const Values& results)
      : builder_(builder),
        active_(builder, variable_steps(moving(variables, tangents))),
        tangents_(active_.end() - active_.first()) {
    for (int k = 0; k < variables.size(); ++k) {
      if (!tangents[k] || !is_differentiable(variables[k].type())) continue;
      const Values steps = variable_steps({variables[k]});
      for (int i = 0; i < steps.size(); ++i)
        set(steps[i], steps[i] == variables[k] ? tangents[k] : element(tangents[k], i));
    }
    run(results);
  }

  constexpr Builder* builder() const { return builder_; }
  constexpr bool is_active(int id) const { return active_[id]; }
  constexpr int end() const { return active_.end(); }
  constexpr Value tangent(Value x) const { return active_[x.id] ? tangents_[x.id - active_.first()] : Value{}; }
  constexpr Value tangent_or_zeros(Value x) const { return tangent(x) ? tangent(x) : zeros_like(x); }
  constexpr void set(Value x, Value t) {
    if (active_[x.id] && !(t && t.masked && t.equals(0))) tangents_[x.id - active_.first()] = t;
  }

 private:
  static constexpr Values moving(const Values& variables, const Values& tangents) {
    Values some;
    for (int k = 0; k < variables.size(); ++k)
      if (tangents[k]) some.push(variables[k]);
    return some;
  }

  constexpr void run(const Values& results) {
    const int first = active_.first();
    List<bool> needed(tangents_.size());
    for (const Value& y : results)
      if (active_[y.id]) needed[y.id - first] = true;
    for (int id = active_.end() - 1; id >= first; --id) {
      const Step& step = builder_->steps[id];
      if (!needed[id - first] && (step.scope == builder_->scope || builder_->visible(id))) continue;
      for (int k = 0; k < step.count; ++k)
        if (const int input = builder_->operands[step.first + k]; input >= first) needed[input - first] = true;
    }
    const Deriving deriving(builder_);
    for (int id = first; id < active_.end() && !builder_->full(); ++id) {
      const Step& step = builder_->steps[id];
      if (!needed[id - first] || !builder_->visible(id) || step.has(trait::result)) continue;
      builder_->label = step.label;
      if (builder_->forward_override.is_set && builder_->forward_override.visit(*this, id)) continue;
      if (step.has(trait::has_sweep)) step.op->advance(*this, id);
      else if (active_[id] && !tangents_[id - first]) push({builder_, id});
    }
  }

  constexpr void push(Value y) {
    Visit visit(y, [this](int input) { return bool(tangent({builder_, input})); });
    const Site site = visit.site();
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
    else if (y.has(trait::alias)) out[0] = in[0];
    else if (y.has(trait::linear)) out[0] = repeated_on(y, in);
    else if (y.has(trait::elementwise)) out[0] = by_slopes(y, site, in);
    else out = by_transposing(y, site, results, in);
    if (!builder_->forward_override.is_set && !out.empty()) out[0] = marking_apex(out[0], y);
    for (int k = 0; k < results.size(); ++k)
      if (out[k]) set(results[k], out[k].with_mask(out[k].masked || masked));
  }

  static constexpr Value repeated_on(Value y, Values in) {
    for (int k = 0; k < in.size(); ++k)
      if (!in[k]) in[k] = is_differentiable(y.input(k).type()) ? zeros_like(y.input(k)) : y.input(k);
    return with_inputs(y, in, y.shape());
  }

  static constexpr Value by_slopes(Value y, const Site& site, const Values& in) {
    Value sum;
    for (int k = 0; k < in.size(); ++k) {
      if (!in[k]) continue;
      Value pulled[4];
      y.step().op->pull(site, &in[k], pulled);
      sum = accumulated(sum, pulled[k]);
    }
    if (!sum) return sum;
    return (sum.rank() < y.rank() ? fill(sum, y.shape()) : sum).with_mask(sum.masked || y.has(trait::masks));
  }

  // The reverse rule is linear in its cotangent, so sweeping back over it applies the transpose of the transpose.
  static constexpr Values by_transposing(Value y, const Site& site, const Values& results, const Values& in) {
    Values probes;
    for (const Value& result : results)
      probes.push(is_differentiable(result.type()) ? variable(zeros_like(result)) : Value{});
    Values pulled(site.count);
    y.step().op->pull(site, probes.begin(), pulled.begin());
    Reverse reverse(y.builder, moving(probes, probes));
    for (int k = 0; k < in.size(); ++k)
      if (pulled[k] && in[k])
        reverse.accumulate(pulled[k], pulled[k].rank() > in[k].rank() ? fill(in[k], pulled[k].shape()) : in[k]);
    reverse.run();
    for (Value& probe : probes)
      if (probe) probe = reverse.gradient(probe);
    return probes;
  }

  Builder* builder_;
  Activity active_;
  Values tangents_;
};

}  // namespace pullback::detail
