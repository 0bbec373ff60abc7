// Lowers the tree of a function that is not frozen.
//
// Subtrees of one type that hold data are twins: `2.0 * x` and `3.0 * x`, or two uses of one `2.0 * x`. Only the
// handles tell which, at run time. So a replay may merge twins, and then lists the pairs of handles that must be equal.
#pragma once

#include "pullback/core/tree.hpp"

namespace pullback::detail {

// How to find each handle in a call's trace. Path 0 is the result's own.
struct Paths {
  struct Link {
    int parent;
    int offset;
  };
  struct Twins {
    int first;
    int second;
  };
  Link links[max_steps];
  Twins twins[max_steps];
  int link_count;
  int twin_count;
};

class Replay {
 public:
  // Twins are merged if they hold more than `threshold` nodes.
  constexpr Replay(Builder* builder, Paths* paths, const Values& arguments, int threshold)
      : builder_(builder), paths_(paths), arguments_(arguments), threshold_(threshold), heads_(1024) {
    paths->link_count = 1;
    memos_.push({});
  }

  constexpr Value run(const TreeInfo* root) {
    enter(root, 0, false);
    while (!frames_.empty()) {
      if (builder_->mistake != Mistake::none) return {};
      if (builder_->full() || paths_->link_count >= max_steps - 1 || paths_->twin_count >= max_steps - 1) {
        builder_->size = max_steps + 1;
        return {};
      }
      Frame& top = frames_.back();
      const TreeInfo& node = *top.node;
      if (node.role == TreeInfo::binder && top.next == 1)
        binders_.push({node.children[0]->name, values_.back(), ++serial_});
      if (top.next == node.count) {
        finish();
        continue;
      }
      const TreeInfo* child = node.children[top.next];
      const bool opens = node.role == TreeInfo::binder && top.next == 0;
      ++top.next;
      int path = top.path;
      if (top.forks && holds_data(child->name)) {
        path = paths_->link_count++;
        paths_->links[path] = {top.path, top.offset++};
      }
      enter(child, path, opens);
    }
    return values_.back();
  }

 private:
  struct Frame {
    const TreeInfo* node;
    int path;
    bool forks;
    bool opens;
    int next;
    int offset;
  };
  struct Binding {
    Name opening;
    Value value;
    int serial;
  };
  // `uses` is the bit set of the open binders that a value depends on, and `serial` identifies the innermost.
  struct Memo {
    Name name;
    Value value;
    int path;
    std::uint64_t uses;
    int serial;
    int next;
  };

  constexpr void yield(Value value, std::uint64_t uses) {
    values_.push(value);
    uses_.push(uses);
  }

  constexpr int serial_of(std::uint64_t uses) const {
    const int depth = int(std::bit_width(uses));
    return depth == 0 ? 0 : depth <= binders_.size() ? binders_[depth - 1].serial : -1;
  }

  constexpr bool is_shared(const TreeInfo& node) const { return !holds_data(node.name) || node.weight > threshold_; }

  constexpr void enter(const TreeInfo* node, int path, bool opens) {
    if (node->role == TreeInfo::argument)
      return yield(node->position < 0 ? Value{builder_, 0} : arguments_[node->position], 0);
    if (node->role == TreeInfo::captured)
      return yield(given<Captured>(builder_, node->type, node->rank, node->extents, path), 0);
    if (node->role == TreeInfo::bound) {
      int k = binders_.size() - 1;
      while (k >= 0 && binders_[k].opening != node->opening) --k;
      if (k < 0) return builder_->report(Mistake::escaping);
      return yield(binders_[k].value, std::uint64_t(1) << k);
    }
    for (int k = opens || !is_shared(*node) ? 0 : heads_[int(node->name >> 54)]; k != 0; k = memos_[k].next) {
      const Memo& memo = memos_[k];
      if (memo.name != node->name || memo.serial != serial_of(memo.uses) || !builder_->visible(memo.value.id)) continue;
      if (holds_data(node->name)) paths_->twins[paths_->twin_count++] = {memo.path, path};
      return yield(memo.value, memo.uses);
    }
    int forks = 0;
    for (int k = 0; k < node->count; ++k) forks += int(holds_data(node->children[k]->name));
    frames_.push({node, path, forks > 1, opens, 0, 0});
  }

  constexpr void finish() {
    const Frame frame = frames_.back();
    frames_.pop();
    const TreeInfo& node = *frame.node;
    builder_->label = node.label;
    const Value value = node.lower(values_.end() - node.count).with_mask(false);
    std::uint64_t uses = 0;
    for (int k = 0; k < node.count; ++k) uses |= uses_.back(), uses_.pop(), values_.pop();
    if (node.role == TreeInfo::binder) {
      binders_.pop();
      uses &= ~(std::uint64_t(1) << binders_.size());
    }
    if (!frame.opens && is_shared(node)) {
      int& head = heads_[int(node.name >> 54)];
      memos_.push({node.name, value, frame.path, uses, serial_of(uses), head});
      head = memos_.size() - 1;
    }
    yield(value, uses);
  }

  Builder* builder_;
  Paths* paths_;
  Values arguments_;
  int threshold_;
  int serial_ = 0;
  List<int> heads_;
  List<Memo> memos_;
  List<Frame> frames_;
  List<Binding> binders_;
  Values values_;
  List<std::uint64_t> uses_;
};

}  // namespace pullback::detail
