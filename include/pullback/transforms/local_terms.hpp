// Finds out whether a function is a sum of local terms, each of which reads a few of the variables.
//
// A *selection* is a value whose elements are copies of variables, or constants: a slice, a gather, a concatenation
// with data. A group of terms is the sum of an array whose item i is computed from item i of some selections alone.
#pragma once

#include "pullback/transforms/batch_plan.hpp"

namespace pullback::detail {

struct TermGroup {
  Value terms;
  Value weight;
  Values shape;  // of one variable of all the terms
  Values steps;  // between the selections and the terms, in order
  Values selections;
};

template <Handle V>
class LocalTerms {
 public:
  static constexpr int most_variables = 32;  // of one term
  List<TermGroup> groups;
  bool found = false;

  constexpr LocalTerms(const Values& variables, V y)
      : builder_(y.builder),
        variables_(variable_steps(variables)),
        active_(builder_, variables_, y.id + 1),
        selects_(active_.end()) {
    for (int id = active_.first(); id < active_.end(); ++id)
      selects_[id] = active_[id] && is_selection(V{builder_, id});
    found = split(y);
    for (TermGroup& group : groups) found = found && trace(group);
  }

  constexpr int end() const { return active_.end(); }
  constexpr bool is_active(Value x) const { return active_[x.id]; }
  constexpr bool selects(Value x) const { return is_active(x) && selects_[x.id]; }

  // How many variables of a term a selection holds, or 0 if that is not fixed.
  static constexpr int width(Value selection, const TermGroup& group) {
    return selection.rank() <= group.shape.size() ? 1 : fixed_width(selection);
  }

 private:
  static constexpr int fixed_width(Value batch) {
    Index size = 1;
    for (const Value& n : batch.shape().from(1))
      size *= n.is_constant() && n.attribute() <= most_variables && size <= most_variables ? n.attribute() : 0;
    return size <= most_variables ? int(size) : 0;
  }

  constexpr bool is_selection(V x) const {
    if (x.step().scope != 0 || is_complex(x.type())) return false;
    if (variables_.find(x) >= 0) return true;
    int sources = 0;
    for (const Value& input : x.inputs()) {
      if (is_active(input) && !selects(input)) return false;
      sources += int(is_active(input));
    }
    if (x.template is<Elements>()) return true;
    if (x.template is<Sub>()) return !is_active(x.input(1));
    return sources == 1 && is_one_of<Take<Slice>, Take<Diagonal>, Put<Slice>, Fill, Broadcast, Permute, Flip, Reshape,
                                     Gather, ReadAt<true>, ReadAt<false>, Add>(x);
  }

  // Follows sums and constant factors from y down to the groups. A scalar that is none of these is a group of one.
  constexpr bool split(V y) {
    Values pending{y, constant(y, 1)};
    for (int visits = 0; !pending.empty(); ++visits) {
      if (visits > 200) return false;
      const V weight = pending.back();
      const V x = pending[pending.size() - 2];
      pending.pop(), pending.pop();
      if (!is_active(x)) continue;
      const auto follow = [&](int k, V factor) { pending.push(x.input(k)), pending.push(factor); };
      if (is_one_of<Add, Sub>(x)) follow(0, weight), follow(1, x.template is<Add>() ? weight : V(-weight));
      else if (x.template is<Negate>()) follow(0, -weight);
      else if (x.template is<Mul>() && !is_active(x.input(0))) follow(1, weight * x.input(0));
      else if (x.template is<Mul>() && !is_active(x.input(1))) follow(0, weight * x.input(1));
      else if (x.template is<Div>() && !is_active(x.input(1))) follow(0, weight / x.input(1));
      else groups.push({x.template is<Reduce<Sum>>() ? x.input(0) : x, weight, {}, {}, {}});
    }
    return true;
  }

  constexpr bool trace(TermGroup& group) const {
    const V terms = group.terms;
    List<bool> read(terms.id + 1);
    read[terms.id] = true;
    bool by_rows = false;
    Values reversed;
    for (int id = terms.id; id >= active_.first(); --id) {
      const V x{builder_, id};
      if (!read[id] || !is_active(x)) continue;
      const bool pointwise = x.has(kind::elementwise) || is_one_of<Surrogate, ColumnNorm, Fill>(x);
      // Regrouping a term's own variables does not make new ones.
      const bool regroups = is_one_of<Permute, Reshape>(x) && is_local(x) && fixed_width(x.input(0)) > 0;
      if (selects(x) && !pointwise && !regroups) {
        group.selections.push(x);
        continue;
      }
      if (!pointwise && !is_local(x)) return false;
      by_rows = by_rows || !pointwise;
      reversed.push(x);
      for (const Value& input : x.inputs()) read[input.id] = true;
    }
    for (int k = reversed.size() - 1; k >= 0; --k) group.steps.push(reversed[k]);
    group.shape = terms.shape();
    if (by_rows) group.shape = {terms.extent(0)};
    int count = 0;
    for (const Value& x : group.selections) count += width(x, group) > 0 ? width(x, group) : most_variables + 1;
    return count <= most_variables;
  }

  // Whether item i of x reads only item i of its active inputs.
  constexpr bool is_local(V x) const {
    if (x.template is<Result>()) return x.rank() > 0 && is_factored(x.input(0));
    if (x.rank() == 0 && !x.has(trait::multiple)) return false;
    const V count = (x.has(trait::multiple) ? x.result(0) : x).extent(0);
    int least_rank = 3;
    for (const Value& input : x.inputs()) {
      if (!is_active(input)) continue;
      if (input.rank() == 0 || input.extent(0) != count) return false;
      least_rank = math::min(least_rank, input.rank());
    }
    const bool keeps_first = (x.attribute() & 1) == 0;
    if (x.template is<BatchProduct>()) return least_rank == 3 && x.rank() == 3;
    if (is_factored(x) || is_one_of<FoldMatrix, Take<Diagonal>>(x))
      return least_rank == 3 && x.input(0).rank() <= 3 && x.rank() <= 3 && !x.template is<Cofactors>();
    if (x.template is<MatMul>()) return !is_active(x.input(1));
    if (x.template is<Take<Slice>>()) return keeps_first && x.input(1).equals(0);
    if (x.template is<Put<Slice>>()) return keeps_first && x.input(2).equals(0);
    if (x.template is<Permute>()) return (x.attribute() & 15) == 0;
    if (x.has(kind::reduction) || is_one_of<Norm, Broadcast, Flip>(x)) return keeps_first;
    return is_one_of<Columns, Reshape>(x);
  }

  Builder* builder_;
  Values variables_;
  Activity active_;
  List<bool> selects_;
};

}  // namespace pullback::detail
