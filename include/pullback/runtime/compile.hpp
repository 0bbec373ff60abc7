// From a function and its placeholders to a program and its plan, all at compile time.
#pragma once

#include "pullback/core/frame.hpp"
#include "pullback/core/results.hpp"
#include "pullback/program/plan.hpp"
#include "pullback/program/replay.hpp"

namespace pullback::detail {

// Makes the placeholders of a frozen trace, whose arguments are the program's first steps.
struct LoweredArguments {
  Builder* builder;
  const Value* arguments;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return Expr<StrongForm<Leaf>, unnamed>(builder, builder->dry ? 0 : arguments[k].id);
  }
};

// F is part of their names, so that they differ from those of a function around it.
template <class F>
struct NamedArguments {
  Recorder* recorder;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return Expr<StrongForm<Leaf>, Naming<tree::Argument<StrongForm<Leaf>, k, distinct_name<F>()>, false>::name>(
        recorder, -1);
  }
};

// All that a program knows of its arguments, so that a matrix, a `Map` and a block share one.
template <class... A>
using SignatureOf = decltype(rebuild<Group<A...>>(LoweredArguments{}));

template <class T>
constexpr void add_arguments(Builder* builder, Values& arguments) {
  if constexpr (Composite<T>) {
    [&]<int... k>(std::integer_sequence<int, k...>) {
      (add_arguments<PartOf<T, k>>(builder, arguments), ...);
    }(PartsOf<T>{});
  } else {
    using Form = FormOf<T>;
    arguments.push(given<Argument>(builder, Form::type, Form::rank, Form::extents, arguments.size()));
  }
}

template <class Signature, class F, class Make, int... k>
constexpr auto call_on(const F& f, const Make& make, std::integer_sequence<int, k...> /*arguments*/) {
  return f(rebuild<PartOf<Signature, k>, leaf_count<Signature, k>()>(make)...);
}

template <class F, class Signature>
constexpr Program lower_frozen(bool dry, int limit = max_steps) {
  Builder builder;
  builder.dry = dry, builder.limit = limit;
  Values arguments;
  add_arguments<Signature>(&builder, arguments);
  builder.outputs =
      bundle_of(&builder, call_on<Signature>(F{}, LoweredArguments{&builder, arguments.begin()}, PartsOf<Signature>{}))
          .handle_;
  return builder;
}

// Its trace is the same at every call, and can be taken at compile time.
template <class F, class Signature>
concept Frozen = std::is_empty_v<F> && std::is_default_constructible_v<F> &&
                 requires { typename std::bool_constant<(lower_frozen<F, Signature>(true).size > 0)>; };

inline constexpr Program no_program{
    {{&root_op, "", 0, 0, 0, 0, 0, 0, Type::none, false}}, {}, 1, 0, 0, 1, Mistake::none};

// Clang may run out of operations before `max_steps`. Finding that out without an error takes an evaluation of its own,
// so only a program past this size pays for one.
inline constexpr int safe_steps = is_clang ? 2000 : max_steps;

// What `Lowering::run(limit)` gives, which is full if the whole is out of reach.
template <class Lowering, int safe = safe_steps>
struct Bounded {
  template <int limit>
  static constexpr auto up_to = Lowering::run(limit);

  static constexpr int reach() {
    if constexpr (safe == max_steps || !up_to<safe>.full()) return safe;
    else return requires { typename std::bool_constant<Lowering::run(max_steps).full()>; } ? max_steps : safe;
  }
};

template <class Lowered>
constexpr bool can_plan() {
  if constexpr (Lowered::program.mistake != Mistake::none) return true;
  else if constexpr (Lowered::program.full()) return false;
  else if constexpr (Lowered::program.size <= safe_steps) return true;
  else
    return requires { typename std::bool_constant<(Plan<unsigned(Lowered::program.size)>(Lowered::program), true)>; };
}

// `Lowered::program` with its plan.
template <class Lowered>
struct Planned {
  static constexpr Mistake mistake = Lowered::program.mistake;
  static constexpr bool fits = demand<mistake == Mistake::none, mistake, Lowered>() &&
                               demand<can_plan<Lowered>(), Mistake::too_many_steps, Lowered>();
  static constexpr const Program& program = fits ? Lowered::program : no_program;
  static constexpr Plan<unsigned(program.size)> plan{program};
};

template <class F, class Signature>
struct FrozenProgram {
  static constexpr Program run(int limit) { return lower_frozen<F, Signature>(false, limit); }
  static constexpr const Program& program = Bounded<FrozenProgram>::template up_to<Bounded<FrozenProgram>::reach()>;
};

struct Replayed {
  Program program;
  Paths paths;

  constexpr bool full() const { return program.full(); }
};

template <class Signature>
constexpr Replayed replay(const TreeInfo* root, int threshold, int limit) {
  Builder builder;
  builder.limit = limit;
  Paths paths{};
  Values arguments;
  add_arguments<Signature>(&builder, arguments);
  builder.outputs = Replay(&builder, &paths, arguments, threshold).run(root).id;
  return {builder, paths};
}

// Twins of more than `threshold` nodes are merged.
template <Name tree, class Signature, int threshold>
struct ReplayedProgram {
  static constexpr Replayed run(int limit) { return replay<Signature>(&Defined<tree>::info, threshold, limit); }
  // Twins that stay apart multiply loops, whose rules may use up GCC's operations too.
  using Limited = Bounded<ReplayedProgram, threshold == 0 ? safe_steps : 2000>;
  static constexpr const Replayed& replayed = Limited::template up_to<Limited::reach()>;
  static constexpr const Program& program = replayed.program;
  static constexpr int path_count = replayed.paths.link_count;
  static constexpr int twin_count = replayed.paths.twin_count;

  // Finds the handle at the end of each path, and tells whether the twins that were merged are one.
  static constexpr bool resolve(const Recorder& recorder, int root, int* handles) {
    handles[0] = root;
    for (int k = 1; k < path_count; ++k)
      handles[k] = int(recorder[handles[tables.links[k].parent] + tables.links[k].offset]);
    for (int k = 0; k < twin_count; ++k)
      if (handles[tables.twins[k].first] != handles[tables.twins[k].second]) return false;
    return true;
  }

 private:
  // Cut to size, since these reach the executable.
  struct Tables {
    Paths::Link links[unsigned(path_count)];
    Paths::Twins twins[unsigned(twin_count + 1)];
  };
  static constexpr Tables tables = [] {
    Tables copy{};
    for (int k = 0; k < path_count; ++k) copy.links[k] = replayed.paths.links[k];
    for (int k = 0; k < twin_count; ++k) copy.twins[k] = replayed.paths.twins[k];
    return copy;
  }();
};

// For a call whose twins differ. A tree that is too large to spell out still merges its larger twins, or else all.
template <Name tree, class Signature, int threshold = (Defined<tree>::info.weight <= 1000 ? 1000 : 24)>
constexpr int unmerged_threshold() {
  if constexpr (can_plan<ReplayedProgram<tree, Signature, threshold>>()) return threshold;
  else if constexpr (threshold > 24) return unmerged_threshold<tree, Signature, 24>();
  else return 0;
}
template <Name tree, class Signature>
using UnmergedProgram = ReplayedProgram<tree, Signature, unmerged_threshold<tree, Signature>()>;

// An expression of the trace that f's captures belong to, if there is one.
template <class Signature, class F>
constexpr auto probe(const F& f, Recorder* recorder) {
  const NamedArguments<F> arguments{recorder};
  return bundle_of(recorder, arguments.template leaf<-1, bool>(),
                   call_on<Signature>(f, arguments, PartsOf<Signature>{}));
}

template <class F, class Signature>
concept CapturesTraced =
    !std::is_empty_v<F> && (tree_of<decltype(probe<Signature>(std::declval<const F&>(), nullptr))> & 2) == 0;

// Whether F records one leaf of data at one place. If the program has no other, its twins are surely one.
template <class F>
inline constexpr bool captures_once = false;

template <class F, class Merged>
constexpr bool twins_may_differ() {
  int leaves = 0;
  for (int id = 1; captures_once<F> && id < Merged::program.size; ++id)
    leaves += int(Merged::program.steps[id].op->id == Registered<Captured>::op.id);
  return Merged::twin_count > 0 && leaves != 1;
}

// Calls `visit<Lowered, Results>(recorder, handles)` with the program that stands for this call of f.
template <class Signature, class F>
[[gnu::always_inline]] constexpr void with_program(const F& f, const Keeper& keeper, const auto& visit) {
  if constexpr (Frozen<F, Signature>) {
    using Results = decltype(call_on<Signature>(f, LoweredArguments{}, PartsOf<Signature>{}));
    visit.template operator()<FrozenProgram<F, Signature>, Results>(nullptr, nullptr);
  } else {
    static_assert(!CapturesTraced<F, Signature>,
                  "pullback: this call cannot be made inside a traced function; call the transform itself.");
    Recorder recorder(keeper);
    using Results = decltype(call_on<Signature>(f, NamedArguments<F>{}, PartsOf<Signature>{}));
    const auto trace = [&] {
      return bundle_results<F>(&recorder, call_on<Signature>(f, NamedArguments<F>{&recorder}, PartsOf<Signature>{}));
    };
    const auto results = std::is_constant_evaluated() ? trace() : Frame::run(trace);
    constexpr Name tree = tree_of<std::remove_const_t<decltype(results)>>;
    const auto attempt = [&]<class Lowered>() {
      int handles[unsigned(Lowered::path_count)];
      if (!Lowered::resolve(recorder, results.handle_, handles)) return false;
      visit.template operator()<Lowered, Results>(&recorder, handles);
      return true;
    };
    using Merged = ReplayedProgram<tree, Signature, 0>;
    if (attempt.template operator()<Merged>()) return;
    if constexpr (twins_may_differ<F, Merged>()) {
      if (!attempt.template operator()<UnmergedProgram<tree, Signature>>())
        fail<LimitError>(
            "trace",
            "the function is not frozen, and is too large without sharing; wrap values that are used twice in pb::let");
    }
  }
}

}  // namespace pullback::detail
