// The tape: a list of edges, each the slope of one statement in one of its operands, and the sweeps back over it.
//
// Statements are numbered from 1, and 0 stands for every constant. For second derivatives each value also carries a
// tangent, and each edge the tangent of its slope. The function is then compiled once for both orders.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "pullback/kernels/pack.hpp"
#include "pullback/runtime/context.hpp"

namespace pullback::detail {

inline constexpr const char* tape_label = "taped";

using Statement = std::uint32_t;

template <class T>
struct Edge {
  T slope;
  Statement operand;
  Statement statement;
};

// A zero beats an infinite or NaN factor, so that what the result ignores has no effect on its derivatives.
template <class T>
PULLBACK_INLINE T guarded_product(T a, T b) {
  const T product = a * b;
  if (product == product) [[likely]]
    return product;
  return a == 0 || b == 0 ? 0 : product;
}

template <class T>
class Tape;

// What a Var knows of its tape. It lives as long as any Var points to it, even if the workspace does not.
template <class T>
struct TapeHead {
  Edge<T>* next = nullptr;
  Edge<T>* end = nullptr;   // Statements that do not fit below it take the slow way.
  Tape<T>* tape = nullptr;  // null once the call has ended
  std::size_t holders = 0;
  Statement last = 0;
  bool has_tangents = false;
};

// A counted pointer to a head, null for a constant.
template <class T>
class Hold {
 public:
  constexpr Hold() = default;
  PULLBACK_INLINE constexpr explicit Hold(TapeHead<T>* head) : head_(head) {
    if (head_ != nullptr) ++head_->holders;
  }
  PULLBACK_INLINE constexpr Hold(const Hold& other) : Hold(other.head_) {}
  PULLBACK_INLINE constexpr Hold& operator=(const Hold& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    if (head_ != other.head_) Hold(other).swap(*this);
    return *this;
  }
  PULLBACK_INLINE constexpr ~Hold() {
    if (head_ != nullptr && --head_->holders == 0) [[unlikely]]
      destroy(head_);
  }

  PULLBACK_INLINE constexpr TapeHead<T>* get() const { return head_; }
  // Leaves the count to the caller.
  PULLBACK_INLINE constexpr TapeHead<T>* exchange(TapeHead<T>* head) {
    TapeHead<T>* const old = head_;
    head_ = head;
    return old;
  }
  PULLBACK_INLINE constexpr void swap(Hold& other) { head_ = other.exchange(head_); }

 private:
  [[gnu::noinline, gnu::cold]] static void destroy(TapeHead<T>* head) { delete head; }

  TapeHead<T>* head_ = nullptr;
};

[[noreturn, gnu::noinline, gnu::cold]] inline void refuse_other_tape() {
  fail<Error>(tape_label, "a Var from another call is used in this one; pass it as an argument, or keep its value()");
}

// The head that two operands share.
template <class T>
PULLBACK_INLINE TapeHead<T>* joint_head(TapeHead<T>* a, TapeHead<T>* b) {
  if (a == b || b == nullptr) return a;
  if (a != nullptr) refuse_other_tape();
  return b;
}

// A static function's call, as one entry. Its inputs and results are flat arrays.
template <class T>
struct TapeNode {
  const TapeNode* earlier = nullptr;
  Index position = 0;  // how many edges precede it
  Index input_count = 0;
  Index result_count = 0;
  const Statement* inputs = nullptr;
  T* tangents = nullptr;  // of the inputs
  Statement first_result = 0;

  virtual void pull(Workspace& work, T* seeds, T* cotangents) const = 0;
  // The tangents of the results, and of what `pull` gives.
  virtual void push(Workspace& work, T* seeds, T* result_tangents, T* cotangent_tangents) const = 0;

 protected:
  ~TapeNode() = default;
};

// What one run of a function is for.
struct Pass {
  bool records;
  bool has_tangents;
};

template <class T>
class Tape {
 public:
  // The numbered buffers of `memory()`.
  enum Slot : std::uint8_t { edges, slope_tangents, adjoints, node_scratch, results };

  // Forgets the last recording. The buffers stay in the workspace.
  void open(Workspace& work, Pass pass) {
    memory_.reset();
    memory_.emplace(work);
    Hold<T>& spare = memory_->resident<Hold<T>>();
    if (spare.get() == nullptr || spare.get()->holders > 1) spare = Hold<T>(new TapeHead<T>);
    head_ = spare.get();
    *head_ = {nullptr, nullptr, this, 1, 0, pass.has_tangents};
    pass_ = pass;
    edges_ = nullptr, slope_tangents_ = nullptr, nodes_ = nullptr;
    room_ = 0;
  }

  // From here on, any Var that is left is a constant. It keeps the head to itself, perhaps on another thread.
  void close() {
    edge_count_ = head_->next - edges_;
    size_ = Index(head_->last) + 1;
    *head_ = {.holders = head_->holders};
    if (head_->holders > 1) memory_->resident<Hold<T>>() = {};
    head_ = nullptr;
  }

  Pass pass() const { return pass_; }
  Memory& memory() { return *memory_; }
  TapeHead<T>* head() const { return head_; }

  // Numbers `count` values that have no edges, and gives the first.
  Statement add_values(Index count) {
    check_numbers(count);
    const Statement first = head_->last + 1;
    head_->last += Statement(count);
    return first;
  }

  // For a statement that found no room, which in all but a first-order recording is every one.
  [[gnu::noinline]] static Statement add_slowly(TapeHead<T>* head, const T* slopes, const T* tangents,
                                                const Statement* operands, int count) {
    Tape* tape = head->tape;
    if (tape == nullptr || !tape->pass_.records) return 0;
    if (head->next - tape->edges_ + count > tape->room_) tape->grow(count);
    if (head->has_tangents) std::copy_n(tangents, count, tape->slope_tangents_ + (head->next - tape->edges_));
    const Statement statement = ++head->last;
    for (int k = 0; k < count; ++k) *head->next++ = {slopes[k], operands[k], statement};
    return statement;
  }

  void add_node(TapeNode<T>& node) {
    node.first_result = add_values(node.result_count);
    node.position = head_->next - edges_;
    node.earlier = std::exchange(nodes_, &node);
  }

  // One zero for each statement, to be seeded. Their tangents follow, if asked for.
  T* fresh_adjoints(bool with_tangents) {
    const Index count = with_tangents ? 2 * size_ : size_;
    T* all = memory_->buffer<T>(adjoints, count, tape_label);
    std::fill_n(all, count, T{});
    return all;
  }
  Index size() const { return size_; }

  template <bool with_tangents>
  [[gnu::noinline]] void sweep(T* adjoint) {
    T* const tangent = adjoint + size_;
    const Edge<T>* const first = edges_;
    Index k = edge_count_;
    for (const TapeNode<T>* node = nodes_;; node = node->earlier) {
      for (const Index stop = node != nullptr ? node->position : 0; k > stop;) {
        const Edge<T> edge = first[--k];
        const T g = adjoint[edge.statement];
        adjoint[edge.operand] += guarded_product(edge.slope, g);
        if constexpr (with_tangents)
          tangent[edge.operand] +=
              guarded_product(edge.slope, tangent[edge.statement]) + guarded_product(slope_tangents_[k], g);
      }
      if (node == nullptr) return;
      sweep_node(*node, adjoint, with_tangents ? tangent : nullptr);
    }
  }

 private:
  // Every edge that there is room for may start a statement, and the fast way checks nothing.
  void check_numbers(Index more) const {
    const Index most = std::numeric_limits<Statement>::max();
    if (more > most - head_->last - (room_ - (head_->next - edges_)))
      fail<LimitError>(tape_label, "the tape would have more than %td statements", most);
  }

  // Doubles the room, but leaves half of what the limit allows for the adjoints.
  [[gnu::cold]] void grow(int count) {
    const Index used = head_->next - edges_;
    const std::size_t each = sizeof(Edge<T>) + (pass_.has_tangents ? sizeof(T) : 0);
    auto room = Index(memory_->capacity(edges) / sizeof(Edge<T>));
    if (pass_.has_tangents) room = std::min(room, Index(memory_->capacity(slope_tangents) / sizeof(T)));
    if (room < used + count)
      room = std::max(used + count, room + std::min(room + 256, Index(memory_->spare() / (2 * each))));
    check_numbers(room - room_);
    if (pass_.has_tangents) slope_tangents_ = memory_->buffer(slope_tangents, room, tape_label, slope_tangents_, used);
    edges_ = memory_->buffer(edges, room, tape_label, edges_, used);
    room_ = room;
    head_->next = edges_ + used;
    head_->end = pass_.has_tangents ? edges_ : edges_ + room;
  }

  void sweep_node(const TapeNode<T>& node, T* adjoint, T* tangent) {
    Workspace& work = memory_->workspace();
    T* pulled = memory_->buffer<T>(node_scratch, node.input_count + node.result_count, tape_label);
    const auto is_seeded = [&](const T* all) {
      return std::any_of(all + node.first_result, all + node.first_result + node.result_count,
                         [](T g) { return g != 0; });
    };
    const auto add_to = [&](T* all) {
      for (Index i = 0; i < node.input_count; ++i) all[node.inputs[i]] += pulled[i];
    };
    for (T* all : {adjoint, tangent})
      if (all != nullptr && is_seeded(all)) node.pull(work, all + node.first_result, pulled), add_to(all);
    if (tangent != nullptr && is_seeded(adjoint))
      node.push(work, adjoint + node.first_result, pulled + node.input_count, pulled), add_to(tangent);
  }

  std::optional<Memory> memory_;
  TapeHead<T>* head_ = nullptr;
  Pass pass_{};
  Edge<T>* edges_ = nullptr;
  T* slope_tangents_ = nullptr;
  const TapeNode<T>* nodes_ = nullptr;
  Index room_ = 0;
  Index edge_count_ = 0;
  Index size_ = 0;
};

}  // namespace pullback::detail
