// The derivatives of the extremes of a large matrix's rows or columns. Only the winning entries count, so the steps
// that made the matrix are written once more for those entries alone, and the sweeps go through that copy.
#pragma once

#include "pullback/kernels/winners.hpp"
#include "pullback/ops/indexed/gather.hpp"
#include "pullback/ops/indexed/items.hpp"
#include "pullback/scopes/switch.hpp"

namespace pullback::detail {

struct MatMul;

struct CountWinners : KernelOp<trait::multiple | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "count_winners";
  static constexpr void run(auto& /*context*/, auto... operand) { count_winners(operand...); }
};

struct ListWinners : KernelOp<trait::multiple | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "list_winners";
  static constexpr void run(auto& /*context*/, auto... operand) { list_winners(operand...); }
};

// Reads matrices at a list of positions, through the element-wise steps, broadcasts and products that made them.
template <Handle V>
class EntriesAt {
 public:
  constexpr EntriesAt(V rows, V columns) : at_{rows, columns} {}

  constexpr V of(V x, bool flipped) {  // NOLINT(misc-no-recursion)
    if (x.rank() == 0) return x;
    for (int k = 0; k < known_.size(); ++k)
      if (known_[k].matrix == x && known_[k].flipped == flipped) return known_[k].entries;
    const V entries = ++steps_ > most_steps ? read(x, flipped) : followed(x, flipped);
    known_.push({x, flipped, entries});
    return entries;
  }

 private:
  static constexpr int most_steps = 32;
  struct Known {
    Value matrix;
    bool flipped;
    Value entries;
  };

  constexpr V along(int axis, bool flipped) const { return at_[flipped ? 1 - axis : axis]; }
  constexpr V read(V x, bool flipped) const {
    return ReadAt<true>::of(x, {along(0, flipped), along(1, flipped)}, at_[0].shape(), 0);
  }

  constexpr V followed(V x, bool flipped) {  // NOLINT(misc-no-recursion)
    if (x.template is<Permute>()) return of(x.input(0), !flipped);
    if (x.template is<Broadcast>() && x.input(0).rank() == 1) {
      const int axis = x.attribute() == 1 ? 1 : 0;
      if (x.input(0).extent(0) == x.extent(axis)) return gather_slices(V(x.input(0)), along(axis, flipped));
    }
    // A guarded or triangular product has more in its attribute than its sizes.
    if (x.template is<MatMul>() && (x.attribute() & ~std::int64_t(0xffffff00)) == 0) return of_product(x, flipped);
    if (!x.has(kind::elementwise) || x.has(trait::check)) return read(x, flipped);
    Values inputs = x.inputs();
    for (Value& input : inputs) input = of(input, flipped);
    const char* label = std::exchange(x.builder->label, x.step().label);
    const V entries = map_arrays(x.step().op, x.type(), inputs.begin(), inputs.size(), at_[0]);
    x.builder->label = label;
    return entries;
  }

  // A row times a column for each entry, unless ties have made them so many that the whole product is faster.
  constexpr V of_product(V x, bool flipped) const {
    const V a = x.input(0);
    const V b = x.input(1);
    Choice<V> choice(less(V(at_[0].extent(0)) * 16, V(size_of(x))));
    for (const bool few : {true, false}) {
      const Value branch = enter<Branch>(x, {});
      // Under another name, the factor makes a product of this branch's own.
      const V entries =
          few ? sum(V(gather_slices(a, along(0, flipped))) * V(gather_slices(V(transposed(b)), along(1, flipped))), 2)
              : Value(read(with_inputs(x, {surrogate(a, a), b}, x.shape()), flipped));
      choice.add(branch, {entries});
      leave(branch);
    }
    choice.close();
    return surrogate(V(stop_gradient(read(x, flipped))), choice.merged(0, at_[0].shape()));
  }

  V at_[2];
  List<Known> known_;
  int steps_ = 0;
};

// y, the extremes of x along these axes, with the derivatives of the mean of each one's winners. Their number is data,
// which a loop cannot keep, nor a sparsity pattern follow; and a small matrix is not worth the steps.
template <Handle V>
constexpr Value through_winners(V y, V x, std::int64_t axes) {
  const Builder& builder = *x.builder;
  if (x.rank() != 2 || y.rank() != 1 || !is_differentiable(x.type())) return y;
  if (builder.scope != 0 || builder.patterned || builder.watched || builder.static_size(x.id) != dynamic) return y;
  if (const V length = x.extent(axes == 1 ? 0 : 1); length.is_constant() && length.attribute() <= small_size) return y;

  const V lines = axes == 1 ? transposed(x) : x;
  const V counting = add_step<CountWinners>(Type::none, {lines, y});
  const V counts = add_result(counting, 0, Type::i64, y.shape());
  const V column = add_result(counting, 1, Type::i64, y.shape());
  const V total = sum(counts, 1);
  const V listing = add_step<ListWinners>(Type::none, {column, lines, y});
  const V rows = add_result(listing, 0, Type::i64, {total});
  const V columns = add_result(listing, 1, Type::i64, {total});
  const V winners = EntriesAt<V>(rows, columns).of(x, axes == 1);
  return surrogate(V(stop_gradient(y)), V(sum_by_id(winners, rows, y.extent(0))) / V(converted(counts, x.type())));
}

}  // namespace pullback::detail
