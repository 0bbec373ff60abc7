// How the front end records an op. A `Recipe` is a type with a `name` and `lower(Value...)`, which emits steps.
//
// In a frozen trace the recipe runs at once, at compile time. In any other, the expression's type names the recipe and
// its children, program/replay.hpp runs the recipes later, and at run time only literals and captured data are noted.
#pragma once

#include "pullback/core/structure.hpp"
#include "pullback/core/tree.hpp"

namespace pullback::detail {

template <class E>
constexpr Value value_of(const E& x) {
  return {x.trace_, x.handle_};
}

// Data below one child only shares that child's handle. A fork lists the handles of its children that hold data.
template <class... E>
constexpr int fork_handle([[maybe_unused]] Recorder* recorder, const E&... child) {
  constexpr int forks = (0 + ... + int(holds_data(tree_of<E>)));
  int handle = -1;
  const auto note = [&](int below, bool data) {
    if (!data) return;
    const int word = forks == 1 ? below : recorder->add(below);
    if (handle < 0) handle = word;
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

template <class Recipe, class Form, template <class, Name...> class Tree = tree::Node, Traced First, Traced... Rest>
constexpr auto record_traced(const First& first, const Rest&... rest) {
  if constexpr ((tree_of<First> | ... | tree_of<Rest>) == unnamed) {
    Builder* builder = first.trace_;
    if (builder->dry || builder->full()) return Expr<Form, unnamed>(builder, 0);
    if (((first.scope_ != builder->scope) || ... || (rest.scope_ != builder->scope)))
      builder->check_open(first.scope_), (builder->check_open(rest.scope_), ...);
    if (builder->mistake != Mistake::none) return Expr<Form, unnamed>(builder, 0);
    builder->label = Recipe::name;
    return Expr<Form, unnamed>(builder, Recipe::lower(value_of(first), value_of(rest)...).id);
  } else if constexpr (tree_of<First> == unnamed || ((tree_of<Rest> == unnamed) || ...)) {
    return Expr<Form, unnamed>(outer_trace(first, rest...), -1);
  } else if constexpr (!is_one_call<tree_of<First>, tree_of<Rest>...>) {
    return Expr<Form, foreign>(outer_trace(first, rest...), -1);
  } else {
    constexpr bool data = holds_data((tree_of<First> | ... | tree_of<Rest>));
    first.live_trace_(), (rest.live_trace_(), ...);
    Recorder* recorder = recorder_of(first, rest...);
    return Expr<Form, Naming<Tree<Recipe, tree_of<First>, tree_of<Rest>...>, data>::name>(
        recorder, fork_handle(recorder, first, rest...));
  }
}

// ---- Plain values inside a trace.

template <int n, Type type = Type::i64>
struct FixedNumber {
  static constexpr const char* name = "constant";
  static constexpr Value lower(Value any) { return constant(any.builder, type, n); }
};

// Changes only how the front end sees a value.
struct Identity {
  static constexpr const char* name = "identity";
  static constexpr Value lower(Value x) { return x; }
};

// A leaf that holds no data and stands for the trace itself.
template <class Trace>
constexpr auto anchor(Trace* trace) {
  if constexpr (std::same_as<Trace, Builder>) return Expr<form::Bundle, unnamed>(trace, 0);
  else return Expr<form::Bundle, Naming<tree::Argument<form::Bundle, -1>, false>::name>(trace, -1);
}

// The integer n as part of the tree's type, so that it is a constant in every kind of trace.
template <int n, class Trace>
constexpr auto fixed_integer(Trace* trace) {
  return record_traced<FixedNumber<n>, form::Literal<Type::i64>>(anchor(trace));
}

template <class Form>
using CapturedExpr = Expr<Form, Naming<tree::Captured<Form>, true>::name>;

// Defined by the ops: what plain values of several numbers are lowered with.
template <class Form>
struct FromElements;
template <Type type>
struct FromParts;
// Defined by the kernels: copies what a view shows into memory that lasts for the call.
template <class ViewType>
struct KeptCopy;

// Not constexpr: reaching it shows that the function is not frozen.
template <class Form>
Expr<Form, unnamed> needs_run_time(Builder* builder) {
  return {builder, 0};
}

template <class Trace, Operand T>
constexpr auto lift(Trace* trace, const T& x) {
  using Form = FormOf<T>;
  constexpr bool frozen = std::same_as<Trace, Builder>;
  if constexpr (Traced<T>) {
    return x;
  } else if constexpr (Complex<T>) {
    return record_traced<FromParts<Form::type>, Form>(lift(trace, x.real()), lift(trace, x.imag()));
  } else if constexpr (Number<T>) {
    std::int64_t bits = 0;
    if constexpr (Real<T>) bits = std::bit_cast<std::int64_t>(double(x));
    else bits = std::int64_t(to_native(x));
    if constexpr (frozen)
      return Expr<Form, unnamed>(trace, trace->dry || trace->full() ? 0 : constant_bits(trace, Form::type, bits).id);
    else return CapturedExpr<Form>(trace, trace->add(bits));
  } else if constexpr (requires { Plain<T>::literal; } && Form::rows * Form::cols <= 64 && !is_complex(Form::type)) {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      const auto element = [&](std::size_t k) {
        if constexpr (requires { Plain<T>::by_element; }) return Plain<T>::element(x, Index(k));
        else return x.data()[k];
      };
      return record_traced<FromElements<Form>, Form>(anchor(trace), lift(trace, element(i))...);
    }(std::make_index_sequence<std::size_t(Form::rows * Form::cols)>{});
  } else if constexpr (frozen) {
    return needs_run_time<Form>(trace);
  } else if constexpr (Form::rank == 0) {
    return record_traced<Identity, Form>(lift(trace, *Plain<T>::view(x, trace->keeper()).data));
  } else if constexpr (requires { Plain<T>::by_element; }) {
    using Element = Native<Form::type>;
    using Rows = Eigen::Matrix<Element, Form::rows, Form::cols, Form::cols == 1 ? Eigen::ColMajor : Eigen::RowMajor>;
    return lift(trace, Eigen::Map<const Rows>(x.front().data()));
  } else {
    auto view = Plain<T>::view(x, trace->keeper());
    if constexpr (!requires { Plain<T>::borrows; }) view = KeptCopy<decltype(view)>::of(view, trace->keeper());
    return CapturedExpr<Form>(trace, trace->add_view(view));
  }
}

// The trace of the first traced leaf.
template <class First, class... Rest>
constexpr auto* trace_of(const First& first, const Rest&... rest) {
  if constexpr (Traced<First>) return first.live_trace_();
  else if constexpr (!AnyTraced<First>) return trace_of(rest...);
  else
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return trace_of(Structure<First>::template get<k>(first)...);
    }(PartsOf<First>{});
}

// Runs a function of plain operands at once. Defined by the runtime; `Unused` delays the lookup.
template <class... Unused>
struct Immediate;

template <class Recipe, class Form>
struct Recording {
  constexpr auto operator()(const auto&... x) const { return record_traced<Recipe, Form>(x...); }
};

// The entry point for ops. If no operand is traced, the op is evaluated and its result is a plain value.
template <class Recipe, class Form, Operand... X>
constexpr auto record(const X&... x) {
  if constexpr ((Traced<X> && ...)) {
    return record_traced<Recipe, Form>(x...);
  } else if constexpr ((Traced<X> || ...)) {
    auto* trace = trace_of(x...);
    return record_traced<Recipe, Form>(lift(trace, x)...);
  } else {
    return Immediate<X...>::run(Recording<Recipe, Form>{}, x...);
  }
}

}  // namespace pullback::detail
