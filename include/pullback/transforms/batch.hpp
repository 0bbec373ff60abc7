// The batching transform: turns the body of a loop over independent items into steps on all items at once, as JAX's
// `vmap` does. batch_plan.hpp has chosen each step's rule.
//
// A value that differs between items gains a first axis. So a scalar becomes a column, a small array a list of
// columns, and their arithmetic fuses into one SIMD loop. Both sides of a branch run, and `where` chooses. Its
// cotangents are masked, so no NaN leaks from the other side, and a step that may throw sees harmless values there.
#pragma once

#include "pullback/transforms/batch_plan.hpp"

namespace pullback::detail {

template <Handle V>
class Batch {
 public:
  constexpr Batch(V loop, const BatchPlan<V>& plan)
      : plan_(plan), builder_(loop.builder), loop_(loop), count_(plan.count()), copies_(plan.end() - loop.id) {}

  constexpr void replace(Value state, Value shared) { set(state, shared); }

  // Adds the steps to the current scope.
  constexpr Values run(const Values& outputs) {
    const char* label = builder_->label;
    const bool deriving = builder_->deriving;
    add_scope(loop_, {});
    builder_->label = label, builder_->deriving = deriving;
    Values stacked;
    for (const Value& y : outputs) stacked.push(whole(y));
    return stacked;
  }

 private:
  // ---- What stands for a value of the body

  constexpr V copy(Value x) const {
    return x.id > loop_.id && x.id < plan_.end() && copies_[x.id - loop_.id] ? copies_[x.id - loop_.id] : x;
  }
  constexpr void set(Value x, Value batch) { copies_[x.id - loop_.id] = batch.with_mask(false); }
  constexpr bool is_batched(Value x) const { return copy(x).rank() > x.rank(); }

  constexpr Values copies(Values all) const {
    for (Value& x : all) x = copy(x);
    return all;
  }
  constexpr Values own_shape(Value x) const {
    Values shape(x.rank());
    for (int axis = 0; axis < shape.size(); ++axis)
      shape[axis] = {builder_, builder_->canonical(copy({builder_, builder_->extent(x.id, axis)}).id)};
    return shape;
  }
  constexpr Values batch_shape(Value x) const {
    Values shape{count_};
    for (int axis = 0; axis < x.rank(); ++axis) shape.push(own_shape(x)[axis]);
    return shape;
  }
  // x with the items along its first axis, even if they all share it.
  constexpr V whole(Value x) const { return is_batched(x) ? copy(x) : broadcast(copy(x), batch_shape(x), 1); }

  // A column or a shared scalar, as an element-wise operand of that shape.
  static constexpr V across(V scalars, const Values& shape) {
    return scalars.rank() == 0 ? scalars : broadcast(scalars, shape, all_axes(shape.size()) - 1);
  }
  constexpr V operand(Value x, const Values& shape) const { return x.rank() > 0 ? whole(x) : across(copy(x), shape); }
  constexpr V as_column(V scalars) const { return scalars.rank() == 0 ? fill(scalars, {count_}) : scalars; }

  // ---- Scopes. `mask` says which items take part, and is absent if all do.

  constexpr void add_scope(V scope, V mask) {  // NOLINT(misc-no-recursion)
    for (int id = scope.id + 1; id < plan_.end() && !builder_->full(); ++id) {
      const V x{builder_, id};
      if (x.step().scope != scope.id || plan_.rule(id) == BatchRule::none) continue;
      builder_->label = x.step().label, builder_->deriving = x.step().derived;
      if (plan_.rule(id) == BatchRule::branches) add_branches(x, mask);
      else if (plan_.rule(id) == BatchRule::choice) add_choice(x, mask);
      else if (x.has(kind::closer)) add_loop(x, mask);
      else set(x, added(x, mask));
    }
  }

  constexpr V added(V x, V mask) {
    switch (plan_.rule(x.id)) {
      case BatchRule::counter: return iota(count_, Type::i64);
      case BatchRule::item: return items(x);
      case BatchRule::elementwise: return elementwise(x, mask);
      case BatchRule::list: return list(x);
      case BatchRule::within: return checked_start(x, mask);
      case BatchRule::checked_ids: return checked_ids(x, mask);
      case BatchRule::window: return window(x, mask);
      case BatchRule::rows: return rows(x);
      case BatchRule::lifted: return lifted(x);
      case BatchRule::norm: return norm(x);
      case BatchRule::product: return product(x);
      case BatchRule::factored: return factored(x, mask);
      case BatchRule::result: return add_result(copy(x.input(0)), int(x.attribute()), x.type(), batch_shape(x));
      case BatchRule::merge: return merged(x);
      default: return shared(x);
    }
  }

  // Whether branch k is the one chosen, if no earlier one is.
  constexpr V chooses(V closer, int k) const {
    const V index = copy(closer.input(0));
    return index.type() == Type::boolean ? index : equal(index, k - 1);
  }

  constexpr void add_branches(V closer, V rest) {  // NOLINT(misc-no-recursion)
    const auto both = [](V a, V b) -> V { return a ? map<And>(a, b) : b; };
    const int last = closer.step().count - 1;
    for (int k = 1; k < last; ++k) {
      add_scope(closer.input(k), both(rest, chooses(closer, k)));
      rest = both(rest, map<Not>(chooses(closer, k)));
    }
    add_scope(closer.input(last), rest);
  }

  constexpr void add_choice(V closer, V mask) {  // NOLINT(misc-no-recursion)
    Values merges;
    for (const Value& y : projections_of(closer, plan_.end()))
      if (plan_.is_required(y.id)) merges.push(y);
    Choice<V> choice(copy(closer.input(0)));
    for (int k = 1; k < closer.step().count; ++k) {
      const Value branch = enter<Branch>(closer, {});
      add_scope(closer.input(k), mask);
      Values results;
      for (const Value& y : merges) results.push(plan_.varies(y) ? whole(y.input(k)) : copy(y.input(k)));
      choice.add(branch, results);
      leave(branch);
    }
    choice.close();
    for (int n = 0; n < merges.size(); ++n) {
      const Value y = merges[n];
      set(y, plan_.varies(y) ? choice.merged(n, batch_shape(y)) : choice.merged(n, own_shape(y)));
    }
  }

  constexpr V merged(V x) const {
    const Values shape = batch_shape(x);
    V y = operand(x.inputs().back(), shape);
    for (int k = x.step().count - 2; k > 0; --k)
      y = where(across(chooses(x.input(0), k), shape), operand(x.input(k), shape), y);
    return y.rank() == 0 ? fill(y, shape) : y;
  }

  constexpr void add_loop(V closer, V mask) {  // NOLINT(misc-no-recursion)
    const V inner = closer.input(0);
    Value counter;
    Values carries;
    Values projections;
    for (int id = inner.id + 1; id < plan_.end(); ++id) {
      const V x{builder_, id};
      if (!plan_.is_required(id) || !x.has(kind::given) || x.step().count == 0) continue;
      if (x.input(0) == closer) projections.push(x);
      else if (x.input(0) == inner && x.template is<Carry>()) carries.push(x);
      else if (x.input(0) == inner) counter = x;
    }
    if (plan_.rule(closer.id) == BatchRule::unrolled) unroll(inner, counter, carries, projections, mask);
    else carry_batches(inner, counter, carries, projections, mask);
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  constexpr void unroll(V inner, Value counter, const Values& carries, const Values& projections, V mask) {
    List<Values> histories(projections.size());
    for (const Value& state : carries) set(state, copy(state.input(1)));
    for (Index i = 0; i < inner.input(0).attribute() && !builder_->full(); ++i) {
      if (counter) set(counter, integer(builder_, i));
      add_scope(inner, mask);
      for (int k = 0; k < projections.size(); ++k) {
        const Value y = projections[k];
        if (y.is<History>()) histories[k].push(plan_.varies(y) ? whole(y.input(1)) : copy(y.input(1)));
      }
      Values next;
      for (const Value& state : carries) next.push(copy(plan_.next_of(state)));
      for (int k = 0; k < carries.size(); ++k) set(carries[k], next[k]);
    }
    for (int k = 0; k < projections.size(); ++k) {
      const V y = projections[k];
      if (histories[k].empty()) set(y, copy(y.input(1)));
      else if (!plan_.varies(y)) set(y, stack(V(histories[k][0]), histories[k]));
      else if (y.rank() == 1) set(y, from_columns(V(histories[k][0]), histories[k], batch_shape(y)));
      else set(y, items_first(stack(V(histories[k][0]), histories[k])));
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  constexpr void carry_batches(V inner, Value counter, const Values& carries, const Values& projections, V mask) {
    const auto like = [this](Value state, Value x) { return plan_.varies(state) ? whole(x) : copy(x); };
    Values firsts;
    for (const Value& state : carries) firsts.push(like(state, state.input(1)));
    const V loop = open_loop(copy(inner.input(0)));
    if (counter) set(counter, counter_of(loop));
    for (int k = 0; k < carries.size(); ++k) set(carries[k], carry(loop, firsts[k]));
    add_scope(inner, mask);
    for (const Value& state : carries) set_next(copy(state), like(state, plan_.next_of(state)));
    Values sources;
    for (const Value& y : projections) sources.push(like(y, y.input(1)));
    const V end = close_loop(loop);
    for (int k = 0; k < projections.size(); ++k) {
      const V y = projections[k];
      if (y.template is<Final>()) set(y, final_of(end, sources[k]));
      else set(y, plan_.varies(y) ? items_first(history_of(end, sources[k])) : history_of(end, sources[k]));
    }
  }

  // Swaps the first two axes.
  static constexpr V items_first(V x) {
    std::int64_t digits = 1;
    for (std::int64_t k = 2; k < x.rank(); ++k) digits |= k << 4 * k;
    return permute(x, digits);
  }

  // ---- Rules

  constexpr V shared(V x) const {
    const Values inputs = copies(x.inputs());
    if (x.template is<Take<Slice>>()) return take<Slice>(V(inputs[0]), inputs.from(1), own_shape(x), x.attribute());
    return with_inputs(x, inputs, own_shape(x));
  }

  constexpr V items(V x) const {
    Values starts = copies(x.inputs().from(1));
    starts[0] = integer(builder_, 0);
    const V table = copy(x.input(0));
    const Values shape = batch_shape(x);
    if (x.attribute() == 1 && has_shape(table, shape)) return table;
    return take<Slice>(table, starts, shape, x.attribute() - 1);
  }

  constexpr V elementwise(V x, V mask) const {
    const Values shape = batch_shape(x);
    Values inputs = x.inputs();
    for (Value& input : inputs) {
      input = operand(input, shape);
      // No integer op throws on ones.
      if (mask && BatchPlan<V>::may_throw(x) && !is_differentiable(input.type()))
        input = where(across(mask, shape), input, is_integer(input.type()) ? 1 : 0);
    }
    V array;
    for (const Value& input : inputs)
      if (input.rank() > 0) array = input;
    // These would read only the first lane of a divisor.
    if (x.template is<DivideBy>() && inputs[1].rank() > 0) return map<Div>(V(inputs[0]), V(inputs[1]));
    if (x.has(trait::check) && (!array || array.template is<Fill>())) {  // It must not run if there are no items.
      return builder_->add(x.step().op, x.type(), inputs.begin(), inputs.size(), shape.begin(), shape.size(), 0);
    }
    if (!array) return with_inputs(x, inputs, {});
    return map_arrays(x.step().op, x.type(), inputs.begin(), inputs.size(), array);
  }

  constexpr V list(V x) const {
    Values columns = x.inputs();
    bool batched = false;
    for (const Value& one : columns) batched = batched || is_batched(one);
    if (!batched) return shared(x);
    for (Value& one : columns) one = whole(one);
    const Values shape = batch_shape(x);
    if (const V view = as_view_of_batch(columns, shape)) return view;
    return from_columns(V(columns[0]), columns, shape);
  }

  // If these are all the columns of one batch, in order or transposed, that batch.
  constexpr V as_view_of_batch(const Values& columns, Values shape) const {
    if (!columns[0].is<Take<Slice>>()) return {};
    const V batch = columns[0].input(0);
    Index size = 1;
    for (const Value& n : batch.shape().from(1)) size *= n.is_constant() && n.attribute() <= 64 ? n.attribute() : 0;
    if (batch.rank() < 2 || size != columns.size()) return {};
    const int cols = int(shape.back().attribute());
    const int rows = columns.size() / cols;
    bool in_order = true;
    bool flipped = shape.size() == 3;
    for (int k = 0; k < columns.size() && (in_order || flipped); ++k) {
      in_order = in_order && columns[k] == column_of(batch, k);
      flipped = flipped && columns[k] == column_of(batch, k % cols * rows + k / cols);
    }
    if (in_order) return reshape_unchecked(batch, shape);
    return flipped ? transposed(V(reshape_unchecked(batch, {shape[0], shape[2], shape[1]}))) : Value{};
  }

  constexpr V checked_start(V x, V mask) const {
    Values inputs = copies(x.inputs());
    if (is_known_within(inputs[0], inputs[1], inputs[2])) return inputs[0];
    if (!plan_.varies(x) && (plan_.needs_items || plan_.has_items())) return shared(x);
    const V always = constant_bits(builder_, Type::boolean, 1);
    inputs.push(mask ? mask : plan_.varies(x) ? always : greater(count_, 0));
    if (!plan_.varies(x)) return add_step<WithinEach>(builder_, Type::i64, inputs, {}, x.attribute());
    return add_step<WithinEach>(builder_, Type::i64, inputs, {count_}, x.attribute());
  }

  constexpr V checked_ids(V x, V mask) const {
    const V end = copy(x.input(1));
    Values columns(column_count(x));
    for (int k = 0; k < columns.size(); ++k) {
      const V ids = column_of(whole(x.input(0)), k);
      columns[k] = mask ? add_step<WithinEach>(Type::i64, {ids, integer(builder_, 1), end, mask}, {count_})
                        : CheckedIds::of(ids, end, Role(x.attribute()));
    }
    return from_columns(V(columns[0]), columns, batch_shape(x));
  }

  // x is a slice or a gather. Each of its elements is read on its own.
  constexpr V window(V x, V mask) const {
    const bool gathers = x.template is<Gather>();
    const V table = copy(x.input(0));
    const int first = int(is_batched(x.input(0)));
    Values position(table.rank());
    bool batched = first > 0 || gathers;
    bool certain = !gathers;
    for (int axis = first; axis < table.rank(); ++axis) {
      V start = gathers ? integer(builder_, 0) : copy(x.input(1 + axis - first));
      // What computed this position has seen stand-ins.
      if (mask && !gathers && plan_.varies(x.input(1 + axis - first)) &&
          !x.input(1 + axis - first).template is<Within>())
        start = where(mask, start, -1);
      position[axis] = start;
      batched = batched || start.rank() > 0;
      certain = certain && start.rank() == 0 && (start.is_constant() || !plan_.varies(x.input(1 + axis - first))) &&
                !start.template is<WithinEach>() && !start.equals(-1);
    }
    if (certain) return first > 0 ? lifted(x) : shared(x);
    if (first > 0) position[0] = iota(count_, Type::i64);

    const Values shape = own_shape(x);
    Values parts(column_count(x));
    for (int k = 0; k < parts.size(); ++k) {
      const List<Index> index = index_in(shape, k);
      std::int64_t offsets = 0;
      for (int axis = 0, own = 0; axis < x.input(0).rank(); ++axis) {
        if (gathers && axis == x.attribute()) position[first + axis] = column_of(whole(x.input(1)), int(index[own++]));
        else if (gathers || (x.attribute() >> axis & 1) == 0) offsets |= AxisOffsets::code(first + axis, index[own++]);
      }
      parts[k] = batched ? ReadAt<true>::of(table, position, {count_}, offsets)
                         : ReadAt<false>::of(table, position, {}, offsets);
    }
    return batched ? from_columns(V(parts[0]), parts, batch_shape(x)) : from_elements(V(parts[0]), parts, shape);
  }

  constexpr V rows(V x) const {
    Values starts = copies(x.inputs().from(1));
    const V ids = as_column(starts[0]);
    const V table = copy(x.input(0));
    Values shape = batch_shape(x);
    starts[0] = integer(builder_, 0), shape[0] = table.extent(0);
    return gather_slices(V(has_shape(table, shape) ? table : take<Slice>(table, starts, shape, x.attribute() - 1)),
                         ids);
  }

  constexpr V lifted(V x) const {
    const Values shape = batch_shape(x);
    const std::int64_t code = x.attribute();
    const V first = whole(x.input(0));
    if (x.template is<Fill>()) return broadcast(first, shape, all_axes(shape.size()) - 1);
    if (x.template is<Broadcast>()) return broadcast(first, shape, code << 1);
    if (x.template is<Reshape>()) return reshape_unchecked(first, shape);
    if (x.template is<Permute>()) return permute(first, (code + (0x11111111111111 & all_axes(4 * x.rank()))) << 4);
    if (x.template is<Take<Slice>>()) return part_of(x, first);

    Values inputs{first};
    if (is_one_of<Put<Slice>, Overwrite<Slice>>(x)) {
      Values starts{integer(builder_, 0)};
      starts.append(copies(x.inputs().from(2)));
      inputs.push(whole(x.input(1))), inputs.append(starts);
      return builder_->add(x.step().op, x.type(), inputs.begin(), inputs.size(), shape.begin(), shape.size(),
                           code << 1);
    }
    const bool has_ids = is_one_of<Gather, ScatterAdd>(x);
    for (int k = 1; k < x.step().count; ++k)
      inputs.push(has_ids && k + 1 == x.step().count ? copy(x.input(k)) : whole(x.input(k)));
    const std::int64_t attribute = x.has(kind::reduction) || is_one_of<Norm, Flip>(x) ? code << 1
                                   : has_ids || x.template is<Recurrence>()           ? code + 1
                                   : x.template is<Apex>()                            ? code & Apex::masked
                                                                                      : code;
    return builder_->add(x.step().op, x.type(), inputs.begin(), inputs.size(), shape.begin(), shape.size(), attribute);
  }

  constexpr V norm(V x) const {
    const V squares = whole(x.input(1));
    if (is_small(squares)) return lifted(x);
    Values columns(column_count(x.input(0)));
    for (int k = 0; k < columns.size(); ++k) columns[k] = column_of(whole(x.input(0)), k);
    return ColumnNorm::of(columns, squares);
  }

  constexpr V part_of(V x, V batch) const {
    Values starts{integer(builder_, 0)};
    starts.append(copies(x.inputs().from(1)));
    bool listed = x.rank() == 0 && batch.template is<Columns>();
    Index k = 0;
    for (int axis = 1; listed && axis < starts.size(); ++axis) {
      listed = starts[axis].is_constant();
      k = k * batch.extent(axis).attribute() + starts[axis].attribute();
    }
    return listed ? batch.input(int(k)) : take<Slice>(batch, starts, batch_shape(x), x.attribute() << 1);
  }

  // A shared matrix times each item's vector is one matrix product.
  constexpr V product(V x) const {
    const bool general = x.template is<BatchProduct>();
    const bool guarded = (x.attribute() & (general ? matrix_flag::guarded : 1)) != 0;
    const bool negated = general && (x.attribute() & matrix_flag::negated) != 0;
    const bool flipped = x.template is<VecMat>();
    const V left = x.input(flipped ? 1 : 0);
    const V right = x.input(flipped ? 0 : 1);
    const V a = V(flipped ? transposed(copy(left)) : copy(left)).with_mask(guarded);
    const V depth = own_shape(right)[0];
    if (!is_batched(left) && (right.rank() == 1 || right.extent(1).equals(1))) {
      const V y = matmul(V(reshape_unchecked(whole(right), {count_, depth})), transposed(a));
      return reshape_unchecked(negated ? -y : y, batch_shape(x));
    }
    const V b = right.rank() == 2 ? (is_batched(left) ? copy(right) : whole(right))
                                  : reshape_unchecked(whole(right), {count_, depth, integer(builder_, 1)});
    return reshape_unchecked(V(batch_product(a, b, {count_}, negated)), batch_shape(x));
  }

  // The batched kernels take one matrix in each lane, and pivot where that is doubtful.
  constexpr V factored(V x, V mask) const {
    const bool solves = is_solve(x);
    const V square = x.input(x.template is<Cofactors>() ? 1 : 0);
    const bool guards = mask && BatchPlan<V>::may_throw(x);
    const bool is_shared = solves && !guards && !is_batched(square) && !is_batched(x.input(2));
    V a = is_shared ? copy(square) : whole(square);
    if (guards) {
      const V one = fill(V(constant(a, 1)), {a.extent(1)});
      a = where(across(mask, a.shape()), a, broadcast(V(diagonal_matrix(one)), a.shape(), 1));
    }
    if (x.template is<LuFactors>()) return lu_factors(a);
    if (is_one_of<Determinant, LogDeterminant>(x) && x.input(1) == square && is_transpose(a)) a = a.input(0);

    Values inputs = x.inputs();
    for (int k = 0; k < inputs.size(); ++k) {
      const V input = inputs[k];
      inputs[k] = input == square && !(solves && k == 1)                      ? a
                  : input.template is<LuFactors>()                            ? lu_factors(a)
                  : !is_differentiable(input.type()) || (is_shared && k == 2) ? copy(input)
                                                                              : whole(input);
    }
    if (x.has(trait::multiple)) return with_inputs(x, inputs, {});
    if (x.template is<Determinant>()) return determinants(x, inputs);
    if (!is_shared || !x.extent(1).equals(1) || order_bits(a) != 0) return with_inputs(x, inputs, batch_shape(x));
    const V sides = transposed(V(reshape_unchecked(V(inputs[1]), {count_, a.extent(0)})));
    inputs[1] = sides;
    return reshape_unchecked(V(transposed(V(with_inputs(x, inputs, sides.shape())))), batch_shape(x));
  }

  // Cofactors up to order 3 need no pivoting. So the derivatives are those of the expansion, which fuse.
  constexpr V determinants(V x, const Values& inputs) const {
    const V a = inputs[0];
    const std::int64_t order = x.attribute() & matrix_flag::order;
    if (!a.template is<Columns>() || (order != 2 && order != 3)) return with_inputs(x, inputs, {count_});
    const auto minor = [a](int p, int q, int r, int s) {
      return V(a.input(p)) * a.input(s) - V(a.input(q)) * a.input(r);
    };
    const V expansion = order == 2 ? minor(0, 1, 2, 3)
                                   : V(a.input(0)) * minor(4, 5, 7, 8) + V(a.input(1)) * minor(5, 3, 8, 6) +
                                         V(a.input(2)) * minor(3, 4, 6, 7);
    const V held = stop_gradient(a);
    return surrogate(V(with_inputs(x, {held, held}, {count_})), expansion);
  }

  const BatchPlan<V>& plan_;
  Builder* builder_;
  V loop_;
  V count_;
  Values copies_;
};

// The stacked `outputs` of an open loop without state. The loop has then been left and is never closed, so it is
// pruned. If there is an obstacle, this gives nothing, and the loop stays open.
template <Handle V>
constexpr Values batched(V loop, const Values& outputs, Items items = Items::any) {
  Builder* builder = loop.builder;
  if (outputs.empty() || builder->mistake != Mistake::none || builder->full()) return {};
  const BatchPlan<V> plan(loop, outputs, items);
  if (plan.obstacle != Obstacle::none) {
    if (items == Items::few) return {};
    const char* label = std::exchange(builder->label, plan.culprit);
    add_step<StaysScalar>(builder, Type::none, {}, {}, int(plan.obstacle));
    builder->label = label;
    return {};
  }
  leave(loop);
  const V count = plan.count();
  if (!plan.needs_items || plan.has_items()) return Batch<V>(loop, plan).run(outputs);

  Choice<V> choice(greater(count, 0));
  List<Values> shapes(outputs.size());
  for (int k = 0; k < outputs.size(); ++k) shapes[k].push(count), shapes[k].append(outer_shape(outputs[k], loop));
  for (const bool has_items : {true, false}) {
    const Value branch = enter<Branch>(count, {});
    Values stacked;
    if (has_items) stacked = Batch<V>(loop, plan).run(outputs);
    for (int k = 0; k < outputs.size() && !has_items; ++k) stacked.push(zeros(V(outputs[k]), shapes[k]));
    choice.add(branch, stacked);
    leave(branch);
  }
  choice.close();
  Values merged;
  for (int k = 0; k < outputs.size(); ++k) merged.push(choice.merged(k, shapes[k]));
  return merged;
}

}  // namespace pullback::detail
