// The backward sweep: appends to a program the steps that pull cotangents from its results to its variables.
#pragma once

#include "pullback/primitives/sum.hpp"
#include "pullback/program/sweep.hpp"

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
    for (int k = 0, count = y.builder->result_count(y.id); k < count; ++k) results_.push(y.result(k));
  }
  constexpr Values& results() { return results_; }
  constexpr Site site(bool repeats, Value seen = {}) const {
    return {seen               ? seen
            : results_.empty() ? y_
                               : results_[0],
            results_.begin(),
            inputs_.begin(),
            active_.begin(),
            inputs_.size(),
            y_.attribute(),
            repeats};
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
  if (a.id == 0 || b.id == 0 || a.builder->steps[a.id].rank == 0) return sum_of_present(a, b);
  if (a.template is<Elements>() && b.template is<Elements>()) {
    Values sums = a.inputs();
    for (int k = 0; k < sums.size(); ++k)
      if (!b.input(k).equals(0)) sums[k] = sums[k].equals(0) ? b.input(k) : V(sums[k]) + b.input(k);
    return from_elements(a, sums, a.shape()).with_mask(a.masked && b.masked);
  }
  const auto is_sparse = [](V x) { return x.has(trait::updates) && !x.has(trait::overwrites) && is_zeros(x.input(1)); };
  if (b.rank() == 0 || (!is_sparse(a) && !is_sparse(b))) return a + b;
  const V update = is_sparse(b) ? b : a;
  Values inputs = update.inputs();
  inputs[1] = is_sparse(b) ? a : b;
  return with_inputs(update, inputs, update.shape()).with_mask(a.masked && b.masked);
}

// Applies the rule of the element-wise step y to g. Sweeps that repeat have one slope in common, so a costly scalar op
// gives that, and each sweep only multiplies: `g * (1 / b)` in place of `g / b`.
template <Handle V>
constexpr void pull_elementwise(const Step& step, const Site& in, V g, Value* pulled) {
  const bool shares = in.repeats && (step.traits & (trait::costly | trait::has_push)) == trait::costly &&
                      step.rank == 0 && !is_complex(step.type);
  if (shares) {
    const Value one = constant(g, 1);
    step.op->pull(in, &one, pulled);
    bool masked = false;
    for (int k = 0; k < in.count; ++k) masked = masked || pulled[k].masked;
    for (int k = 0; k < in.count && !masked; ++k)
      if (pulled[k]) pulled[k] = g * V(pulled[k]);
    if (!masked) return;
  }
  step.op->pull(in, &g, pulled);
}

class Reverse : public Sweep {
 public:
  // `variables` come from `variable`.
  constexpr Reverse(Builder* builder, const Values& variables, bool repeats = false, int end_step = 0)
      : Sweep(builder, variable_steps(variables), repeats, end_step), notes_(derivatives_.size()) {}

  // Absent if zero by structure.
  constexpr Value cotangent(Value x) const { return derivative(x.id); }

  constexpr void accumulate(Value x, Value g) {
    if (g.id == 0 || !active_[x.id]) return;
    Value& sum = derivatives_[x.id - active_.first()];
    sum = sum.id != 0 ? accumulated(sum, g) : g;
  }

  // Hands over what x has so far, for a loop or a branch to add to.
  constexpr Value withdraw(Value x) {
    const Value g = cotangent(x);
    if (g) derivatives_[x.id - active_.first()] = {};
    return g;
  }

  // Rules get `saved` as the result of step y, so that y need not be computed again.
  constexpr void show_as(Value y, Value saved) {
    if (y.id >= active_.first() && y.id < end()) notes_[y.id - active_.first()].seen = saved.id;
  }

  constexpr Value as_seen(Value y) const {
    const int seen = y.id >= active_.first() && y.id < end() ? notes_[y.id - active_.first()].seen : 0;
    return seen != 0 ? Value{builder_, seen} : y;
  }

  constexpr void run() {
    const Deriving deriving(builder_);
    const int first = active_.first();
    const Value* cotangents = derivatives_.begin();
    Note* notes = notes_.begin();
    for (int id = end() - 1; id >= first && builder_->size <= builder_->limit; --id) {
      if (cotangents[id - first].id == 0 && !notes[id - first].wanted) continue;
      const Step& step = builder_->steps[id];
      builder_->label = step.label;
      if ((step.traits & kind::elementwise) != 0) pull_quickly(id, cotangents[id - first], notes[id - first].seen);
      else if (step.has(kind::result)) notes[builder_->input(id, 0) - first].wanted = true;
      else if (step.has(kind::closer)) step.op->pull_scope(*this, {builder_, id});
      else pull(id, cotangents[id - first]);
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
  struct Note {
    int seen;     // the step that rules get as its result, or 0 for itself
    bool wanted;  // One of its results has a cotangent.
  };

  // Most steps are element-wise, and this way builds no lists.
  constexpr void pull_quickly(int id, Value g, int seen) {
    const Step& step = builder_->steps[id];
    Value inputs[3];
    Value pulled[3];
    for (int k = 0; k < step.count; ++k) inputs[k] = {builder_, builder_->operands[step.first + k]};
    pull_elementwise(step, {{builder_, seen != 0 ? seen : id}, nullptr, inputs, nullptr, step.count, 0, repeats()}, g,
                     pulled);
    hand_to(inputs, pulled, step.count, g.masked || (step.traits & trait::masks) != 0);
  }

  constexpr void pull(int id, Value g) {
    const Value y{builder_, id};
    Visit visit(y, [this](int input) { return active_[input]; });
    Values cotangents;
    for (Value& result : visit.results()) cotangents.push(cotangent(result)), result = as_seen(result);
    const Site site = visit.site(repeats(), cotangents.empty() ? as_seen(y) : Value{});
    Values pulled(site.count);
    y.step().op->pull(site, cotangents.empty() ? &g : cotangents.begin(), pulled.begin());
    hand_to(site.inputs, pulled.begin(), site.count, g.masked || y.has(trait::masks));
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

  List<Note> notes_;
};

}  // namespace pullback::detail
