// An op in a function that is not frozen. The result's type names the recipe and its operands, for replay.hpp to lower
// later. At run time, only literals and captured data are noted.
#pragma once

#include "pullback/trace/expr.hpp"
#include "pullback/trace/replayed/tree.hpp"

namespace pullback::detail {

// A node with one child that holds data has that child's handle. One with several lists their handles.
template <class... E>
constexpr int handle_for([[maybe_unused]] Recorder* recorder, const E&... child) {
  constexpr int with_data = (0 + ... + int(holds_data(tree_of<E>)));
  int handle = -1;
  const auto note = [&](int below, bool data) {
    if (!data) return;
    const int entry = with_data == 1 ? below : recorder->add(below);
    if (handle < 0) handle = entry;
  };
  (note(child.handle_, holds_data(tree_of<E>)), ...);
  return handle;
}

// A transform called on plain values may find that its function captures the expressions of a trace around it. Ops on
// expressions of two traces record nothing, and hand on the outer trace, so that the transform can start again in that.
inline constexpr Name foreign = 4;
template <Name tree>
inline constexpr Name call_of = Defined<tree>::info.call;
template <>
inline constexpr Name call_of<foreign> = foreign;

template <class First, class... Rest>
constexpr auto* outer_trace(const First& first, const Rest&... rest) {
  if constexpr (tree_of<First> == unnamed || sizeof...(Rest) == 0) return first.trace_;
  else if constexpr (((tree_of<Rest> == unnamed) || ...)) return outer_trace(rest...);
  else return call_of<tree_of<First>> != 0 && !first.trace_->is_probe ? first.trace_ : outer_trace(rest...);
}

template <class First, class... Rest>
constexpr Recorder* recorder_of(const First& first, const Rest&... rest) {
  if constexpr (call_of<tree_of<First>> != 0 || sizeof...(Rest) == 0) return first.trace_;
  else return recorder_of(rest...);
}

template <Name... tree>
inline constexpr bool is_one_call =
    ((tree != foreign && (call_of<tree> == 0 || call_of<tree> == (call_of<tree> | ...))) && ...);

template <class Recipe, class Form, template <class, Name...> class Tree, class... X>
constexpr auto record_for_replay(const X&... x) {
  if constexpr (((tree_of<X> == unnamed) || ...)) {
    return Expr<Form, unnamed>(outer_trace(x...), -1);
  } else if constexpr (!is_one_call<tree_of<X>...>) {
    return Expr<Form, foreign>(outer_trace(x...), -1);
  } else {
    constexpr bool data = holds_data((tree_of<X> | ...));
    (x.live_trace_(), ...);
    Recorder* recorder = recorder_of(x...);
    return Expr<Form, Naming<Tree<Recipe, tree_of<X>...>, data>::name>(recorder, handle_for(recorder, x...));
  }
}

template <class Form>
using CapturedExpr = Expr<Form, Naming<tree::Captured<Form>, true>::name>;

// A plain number, as an integer or a double's bits. Here it is data of this call.
template <class Form>
constexpr CapturedExpr<Form> record_number(Recorder* recorder, std::int64_t bits) {
  return {recorder, recorder->add(bits)};
}

// An expression that holds no data and stands for the trace itself.
template <std::same_as<Recorder> Trace>
constexpr auto anchor(Trace* recorder) {
  return Expr<form::Bundle, Naming<tree::Argument<Delayed<form::Bundle, Trace>, -1>, false>::name>(recorder, -1);
}

}  // namespace pullback::detail
