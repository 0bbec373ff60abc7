// A loop, as steps, and how it runs. Its derivatives are in loop_rules.hpp.
#pragma once

#include "pullback/kernels/checkpoints.hpp"
#include "pullback/scopes/independent.hpp"
#include "pullback/scopes/scope.hpp"

namespace pullback::detail {

// Input 0 is the most iterations. Input 1, if there, is how many states the backward pass may keep.
struct Loop : OpenerOp<kind::loop> {
  static constexpr const char* name = "loop";
  static constexpr std::int64_t only_sums = 1;  // The attribute, if the body only adds to its carries.
};
struct Counter : GivenOp<trait::pinned | trait::no_derivative> {
  static constexpr const char* name = "counter";
};
// Starts as input 1.
struct Carry : GivenOp<trait::pinned | trait::unique> {
  static constexpr const char* name = "carry";
  // The loop's rule does it.
  static constexpr auto pull(auto /*g*/, auto /*y*/, const auto& /*in*/) { return Cotangents{}; }
};
// What a carry becomes for the next iteration.
struct Next : GivenOp<trait::pinned | trait::unique | kind::back_edge> {
  static constexpr const char* name = "next";
};

// Projections: a carry's last value, the number of iterations, and a value from every iteration, stacked.
struct Final : ResultOp<trait::reads_between_iterations> {
  static constexpr const char* name = "final";
};
struct Trips : ResultOp<> {
  static constexpr const char* name = "trips";
};
struct History : ResultOp<> {
  static constexpr const char* name = "history";
};
// With a budget: a carry's value at some iterations, those iterations, and the index of the last.
struct Snapshots : ResultOp<trait::reads_between_iterations> {
  static constexpr const char* name = "snapshots";
};
struct SnapshotPositions : ResultOp<> {
  static constexpr const char* name = "snapshot_positions";
};
struct LastSnapshot : ResultOp<> {
  static constexpr const char* name = "last_snapshot";
};

template <class T, int Rank>
PULLBACK_INLINE constexpr View<T, Rank - 1> row_of(const View<T, Rank>& stack, Index i) {
  View<T, Rank - 1> row{stack.data + i * stack.stride[0], {}, {}};
  for (int k = 1; k < Rank; ++k) row.extent[k - 1] = stack.extent[k], row.stride[k - 1] = stack.stride[k];
  return row;
}
template <Index size, class T, int Rank>
PULLBACK_INLINE constexpr void set_row(const View<T, Rank>& stack, Index i, const auto& value) {
  if constexpr (Rank == 1) stack.data[i] = value;
  else copy_sized<size>(row_of(stack, i), value);
}

// Input 1, if there, is a carry that stops the loop once false.
struct EndLoop : CloserOp {
  static constexpr const char* name = "end_loop";

  template <int id, class Machine>
  PULLBACK_INLINE static constexpr void execute(Machine& m) {
    constexpr int loop = Machine::input(id, 0);
    constexpr bool counted = Machine::program.steps[id].count == 1;
    const Index count = m.template get<Machine::input(loop, 0)>();
    for_each_dependent<Machine, Carry, loop>([&]<int carry>()
                                                 PULLBACK_INLINE_LAMBDA { m.template take<carry, 1, false>(); });
    Index room = 0;
    if constexpr (counted)
      for_each_dependent<Machine, History, id>(
          [&]<int h>() PULLBACK_INLINE_LAMBDA { m.template allocate<h>(Order::row_major); });
    else grow_histories<id>(m, 0, room = 16);
    SnapshotSchedule snapshots = begin_snapshots<id>(m, counted ? count : -1);

    Index i = 0;
    if constexpr (may_use_threads<id, Machine>()) {
      if (!std::is_constant_evaluated()) {
        constexpr const auto& sums = dependents<Machine, Carry, loop>;
        run_independent<loop, sums>(m, count, &run_range<id, Machine>, UpTo<sums.count>{});
        i = count;
      }
    }
    for (; i < count; ++i) {
      if constexpr (!counted) {
        if (!m.template get<Machine::input(id, 1)>()) break;
        if (i >= m.memory.workspace().limits.iterations)
          fail<LimitError>(Machine::template label<id>, "the loop has not ended after the limit of %td iterations", i);
        if (dependents<Machine, History, id>.count > 0 && i == room) grow_histories<id>(m, i, room *= 2);
      }
      if (dependents<Machine, SnapshotPositions, id>.count > 0 && i == snapshots.next) take_snapshot<id>(m, snapshots);
      iterate<id>(m, i);
    }

    for_each_dependent<Machine, Trips, id>([&]<int trips>() PULLBACK_INLINE_LAMBDA { m.template result<trips>() = i; });
    for_each_dependent<Machine, History, id>([&]<int h>()
                                                 PULLBACK_INLINE_LAMBDA { m.template result<h>().extent[0] = i; });
    for_each_dependent<Machine, LastSnapshot, id>(
        [&]<int last>() PULLBACK_INLINE_LAMBDA { m.template result<last>() = snapshots.top; });
    for_each_dependent<Machine, Final, id>(
        [&]<int last>() PULLBACK_INLINE_LAMBDA { m.template transfer<Machine::input(last, 1), last, true>(); });
  }

  static constexpr void pull_scope(Sweep& sweep, Handle auto end) { pull_loop(static_cast<Reverse&>(sweep), end); }
  static constexpr void push_scope(Sweep& sweep, Handle auto end) {
    push_loop(List<Forward*>{static_cast<Forward*>(&sweep)}, end);
  }

 private:
  template <int id, class Machine>
  PULLBACK_INLINE static constexpr void iterate(Machine& m, Index i) {
    constexpr int loop = Machine::input(id, 0);
    for_each_dependent<Machine, Counter, loop>([&]<int counter>()
                                                   PULLBACK_INLINE_LAMBDA { m.template result<counter>() = i; });
    ActionsOf<Machine, loop>::run(m);
    for_each_dependent<Machine, History, id>([&]<int h>() PULLBACK_INLINE_LAMBDA {
      constexpr int value = Machine::input(h, 1);
      set_row<Machine::program.static_size(value)>(m.template get<h>(), i, m.template get<value>());
    });
    // In two rounds, since one carry may become another.
    for_each_dependent<Machine, Next, loop>([&]<int next>()
                                                PULLBACK_INLINE_LAMBDA { m.template take<next, 1, false>(); });
    for_each_dependent<Machine, Next, loop>(
        [&]<int next>() PULLBACK_INLINE_LAMBDA { m.template transfer<next, Machine::input(next, 0), true, false>(); });
  }

  template <int id, class Machine>
  [[gnu::noinline]] static void run_range(Machine& m, Index first, Index last) {
    for (Index i = first; i < last; ++i) iterate<id>(m, i);
  }

  // Only an outermost loop, so that the ones inside it stay inlined. A history of a sum would show its parts.
  template <int id, class Machine>
  static constexpr bool may_use_threads() {
    constexpr int loop = Machine::input(id, 0);
    constexpr Step step = Machine::program.steps[loop];
    if constexpr (!has_threads || Machine::program.steps[id].count > 1 || step.count > 1 || step.scope != 0)
      return false;
    else
      return !IterationCost<Machine, loop>::of.serial &&
             (dependents<Machine, Carry, loop>.count == 0 ||
              (step.attribute == Loop::only_sums && dependents<Machine, History, id>.count == 0));
  }

  template <int id, class Machine>
  PULLBACK_INLINE static constexpr void grow_histories(Machine& m, Index used, Index room) {
    for_each_dependent<Machine, Trips, id>([&]<int trips>()
                                               PULLBACK_INLINE_LAMBDA { m.template result<trips>() = room; });
    for_each_dependent<Machine, History, id>([&]<int h>() PULLBACK_INLINE_LAMBDA {
      auto larger = m.template shape<h>();
      const Index size = m.memory.checked_size(larger, Machine::template label<id>);
      larger.data = m.template buffer<h>(size, used == 0 ? nullptr : m.template get<h>().data, size / room * used);
      larger.make_dense(Order::row_major);
      m.template result<h>() = larger;
    });
  }

  template <int id, class Machine>
  PULLBACK_INLINE static constexpr SnapshotSchedule begin_snapshots(Machine& m, Index count) {
    SnapshotSchedule schedule{nullptr, 0, count};
    for_each_dependent<Machine, Snapshots, id>(
        [&]<int s>() PULLBACK_INLINE_LAMBDA { m.template allocate<s>(Order::row_major); });
    for_each_dependent<Machine, SnapshotPositions, id>([&]<int p>() PULLBACK_INLINE_LAMBDA {
      const auto positions = m.template allocate<p>(Order::row_major);
      schedule.positions = positions.data, schedule.capacity = positions.extent[0];
    });
    return schedule;
  }

  template <int id, class Machine>
  PULLBACK_INLINE static constexpr void take_snapshot(Machine& m, SnapshotSchedule& schedule) {
    const bool thins = schedule.must_thin();
    if (thins) schedule.thin();
    for_each_dependent<Machine, Snapshots, id>([&]<int s>() PULLBACK_INLINE_LAMBDA {
      const auto all = m.template get<s>();
      for (Index k = 1; thins && k <= schedule.top; ++k) copy_array(row_of(all, k), row_of(all, 2 * k));
      set_row<dynamic>(all, schedule.top + 1, m.template get<Machine::input(s, 1)>());
    });
    schedule.note();
  }
};

// ---- Writing a loop: `open_loop`, `carry`, the body, `set_next`, `close_loop`, and then the projections.

constexpr Value open_loop(Handle auto count, bool only_sums = false) {
  return enter<Loop>(count, {count}, only_sums ? Loop::only_sums : 0);
}
constexpr Value counter_of(Handle auto loop) { return add_step<Counter>(loop.builder, Type::i64, {loop}); }
constexpr Value carry(Handle auto loop, Value first) {
  return add_step<Carry>(loop.builder, first.type(), {loop, first}, outer_shape(first, loop));
}
constexpr void set_next(Handle auto state, Value value) {
  add_step<Next>(state.builder, state.type(), {state, value}, outer_shape(state, state.input(0)));
}
constexpr Value close_loop(Handle auto loop, Value going = {}) {
  leave(loop);
  Values inputs{loop};
  if (going) inputs.push(going);
  return add_step<EndLoop>(loop.builder, Type::none, inputs);
}

constexpr Value final_of(Handle auto end, Value state) {
  return add_step<Final>(end.builder, state.type(), {end, state}, outer_shape(state, end.input(0)));
}
// The same three for a state that may be a small array, whose elements are carried one by one.
template <Handle V>
constexpr Value carried(V loop, V first) {
  return map_pieces(first, [&](V piece) { return carry(loop, piece); });
}
template <Handle V>
constexpr void set_next_state(V state, V next, int operand) {
  const V value = conform(V(converted(next, state.type())), state.shape(), operand);
  const Values carries = listed_in(state);
  for (int i = 0; i < carries.size(); ++i)
    set_next(V(carries[i]), state.template is<Carry>() ? value : element(value, i));
}
constexpr Value final_state(Handle auto end, Value state) {
  Values pieces = listed_in(state);
  for (Value& piece : pieces) piece = final_of(end, piece);
  return state.is<Carry>() ? pieces[0] : from_elements(decltype(end)(state), pieces, state.shape());
}

constexpr Value trips_of(Handle auto end) {
  return end.step().count == 1 ? end.input(0).input(0) : add_step<Trips>(end.builder, Type::i64, {end});
}
// `each` is the shape of x as the outside knows it.
constexpr Value history_of(Handle auto end, Value x, const Values& each, std::int64_t attribute = 0) {
  Values shape{trips_of(end)};
  shape.append(each);
  return add_step<History>(end.builder, x.type(), {end, x}, shape, attribute);
}
constexpr Value history_of(Handle auto end, Value x) { return history_of(end, x, outer_shape(x, end.input(0))); }

}  // namespace pullback::detail
