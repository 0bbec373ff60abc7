// What an expression of a frozen trace holds: a step, which assignment replaces. So a C++ variable is in SSA form by
// itself, and only loops and branches need more.
#pragma once

#include "pullback/trace/frozen/trace.hpp"

namespace pullback::detail {

// The recipe of an op that only selects and rearranges the elements of its first operand. It can be assigned through.
struct ViewRecipe {};

// In this namespace, since argument-dependent lookup on an expression searches those of its bases.
namespace form {

// How a value was made as a view of another.
struct ViewLink {
  static constexpr int most_operands = 7;
  const Binding* parent;  // a variable, or a view that lives as long as the statement; null if it cannot be assigned to
  Value (*lower)(const Value* operands);
  int count;  // of operands, of which the first is what it views. With none, it is its parent unchanged.
  int operands[most_operands];
  bool of_variable;
  bool is_part;  // In Eigen it would be a view, so a variable that holds it would change the original.
};

class Binding {
 public:
  FrozenTrace* trace_;
  int handle_;
  int scope_;  // where the value was made or last copied
  int version_ = 0;
  int born_ = 0;  // how many rehearsals had begun by then, if that is known
  bool is_watched_ = false;
  ViewLink link_{};

  constexpr Binding(FrozenTrace* trace, int handle, int scope) : trace_(trace), handle_(handle), scope_(scope) {
    if (trace == nullptr) return;
    if (trace->owners != 0) ++trace->owners;
    else born_ = trace->rehearsals_begun;
  }
  constexpr Binding(const Binding& other)
      : trace_(other.trace_), handle_(other.handle_), scope_(other.scope_), link_(other.link_) {
    if (trace_ == nullptr) return;
    born_ = (trace_->owners == 0 ? trace_ : trace_->whole())->rehearsals_begun;
    if (trace_->owners != 0) ++trace_->owners;
    else if (scope_ != trace_->scope) trace_->check_open(handle_ == ghost ? 0 : scope_), scope_ = trace_->scope;
  }
  Binding& operator=(const Binding&) = delete;
  constexpr ~Binding() {
    if (trace_ != nullptr && (trace_->owners != 0 || is_watched_)) let_go();
  }

  // The step that a handle of this binding's own trace has become.
  constexpr int located_(int handle) const {
    for (const FrozenTrace* trace = trace_; trace->joined != nullptr && handle != ghost; trace = trace->joined)
      handle = trace->joined_steps[handle];
    return handle;
  }
  // Its value, for a use in the current scope.
  constexpr Value value_() const {
    FrozenTrace* trace = live_trace_();
    if (trace == trace_ && handle_ != ghost) trace->check_open(scope_);
    return {trace, located_(handle_)};
  }
  constexpr FrozenTrace* live_trace_() const {
    if (trace_ == nullptr) {
      fail<Error>(
          "trace",
          "in a function that is not frozen, a value of pb::zeros, pb::ones, pb::identity or pb::arange must meet "
          "a traced one before any other use");
    }
    return trace_->whole();
  }

  constexpr int depth_() const { return version_ == 0 ? 0 : trace_->versions[version_ - 1].depth; }

  constexpr void rebind_(const Binding& other) {
    FrozenTrace::join(live_trace_(), other.live_trace_());
    rebind_(other.value_().id);
  }
  // `handle` is one of `live_trace_()`.
  constexpr void rebind_(int handle) {
    if (trace_->joined != nullptr) move_over();
    FrozenTrace& trace = *trace_;
    if (link_.is_part) trace.report(Mistake::assigning_part);
    // A body's own parameter must not be watched: GCC runs its destructor on another copy.
    if (born_ < trace.rehearsal) watch();
    trace.versions.push({handle_, version_, depth_() + 1});
    trace.fingerprint = trace.fingerprint * 31 + 1;
    version_ = trace.versions.size(), handle_ = handle, scope_ = trace.scope, link_.parent = nullptr;
  }

  // Takes back the last assignments.
  constexpr void undo_(int count) {
    for (; count > 0 && version_ != 0; --count) {
      const FrozenTrace::Version& before = trace_->versions[version_ - 1];
      handle_ = before.handle, version_ = before.previous;
    }
    if (count > 0) trace_->report(Mistake::plain_state);
    scope_ = trace_->scope;
  }

 private:
  constexpr void move_over() {
    FrozenTrace* island = trace_;
    handle_ = located_(handle_);
    for (; trace_->joined != nullptr; trace_ = trace_->joined)
      if (version_ != 0) version_ += trace_->joined_versions;
    if (trace_->owners != 0) ++trace_->owners;
    FrozenTrace::release(island);
  }

  constexpr void watch() {
    for (int k = trace_->first_watch; k < trace_->watches.size(); ++k)
      if (trace_->watches[k].variable == this) return;
    trace_->watches.push({this, depth_()});
    is_watched_ = true;
  }

  constexpr void let_go() {
    for (int k = 0; is_watched_ && k < trace_->watches.size(); ++k)
      if (trace_->watches[k].variable == this) trace_->watches[k].variable = nullptr;
    FrozenTrace::release(trace_);
  }
};

}  // namespace form
}  // namespace pullback::detail
