// Copies the steps of a scope into the current one, with some values replaced. Only what is asked for is copied.
#pragma once

#include "pullback/program/builder.hpp"

namespace pullback::detail {

// The attribute of a projection that is kept for its scope's own rule, as scopes/residuals.hpp explains.
inline constexpr std::int64_t residual_mark = -1;
constexpr bool is_residual(Value x) { return x.has(kind::result) && x.attribute() == residual_mark; }

class Clone {
 public:
  // The scope's steps lie between the step that opens it and `end`.
  constexpr Clone(Value scope, int end) : builder_(scope.builder), scope_(scope.id), nodes_(end - scope.id) {
    for (int id = scope_ + 1; id < end; ++id) {
      if (!builder_->has(id, kind::back_edge | kind::closer)) continue;
      for (int k = 0; k < (builder_->has(id, kind::back_edge) ? 1 : builder_->steps[id].count); ++k) {
        const int input = builder_->input(id, k);
        const bool paired = builder_->has(id, kind::back_edge) || builder_->has(input, kind::opener);
        if (paired && input > scope_) nodes_[input - scope_].partner = id;
      }
    }
  }

  constexpr bool contains(int id) const {
    return id > scope_ && id - scope_ < nodes_.size() && builder_->encloses(scope_, builder_->steps[id].scope);
  }
  // The step that feeds a loop's state.
  constexpr Value back_edge(Value state) const { return {builder_, nodes_[state.id - scope_].partner}; }

  // Asks for x and what it depends on, short of the scope's own parameters: the steps that nothing in it computes.
  constexpr void require(Value x) {
    List<int> pending{x.id};
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop();
      if (!contains(id)) {
        if (id != 0 && !builder_->has(id, kind::constant) && outside_.find({builder_, id}) < 0)
          outside_.push({builder_, id});
        continue;
      }
      if (nodes_[id - scope_].required) continue;
      nodes_[id - scope_].required = true;
      const Step& step = builder_->steps[id];
      if (is_parameter(id)) {
        parameters_.push({builder_, id});
        continue;
      }
      for (int k = 0; k < step.count + step.rank; ++k) pending.push(builder_->operands[step.first + k]);
      if (step.scope != scope_) pending.push(step.scope);
      if (const int partner = nodes_[id - scope_].partner; partner != 0) pending.push(partner);
      for (int next = id + 1; step.has(kind::closer) && next - scope_ < nodes_.size(); ++next)
        if (is_residual({builder_, next}) && builder_->input(next, 0) == id) pending.push(next);
      for (int k = step.has(trait::multiple) ? builder_->result_count(id) : 0; k > 0; --k) pending.push(id + k);
    }
  }

  constexpr bool is_required(int id) const {
    return id > scope_ && id - scope_ < nodes_.size() && nodes_[id - scope_].required;
  }
  // What the required steps read from outside the scope, and the parameters that they read, which must be replaced.
  constexpr const Values& outside() const { return outside_; }
  constexpr const Values& parameters() const { return parameters_; }

  constexpr void replace(Value original, Value copy) {
    if (contains(original.id)) nodes_[original.id - scope_].copy = copy.id;
    else replaced_.push(original), replacements_.push(copy);
  }

  constexpr Value operator()(Value original) const {
    if (is_required(original.id) && nodes_[original.id - scope_].copy != 0)
      return {builder_, nodes_[original.id - scope_].copy};
    const int k = replaced_.find(original);
    return k < 0 ? original : replacements_[k];
  }

  // `adjust(original, copy)` gives what later steps see. A copied check runs only if its result is used, since the
  // original has run before. Pass `checks` if it has not.
  constexpr void run(const auto& adjust, bool checks = false) {
    const int target = builder_->scope;
    const bool deriving = builder_->deriving;
    const char* label = builder_->label;
    Values waiting;  // The results of one step must follow it at once, so they are adjusted after the last.
    const auto flush = [&] {
      builder_->scope = target;
      for (const Value& original : waiting) nodes_[original.id - scope_].copy = adjust(original, (*this)(original)).id;
      waiting = {};
    };
    for (int id = scope_ + 1; id - scope_ < nodes_.size() && !builder_->full(); ++id) {
      if (!nodes_[id - scope_].required || nodes_[id - scope_].copy != 0) continue;
      const Step step = builder_->steps[id];
      if (!step.has(kind::result) && !waiting.empty()) flush();
      Values operands(step.count + step.rank);
      for (int k = 0; k < operands.size(); ++k) operands[k] = (*this)({builder_, builder_->operands[step.first + k]});
      builder_->scope = step.scope == scope_ ? target : nodes_[step.scope - scope_].copy;
      builder_->label = step.label, builder_->deriving = step.derived;
      const int fresh = builder_->size;
      const Value copy = builder_->add(step.op, step.type, operands.begin(), step.count, operands.begin() + step.count,
                                       step.rank, step.attribute);
      if (!checks && copy.id == fresh) builder_->steps[fresh].traits &= ~trait::check;
      nodes_[id - scope_].copy = copy.id;
      if (step.scope == scope_ && step.type != Type::none) waiting.push({builder_, id});
    }
    flush();
    builder_->label = label, builder_->deriving = deriving;
  }
  constexpr void run() {
    run([](Value /*original*/, Value copy) { return copy; });
  }

 private:
  struct Node {
    int copy;
    int partner;  // what closes a scope, or a state's back edge
    bool required;
  };

  constexpr bool is_parameter(int id) const {
    const Step& step = builder_->steps[id];
    return step.scope == scope_ && step.has(kind::given) && step.count > 0 && builder_->input(id, 0) == scope_;
  }

  Builder* builder_;
  int scope_;
  List<Node> nodes_;
  Values outside_;
  Values parameters_;
  Values replaced_;
  Values replacements_;
};

}  // namespace pullback::detail
