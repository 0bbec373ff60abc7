// Lowers the tree of a function that is not frozen.
//
// Two subtrees of one type that hold data are lookalikes. They may be two uses of one `2.0 * x`, or `2.0 * x` and
// `3.0 * x`, and only their handles tell which, at run time. A replay that shares them lists the pairs of handles that
// it assumes equal, for each call to compare.
#pragma once

#include "pullback/passes/hoist.hpp"
#include "pullback/trace/replayed/tree.hpp"

namespace pullback::detail {

// Data that the function brings along. The attribute is the path that leads to its handle.
struct Captured : GivenOp<trait::unique | trait::no_derivative> {
  static constexpr const char* name = "captured";
};

// Which lookalikes a replay shares. Sharing none may take exponentially many steps.
enum class Sharing : std::uint8_t {
  none,
  deep,   // the large ones that lie at least `unshared_depth` levels down in another
  large,  // those with more than `largest_unshared` nodes that hold data
  all,
};
inline constexpr int unshared_depth = 4;
inline constexpr int largest_unshared = 24;

class Replay {
 public:
  // Path 0 leads to the result's handle. Path k + 1 follows link k: an entry at an offset from its parent's handle.
  struct Link {
    int parent;
    int offset;
  };
  // Two paths that must lead to one handle.
  struct Assumption {
    int first;
    int second;
  };
  List<Link> links;
  List<Assumption> assumptions;

  constexpr Replay(Builder* builder, const Values& arguments, Sharing sharing)
      : builder_(builder), arguments_(arguments), sharing_(sharing), heads_(1024) {
    memos_.push({});
  }

  constexpr Value run(const TreeInfo* root) {
    enter(root, 0, false, 0, 0);
    while (!frames_.empty()) {
      if (builder_->full() || links.size() >= builder_->limit || assumptions.size() >= builder_->limit)
        builder_->report(Mistake::too_many_steps);
      if (builder_->mistake != Mistake::none) return {};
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
      if (top.lists_handles && holds_data(child->name)) links.push({top.path, top.offset++}), path = links.size();
      enter(child, path, opens, top.depth, top.like == 0 ? 0 : children_[memos_[top.like].first_child + top.next - 1]);
    }
    return values_.back();
  }

 private:
  struct Frame {
    const TreeInfo* node;
    int path;
    bool lists_handles;  // Several of its children hold data.
    bool opens;
    int next;
    int offset;
    int depth;       // how many lookalikes it lies in, itself included
    int like;        // the memo of the lookalike that it is lowered apart from, if any
    int first_step;  // Steps after this one were added for it.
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
    int first_child;  // where its children's memos are listed
  };

  constexpr void yield(Value value, std::uint64_t uses, int memo = 0) {
    values_.push(value);
    uses_.push(uses);
    yielded_.push(memo);
  }

  constexpr int serial_of(std::uint64_t uses) const {
    const int depth = int(std::bit_width(uses));
    return depth == 0 ? 0 : depth <= binders_.size() ? binders_[depth - 1].serial : -1;
  }

  constexpr bool is_shared(const TreeInfo& node) const {
    return !holds_data(node.name) || sharing_ == Sharing::all ||
           (sharing_ != Sharing::none && node.weight > largest_unshared);
  }

  constexpr bool serves(const Memo& memo, Name name) const {
    return memo.name == name && memo.serial == serial_of(memo.uses) && builder_->visible(memo.value.id);
  }

  // `like` is the memo in this node's place within an earlier lookalike of its parent, if there is one.
  constexpr void enter(const TreeInfo* node, int path, bool opens, int depth, int like) {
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
    if (opens || !is_shared(*node)) like = 0;
    else if (like == 0 || !serves(memos_[like], node->name))
      for (like = heads_[int(node->name >> 54)]; like != 0 && !serves(memos_[like], node->name);)
        like = memos_[like].next;
    if (like != 0 && !(holds_data(node->name) && sharing_ == Sharing::deep && depth++ < unshared_depth)) {
      if (holds_data(node->name)) assumptions.push({memos_[like].path, path});
      return yield(memos_[like].value, memos_[like].uses, like);
    }
    int with_data = 0;
    for (int k = 0; k < node->count; ++k) with_data += int(holds_data(node->children[k]->name));
    frames_.push({node, path, with_data > 1, opens, 0, 0, depth, like, builder_->size - 1});
  }

  constexpr void finish() {
    const Frame frame = frames_.back();
    frames_.pop();
    const TreeInfo& node = *frame.node;
    builder_->label = node.label;
    if (node.role == TreeInfo::binder && builder_->scope > frame.first_step &&
        builder_->has(builder_->scope, kind::loop))
      Hoisting({builder_, builder_->scope}).run();
    const Value value = node.lower(values_.end() - node.count).with_mask(false);
    std::uint64_t uses = 0;
    const int first_child = children_.size();
    for (int k = node.count; k > 0 && sharing_ == Sharing::deep; --k) children_.push(yielded_[yielded_.size() - k]);
    for (int k = 0; k < node.count; ++k) uses |= uses_.back(), uses_.pop(), values_.pop(), yielded_.pop();
    if (node.role == TreeInfo::binder) {
      binders_.pop();
      uses &= ~(std::uint64_t(1) << binders_.size());
    }
    if (frame.opens || !is_shared(node)) return yield(value, uses);
    int& head = heads_[int(node.name >> 54)];
    memos_.push({node.name, value, frame.path, uses, serial_of(uses), head, first_child});
    head = memos_.size() - 1;
    yield(value, uses, head);
  }

  Builder* builder_;
  Values arguments_;
  Sharing sharing_;
  int serial_ = 0;
  List<int> heads_;
  List<Memo> memos_;
  List<Frame> frames_;
  List<Binding> binders_;
  Values values_;
  List<std::uint64_t> uses_;
  List<int> yielded_;  // the memo of each value, or 0
  List<int> children_;
};

}  // namespace pullback::detail
