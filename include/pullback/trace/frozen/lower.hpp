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

struct FrozenRun : ConstantProgram {
  Name fingerprint;
  bool has_rehearsed;
};

// A dry run also calls each body once more than a real one.
template <class F, class Signature>
constexpr FrozenRun lower_frozen(bool dry, Effort effort) {
  FrozenTrace trace;
  trace.dry = dry, trace.extra_rehearsals = int(dry), trace.limit = effort.limit, trace.compact = effort.compact;
  Values arguments;
  add_arguments<Signature>(&trace, arguments);
  const FrozenArguments placeholders{&trace, arguments.begin()};
  trace.outputs = bundle_of(&trace, call_on<Signature>(F{}, placeholders, PartsOf<Signature>{})).handle_;
  if (!dry && !trace.full() && (trace.outputs == ghost || trace.scope != 0)) trace.report(Mistake::escaping);
  FrozenRun run{};
  run.copy(trace);
  run.fingerprint = trace.fingerprint, run.has_rehearsed = trace.has_rehearsed;
  return run;
}

// Its trace is the same at every call, and can be taken at compile time.
template <class F, class Signature>
concept Frozen = std::is_empty_v<F> && std::is_default_constructible_v<F> && requires {
  typename std::bool_constant<(lower_frozen<F, Signature>(true, {max_steps, false}).size > 0)>;
};

template <class F, class Signature>
struct FrozenLowering {
  static constexpr FrozenRun run(Effort effort) { return lower_frozen<F, Signature>(false, effort); }
};

template <class F, class Signature>
struct FrozenProgram {
  static constexpr FrozenRun lowered = lower_or_refuse<FrozenLowering<F, Signature>>();

  // A trace that depends on how often a body was called has plain state in it.
  static constexpr Mistake mistake = [] {
    if constexpr (lowered.mistake != Mistake::none || !lowered.has_rehearsed) {
      return lowered.mistake;
    } else {
      const FrozenRun dry = lower_frozen<F, Signature>(true, {max_steps, false});
      return dry.fingerprint == lowered.fingerprint && dry.mistake != Mistake::plain_state ? Mistake::none
                                                                                           : Mistake::plain_state;
    }
  }();
};

}  // namespace pullback::detail
