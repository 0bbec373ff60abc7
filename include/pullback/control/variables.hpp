// The variables of a frozen function that a loop's body or a branch assigns to.
//
// A body is lowered once, so what it carries must be known beforehand. It is first rehearsed: called on ghosts, while
// the trace watches which variables it assigns to and which of them outlive it. Those assignments are then undone.
#pragma once

#include "pullback/scopes/loop.hpp"
#include "pullback/scopes/pieces.hpp"
#include "pullback/trace/binder.hpp"

namespace pullback::detail {

struct Ghosts {
  FrozenTrace* trace;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return Expr<StrongForm<Leaf>, unnamed>(trace->whole(), ghost);
  }
};
// A structure like T, to rehearse a body on.
template <class T>
constexpr auto ghosts_like(FrozenTrace* trace) {
  return rebuild<T>(Ghosts{trace});
}

// Calls f, and gives its result or, if it has none, an empty tuple.
constexpr auto result_of(const auto& f, const auto&... arguments) {
  if constexpr (std::is_void_v<decltype(f(arguments...))>) return f(arguments...), std::tuple<>{};
  else return f(arguments...);
}

// Not constexpr. A body that has met no value of the function's may have assigned to its variables unseen.
inline void body_is_out_of_reach() {}

// In a function that is not frozen, nothing can be assigned to.
template <class Trace>
class Variables {
 public:
  constexpr explicit Variables(Trace* /*trace*/) {}
  template <class Body>
  constexpr void rehearse(const auto& /*call*/) {}
  constexpr std::tuple<> values() const { return {}; }
  constexpr void carry_through(const auto& /*opened*/) {}
  constexpr void end_iteration() {}
  constexpr void end_loop(const auto& /*opened*/, const auto& /*closed*/) {}
  constexpr bool empty() const { return true; }
  constexpr void end_branch(const auto& /*opened*/, const auto& /*closed*/) {}
  constexpr void take_last_of(const auto& /*bundle*/) {}
};

template <>
class Variables<FrozenTrace> {
 public:
  constexpr explicit Variables(FrozenTrace* trace) : trace_(trace) {}

  // `call(trace)` runs the body on ghosts. One that captures nothing can assign to nothing.
  template <class Body>
  constexpr void rehearse(const auto& call) {
    if constexpr (!std::is_empty_v<Body>) {
      const auto run = [&] { bundle_of(trace_, call(trace_)); };
      int runs = 0;
      if (trace_->whole()->owners != 0) run(), ++runs;
      if ((trace_ = trace_->whole())->owners != 0) return body_is_out_of_reach();
      find_variables(run, runs);
    }
  }

  // Their values now, as a bundle.
  constexpr Expr<form::Bundle, unnamed> values() const {
    FrozenTrace* trace = trace_->whole();
    Values all;
    bool lowered = !trace->dry;
    for (const Entry& entry : entries_) all.push(entry.variable->value_()), lowered = lowered && all.back().id != ghost;
    return {trace, lowered ? bundle(trace, all).id : ghost};
  }

  // Puts them back as they were before the body.
  constexpr void end_branch(const form::Binding& opened, const form::Binding& closed) {
    // A body that has met a ghost was not closed.
    if (FrozenTrace* trace = trace_->whole(); opened.handle_ != ghost && closed.handle_ == ghost && trace->scope != 0)
      trace->scope = trace->steps[trace->scope].scope;
    for (const Entry& entry : entries_) entry.variable->undo_(entry.variable->depth_() - entry.depth);
  }

  // Sets them to the last values of a bundle.
  constexpr void take_last_of(const form::Binding& all) {
    const Value from = all.value_();
    for (int k = 0; k < entries_.size(); ++k)
      entries_[k].variable->rebind_(from.id == ghost ? ghost : from.input(from.step().count - entries_.size() + k).id);
  }

  // ---- As the state of a loop, which has just been opened.
  template <Handle V = Value>
  constexpr void carry_through(const form::Binding& opened) {
    // It counts as an assignment in a dry run too.
    if (opened.handle_ == ghost) {
      for (const Entry& entry : entries_) entry.variable->rebind_(ghost);
      return;
    }
    const V loop = (*trace_)[trace_->scope];
    for (const Entry& entry : entries_) {
      const V first = entry.variable->value_();
      if (first.id == ghost) return states_ = {}, void();
      states_.push(carried(loop, first));
      entry.variable->rebind_(states_.back().id);
    }
  }
  template <Handle V = Value>
  constexpr void end_iteration() {
    for (int k = 0; k < states_.size(); ++k) {
      const V next = entries_[k].variable->value_();
      trace_->label = "a variable in a loop";
      if (next.id == ghost) states_ = {};
      else set_next_state(V(states_[k]), next, k);
    }
  }
  template <Handle V = Value>
  constexpr void end_loop(const form::Binding& opened, const form::Binding& closed) {
    end_branch(opened, closed);
    int end = 0;
    if (!states_.empty() && closed.handle_ != ghost) {
      const int loop = listed_in(states_[0])[0].input(0).id;
      end = trace_->size - 1;
      while (end > 0 && !(trace_->has(end, kind::closer) && trace_->input(end, 0) == loop)) --end;
    }
    for (int k = 0; k < entries_.size(); ++k)
      entries_[k].variable->rebind_(end == 0 ? ghost : final_state(V((*trace_)[end]), states_[k]).id);
  }

  constexpr bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    form::Binding* variable;
    int depth;  // of its versions before the body
  };

  // `runs` counts the earlier calls, which were not watched.
  constexpr void find_variables(const auto& run, int runs) {
    FrozenTrace& trace = *trace_;
    const bool was_dry = std::exchange(trace.dry, true);
    const int first = trace.watches.size();
    const int outer = std::exchange(trace.first_watch, first);
    const int outer_rehearsal = std::exchange(trace.rehearsal, ++trace.rehearsals_begun);
    const Name before = trace.fingerprint;
    trace.has_rehearsed = true;

    Name prints[2]{};
    int joins[2]{};
    const auto watch = [&](int k) {
      while (trace.watches.size() > first) trace.watches.pop();
      const int joined = trace.islands_joined;
      trace.fingerprint = 0;
      run(), ++runs;
      prints[k] = trace.fingerprint, joins[k] = trace.islands_joined - joined;
    };
    // An island's variable is not watched until it joins, so its assignments are counted in a second call.
    const int assigned = trace.assigned_islands_joined;
    watch(0);
    const int more = trace.extra_rehearsals + int(trace.assigned_islands_joined != assigned);
    for (int k = 0; k < more; ++k) watch(1);
    if (more > 0 && joins[0] == joins[1] && prints[0] != prints[1]) trace.report(Mistake::plain_state);

    for (; trace.watches.size() > first; trace.watches.pop()) {
      form::Binding* variable = trace.watches.back().variable;
      if (variable == nullptr) continue;
      variable->undo_(runs * (variable->depth_() - trace.watches.back().depth_before));
      bool is_known = false;
      for (const Entry& entry : entries_) is_known = is_known || entry.variable == variable;
      if (!is_known) entries_.push({variable, variable->depth_()});
    }
    trace.dry = was_dry, trace.first_watch = outer, trace.rehearsal = outer_rehearsal;
    trace.fingerprint = before * 31 + prints[0];
  }

  FrozenTrace* trace_;
  List<Entry> entries_;
  Values states_;
};

}  // namespace pullback::detail
