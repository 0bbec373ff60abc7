// Decides whether the body of a loop over independent items can run on all items at once, and by which rule each of
// its steps does. It adds no steps; batch.hpp does.
#pragma once

#include "pullback/ops/column_norm.hpp"
#include "pullback/ops/indexed/items.hpp"
#include "pullback/ops/linalg.hpp"
#include "pullback/ops/making.hpp"
#include "pullback/primitives/overwrite.hpp"
#include "pullback/scopes/loop_rules.hpp"
#include "pullback/scopes/obstacle.hpp"

namespace pullback::detail {

enum class BatchRule : std::uint8_t {
  none,         // It is not needed, or its closer or its user deals with it.
  shared,       // It is the same for all items.
  counter,      //
  item,         // It reads the loop's item.
  elementwise,  //
  list,         // A small array of scalars.
  within,       // A check on a position.
  checked_ids,  //
  window,       // A small part of an array, at a position that was checked for each item.
  rows,         // A large one.
  lifted,       // The same op, with the items along one more axis in front.
  norm,         // of a small array
  product,      //
  factored,     // An op that takes batches of square matrices.
  result,       //
  branches,     // A choice that differs between items.
  merge,        //
  choice,       // One that they share.
  unrolled,     // An inner loop.
  carried,      // A longer one, whose state becomes a batch.
};

constexpr bool is_solve(Handle auto x) {
  return is_one_of<Solve<ByLu>, Solve<ByTriangle>, Solve<ByCholesky>, Solve<ByHermitian>>(x);
}
constexpr bool is_singular_factoring(Handle auto x) { return is_one_of<Svd, PolarRotation>(x); }
constexpr bool is_factored(Handle auto x) {
  return is_solve(x) || is_singular_factoring(x) ||
         is_one_of<LuFactors, Determinant, LogDeterminant, Cofactors, Inverse<true>, Inverse<false>, Cholesky, Eigh>(x);
}

// The number of elements if each may have a column of its own, and otherwise 0.
constexpr int column_count(Value x) {
  const Index size = x.builder->static_size(x.id);
  return size > 0 && size <= 64 ? int(size) : 0;
}

// A loop has any number of items, or else a few and at least one, whose memory is no concern.
enum class Items : std::uint8_t { any, few };

template <Handle V>
class BatchPlan {
 public:
  Obstacle obstacle = Obstacle::none;
  const char* culprit = "";
  bool needs_items = false;  // A step that all items share may throw, so nothing may run if there are none.

  // The outputs read none of the loop's state, or only what `Batch::replace` is given.
  constexpr BatchPlan(V loop, const Values& outputs, Items items)
      : loop_(loop),
        few_(items == Items::few),
        body_(loop, loop.builder->size),
        nodes_(loop.builder->size - loop.id),
        bounds_(outputs) {
    for (const Value& y : outputs) body_.require(y);
    for (int id = loop.id + 1; id < end(); ++id)
      if (loop.builder->has(id, trait::check) && is_run(V{loop.builder, id})) body_.require(V{loop.builder, id});
    for (int id = loop.id + 1; id < end() && obstacle == Obstacle::none; ++id) {
      const V x{loop.builder, id};
      if (!body_.is_required(id)) continue;
      nodes_[id - loop.id].rule = rule_for(x);
      // An inner loop's state differs between items from its second iteration on, so its body is read again.
      if (x.has(kind::back_edge) && varies(x) && !varies(x.input(0)))
        nodes_[(id = x.input(0).id) - loop.id].varies = true;
    }
    for (const Value& x : spread_)
      if (!few_ && !is_bounded(x)) refuse(x, Obstacle::repeated);
    if (large_matrix_ && !has_batched_kernel_) refuse(large_matrix_, Obstacle::matrices);
    if (!few_ && unrolls_too_far()) refuse(loop, Obstacle::length);
  }

  // The loop has checked it, but the items' own extent joins more loops.
  constexpr V count() const { return loop_.input(0).template is<Count>() ? loop_.input(0).input(0) : loop_.input(0); }
  constexpr bool has_items() const { return few_ || (count().is_constant() && count().attribute() > 0); }
  constexpr int end() const { return loop_.id + nodes_.size(); }
  constexpr BatchRule rule(int id) const { return nodes_[id - loop_.id].rule; }
  // Whether it may differ between items.
  constexpr bool varies(Value x) const { return x.id > loop_.id && x.id < end() && nodes_[x.id - loop_.id].varies; }
  constexpr Value next_of(Value carry) const { return body_.back_edge(carry).input(1); }
  constexpr bool is_required(int id) const { return body_.is_required(id); }

  // Such a step must not see the values of items in another branch.
  static constexpr bool may_throw(V x) {
    return is_pinned(x) || (x.has(kind::elementwise) && is_integer(x.type()) && !x.template is<Where>());
  }

 private:
  static constexpr int most_unrolled_steps = 600;
  static constexpr int most_trips = 256;  // A gradient keeps so many states for every item.

  // By its op's traits, since the copy of a check that has run before is none.
  static constexpr bool is_pinned(V x) {
    return (x.step().op->traits & (trait::check | trait::pinned)) != 0 && !x.has(kind::alias);
  }

  struct Node {
    BatchRule rule;
    bool varies;
  };

  constexpr BatchRule refuse(Value x, Obstacle why = Obstacle::no_rule) {
    if (obstacle == Obstacle::none) obstacle = why, culprit = x.step().label;
    return BatchRule::none;
  }

  // An inner map that was batched has left a loop behind that nothing closes.
  constexpr bool is_run(V x) const {
    if (!body_.contains(x.id)) return false;
    for (int scope = x.step().scope; scope != loop_.id; scope = x.builder->steps[scope].scope)
      if (!body_.back_edge(V{x.builder, scope})) return false;
    return true;
  }
  constexpr bool is_masked(Value x) const {
    for (int scope = x.step().scope; scope > loop_.id; scope = x.builder->steps[scope].scope)
      if (!x.builder->has(scope, kind::loop) && varies(body_.back_edge(V{x.builder, scope}).input(0))) return true;
    return false;
  }
  constexpr bool is_counter(Value x) const { return x.is<Counter>() && x.input(0) == loop_; }
  constexpr bool is_checked_inside(Value x) const { return x.is<Within>() && body_.contains(x.id); }
  constexpr bool any_varies(V x, int first) const {
    for (int k = first; k < x.step().count; ++k)
      if (varies(x.input(k))) return true;
    return false;
  }

  // A batch of a few items is a small array, so it has a copy of the body for each. Inside an outer map that
  // pays, since the copies then fuse.
  constexpr bool unrolls_too_far() const {
    const int copies = loop_.step().scope == 0 || loop_.builder->compact ? unrolled_size({count()}) : 0;
    int steps = 0;
    for (int id = loop_.id + 1; id < end() && copies > 1; ++id) steps += int(rule(id) == BatchRule::elementwise);
    return copies * steps > most_unrolled_steps;
  }

  // Whether the batch of x is no larger than one that the loop reads, makes by a product, or gives.
  constexpr bool is_bounded(Value x) const {
    const Index size = x.builder->static_size(x.id);
    bool bounded = size != dynamic && size <= 256;
    for (const Value& other : bounds_) bounded = bounded || has_shape(x, other.shape());
    return bounded;
  }

  constexpr BatchRule rule_for(V x) {
    const Step& step = x.step();
    const bool masked = step.scope != loop_.id && is_masked(x);
    bool& own = nodes_[x.id - loop_.id].varies;
    if (step.has(trait::serial)) return refuse(x);
    if (step.has(kind::opener)) return is_one_of<Loop, Branch>(x) ? BatchRule::none : refuse(x);
    for (int axis = 0; axis < step.rank; ++axis)
      if (varies({x.builder, x.builder->extent(x.id, axis)})) return refuse(x, Obstacle::sizes);
    const bool selects = x.template is<Merge>() && varies(x.input(0));
    if (step.rank > 0 && (masked || selects) && column_count(x) == 0) return refuse(x, Obstacle::branch);
    own = own || any_varies(x, 0);
    if (step.has(kind::given | kind::closer)) return structure_rule(x, own);

    own = own || (masked && may_throw(x));
    if (is_one_of<Take<Slice>>(x)) return slice_rule(x);
    needs_items = needs_items || any_shared_check(x);
    if (x.template is<Within>()) return any_varies(x, 1) ? refuse(x, Obstacle::sizes) : BatchRule::within;
    if (!own) return needs_items = needs_items || is_pinned(x), BatchRule::shared;
    if (step.rank > 0) note_size(x);
    return varying_rule(x, masked);
  }

  constexpr void note_size(V x) {
    bool spreads = !is_one_of<MatVec, VecMat, MatMul, BatchProduct>(x);
    if (!spreads) bounds_.push(x);
    for (const Value& input : x.inputs()) spreads = spreads && (input.rank() == 0 || !varies(input));
    if (spreads || is_one_of<Broadcast, Gather>(x)) spread_.push(x);
    note_matrix(x);
  }

  constexpr BatchRule structure_rule(V x, bool& own) {
    if (x.template is<Switch>())
      return !own ? BatchRule::choice : x.builder->watched ? refuse(x, Obstacle::watched) : BatchRule::branches;
    if (x.template is<Merge>()) return varies(x.input(0)) ? BatchRule::merge : BatchRule::none;
    if (x.template is<Result>()) return own ? BatchRule::result : BatchRule::shared;
    if (x.template is<EndLoop>()) {
      const V inner = x.input(0);
      const V count = inner.input(0);
      const bool is_short = count.is_constant() && count.attribute() <= most_trips;
      if (x.step().count > 1 || inner.step().count > 1 || varies(count) || !(is_short || few_))
        return refuse(x, Obstacle::trips);
      if (few_) return BatchRule::carried;
      int steps = 0;
      for (int id = inner.id + 1; id < x.id; ++id) {
        steps += int(body_.is_required(id));
        if (rule(id) == BatchRule::unrolled) steps += most_unrolled_steps / 4;
      }
      const bool fits = count.attribute() > 0 && count.attribute() * steps <= most_unrolled_steps;
      return fits && !x.builder->compact ? BatchRule::unrolled : BatchRule::carried;
    }
    if (!is_one_of<Counter, Carry, Next, Final, History>(x)) return refuse(x);
    own = own || is_counter(x);
    if (own && x.rank() > 0) spread_.push(x);
    return is_counter(x) ? BatchRule::counter : BatchRule::none;
  }

  constexpr BatchRule slice_rule(V x) {
    const V table = x.input(0);
    if (is_counter(x.input(1)) && !varies(table) && !any_varies(x, 2) && (x.attribute() & 1) != 0)
      return bounds_.push(x), note_matrix(x), BatchRule::item;
    bool checked = false;
    for (int k = 1; k < x.step().count; ++k) checked = checked || is_checked_inside(x.input(k));
    if (!checked && !any_varies(x, 1)) return varies(table) ? BatchRule::lifted : BatchRule::shared;
    if (column_count(x) > 0 && table.rank() < AxisOffsets::most_axes) return BatchRule::window;
    needs_items = needs_items || any_shared_check(x);
    if (!any_varies(x, 1)) return varies(table) ? BatchRule::lifted : BatchRule::shared;
    if (varies(table) || any_varies(x, 2) || (x.attribute() & 1) == 0 || is_masked(x)) return refuse(x);
    return bounds_.push(x), note_matrix(x), BatchRule::rows;
  }
  constexpr void note_matrix(V x) {
    if (x.rank() > 1 && !is_small(x) && !large_matrix_) large_matrix_ = x;
  }
  constexpr bool any_shared_check(V x) const {
    for (const Value& input : x.inputs())
      if (is_checked_inside(input) && !varies(input)) return true;
    return false;
  }

  constexpr BatchRule varying_rule(V x, bool masked) {
    if (x.has(kind::elementwise)) return BatchRule::elementwise;
    if (x.template is<Elements>()) return BatchRule::list;
    if (x.template is<Norm>() && x.rank() == 0 && is_small(x.input(0))) return BatchRule::norm;
    if (x.template is<CheckedIds>())
      return (masked && Role(x.attribute()) != Role::indices) || column_count(x) == 0 || any_varies(x, 1)
                 ? refuse(x)
                 : BatchRule::checked_ids;
    if (x.template is<Gather>() && varies(x.input(1)))
      return column_count(x) > 0 && x.rank() < AxisOffsets::most_axes ? BatchRule::window : refuse(x);
    if (is_one_of<MatVec, VecMat, MatMul, BatchProduct>(x)) {
      if (x.rank() > 2 || x.input(0).rank() > 2 || x.input(1).rank() > 2 || triangles_in(x.attribute()).any())
        return refuse(x);
      has_batched_kernel_ = has_batched_kernel_ || is_times_shared_matrix(x);
      return BatchRule::product;
    }
    if (is_factored(x)) {
      for (const Value& input : x.inputs())
        if (input.rank() > 2 || (input.type() == Type::boolean && varies(input))) return refuse(x);
      if (is_singular_factoring(x) && !is_small(x.input(0))) return refuse(x);
      const bool has_stand_in = is_singular_factoring(x) ? rows_of(x.input(0)) == columns_of(x.input(0))
                                                         : (x.attribute() & matrix_flag::order) != 0;
      if (masked && !has_stand_in) return refuse(x, Obstacle::branch);
      // One solve for all items looks at the matrix even if there are none.
      needs_items = needs_items || (is_solve(x) && !varies(x.input(0)) && order_bits(x.input(0)) == 0);
      has_batched_kernel_ = true;
      return BatchRule::factored;
    }
    // An apex finds the way from its norm to its cotangent among the steps, which must then all be batches.
    if (is_one_of<Apex, ApexTangent>(x)) {
      for (const Value& input : x.inputs())
        if (input.rank() > 0) return refuse(x);
      return varies(x.inputs().back()) ? BatchRule::lifted : refuse(x);
    }
    if (is_one_of<Put<Slice>, Overwrite<Slice>, ScatterAdd>(x)) return any_varies(x, 2) ? refuse(x) : BatchRule::lifted;
    const bool lifts =
        x.has(kind::reduction) ||
        is_one_of<Variable, StopGradient, Surrogate, Fill, Broadcast, Permute, Flip, Reshape, Gather, Take<Diagonal>,
                  Put<Diagonal>, Overwrite<Diagonal>, Copy, Norm, ColumnNorm, Recurrence, FoldMatrix>(x);
    return lifts ? BatchRule::lifted : refuse(x);
  }

  constexpr bool is_times_shared_matrix(V x) const {
    if (x.template is<VecMat>()) return !varies(x.input(1));
    return !varies(x.input(0)) && (x.rank() == 1 || x.extent(1).equals(1));
  }

  V loop_;
  bool few_;
  Clone body_;
  List<Node> nodes_;
  Values bounds_;
  Values spread_;  // arrays whose batches may be larger than those that they are made from
  Value large_matrix_;
  bool has_batched_kernel_ = false;
};

}  // namespace pullback::detail
