// `loop`, `fold` and `while_loop`.
#pragma once

#include "pullback/control/leafwise.hpp"
#include "pullback/control/variables.hpp"
#include "pullback/scopes/loop_rules.hpp"

namespace pullback {

// The most memory that a loop may use to keep its states for the backward pass. It computes the others again.
template <detail::IntegerOperand Bytes>
struct Budget {
  Bytes bytes;
};
template <class Bytes>
Budget(Bytes) -> Budget<Bytes>;

namespace detail {

// Opens a loop with the bundle of its counter and its state. `limits` has the count, and if there is a budget,
// that and the variables that the body assigns to, which count against it.
struct Looping {
  template <Handle V>
  static constexpr Value open(V limits, V state) {
    Values inputs{checked_count(V(converted(limits.input(0), Type::i64)))};
    if (limits.step().count > 1) {
      V bytes = integer(state.builder, sizeof(Index));
      Values kept = state.inputs();
      kept.append(limits.inputs().from(2));
      for (const V x : kept) bytes = bytes + V(size_of(x)) * bytes_of(x.type());
      const V fitting = map<Quotient<false>>(V(converted(limits.input(1), Type::i64)), bytes);
      const V needed = where(V(less(fitting, inputs[0])), fitting, inputs[0]);
      inputs.push(where(V(less(needed, 2)), 2, needed));
    }
    Values firsts;
    for (const V x : state.inputs()) firsts.push(in_pieces(x));
    const V loop = enter<Loop>(state, inputs);
    Values opened{counter_of(loop)};
    for (const V x : firsts) opened.push(carried(loop, x));
    return bundle(state.builder, opened);
  }

  // Sets the next state from the first inputs of `next`.
  template <Handle V>
  static constexpr void advance(V opened, V next, int count) {
    for (int k = 0; k < count; ++k) set_next_state(V(opened.input(k + 1)), V(next.input(k)), k);
  }

  template <Handle V>
  static constexpr Values finals(V opened, V end, int count) {
    Values all;
    for (const V state : opened.inputs().slice(1, count)) all.push(final_state(end, state));
    return all;
  }
};

// A loop with a test has it as the last leaf of its state.
template <bool tested>
struct Iterating : Looping {
  static constexpr const char* name = tested ? "while_loop" : "fold";
  template <Handle V>
  static constexpr Value close(V opened, V next) {
    const int count = next.step().count;
    advance(opened, next, count);
    const V end = close_loop(V(opened.input(0).input(0)), tested ? opened.input(count) : Value{});
    export_residuals(end);
    return bundle(end.builder, finals(opened, end, count));
  }
};

struct KeepsForm {
  template <class A, class B>
  static constexpr bool of = A::rank == B::rank && is_differentiable(A::type) >= is_differentiable(B::type) &&
                             is_complex(A::type) >= is_complex(B::type) &&
                             (A::rank == 0 || (sizes_fit(A::extents[0], B::extents[0]) &&
                                               sizes_fit(A::extents[A::rank > 1], B::extents[A::rank > 1])));
};

template <class State, class NextState>
constexpr bool keeps_state() {
  constexpr bool keeps = leaves_agree<KeepsForm, State, NextState>();
  static_assert(keeps,
                "pullback: a loop's body must give a state of the shape and kind that it takes; start a sum from 0.0, "
                "not 0, and a vector from a vector.");
  return keeps;
}

struct Unbounded {
  static constexpr const char* name = "while_loop";
  static constexpr Value lower(Value anchor) { return integer(anchor.builder, PTRDIFF_MAX); }
};

// The operands that a budget adds to a loop's limits.
template <class Trace>
constexpr auto budgeted([[maybe_unused]] const Variables<Trace>& variables, const auto&... budget) {
  if constexpr (sizeof...(budget) == 0) return std::tuple<>{};
  else return std::tuple{budget.bytes..., variables.values()};
}

// Ends a loop's body, and gives the variables their last values.
template <class Recipe, class Trace>
constexpr auto close_with(Variables<Trace>& variables, const auto& opened, const auto& results) {
  variables.end_iteration();
  auto closed = close<Recipe>(opened, results);
  variables.end_loop(opened, closed);
  return closed;
}

// `Captures` is the user's own function, whose type tells whether the body can assign to anything.
template <class Captures, class Trace, class State, class Body>
constexpr auto trace_fold(Trace* trace, const auto& count, const Body& body, const State& state,
                          const auto&... budget) {
  const auto first = bundle_of(trace, state);
  Variables variables(trace);
  variables.template rehearse<Captures>(
      [&](auto* any) { return body(ghosts_like<State>(any), ghosts_like<Index>(any)); });
  const auto opened = open<Iterating<false>, Body>(bundle_of(trace, count, budgeted(variables, budget...)), first);
  variables.carry_through(opened);
  const auto next = body(unbundle<State, 1>(bound(opened)), unbundle<Index>(bound(opened)));
  if constexpr (keeps_state<State, std::remove_const_t<decltype(next)>>())
    return unbundle<State>(close_with<Iterating<false>>(variables, opened, bundle_of(trace, next)));
  else return unbundle<State, 1>(opened);
}

template <class Trace, class Test, class Body, class State>
constexpr auto trace_while(Trace* trace, const Test& test, const Body& body, const State& state,
                           const auto&... budget) {
  const auto first = bundle_of(trace, state);
  const auto going = test(unbundle<State>(first));
  static_assert(
      FormOf<decltype(going)>::rank == 0 && FormOf<decltype(going)>::type == Type::boolean,
      "pullback: a loop's test must give one truth value; write a comparison, with .any() or .all() for an array.");
  const auto most = record_traced<Unbounded, form::Literal<Type::i64>>(anchor(trace));
  const auto start = bundle_of(trace, first, going);
  Variables variables(trace);
  variables.template rehearse<Together<Test, Body>>([&](auto* any) {
    const auto next = body(ghosts_like<State>(any));
    return std::tuple{next, test(ghosts_like<State>(any))};
  });
  const auto opened = open<Iterating<true>, Body>(bundle_of(trace, most, budgeted(variables, budget...)), start);
  variables.carry_through(opened);
  const auto next = body(unbundle<State, 1>(bound(opened)));
  using NextState = std::remove_const_t<decltype(next)>;
  if constexpr (keeps_state<State, NextState>()) {
    const auto second = bundle_of(trace, next);
    return unbundle<State>(
        close_with<Iterating<true>>(variables, opened, bundle_of(trace, second, test(unbundle<State>(second)))));
  } else {
    return unbundle<State, 1>(opened);
  }
}

}  // namespace detail

// Replaces the state with `body(state, i)` for i from 0 up to `count`.
template <detail::IntegerOperand Count, class Body, detail::Operands State, class... B>
  requires(sizeof...(B) <= 1)
constexpr auto fold(const Count& count, const Body& body, const State& state, const Budget<B>&... budget) {
  using namespace detail;
  if constexpr (AnyTraced<Count, State>) {
    return trace_fold<Body>(trace_of(count, state), count, body, state, budget...);
  } else if constexpr (AnyTraced<std::invoke_result_t<Body, OwnedOf<State>, Index>>) {
    return in_trace_around(
        body, [&](auto* trace) { return trace_fold<Body>(trace, count, body, state, budget...); },
        materialized<OwnedOf<State>>(state), Index(0));
  } else {
    if (to_index(count) < 0) fail<ShapeError>("fold", "the count %td is negative", Index(count));
    auto current = materialized<OwnedOf<State>>(state);
    for (Index i = 0; i < to_index(count); ++i) current = materialized<OwnedOf<State>>(body(current, i));
    return current;
  }
}

// Calls `body(i)` for i from 0 up to `count`. The traced variables that it assigns to are the loop's state. With a
// plain count it is a C++ loop.
template <detail::IntegerOperand Count, class Body, class... B>
  requires(sizeof...(B) <= 1)
constexpr void loop(const Count& count, const Body& body, [[maybe_unused]] const Budget<B>&... budget) {
  using namespace detail;
  if constexpr (Traced<Count>) {
    if constexpr (tree_of<Count> == unnamed) {
      if (const Value n = count.value_();
          count.live_trace_()->owners != 0 && n.id != ghost && n.is_constant() && n.attribute() >= 0) {
        // The count of a made value is as good as plain.
        for (Index i = 0; i < n.attribute(); ++i) body(Expr<form::Scalar<Type::i64>, unnamed>(i));
        return;
      }
    }
    const auto step = [&](std::tuple<> nothing, auto i) { return body(i), nothing; };
    trace_fold<Body>(count.live_trace_(), count, step, std::tuple<>{}, budget...);
  } else {
    if (to_index(count) < 0) fail<ShapeError>("loop", "the count %td is negative", Index(count));
    for (Index i = 0; i < to_index(count); ++i) body(i);
  }
}

// Replaces the state with `body(state)` while `test(state)` holds.
template <class Test, class Body, detail::Operands State, class... B>
  requires(sizeof...(B) <= 1)
constexpr auto while_loop(const Test& test, const Body& body, const State& state, const Budget<B>&... budget) {
  using namespace detail;
  if constexpr (AnyTraced<State>) {
    return trace_while(trace_of(state), test, body, state, budget...);
  } else {
    auto current = materialized<OwnedOf<State>>(state);
    [[maybe_unused]] const auto traced = [&](auto* trace) { return trace_while(trace, test, body, state, budget...); };
    if constexpr (AnyTraced<decltype(test(current))>) {
      return in_trace_around(test, traced, current);
    } else if constexpr (AnyTraced<decltype(body(current))>) {
      return in_trace_around(body, traced, current);
    } else {
      for (Index i = 0; test(current); ++i) {
        if (i >= Limits{}.iterations)
          fail<LimitError>("while_loop", "the loop has not ended after the limit of %td iterations", i);
        current = materialized<OwnedOf<State>>(body(current));
      }
      return current;
    }
  }
}

}  // namespace pullback
