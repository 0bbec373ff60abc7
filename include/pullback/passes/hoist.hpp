// Loop-invariant code motion for work that may throw or is itself a loop, which the builder leaves where it is added.
//
// A replayed function's value is lowered where it is first used, which may be a loop's body though it was computed
// before the loop. Work of a fixed size stays, and so does what indexes an array that gives the loop its count: such a
// loop may be written for an empty array.
#pragma once

#include <utility>

#include "pullback/primitives/small.hpp"

namespace pullback::detail {

class Hoisting {
 public:
  // `loop` is still open, and its body is complete.
  constexpr explicit Hoisting(Value loop)
      : builder_(loop.builder), loop_(loop.id), varies_(builder_->size - loop_), leaves_(builder_->size - loop_) {
    for (int id = loop_ + 1; id < builder_->size; ++id)
      if (builder_->encloses(loop_, builder_->steps[id].scope)) body_.push(id);
  }

  constexpr void run() {
    while (spread_variation()) {
    }
    for (const int id : body_)
      leaves_[id - loop_] = builder_->steps[id].scope == loop_ && !varies(id) && is_long_work({builder_, id});
    while (spread_leaving()) {
    }
    for (const int id : body_)
      if (leaves_[id - loop_] && builder_->steps[id].scope == loop_)
        builder_->steps[id].scope = builder_->steps[loop_].scope;
  }

 private:
  constexpr bool varies(int id) const { return id == loop_ || (id > loop_ && varies_[id - loop_]); }

  // The step that this one cannot be parted from: the one whose result it is, or the opener of its inner scope.
  constexpr int owner(int id) const {
    const Step& step = builder_->steps[id];
    return step.scope != loop_ ? step.scope : step.has(kind::result) ? builder_->input(id, 0) : id;
  }

  static constexpr bool mark(bool& flag) { return !std::exchange(flag, true); }

  // Each gives whether it found anything new.
  constexpr bool spread_variation() {
    bool found = false;
    for (const int id : body_) {
      const Step& step = builder_->steps[id];
      const Value x{builder_, id};
      bool now = varies(owner(id)) || (x.is<Within>() && is_counted_by(x.input(2), Value{builder_, loop_}.input(0)));
      for (int k = 0; !now && k < step.count + step.rank; ++k) now = varies(builder_->operands[step.first + k]);
      if (!now) continue;
      found |= mark(varies_[id - loop_]);
      found |= mark(varies_[owner(id) - loop_]);
    }
    return found;
  }
  constexpr bool spread_leaving() {
    bool found = false;
    for (int n = body_.size() - 1; n >= 0; --n) {
      const int id = body_[n];
      if (!leaves_[id - loop_] && !leaves_[owner(id) - loop_]) continue;
      found |= mark(leaves_[id - loop_]);
      const Step& step = builder_->steps[id];
      for (int k = 0; k < step.count + step.rank; ++k)
        if (const int operand = builder_->operands[step.first + k]; operand > loop_)
          found |= mark(leaves_[operand - loop_]);
    }
    return found;
  }

  // Whether the count is the extent, or arithmetic on it.
  static constexpr bool is_counted_by(Value extent, Value count, int depth = 6) {
    if (count.is_constant() || depth == 0) return false;
    if (count.builder->canonical(count.id) == count.builder->canonical(extent.id)) return true;
    if (!count.has(kind::elementwise | trait::check)) return false;
    for (const Value& x : count.inputs())
      if (x.rank() == 0 && is_counted_by(extent, x, depth - 1)) return true;
    return false;
  }

  static constexpr bool is_long_work(Value x) {
    if (x.has(kind::closer)) return x.input(0).has(kind::loop);
    if (x.has(trait::serial)) return true;
    if (x.has(kind::view | kind::given | kind::alias)) return false;
    const auto is_long = [](Value y) {
      Index size = 1;
      for (const Value& n : y.shape())
        size *= n.is_constant() && n.attribute() <= small_size ? n.attribute() : small_size + 1;
      return size > small_size;
    };
    for (const Value& input : x.inputs())
      if (is_long(input)) return true;
    return is_long(x);
  }

  Builder* builder_;
  int loop_;
  List<int> body_;
  List<bool> varies_;
  List<bool> leaves_;
};

}  // namespace pullback::detail
