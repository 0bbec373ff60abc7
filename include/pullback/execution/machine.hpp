// The state of one call: a cell for each scalar, a view for each array, and the memory behind the views. `Source` gives
// the constants `program` and `plan`. actions.hpp runs the plan on it.
#pragma once

#include "pullback/execution/context.hpp"
#include "pullback/execution/out_of_line.hpp"
#include "pullback/execution/registers.hpp"
#include "pullback/kernels/strided.hpp"
#include "pullback/passes/plan.hpp"

namespace pullback::detail {

template <int k, class ViewType>
struct ArrayCell {
  ViewType view;
};
template <int k, class ViewType>
PULLBACK_INLINE constexpr ViewType& array_cell(ArrayCell<k, ViewType>& cells) {
  return cells.view;
}

template <class Source, int id>
using ViewOf = View<Native<Source::program.steps[id].type>, Source::program.steps[id].rank>;

template <class Source, class Cells = UpTo<Source::plan.totals.arrays>>
struct ArrayCells;
template <class Source, int... k>
struct ArrayCells<Source, std::integer_sequence<int, k...>> : ArrayCell<k, ViewOf<Source, Source::plan.arrays[k]>>... {
};

// Gives y a buffer of the workspace. If `offered`, y may already show an output of the caller's, which serves if it
// lies in that order.
template <bool offered>
struct Allocation {
  template <class T, int Rank>
  PULLBACK_INLINE static constexpr void run(View<T, Rank>& y, Order order, Memory& memory, int slot, const char* label,
                                            std::same_as<Index> auto... extent) {
    if (offered && y.data != nullptr && y.is_dense(order)) return;
    // Field by field, since reading a view whole just after writing its parts would stall.
    int axis = 0;
    ((y.extent[axis++] = extent), ...);
    y.data = memory.buffer<T>(slot, memory.checked_size(View<T, Rank>{nullptr, {extent...}, {}}, label), label);
    y.make_dense(order);
  }
};

// The order of the output that y shows, if it shows one.
struct OfferedOrder {
  PULLBACK_INLINE static constexpr Order run(const auto& y, Order otherwise) {
    return y.data != nullptr ? y.order() : otherwise;
  }
};

// `may_be_constant` is false where the arguments rule out a constant expression, which spares compiling for one.
template <class PlannedProgram, bool may_be_constant>
class Machine {
 public:
  using Source = PlannedProgram;
  static constexpr const auto& program = Source::program;
  static constexpr const auto& plan = Source::plan;
  static constexpr bool literal = may_be_constant;

  // Apart from the machine, so that pointers into it do not keep the machine's scalars out of registers.
  struct alignas(plan.totals.by_lines ? cache_line : alignof(double)) Stack
      : Banks<Scalars, counts_from(plan.totals.fixed)> {};

  template <int id>
  using Definition = DefinitionOf<program.steps[id].op->id>;
  template <int id>
  static constexpr const char* label = program.steps[id].label;
  // A job, as it runs for step `id`.
  template <int id, class Job>
  using For = CalledIf<plan.places[program.steps[id].scope].out_of_line, Job>;
  static constexpr int input(int id, int k) { return plan.places[program.input(id, k)].leader; }

  Memory& memory;
  Stack& stack;
  Banks<Scalars, rounded_counts(plan.totals.scalars)> scalars;
  ArrayCells<Source> arrays;

  PULLBACK_INLINE constexpr Machine(Memory& call_memory, Stack& call_stack) : memory(call_memory), stack(call_stack) {
    for (int slot = 0; slot < plan.totals.slot_count; ++slot) buffer_of_[slot] = slot;
  }
  // A copy for another thread, which reads the same arrays and has memory of its own for new ones.
  Machine(const Machine& other, Memory& own_memory, Stack& own_stack) : Machine(own_memory, own_stack) {
    scalars = other.scalars, arrays = other.arrays;
  }

  // A step's scalar or view, to set.
  template <int id>
  PULLBACK_INLINE constexpr auto& result() {
    constexpr int k = plan.places[id].cell;
    if constexpr (program.steps[id].rank == 0) return cell<program.steps[id].type>(scalars, k);
    else return static_cast<ArrayCell<k, ViewOf<Source, id>>&>(arrays).view;
  }

  // The same to read: a scalar by value, and a view by reference.
  template <int id>
  PULLBACK_INLINE constexpr decltype(auto) get() {
    constexpr Step step = program.steps[id];
    constexpr int k = plan.places[id].cell;
    if constexpr (step.has(kind::constant)) return constant_value<Native<step.type>>(step.attribute);
    else if constexpr (step.rank == 0) return Native<step.type>(cell<step.type>(scalars, k));
    else return (static_cast<const ArrayCell<k, ViewOf<Source, id>>&>(arrays).view);
  }

  // A view with a step's extents and no data.
  template <int id>
  PULLBACK_INLINE constexpr auto shape() {
    return shape<id>(UpTo<program.steps[id].rank>{});
  }

  template <int id>
  PULLBACK_INLINE constexpr auto context() {
    constexpr int first_free = plan.totals.slot_count;
    return Context<program.steps[id].attribute>{{&memory, label<id>, first_free}};
  }

  // The inputs of a step without those in the bit set `skipped`, which is 0b1, 0b10 or 0b11, as a sequence of steps.
  template <int id, int skipped, int... k>
  static auto inputs_but(std::integer_sequence<int, k...>)
      -> std::integer_sequence<int, input(id, skipped == 0b10 ? k + int(k > 0) : k + (skipped + 1) / 2)...>;
  template <int id, int skipped = 0>
  using Inputs = decltype(inputs_but<id, skipped>(UpTo<program.steps[id].count - std::popcount(unsigned(skipped))>{}));

  // `Job::run(first..., values...)`, for step `id` and the values of the steps x.
  template <int id, class Job, int... x, class... First>
  PULLBACK_INLINE constexpr auto call(std::integer_sequence<int, x...> /*steps*/, First&&... first) {
    return For<id, Job>::run(first..., get<x>()...);
  }

  // Gives a step dense memory: the caller's own, if it has offered some in that order.
  template <int id>
  PULLBACK_INLINE constexpr auto& allocate(Order order) {
    return allocate<id>(order, UpTo<program.steps[id].rank>{});
  }

  template <int id, class T = Native<program.steps[id].type>>
  PULLBACK_INLINE constexpr T* buffer(Index count, const T* old = nullptr, Index kept = 0) {
    constexpr int slot = plan.places[id].slot;
    return memory.buffer<T>(buffer_of_[slot], count, label<id>, old, kept);
  }

  template <int id>
  PULLBACK_INLINE constexpr auto* fixed_memory() {
    constexpr Type type = program.steps[id].type;
    constexpr int offset = plan.places[id].fixed;
    if constexpr (plan.totals.fixed[int(type)] == 0) return static_cast<Native<type>*>(nullptr);
    else return &cell<type>(stack, offset);
  }

  template <int id>
  PULLBACK_INLINE constexpr Order offered_order(Order otherwise) {
    if constexpr (plan.places[id].output >= 0) return For<id, OfferedOrder>::run(get<id>(), otherwise);
    else return otherwise;
  }

  // Makes `to` a copy of `from` that may be written to, or hands over from's memory if `move`. Memory on the stack is
  // shared only if `may_share`, since a loop's next iteration writes to it again.
  template <int from, int to, bool move, bool may_share = true>
  PULLBACK_INLINE constexpr void transfer() {
    constexpr Placement source = plan.places[from];
    constexpr Placement target = plan.places[to];
    if constexpr (program.steps[to].rank == 0) {
      result<to>() = get<from>();
    } else if constexpr (move && (target.output < 0 || target.inherits) && source.slot >= 0 && target.slot >= 0) {
      constexpr int a = source.slot;
      constexpr int b = target.slot;
      std::swap(buffer_of_[a], buffer_of_[b]);
      result<to>() = get<from>();
    } else if constexpr (move && may_share && (target.output < 0 || target.inherits) && source.fixed >= 0 &&
                         target.fixed >= 0) {
      result<to>() = get<from>();
    } else {
      const auto& x = get<from>();
      const auto& y = allocate<to>(offered_order<to>(x.order()));
      copy_sized<program.static_size(to)>(y, x);
    }
  }

  // The same for operand k of a step, which is moved if nothing reads it later.
  template <int id, int k, bool may_share = true>
  PULLBACK_INLINE constexpr void take() {
    constexpr bool move = program.steps[id].rank > 0 && is_movable(program, plan.places, id, k, program.size);
    transfer<input(id, k), id, move, may_share>();
  }

 private:
  // The product of a step's fixed extents from axis `first` up to `last`.
  static consteval Index fixed_stride(int id, int first, int last) {
    Index stride = program.static_size(id) == 0 ? 0 : 1;
    for (int axis = first; axis < last; ++axis) stride *= program.steps[program.extent(id, axis)].attribute;
    return stride;
  }

  template <int id, int... axis>
  PULLBACK_INLINE constexpr auto shape(std::integer_sequence<int, axis...> /*axes*/) {
    return ViewOf<Source, id>{nullptr, {get<program.extent(id, axis)>()...}, {}};
  }

  template <int id, int... axis>
  PULLBACK_INLINE constexpr auto& allocate(Order order, std::integer_sequence<int, axis...> /*axes*/) {
    constexpr Placement place = plan.places[id];
    auto& y = result<id>();
    if constexpr (place.fixed < 0) {
      For<id, Allocation<(place.output >= 0)>>::run(y, order, memory, buffer_of_[place.slot], +label<id>,
                                                    get<program.extent(id, axis)>()...);
    } else if (place.output < 0 || y.data == nullptr || !y.is_dense(order)) {
      y = {fixed_memory<id>(),
           {get<program.extent(id, axis)>()...},
           {(order == Order::row_major ? fixed_stride(id, axis + 1, sizeof...(axis)) : fixed_stride(id, 0, axis))...}};
    }
    return y;
  }

  int buffer_of_[unsigned(plan.totals.slot_count + 1)];  // Moving an array swaps two of these.
};

}  // namespace pullback::detail
