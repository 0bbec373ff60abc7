// The entry point for ops: traced operands join their trace, and plain ones are evaluated at once.
#pragma once

#include "pullback/call/evaluate.hpp"

namespace pullback::detail {

// Specialised for calls that do not run as a program on plain values, such as those on the tape's Vars. It then has
// `applies`, `call(f, arguments...)` and `into(f, workspace, targets, arguments...)`.
template <class Function, class... A>
struct Interception {};
template <class Function, class... A>
concept Intercepted = requires { Interception<Function, A...>::applies; };

// f on arguments that are not traced.
template <class F, class... A>
PULLBACK_INLINE constexpr auto call_now(const F& f, const A&... arguments) {
  if constexpr (Intercepted<F, A...>) return Interception<F, A...>::call(f, arguments...);
  else return evaluate<PlainResult<F, A...>>(f, arguments...);
}

template <class Recipe, class Form>
struct Recording {
  constexpr auto operator()(const auto&... x) const { return record_traced<Recipe, Form>(x...); }
};

template <class Recipe, class Form, Operand... X>
constexpr auto record(const X&... x) {
  if constexpr ((Traced<X> && ...)) {
    return record_traced<Recipe, Form>(x...);
  } else if constexpr ((Traced<X> || ...)) {
    auto* trace = trace_of(x...);
    return record_traced<Recipe, Form>(lift(trace, x)...);
  } else {
    return call_now(Recording<Recipe, Form>{}, x...);
  }
}

// The same for a recipe that gives a bundle. The result is a tuple.
template <class Recipe, class... Form>
struct RecordingSeveral {
  template <class... X>
  constexpr auto operator()(const X&... x) const {
    if constexpr ((Traced<X> || ...)) {
      const auto all = record<Recipe, form::Bundle>(x...);
      return [&]<int... k>(std::integer_sequence<int, k...>) {
        return std::tuple{record_traced<Unbundling<k>, Form>(all)...};
      }(UpTo<sizeof...(Form)>{});
    } else {
      return call_now(*this, x...);
    }
  }
};

}  // namespace pullback::detail
