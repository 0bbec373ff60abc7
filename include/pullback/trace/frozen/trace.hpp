// The trace of a frozen function, which runs in a constant expression and builds its program as it goes.
//
// A constant expression has no global state, so a value made from plain numbers alone, such as `pb::zeros<3>()`, cannot
// find the function's trace. It starts a small one of its own, an island, which joins the function's when they meet.
#pragma once

#include "pullback/program/builder.hpp"

namespace pullback::detail {

namespace form {
class Binding;  // binding.hpp
}

// The handle of a value that was not lowered: in a dry run, in a rehearsal or past a mistake. So are all made from it.
inline constexpr int ghost = -1;

struct FrozenTrace : Builder {
  bool dry = false;  // Only ghosts are made.
  // Of all that was recorded. Two runs of a function must agree in it, however often they call its bodies.
  Name fingerprint = 0;

  // ---- Islands.
  int owners = 0;  // An island lives on the heap while values refer to it. The function's own trace has no owners.
  FrozenTrace* joined = nullptr;  // where its steps have gone
  List<int> joined_steps;         // their positions there
  int joined_versions = 0;        // and where its versions start
  int islands_joined = 0;
  int assigned_islands_joined = 0;

  // ---- Variables. Each assignment keeps the value from before, so that it can be undone. Version k is at k - 1.
  struct Version {
    int handle;
    int previous;
    int depth;  // the length of this chain
  };
  List<Version> versions;
  // The variables that a body has assigned to, and that still live. control/variables.hpp uses these.
  struct Watch {
    form::Binding* variable;
    int depth_before;
  };
  List<Watch> watches;
  int rehearsals_begun = 0;
  int rehearsal = 0;    // the number of the innermost, counted from 1, if one is under way
  int first_watch = 0;  // of that one
  int extra_rehearsals = 0;
  bool has_rehearsed = false;

  constexpr FrozenTrace() = default;
  constexpr ~FrozenTrace() {
    if (joined != nullptr) release(joined);
  }

  // Whoever takes it must release it.
  static constexpr FrozenTrace* new_island() {
    auto* island = new FrozenTrace;
    island->owners = 1;
    return island;
  }
  static constexpr void release(FrozenTrace* trace) {
    if (trace->owners != 0 && --trace->owners == 0) delete trace;
  }

  // The trace that this one is now a part of.
  constexpr FrozenTrace* whole() {
    FrozenTrace* trace = this;
    while (trace->joined != nullptr) trace = trace->joined;
    return trace;
  }

  // Makes the two into one, and gives that.
  static constexpr FrozenTrace* join(FrozenTrace* a, FrozenTrace* b) {
    a = a->whole(), b = b->whole();
    if (a == b) return a;
    const bool keeps_first = a->owners == 0 || (b->owners != 0 && b->scope == 0);
    if (keeps_first) a->absorb(*b);
    else b->absorb(*a);
    return keeps_first ? a : b;
  }

  // For a use of an expression that was made in that scope.
  constexpr void check_open(int made_in) {
    if (!encloses(made_in, scope)) report(Mistake::escaping);
  }

 private:
  // An island's values depend on nothing here, so they go to the outermost scope.
  constexpr void absorb(FrozenTrace& island) {
    if (island.scope != 0) report(Mistake::detached_scope);
    if (island.mistake != Mistake::none) report(island.mistake);
    const int current = scope;
    const bool was_deriving = deriving;
    List<int>& moved = island.joined_steps = List<int>(island.size);
    for (int id = 1; id < island.size; ++id) {
      const Step& step = island.steps[id];
      if (step.traits == replaced) continue;
      Values in(step.count + step.rank);
      for (int k = 0; k < in.size(); ++k) in[k] = {this, moved[island.operands[step.first + k]]};
      scope = moved[step.scope], label = step.label, deriving = step.derived;
      moved[id] =
          add(step.op, step.type, in.begin(), step.count, in.begin() + step.count, step.rank, step.attribute).id;
    }
    scope = current, deriving = was_deriving;

    const int offset = island.joined_versions = versions.size();
    for (const Version& old : island.versions)
      versions.push(
          {old.handle < 0 ? ghost : moved[old.handle], old.previous == 0 ? 0 : old.previous + offset, old.depth});
    fingerprint = fingerprint * 31 + island.fingerprint;
    ++islands_joined, assigned_islands_joined += int(!island.versions.empty());
    island.joined = this;
    if (owners != 0) ++owners;
  }
};

// An island, for as long as this lives.
class Island {
 public:
  constexpr Island() = default;
  Island(const Island&) = delete;
  Island& operator=(const Island&) = delete;
  constexpr ~Island() { FrozenTrace::release(trace); }

  FrozenTrace* const trace = FrozenTrace::new_island();
};

}  // namespace pullback::detail
