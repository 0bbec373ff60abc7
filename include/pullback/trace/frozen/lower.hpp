// The frozen front end: a function without state is called at compile time, and leaves its program behind.
#pragma once

#include "pullback/program/constant_program.hpp"
#include "pullback/trace/signature.hpp"

namespace pullback::detail {

struct FrozenArguments {
  FrozenTrace* trace;
  const Value* arguments;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return Expr<StrongForm<Leaf>, unnamed>(trace, arguments[k].id);
  }
};

template <class F, class Signature>
constexpr ConstantProgram lower_frozen(bool dry, Effort effort) {
  FrozenTrace trace;
  trace.dry = dry, trace.limit = effort.limit, trace.compact = effort.compact;
  Values arguments;
  add_arguments<Signature>(&trace, arguments);
  const FrozenArguments placeholders{&trace, arguments.begin()};
  trace.outputs = bundle_of(&trace, call_on<Signature>(F{}, placeholders, PartsOf<Signature>{})).handle_;
  ConstantProgram program{};
  program.copy(trace);
  return program;
}

// Its trace is the same at every call, and can be taken at compile time.
template <class F, class Signature>
concept Frozen = std::is_empty_v<F> && std::is_default_constructible_v<F> && requires {
  typename std::bool_constant<(lower_frozen<F, Signature>(true, {max_steps, false}).size > 0)>;
};

template <class F, class Signature>
struct FrozenLowering {
  static constexpr ConstantProgram run(Effort effort) { return lower_frozen<F, Signature>(false, effort); }
};

template <class F, class Signature>
struct FrozenProgram {
  static constexpr ConstantProgram lowered = lower_or_refuse<FrozenLowering<F, Signature>>();
};

}  // namespace pullback::detail
