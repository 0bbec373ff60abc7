// An op in a frozen trace: its recipe runs at once.
#pragma once

#include "pullback/program/leaves.hpp"
#include "pullback/trace/expr.hpp"
#include "pullback/trace/recipe.hpp"

namespace pullback::detail {

// The way for operands that are not all of one trace and one scope.
template <std::size_t count>
constexpr FrozenTrace* gather_operands(const form::Binding* const (&operands)[count], Value* values) {
  FrozenTrace* trace = operands[0]->live_trace_();
  for (const form::Binding* x : operands) trace = FrozenTrace::join(trace, x->live_trace_());
  for (const form::Binding* x : operands) *values++ = x->value_();
  return trace;
}

template <class Recipe, class Form, int... k, class First, class... Rest>
constexpr Expr<Form, unnamed> record_frozen(std::integer_sequence<int, k...> /*all*/, const First& first,
                                            const Rest&... rest) {
  FrozenTrace* trace = first.trace_;
  Value in[] = {{trace, first.handle_}, {trace, rest.handle_}...};
  if (trace == nullptr || trace->joined != nullptr || first.scope_ != trace->scope ||
      ((rest.trace_ != trace || rest.scope_ != first.scope_) || ...))
    trace = gather_operands<sizeof...(k)>({&first, &rest...}, in);
  trace->fingerprint = trace->fingerprint * 31 + std::integral_constant<Name, hash_of<Recipe>()>::value;
  const bool lowers =
      !trace->dry && (in[k].id | ...) >= 0 && trace->size <= trace->limit && trace->mistake == Mistake::none;
  trace->label = Recipe::name;
  const int handle = lowers ? Recipe::lower(in[k]...).id : ghost;
  if constexpr (std::is_base_of_v<ViewRecipe, Recipe> && sizeof...(k) <= form::ViewLink::most_operands) {
    using Call = Lowering<Recipe, std::make_index_sequence<sizeof...(k)>>;
    return {trace, handle, {nullptr, &Call::lower, sizeof...(k), {in[k].id...}, false, false}};
  } else {
    return {trace, handle};
  }
}

// A plain number, as an integer or a double's bits. Here it is a constant of the program.
template <class Form>
constexpr Expr<Form, unnamed> record_number(FrozenTrace* trace, std::int64_t bits) {
  if (trace->joined != nullptr) trace = trace->whole();
  trace->fingerprint = trace->fingerprint * 31 + Name(bits ^ bits >> 32);
  return {trace, trace->dry || trace->size > trace->limit ? ghost : constant_bits(trace, Form::type, bits).id};
}

// An expression that stands for the trace itself.
constexpr Expr<form::Bundle, unnamed> anchor(FrozenTrace* trace) { return {trace->whole(), 0}; }

// Not constexpr: reaching it shows that the function is not frozen.
template <class Form>
Expr<Form, unnamed> needs_run_time(FrozenTrace* trace) {
  return {trace, ghost};
}

}  // namespace pullback::detail
