// An op in a frozen trace: its recipe runs at once.
#pragma once

#include "pullback/program/leaves.hpp"
#include "pullback/trace/expr.hpp"

namespace pullback::detail {

template <class Recipe, class Form, class First, class... Rest>
constexpr Expr<Form, unnamed> record_frozen(const First& first, const Rest&... rest) {
  FrozenTrace* trace = first.trace_;
  if (trace->dry || trace->size > trace->limit) return {trace, 0};
  if (((first.scope_ != trace->scope) || ... || (rest.scope_ != trace->scope)))
    trace->check_open(first.scope_), (trace->check_open(rest.scope_), ...);
  if (trace->mistake != Mistake::none) return {trace, 0};
  trace->label = Recipe::name;
  return {trace, Recipe::lower(Value{trace, first.handle_}, Value{trace, rest.handle_}...).id};
}

// A plain number, as an integer or a double's bits. Here it is a constant of the program.
template <class Form>
constexpr Expr<Form, unnamed> record_number(FrozenTrace* trace, std::int64_t bits) {
  return {trace, trace->dry || trace->size > trace->limit ? 0 : constant_bits(trace, Form::type, bits).id};
}

// An expression that stands for the trace itself.
constexpr Expr<form::Bundle, unnamed> anchor(FrozenTrace* trace) { return {trace, 0}; }

// Not constexpr: reaching it shows that the function is not frozen.
template <class Form>
Expr<Form, unnamed> needs_run_time(FrozenTrace* trace) {
  return {trace, 0};
}

}  // namespace pullback::detail
