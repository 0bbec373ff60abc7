// The state of one call, and the code that runs a plan on it. `Source` gives the constants `program` and `plan`.
#pragma once

#include "pullback/ops/base/small.hpp"
#include "pullback/program/plan.hpp"
#include "pullback/runtime/context.hpp"
#include "pullback/runtime/fused_loop.hpp"

namespace pullback::detail {

template <int k, class ViewType>
struct ArrayCell {
  ViewType view;
};

template <int k, class ViewType>
PULLBACK_INLINE constexpr ViewType& array_cell(ArrayCell<k, ViewType>& cells) {
  return cells.view;
}

// Gives y a buffer. It is set field by field, since reading a view whole just after writing its parts would stall.
template <class T, int Rank>
PULLBACK_INLINE constexpr void give_buffer(View<T, Rank>& y, const View<T, Rank>& shape, Order order, Memory& memory,
                                           int slot, const char* label) {
  for (int k = 0; k < Rank; ++k) y.extent[k] = shape.extent[k];
  y.data = memory.buffer<T>(slot, memory.checked_size(shape, label), label);
  y.make_dense(order);
}

template <class Source, int id>
using ViewOf = View<Native<Source::program.steps[id].type>, Source::program.steps[id].rank>;

template <class Source, class Cells = UpTo<Source::plan.totals.arrays>>
struct ArrayCells;
template <class Source, int... k>
struct ArrayCells<Source, std::integer_sequence<int, k...>> : ArrayCell<k, ViewOf<Source, Source::plan.arrays[k]>>... {
};

template <class Source, int action>
struct ScalarListing {
  static constexpr Action members = Source::plan.actions[action];
  static constexpr Code<unsigned(members.count)> code{Source::program, Source::plan.places,
                                                      Source::plan.order + members.first};
};

// `may_be_constant` is false where the arguments rule out a constant expression, which spares compiling for one.
template <class Source, bool may_be_constant>
class Machine {
 public:
  static constexpr const Program& program = Source::program;
  static constexpr const auto& plan = Source::plan;
  static constexpr bool literal = may_be_constant;
  // Apart from the machine, so that pointers into it do not keep the machine's scalars out of registers.
  struct alignas(plan.totals.by_lines ? cache_line : alignof(double)) Stack
      : Banks<Scalars, counts_from(plan.totals.fixed)> {};

  template <int id>
  using Definition = DefinitionOf<program.steps[id].op->id>;
  template <int id>
  static constexpr const char* label = program.steps[id].label;
  static constexpr int input(int id, int k) { return plan.places[program.input(id, k)].source; }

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
    constexpr Step step = program.steps[id];
    constexpr int k = plan.places[id].cell;
    if constexpr (step.rank == 0) return cell<step.type>(scalars, k);
    else return array_cell<k>(arrays);
  }

  template <int id>
  PULLBACK_INLINE constexpr auto get() {
    constexpr Step step = program.steps[id];
    if constexpr (step.has(trait::constant)) return constant_value<Native<step.type>>(step.attribute);
    else if constexpr (step.rank == 0) return cell<step.type>(scalars, plan.places[id].cell);
    else return array_cell<plan.places[id].cell>(arrays);
  }

  // A view with a step's extents and no data.
  template <int id>
  PULLBACK_INLINE constexpr auto shape() {
    return [&]<int... axis>(std::integer_sequence<int, axis...>) PULLBACK_INLINE_LAMBDA {
      return ViewOf<Source, id>{nullptr, {get<program.extent(id, axis)>()...}, {}};
    }(UpTo<program.steps[id].rank>{});
  }

  template <int id>
  PULLBACK_INLINE constexpr auto context() {
    constexpr int first_free = plan.totals.slot_count;
    return Context<program.steps[id].attribute>{{&memory, label<id>, first_free}};
  }

  // Calls `call` on a step's inputs, without those in the bit set `skipped`, which is 0b1, 0b10 or 0b11.
  template <int id, int skipped = 0>
  PULLBACK_INLINE constexpr void with_inputs(const auto& call) {
    constexpr int count = program.steps[id].count - std::popcount(unsigned(skipped));
    [&]<int... k>(std::integer_sequence<int, k...>) PULLBACK_INLINE_LAMBDA {
      call(get<input(id, skipped == 0b10 ? k + int(k > 0) : k + std::popcount(unsigned(skipped)))>()...);
    }(UpTo<count>{});
  }

  // Gives a step dense memory: the caller's own, if it has offered some in that order.
  template <int id>
  PULLBACK_INLINE constexpr auto& allocate(Order order) {
    constexpr Placement place = plan.places[id];
    auto& y = result<id>();
    if (place.output >= 0 && y.data != nullptr && y.is_dense(order)) return y;
    if constexpr (place.fixed < 0) {
      give_buffer(y, shape<id>(), order, memory, buffer_of_[place.slot], label<id>);
    } else {
      y = shape<id>();
      y.data = fixed_memory<id>();
      y.make_dense(order);
    }
    return y;
  }

  template <int id, class T = Native<program.steps[id].type>>
  PULLBACK_INLINE constexpr T* buffer(Index count, const T* old = nullptr, Index kept = 0) {
    constexpr int slot = plan.places[id].slot;
    return memory.buffer<T>(buffer_of_[slot], count, label<id>, old, kept);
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
      const auto x = get<from>();
      const auto y = allocate<to>(offered_order<to>(x.order()));
      copy_array(y, x);
    }
  }

  // The same for operand k of a step, which is moved if nothing reads it later.
  template <int id, int k, bool may_share = true>
  PULLBACK_INLINE constexpr void take() {
    constexpr bool move = program.steps[id].rank > 0 && is_movable(program, plan.places, id, k);
    transfer<input(id, k), id, move, may_share>();
  }

  template <int id>
  PULLBACK_INLINE constexpr void begin_sink([[maybe_unused]] Order loop_order) {
    if constexpr (requires { Definition<id>::indexed; }) {
      // A filled base has no order of its own to keep.
      if constexpr (program.steps[input(id, 1)].op->id == hash_of<Fill>())
        return copy_array(allocate<id>(offered_order<id>(loop_order)), get<input(id, 1)>());
    }
    prepare_result<id, id>();
    if constexpr (!program.has(id, trait::updates)) {
      auto step_context = context<id>();
      Definition<id>::begin(step_context, result<id>());
    }
  }

  template <int first, int last>
  PULLBACK_INLINE constexpr void run_actions() {
    [&]<int... k>(std::integer_sequence<int, k...>) PULLBACK_INLINE_LAMBDA {
      [[maybe_unused]] const char done[] = {0, (run_action<first + k>(), char{})...};
    }(UpTo<last - first>{});
  }

  template <int scope>
  PULLBACK_INLINE constexpr void run_scope() {
    run_actions<plan.places[scope].first_action, plan.places[scope].first_action + plan.places[scope].action_count>();
  }

 private:
  template <int id>
  PULLBACK_INLINE constexpr auto* fixed_memory() {
    constexpr Type type = program.steps[id].type;
    constexpr int offset = plan.places[id].fixed;
    if constexpr (plan.totals.fixed[int(type)] == 0) return static_cast<Native<type>*>(nullptr);
    else return &cell<type>(stack, offset);
  }

  template <int id>
  PULLBACK_INLINE constexpr Order offered_order(Order otherwise) {
    if constexpr (plan.places[id].output >= 0) return result<id>().data != nullptr ? result<id>().order() : otherwise;
    else return otherwise;
  }

  template <int action>
  PULLBACK_INLINE constexpr void run_action() {
    constexpr Action members = plan.actions[action];
    constexpr int id = plan.order[members.first];
    if constexpr (members.sort == Action::scalars)
      execute_all<ScalarListing<Source, action>>(scalars, UpTo<ScalarListing<Source, action>::code.count>{});
    else if constexpr (members.sort == Action::loop) run_loop<FusedLoop<Machine, action>>();
    else if constexpr (program.has(id, trait::closes)) Definition<id>::template execute<id>(*this);
    else if constexpr (program.has(id, trait::view)) run_view<id>();
    else run_single<id>(UpTo<result_count(id)>{});
  }

  template <class Loop>
  PULLBACK_INLINE constexpr void run_loop() {
    if constexpr (literal) {
      if (std::is_constant_evaluated()) return Loop::template run<1>(*this);
    }
    Loop::template run<Loop::best_width()>(*this);
  }

  template <int id>
  PULLBACK_INLINE constexpr void run_view() {
    using D = Definition<id>;
    constexpr int viewed = input(id, 0);
    auto step_context = context<id>();
    if constexpr (program.steps[viewed].rank == 0) {
      *fixed_memory<id>() = get<viewed>();
      result<id>() = D::view(step_context, shape<id>(), as_view(*fixed_memory<id>()));
    } else {
      with_inputs<id>([&](const auto&... x) PULLBACK_INLINE_LAMBDA {
        if constexpr (program.has(id, trait::may_copy)) {
          if (!D::can_view(x...)) return D::run(step_context, allocate<id>(Order::row_major), x...);
        }
        if constexpr (program.steps[id].rank == 0) result<id>() = *D::view(step_context, shape<id>(), x...).data;
        else result<id>() = D::view(step_context, shape<id>(), x...);
      });
    }
  }

  static constexpr int result_count(int id) {
    if (!program.has(id, trait::multiple)) return 1;
    int count = 0;
    while (id + count + 1 < program.size && program.has(id + count + 1, trait::result) &&
           program.input(id + count + 1, 0) == id)
      ++count;
    return count;
  }

  // Gives memory to `y`, a result of step `id`: row-major, unless the op asks for another order or takes any.
  template <int id, int y>
  PULLBACK_INLINE constexpr void prepare_result() {
    using D = Definition<id>;
    if constexpr (program.has(id, trait::updates)) {
      take<id, 1>();
    } else if constexpr (program.steps[y].rank > 0) {
      Order order = Order::row_major;
      if constexpr (requires { D::any_order; } || requires { D::chooses_order; })
        with_inputs<id, program.has(id, trait::sink) ? 1 : 0>([&](const auto&... x)
                                                                  PULLBACK_INLINE_LAMBDA { order = D::order(x...); });
      if constexpr (requires { D::any_order; }) order = offered_order<y>(order);
      allocate<y>(order);
    }
  }

  template <int id, int... k>
  PULLBACK_INLINE constexpr void run_single(std::integer_sequence<int, k...> /*results*/) {
    constexpr int first = program.has(id, trait::multiple) ? id + 1 : id;
    (prepare_result<id, first + k>(), ...);
    auto step_context = context<id>();
    with_inputs<id, program.has(id, trait::updates) ? 0b10 : 0>([&](const auto&... x) PULLBACK_INLINE_LAMBDA {
      Definition<id>::run(step_context, result<first + k>()..., x...);
    });
  }

  int buffer_of_[unsigned(plan.totals.slot_count + 1)];  // Moving an array swaps two of these.
};

}  // namespace pullback::detail
