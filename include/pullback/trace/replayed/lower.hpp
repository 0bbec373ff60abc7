// The replayed front end: a function with state is called at run time, and its result's type is lowered at compile
// time.
#pragma once

#include "pullback/program/constant_program.hpp"
#include "pullback/trace/replayed/replay.hpp"
#include "pullback/trace/signature.hpp"

namespace pullback::detail {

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

struct ProgramWithPaths : ConstantProgram {
  Replay::Link links[max_steps];
  Replay::Assumption assumptions[max_steps];
  int link_count;
  int assumption_count;
};

template <Name tree, class Signature, Sharing sharing>
struct ReplayedLowering {
  static constexpr ProgramWithPaths run(Effort effort) {
    Builder builder;
    builder.limit = effort.limit, builder.compact = effort.compact;
    Values arguments;
    add_arguments<Signature>(&builder, arguments);
    Replay replay(&builder, arguments, sharing);
    builder.outputs = replay.run(&Defined<tree>::info).id;
    ProgramWithPaths program{};
    program.copy(builder);
    if (program.mistake != Mistake::none) return program;
    for (const Replay::Link& link : replay.links) program.links[program.link_count++] = link;
    for (const Replay::Assumption& one : replay.assumptions) program.assumptions[program.assumption_count++] = one;
    return program;
  }
};

template <Name tree, class Signature, Sharing sharing>
struct ReplayedProgram {
  static constexpr ProgramWithPaths lowered = lower_or_refuse<ReplayedLowering<tree, Signature, sharing>>();
  static constexpr Mistake mistake = lowered.mistake;
  static constexpr int path_count = lowered.link_count + 1;
  static constexpr int assumption_count = lowered.assumption_count;

  // Finds the handle at the end of each path, and tells whether what the program shares is one value in this call.
  static constexpr bool resolve(const Recorder& recorder, int root, int* handles) {
    handles[0] = root;
    for (int k = 1; k < path_count; ++k)
      handles[k] = int(recorder[handles[tables.links[k - 1].parent] + tables.links[k - 1].offset]);
    for (int k = 0; k < assumption_count; ++k)
      if (handles[tables.assumptions[k].first] != handles[tables.assumptions[k].second]) return false;
    return true;
  }

 private:
  // Cut to size, since these reach the executable.
  struct Tables {
    Replay::Link links[unsigned(path_count)];
    Replay::Assumption assumptions[unsigned(assumption_count + 1)];
  };
  static constexpr Tables tables = [] {
    Tables copy{};
    for (int k = 1; k < path_count; ++k) copy.links[k - 1] = lowered.links[k - 1];
    for (int k = 0; k < assumption_count; ++k) copy.assumptions[k] = lowered.assumptions[k];
    return copy;
  }();
};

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

}  // namespace pullback::detail
