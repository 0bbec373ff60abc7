// The sparse Hessian of a sum of local terms. Each group's steps are copied onto one variable for each number that a
// term reads. One reverse sweep, and a forward sweep for each variable, give a column for each entry of the terms'
// small Hessians, and the fused loop that computes these adds them into the cells of kernels/assembly.hpp.
//
// The selections, applied to the numbers 1, 2, 3, ... in place of the variables, tell where each entry belongs.
#pragma once

#include "pullback/kernels/assembly.hpp"
#include "pullback/passes/audit.hpp"
#include "pullback/scopes/loop_rules.hpp"
#include "pullback/transforms/flat.hpp"
#include "pullback/transforms/local_terms.hpp"
#include "pullback/transforms/summing_loops.hpp"

namespace pullback::detail {

// The program gets the caller's assembly as an integer argument.
template <class Handed>
auto& assembly_at(Handed address) {
  return *std::bit_cast<Assembly<Delayed<int, Handed>>*>(address);
}

// Its result is input 0, the assembly, so that these steps run in order.
struct NoteVariable : CheckOp<trait::serial> {
  static constexpr const char* name = "note_variable";
  static void run(auto& /*context*/, Index& y, auto assembly, Index number, Index partners, auto positions) {
    assembly_at(y = assembly).note(std::size_t(number), std::uint64_t(partners), positions);
  }
};

struct CountCells : CheckOp<trait::serial> {
  static constexpr const char* name = "count_cells";
  static void run(auto& context, Index& y, auto assembly, Index variables, Index order) {
    y = assembly_at(assembly).prepare(std::size_t(variables), order, context.memory->workspace().limits.bytes);
  }
};

// Input 1, with one entry of every term added to its cell. The sums are doubles, whatever the terms are.
struct AddEntry : SinkOp<trait::updates | trait::no_derivative> {
  static constexpr const char* name = "add_entry";
  static constexpr auto long_sums = LongSums::never;
  template <class T>
  static void consume(auto& /*context*/, const Block<1>& block, View<double, 1> y, const T* values, auto assembly,
                      Index entry) {
    add(y.data, assembly_at(assembly).cells_of(entry) + block.start, values, block.count);
  }

 private:
  template <class T>
  [[gnu::noinline]] static void add(double* sums, const int* cells, const T* values, Index count) {
    // There are more entries than streams that a processor follows by itself.
    for (Index i = 0; i < count; i += 16) prefetch(cells, (count + i) * Index(sizeof(int)));
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) sums[cells[i]] += double(values[i]);
  }
};

template <Handle V>
class TermHessians {
 public:
  constexpr TermHessians(const Flat<V>& x, const LocalTerms<V>& terms, V assembly, bool loops)
      : builder_(assembly.builder),
        loops_(loops || builder_->compact),
        terms_(terms),
        assembly_(assembly),
        order_(x.size()),
        positions_(terms.end()) {
    number_variables(x);
  }

  // The sum in each cell.
  constexpr Value run(bool projects) {
    V noted = assembly_;
    int number = 0;
    Values all;
    for (const TermGroup& group : terms_.groups) {
      Values selections;
      Values entries = hessians(group, selections);
      const int count = selections.size();
      Values positions;
      for (const Value& x : selections) positions.push(flat(spread(positions_of(x), group.shape)));
      if (projects) project(entries, positions);
      for (int i = 0; i < count; ++i) {
        Index partners = 0;
        for (int j = i; j < count; ++j)
          if (const Value entry = entries[i * count + j]) partners |= Index(1) << (j - i), all.push(entry);
        noted = add_step<NoteVariable>(Type::i64,
                                       {noted, integer(builder_, number++), integer(builder_, partners), positions[i]});
      }
    }
    const V cells = add_step<CountCells>(Type::i64, {noted, integer(builder_, number), order_});
    V sums = fill(V(constant(builder_, Type::f64, 0)), {cells});
    for (int k = 0; k < all.size(); ++k)
      sums = add_step<AddEntry>(Type::f64, {all[k], sums, assembly_, integer(builder_, k)}, {cells});
    return sums;
  }

 private:
  static constexpr int most_unrolled_steps = 5000;  // GCC's limit on a constant expression comes soon after.

  // A scalar, or one for each item, at every place of that shape.
  static constexpr V spread(V x, const Values& shape) {
    return x.rank() == shape.size() ? x : V(broadcast(x, shape, all_axes(shape.size()) - 1));
  }
  static constexpr V flat(V x) { return x.rank() == 1 ? x : V(reshape_unchecked(x, {size_of(x)})); }

  constexpr void number_variables(const Flat<V>& x) {
    for (int k = 0; k < x.leaves.size(); ++k) {
      const V leaf = x.leaves[k];
      if (!is_differentiable(leaf.type())) continue;
      const V first = V(x.start(k)) + 1;
      const Values shape = leaf.shape();
      V numbers = leaf.rank() == 0 ? first : V(V(iota(V(x.size(k)), Type::i64)) + first);
      if (x.by_column(k)) numbers = transposed(V(reshape_unchecked(numbers, {shape[1], shape[0]})));
      else numbers = reshape_unchecked(numbers, shape);
      const Values steps = variable_steps({leaf});
      for (int i = 0; i < steps.size(); ++i) positions_[steps[i].id] = steps[i] == leaf ? numbers : element(numbers, i);
    }
  }

  constexpr V positions_of(V x) {                  // NOLINT(misc-no-recursion)
    const bool is_old = x.id < positions_.size();  // Otherwise it is a column of a selection.
    if (is_old && !terms_.is_active(x)) return fill(V(integer(builder_, 0)), x.shape());
    if (is_old && positions_[x.id]) return positions_[x.id];
    Values inputs = x.inputs();
    for (Value& input : inputs)
      if (is_differentiable(input.type())) input = positions_of(input);
    const Values shape = x.shape();
    const V y = x.has(kind::elementwise) ? spread(inputs[terms_.is_active(x.input(0)) ? 0 : 1], shape)
                                         : builder_->add(x.step().op, Type::i64, inputs.begin(), inputs.size(),
                                                         shape.begin(), shape.size(), x.attribute());
    return is_old ? positions_[x.id] = y : y;
  }

  // The upper triangle of a square, row by row, with the entries that are zero by structure absent.
  constexpr Values hessians(const TermGroup& group, Values& selections) const {
    Values variables;
    const auto variable_for = [&](V x) {
      if (selections.find(x) < 0) selections.push(x), variables.push(whole_variable(spread(x, group.shape)));
      return variables[selections.find(x)];
    };
    Values copies(positions_.size());
    for (const V x : group.selections) {
      Values columns(LocalTerms<V>::width(x, group));
      const bool splits = x.rank() > group.shape.size();
      for (int k = 0; k < columns.size(); ++k) columns[k] = variable_for(splits ? V(column_of(x, k)) : x);
      copies[x.id] = splits ? from_columns(V(columns[0]), columns, x.shape()) : columns[0];
    }
    for (const V x : group.steps) copies[x.id] = copied(x, copies, group.shape);

    const V y = copies[group.terms.id];
    Reverse reverse(builder_, variables);
    reverse.accumulate(y, fill(V(group.weight), y.shape()));
    reverse.run();
    Values slopes;
    for (const Value& x : variables) slopes.push(reverse.gradient(x));
    const int count = variables.size();
    Values entries(count * count);
    for (int i = 0, steps_per_row = 0; i < count && !builder_->full(); ++i) {
      // The first sweep says little of the others, since it also adds the slopes that they share.
      const int start = builder_->size;
      if (loops_ || (i > 1 && start + steps_per_row * (count - i) > most_unrolled_steps)) {
        loop_over_rows(i, variables, slopes, entries);
        break;
      }
      const V x = variables[i];
      const Forward forward(builder_, {x}, {fill(V(constant(x, 1)), x.shape())}, slopes.from(i), true);
      for (int j = i; j < count; ++j)
        if (const V entry = forward.tangent(slopes[j])) entries[i * count + j] = flat(entry).with_mask(false);
      steps_per_row = builder_->size - start;
    }
    audit_forward(y, variables, slopes);
    return entries;
  }

  // The rows from `first` on, by one sweep in a loop. Its seeds are masked, so an infinite slope spoils no more entries
  // than it does when the sweeps are written out.
  constexpr void loop_over_rows(int first, const Values& variables, const Values& slopes, Values& entries) const {
    const int count = variables.size();
    const V loop = open_loop(V(integer(builder_, count - first)));
    Values seeds;
    for (const V x : variables.from(first)) {
      const V is_seeded = equal(V(counter_of(loop)), seeds.size());
      seeds.push(fill(V(converted(is_seeded, x.type())), x.shape()).with_mask(true));
    }
    const Forward forward(builder_, variables.from(first), seeds, slopes.from(first), true);
    Values columns(count);
    for (int j = first; j < count; ++j)
      if (const V entry = forward.tangent(slopes[j])) columns[j] = flat(entry).with_mask(false);
    const V end = close_loop(loop);
    for (int i = first; i < count; ++i) {
      const Activity active(builder_, {variables[i]}, end_of(slopes));
      for (int j = i; j < count; ++j) {
        if (!columns[j] || !active[slopes[j].id]) continue;
        const V rows = history_of(end, columns[j]);
        entries[i * count + j] =
            take<Slice>(rows, {integer(builder_, i - first), integer(builder_, 0)}, {rows.extent(1)}, 1);
      }
    }
  }

  // A scalar that all terms share has become one for each.
  constexpr V copied(V x, const Values& copies, const Values& each) const {
    builder_->label = x.step().label;
    const bool pointwise = x.has(kind::elementwise | kind::alias) || x.template is<Fill>();
    Values shape = x.shape();
    if (pointwise && x.rank() == 0) shape = each;
    Values inputs = x.inputs();
    for (Value& input : inputs) {
      if (copies[input.id]) input = pointwise ? spread(copies[input.id], shape) : copies[input.id];
      else if (x.has(kind::alias)) input = spread(input, shape);
    }
    if (x.template is<Fill>()) return inputs[0];
    if (x.template is<DivideBy>() && inputs[1].rank() > 0) return map<Div>(V(inputs[0]), V(inputs[1]));
    const V y = with_inputs(x, inputs, shape);
    for (int k = 0; x.has(trait::multiple) && k < builder_->result_count(x.id); ++k)
      add_result(y, k, x.result(k).type(), x.result(k).shape());
    return y;
  }

  // Takes out each negative eigenvalue, which gives the nearest positive semidefinite matrix (Higham, "Computing a
  // nearest symmetric positive semidefinite matrix", 1988). The rows of constants are left out first.
  constexpr void project(Values& entries, const Values& positions) const {
    const int count = positions.size();
    List<int> kept;
    Type type = Type::f32;
    for (int i = 0; i < count; ++i) {
      bool some = false;
      for (int j = 0; j < count; ++j) {
        const Value entry = entries[math::min(i, j) * count + math::max(i, j)];
        if (entry) some = true, type = entry.type() > type ? entry.type() : type;
      }
      if (some) kept.push(i);
    }
    if (kept.empty()) return;
    const V zero = fill(V(constant(builder_, type, 0)), positions[0].shape());
    Values square;
    for (const int i : kept) {
      for (const int j : kept) {
        const V entry = entries[math::min(i, j) * count + math::max(i, j)];
        const V is_free =
            map<And>(V(greater(V(positions[math::min(i, j)]), 0)), V(greater(V(positions[math::max(i, j)]), 0)));
        square.push(entry ? where(is_free, converted(entry, type), 0) : zero);
      }
    }
    const Values shape{zero.extent(0), integer(builder_, kept.size()), integer(builder_, kept.size())};
    const V matrices = from_columns(zero, square, shape);
    const V both = add_step<Eigh>(builder_, Type::none, {matrices});
    const V values = add_result(both, 0, type, shape.slice(0, 2));
    const V vectors = add_result(both, 1, type, shape);
    const V scaled = vectors * V(broadcast(V(where(V(less(values, 0)), values, 0)), shape, 2));
    const V negative = batch_product(scaled, transposed(vectors), shape.slice(0, 1));
    for (int i = 0; i < kept.size(); ++i)
      for (int j = i; j < kept.size(); ++j)
        entries[kept[i] * count + kept[j]] =
            V(square[i * kept.size() + j]) - V(column_of(negative, i * kept.size() + j));
  }

  Builder* builder_;
  bool loops_;  // over all rows of a term's Hessian
  const LocalTerms<V>& terms_;
  V assembly_;
  V order_;
  Values positions_;  // of each selection
};

// Closes a derivative with the sum in each cell. If the function is no such sum, the program has no `CountCells`.
template <std::uint64_t tensors, bool projects, bool loops>
struct Assembling {
  static constexpr const char* name = "sparse_hessian";
  template <Handle V>
  static constexpr Value close(V variables, V result, V assembly) {
    const V y = with_sums_batched(variables.inputs(), V(reshape(result.input(0), {})));
    const LocalTerms<V> terms(variables.inputs(), y);
    // Without an array of terms, the program would grow with the matrix.
    bool pays = projects;
    for (const TermGroup& group : terms.groups) pays = pays || group.terms.rank() > 0;
    if (!terms.found || !pays) return fill(V(constant(result.builder, Type::f64, 0)), {integer(result.builder, 0)});
    return TermHessians<V>({variables.inputs(), tensors}, terms, assembly, loops).run(projects);
  }
};

}  // namespace pullback::detail
