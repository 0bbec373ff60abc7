// The backward sweep: appends to a program the steps that pull cotangents from its results to its variables.
#pragma once

#include "pullback/core/activity.hpp"
#include "pullback/ops/base/sum.hpp"

namespace pullback::detail {

// x as something to differentiate in. A small array becomes a list of scalar variables.
template <Handle V>
constexpr Value variable(V x) {
  if (!is_differentiable(x.type())) return x;
  if (!is_small(x)) return add_step<Variable>(x.builder, x.type(), {x}, x.shape());
  Values all = elements_of(x, unrolled_size(x.shape()));
  for (Value& one : all) one = variable(V(one));
  return from_elements(x, all, x.shape());
}

// The `Variable` steps behind what `variable` returned.
constexpr Values variable_steps(const Values& variables) {
  Values steps;
  for (const Value& x : variables) {
    if (!is_differentiable(x.type())) continue;
    if (x.is<Elements>()) steps.append(x.inputs());
    else steps.push(x);
  }
  return steps;
}

// A step's operands, laid out for its rules.
class Visit {
 public:
  constexpr Visit(Value y, const auto& is_active) : inputs_(y.inputs()), active_(inputs_.size()), y_(y) {
    for (int k = 0; k < inputs_.size(); ++k) active_[k] = is_active(inputs_[k].id);
    if (!y.has(trait::multiple)) return;
    for (int k = 0; y.result(k).id < y.builder->size && y.result(k).has(trait::result) && y.result(k).input(0) == y;
         ++k)
      results_.push(y.result(k));
  }
  constexpr Values& results() { return results_; }
  constexpr Site site(Value seen = {}) const {
    return {seen               ? seen
            : results_.empty() ? y_
                               : results_[0],
            results_.begin(),
            inputs_.begin(),
            active_.begin(),
            inputs_.size(),
            y_.attribute()};
  }

 private:
  Values inputs_;
  List<bool> active_;
  Values results_;
  Value y_;
};

// Marks the steps added during its life as made by rules.
class Deriving {
 public:
  constexpr explicit Deriving(Builder* builder)
      : builder_(builder), label_(builder->label), deriving_(builder->deriving) {
    builder->deriving = true;
  }
  Deriving(const Deriving&) = delete;
  Deriving& operator=(const Deriving&) = delete;
  constexpr ~Deriving() { builder_->label = label_, builder_->deriving = deriving_; }

 private:
  Builder* builder_;
  const char* label_;
  bool deriving_;
};

// The step y again, on other inputs.
constexpr Value with_inputs(Value y, const Values& inputs, const Values& shape) {
  return y.builder->add(y.step().op, y.type(), inputs.begin(), inputs.size(), shape.begin(), shape.size(),
                        y.attribute());
}

// a + b, where either may be absent. An update of zeros becomes an update of the other, in place.
template <Handle V>
constexpr Value accumulated(V a, V b) {
  if (!a || !b) return a ? a : b;
  if (a.rank() > 0 && a.template is<Elements>() && b.template is<Elements>()) {
    Values sums = a.inputs();
    for (int k = 0; k < sums.size(); ++k)
      if (!b.input(k).equals(0)) sums[k] = sums[k].equals(0) ? b.input(k) : V(sums[k]) + b.input(k);
    return from_elements(a, sums, a.shape()).with_mask(a.masked && b.masked);
  }
  const auto is_sparse = [](V x) { return x.has(trait::updates) && is_zeros(x.input(1)); };
  if (a.rank() == 0 || b.rank() == 0 || (!is_sparse(a) && !is_sparse(b))) return a + b;
  const V update = is_sparse(b) ? b : a;
  Values inputs = update.inputs();
  inputs[1] = is_sparse(b) ? a : b;
  return with_inputs(update, inputs, update.shape()).with_mask(a.masked && b.masked);
}

class Reverse {
 public:
  // `variables` come from `variable`. The sweep covers the steps added since.
  constexpr Reverse(Builder* builder, const Values& variables)
      : builder_(builder), active_(builder, variable_steps(variables)), states_(active_.end() - active_.first()) {}

  constexpr Builder* builder() const { return builder_; }
  constexpr bool is_active(int id) const { return active_[id]; }
  constexpr int end() const { return active_.end(); }

  // Absent if zero by structure.
  constexpr Value cotangent(Value x) const {
    return active_[x.id] ? states_[x.id - active_.first()].cotangent : Value{};
  }

  constexpr void accumulate(Value x, Value g) {
    if (!g || !active_[x.id]) return;
    Value& sum = states_[x.id - active_.first()].cotangent;
    sum = sum ? accumulated(sum, g) : g;
  }

  // Hands over what x has so far, for a loop or a branch to add to.
  constexpr Value withdraw(Value x) {
    const Value g = cotangent(x);
    if (g) states_[x.id - active_.first()].cotangent = {};
    return g;
  }

  // Rules get `saved` as the result of step y, so that y need not be computed again.
  constexpr void show_as(Value y, Value saved) {
    if (y.id >= active_.first()) states_[y.id - active_.first()].seen = saved;
  }

  constexpr void run() {
    const Deriving deriving(builder_);
    for (int id = active_.end() - 1; id >= active_.first() && !builder_->full(); --id) {
      const State& state = states_[id - active_.first()];
      if (state.cotangent.id == 0 && !state.wanted) continue;
      const Step& step = builder_->steps[id];
      builder_->label = step.label;
      if (step.has(trait::result)) states_[builder_->input(id, 0) - active_.first()].wanted = true;
      else if (step.has(trait::has_sweep)) step.op->sweep(*this, id);
      else if (step.has(trait::elementwise)) pull_elementwise(id, state);
      else pull(id, state);
    }
  }

  // The cotangent of what `variable` returned, with zeros where it is absent.
  constexpr Value gradient(Value x) const {
    if (!x.is<Elements>() || !is_differentiable(x.type())) return cotangent(x) ? cotangent(x) : zeros_like(x);
    Values all = x.inputs();
    for (Value& one : all) one = gradient(one);
    return from_elements(x, all, x.shape());
  }

 private:
  struct State {
    Value cotangent;
    Value seen;
    bool wanted = false;  // one of its results has a cotangent
  };

  // Most steps take this way, which builds no lists.
  constexpr void pull_elementwise(int id, const State& state) {
    const Step& step = builder_->steps[id];
    Value inputs[4];
    Value pulled[4];
    for (int k = 0; k < step.count; ++k) inputs[k] = {builder_, builder_->operands[step.first + k]};
    step.op->pull({state.seen.id != 0 ? state.seen : Value{builder_, id}, nullptr, inputs, nullptr, step.count, 0},
                  &state.cotangent, pulled);
    hand_to(inputs, pulled, step.count, state.cotangent.masked || step.has(trait::masks));
  }

  constexpr void pull(int id, const State& state) {
    const Value y{builder_, id};
    Visit visit(y, [this](int input) { return active_[input]; });
    Values cotangents;
    for (Value& result : visit.results()) {
      cotangents.push(cotangent(result));
      if (const Value seen = states_[result.id - active_.first()].seen) result = seen;
    }
    const Site site = visit.site(state.seen);
    Values pulled(site.count);
    y.step().op->pull(site, cotangents.empty() ? &state.cotangent : cotangents.begin(), pulled.begin());
    hand_to(site.inputs, pulled.begin(), site.count, state.cotangent.masked || y.has(trait::masks));
  }

  constexpr void hand_to(const Value* inputs, const Value* pulled, int count, bool masked) {
    for (int k = 0; k < count; ++k) {
      Value g = pulled[k];
      if (g.id == 0 || !active_[inputs[k].id]) continue;
      g.masked = g.masked || masked;
      if (builder_->steps[g.id].rank > builder_->steps[inputs[k].id].rank) g = total(g).with_mask(g.masked);
      accumulate(inputs[k], g);
    }
  }

  Builder* builder_;
  Activity active_;
  List<State> states_;
};

}  // namespace pullback::detail
