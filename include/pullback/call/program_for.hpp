// Chooses the front end for a function, and the program that stands for one call of it.
#pragma once

#include "pullback/call/planned.hpp"
#include "pullback/trace/frozen/lower.hpp"
#include "pullback/trace/replayed/frame.hpp"
#include "pullback/trace/replayed/lower.hpp"
#include "pullback/trace/replayed/results.hpp"

namespace pullback::detail {

// For a call whose lookalikes differ: the least sharing that gives a program within the limits.
template <Name tree, class Signature,
          Sharing sharing = (Defined<tree>::info.weight <= 1000 ? Sharing::none : Sharing::deep)>
constexpr Sharing least_sharing() {
  if constexpr (sharing == Sharing::all) return sharing;
  else if constexpr (CanPlan<ReplayedProgram<tree, Signature, sharing>>) return sharing;
  else return least_sharing<tree, Signature, static_cast<Sharing>(int(sharing) + 1)>();
}

// Whether F records its data at one place only. If the program has no other data, lookalikes cannot differ.
template <class F>
inline constexpr bool captures_once = false;

template <class F, class Shared>
constexpr bool lookalikes_may_differ() {
  int leaves = 0;
  for (int id = 1; captures_once<F> && id < Shared::lowered.size; ++id)
    leaves += int(Shared::lowered.steps[id].op->id == Registered<Captured>::op.id);
  return Shared::assumption_count > 0 && leaves != 1;
}

// Calls `visit<Source, Results>(recorder, handles)`. A frozen function has neither a recorder nor handles. If no
// program within the limits stands for the call, this calls `otherwise(sharing)`, or throws if there is none.
template <class Signature, class F, class Otherwise = Nothing>
[[gnu::always_inline]] constexpr void with_program(const F& f, const Arena& arena, const auto& visit,
                                                   [[maybe_unused]] const Otherwise& otherwise = {}) {
  if constexpr (Frozen<F, Signature>) {
    using Results = decltype(call_on<Signature>(f, FrozenArguments{}, PartsOf<Signature>{}));
    visit.template operator()<FrozenProgram<F, Signature>, Results>(nullptr, nullptr);
  } else {
    static_assert(!CapturesTraced<F, Signature>,
                  "pullback: this call cannot be made inside a traced function; call the transform itself.");
#ifdef PULLBACK_SHOW_LOWERING_ERRORS
    if constexpr (std::is_empty_v<F>) static_assert(lower_frozen<F, Signature>(true, {max_steps, false}).size > 0);
#endif
    Recorder recorder(arena);
    using Results = decltype(call_on<Signature>(f, NamedArguments<F>{}, PartsOf<Signature>{}));
    const auto trace = [&] {
      return bundle_results<F>(&recorder, call_on<Signature>(f, NamedArguments<F>{&recorder}, PartsOf<Signature>{}));
    };
    const auto results = std::is_constant_evaluated() ? trace() : Frame::run(trace);
    constexpr Name tree = tree_of<std::remove_const_t<decltype(results)>>;
    if constexpr (demand<tree != unnamed, Mistake::made_unfrozen, F>()) {
      const auto attempt = [&]<class Source>() {
        int handles[unsigned(Source::path_count)];
        if (!Source::resolve(recorder, results.handle_, handles)) return false;
        visit.template operator()<Source, Results>(&recorder, handles);
        return true;
      };
      using Shared = ReplayedProgram<tree, Signature, Sharing::all>;
      if (attempt.template operator()<Shared>()) return;
      if constexpr (lookalikes_may_differ<F, Shared>()) {
        constexpr Sharing sharing = least_sharing<tree, Signature>();
        if (attempt.template operator()<ReplayedProgram<tree, Signature, sharing>>()) return;
        if constexpr (sharing != Sharing::none && !std::same_as<Otherwise, Nothing>)
          otherwise(std::integral_constant<Sharing, sharing>{});
        else
          fail<LimitError>("trace",
                           "the function is not frozen, and two large parts of it differ only in their data; pass that "
                           "data as arguments, or wrap values that are used twice in pb::let");
      }
    }
  }
}

}  // namespace pullback::detail
