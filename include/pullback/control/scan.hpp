// `scan` and `map`: loops over the first axis of arrays, which stack what each iteration gives.
#pragma once

#include "pullback/control/fold.hpp"
#include "pullback/ops/reduction.hpp"
#include "pullback/transforms/batch.hpp"
#include "pullback/transforms/transform.hpp"

namespace pullback {
namespace detail {

// Opens with the counter, the state and the items, and closes with the last state and the stacked outputs.
template <int state_leaves>
struct Scanning : Looping {
  static constexpr const char* name = state_leaves == 0 ? "map" : "scan";
  template <Handle V>
  static constexpr Value open(V xs, V state, V budget) {
    V count = xs.input(0).extent(0);
    for (int k = 1; k < xs.step().count; ++k) count = same_size(count, xs.input(k).extent(0), k);
    Values limits{count};
    limits.append(budget.inputs());
    Values opened = V(Looping::open(V(bundle(xs.builder, limits)), state)).inputs();
    const V i = opened[0];
    for (const V x : xs.inputs()) opened.push(item_of(x, i));
    return bundle(xs.builder, opened);
  }

  template <Handle V>
  static constexpr Value close(V opened, V results) {
    const V loop = opened.input(0).input(0);
    Values outputs = results.inputs().from(state_leaves);
    for (const Value& y : outputs)
      if (!has_steady_shape(y, loop)) loop.builder->report(Mistake::unsteady_outputs);
    if constexpr (state_leaves == 0) {
      if (const Values stacked = batched(loop, outputs); !stacked.empty()) return bundle(loop.builder, stacked);
    }
    advance(opened, results, state_leaves);
    const V end = close_loop(loop);
    export_residuals(end);
    Values all = finals(opened, end, state_leaves);
    for (const Value& y : outputs) all.push(history_of(end, y));
    return bundle(loop.builder, all);
  }

 private:
  template <Handle V>
  static constexpr Value item_of(V x, V i) {
    const Values shape = shape_without(x, 1);
    Values pieces(unrolled_size(shape));
    if (pieces.empty()) return item(x, i);
    const int cols = int(shape.back().attribute());
    for (int k = 0; k < pieces.size(); ++k) {
      Values position{i};
      if (shape.size() == 2) position.push(integer(x.builder, k / cols));
      position.push(integer(x.builder, k % cols));
      pieces[k] = take<Slice>(x, position, {}, all_axes(x.rank()));
    }
    return from_elements(x, pieces, shape);
  }
};

// A matrix's rows come as column vectors.
struct ItemForms {
  template <int k, class F>
  using Of = std::conditional_t<
      F::rank == 1, form::Scalar<F::type>,
      std::conditional_t<F::kind == Kind::tensor, form::Tensor<F::type, F::rank - 1>, Resized<F, F::cols, 1>>>;
};
template <int count>
struct StackedForms {
  template <int k, class F>
  using Of = std::conditional_t<F::rank >= 2 || F::kind == Kind::tensor, form::Tensor<F::type, F::rank + 1>,
                                Resized<F, count, F::rank == 0 ? 1 : F::extents[0]>>;
};

template <class T>
using IsScalar = std::bool_constant<FormOf<T>::rank == 0>;

// Gives a stack of one row or column the rank of its form.
template <class Form>
struct Settling {
  static constexpr const char* name = "scan";
  static constexpr Value lower(Handle auto x) {
    if constexpr (Form::rank == 1) return x.rank() == 1 ? x : from_matrix<Form>(x);
    else return x;
  }
};
template <class All, int first, int count>
struct StackedParts {
  const All& all;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    using Form = typename StackedForms<count>::template Of<k, StrongForm<Leaf>>;
    return record_traced<Settling<Form>, Form>(record_traced<Unbundling<first + k>, Form>(all));
  }
};

template <class Captures, class Trace, class Body, class State, class Xs>
constexpr auto trace_scan(Trace* trace, const Body& body, const State& state, const Xs& xs, const auto&... budget) {
  static_assert(!any_leaf<IsScalar, Xs>(),
                "pullback: scan and map run over arrays; capture a scalar in the body instead.");
  constexpr int leaves = leaf_count<State>();
  const auto items = bundle_of(trace, xs);
  const auto first = bundle_of(trace, state);
  Variables variables(trace);
  variables.template rehearse<Captures>([&](auto* any) {
    return body(ghosts_like<State>(any), unbundle_as<Xs, ItemForms>(Expr<form::Bundle, unnamed>(any->whole(), ghost)));
  });
  if constexpr (leaves == 0 && std::same_as<Trace, FrozenTrace>) {
    if (!variables.empty()) trace->whole()->report(Mistake::assigning_in_map);
  }
  const auto opened = open<Scanning<leaves>, Body>(items, first, bundle_of(trace, budgeted(variables, budget...)));
  variables.carry_through(opened);
  const auto result = body(unbundle<State, 1>(bound(opened)), unbundle_as<Xs, ItemForms, 1 + leaves>(bound(opened)));
  using R = std::remove_const_t<decltype(result)>;
  static_assert(
      requires { requires Structure<R>::size == 2; },
      "pullback: the body of scan must give a state and an output; write std::pair{state, output}.");
  static_assert(keeps_state<State, PartOf<R, 0>>());
  const auto all = close_with<Scanning<leaves>>(variables, opened, bundle_of(trace, result));
  constexpr int count = FormOf<LeafOf<Xs, 0>>::extents[0];
  return std::tuple{unbundle<State>(all),
                    rebuild<PartOf<R, 1>>(StackedParts<std::remove_const_t<decltype(all)>, leaves, count>{all})};
}

// A plain value shaped like an item, even if there is none, for finding the trace that a body's captures belong to.
template <class X>
constexpr auto sample_item(const X& xs) {
  if constexpr (Composite<X>) {
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return std::tuple{sample_item(Structure<X>::template get<k>(xs))...};
    }(PartsOf<X>{});
  } else {
    return call_now(
        [](auto x) { return record<Along<SumOf, FormOf<X>::type, 1>, typename ItemForms::Of<0, FormOf<X>>>(x); }, xs);
  }
}

template <class Captures, class Body, class State, class Xs>
constexpr auto scan_with(const Body& body, const State& state, const Xs& xs, const auto&... budget) {
  if constexpr (AnyTraced<State, Xs>) {
    return trace_scan<Captures>(trace_of(state, xs), body, state, xs, budget...);
  } else if constexpr (AnyTraced<decltype(body(materialized<OwnedOf<State>>(state), sample_item(xs)))>) {
    return in_trace_around(
        body, [&](auto* trace) { return trace_scan<Captures>(trace, body, state, xs, budget...); },
        materialized<OwnedOf<State>>(state), sample_item(xs));
  } else {
    return pullback::eval(
        [&](auto first, auto items) { return trace_scan<Captures>(trace_of(items), body, first, items); })(state, xs);
  }
}

}  // namespace detail

// Runs `body(state, x)`, which gives the next state and an output, for each x along the first axis of `xs`, an array or
// a tuple of them. Gives the last state and the stacked outputs.
template <class Body, detail::Operands State, detail::Operands Xs, class... B>
  requires(sizeof...(B) <= 1)
constexpr auto scan(const Body& body, const State& state, const Xs& xs, const Budget<B>&... budget) {
  return detail::scan_with<Body>(body, state, xs, budget...);
}

// `fn(x...)` for each position along the arrays' first axis, stacked.
template <class Fn, detail::Operands First, detail::Operands... Rest>
constexpr auto map(const Fn& fn, const First& first, const Rest&... rest) {
  const auto body = [&](auto nothing, auto items) { return std::pair{nothing, std::apply(fn, items)}; };
  return std::get<1>(
      detail::scan_with<Fn>(body, std::tuple<>{}, std::tuple<const First&, const Rest&...>(first, rest...)));
}

}  // namespace pullback
