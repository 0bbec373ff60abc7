// The tape: for each statement, its slopes in its operands. sweeps.hpp reads it.
//
// Statements are numbered from 1, and 0 stands for every constant. For second derivatives each op is a statement, and
// also leaves its curvatures. The function is compiled once for both orders.
#pragma once

#include <algorithm>
#include <exception>
#include <limits>
#include <optional>

#include "pullback/execution/context.hpp"
#include "pullback/kernels/pack.hpp"
#include "pullback/tape/key.hpp"

namespace pullback::detail {

template <class T>
struct [[gnu::packed, gnu::aligned(4)]] Edge {
  T slope;
  Statement operand;
};
// Of one statement's edges. A store of a plain byte could change anything, as far as the compiler knows.
enum class EdgeCount : std::uint8_t {};

// A zero beats an infinite or NaN factor, so that what the result ignores has no effect on its derivatives.
template <class T>
PULLBACK_INLINE constexpr T guarded_product(T a, T b) {
  const T product = a * b;
  if (product == product) [[likely]]
    return product;
  return a == 0 || b == 0 ? 0 : product;
}

// Where the next statement goes.
struct TapeHead {
  void* next;
  void* end;
  EdgeCount* counts;
  VarKey last;
};

// What the tapes of both precisions share. The calls that are running on a thread form a stack.
struct OpenTape {
  OpenTape* outer = nullptr;
  VarKey code = 0;
  bool is_single = false;
  bool is_direct = false;  // Its statements are written inline, to `current_head`, while it is the innermost.
  TapeHead parked{};       // its head at other times
};
[[gnu::visibility("default")]] inline thread_local constinit TapeHead current_head{};
[[gnu::visibility("default")]] inline thread_local constinit OpenTape* innermost_tape = nullptr;

// A static function's call, as one entry. Its inputs and results are flat arrays.
template <class T>
struct TapeNode {
  const TapeNode* earlier = nullptr;
  TapeNode* later = nullptr;
  Index input_count = 0;
  Index result_count = 0;
  const Statement* inputs = nullptr;
  Statement first_result = 0;
  mutable bool is_read = true;  // by the results

  virtual void pull(Workspace& work, T* seeds, T* cotangents) const = 0;
  // The tangents of the results, and of what `pull` gives. Tells whether the latter exist.
  virtual bool push(Workspace& work, T* seeds, T* tangents, T* result_tangents, T* cotangent_tangents) const = 0;

 protected:
  ~TapeNode() = default;
};

// Set in a workspace by a node whose function takes a taped derivative itself, and so has no second one.
struct ThirdOrder {
  bool was_met = false;
};

// What one run of a function is for.
struct Pass {
  bool records = false;
  bool goes_forward = false;  // Its nodes can push tangents.
  bool curvatures = false;
  bool tangents = false;  // Each Var carries one, and nothing is recorded.
  // With a budget the tape is only a shortcut, and is given up if it takes more bytes.
  std::size_t budget = 0;
};

// A list in one of the tape's numbered buffers.
template <class Item>
struct Pile {
  Item* items = nullptr;
  Index size = 0;

  const Item* begin() const { return items; }
  const Item* end() const { return items + size; }
  void push(Memory& memory, int slot, const Item& item) {
    if (size == 0 || std::size_t(size + 1) * sizeof(Item) > memory.capacity(slot))
      items = memory.buffer(slot, 2 * size + 16, tape_label, items, size);
    items[size++] = item;
  }
};

// One element-wise op at a point.
template <class T>
struct LocalOp {
  static constexpr int most = 4;
  // A cone is an op such as `abs`, or a root, at 0. See `Derivatives::add_apexes`.
  enum Shape : std::uint8_t { smooth, cone, root };

  Shape shape;
  int arity;
  Edge<T> edges[most];
  T curvatures[most][most];
};

template <class T>
class Tape : public OpenTape {
 public:
  // The numbered buffers of `memory()`.
  enum Slot : std::uint8_t { edges, counts, bends, apexes, holes, first_free };

  // A second derivative of `statement`.
  struct Bend {
    T curvature;
    Statement statement, first, second;
  };
  // `root` is the square root of `square`, at 0.
  struct Apex {
    Statement root, square;
  };
  // There is no derivative if the result depends on both statements.
  struct Hole {
    Statement first, second;
    const char* reason;
  };

  // The running call that a key belongs to, if there is one.
  static Tape* find(VarKey any) {
    OpenTape* tape = innermost_tape;
    while (tape != nullptr && tape->code != key::code_in(any)) tape = tape->outer;
    return tape != nullptr && tape->is_single == std::same_as<T, float> ? static_cast<Tape*>(tape) : nullptr;
  }
  // The same for the OR of some Vars' keys, which must be of one call.
  static Tape* of(VarKey all) {
    if (all == 0) return nullptr;
    Tape* tape = find(all);
    if (!key::is_of_one_call(all) || (tape != nullptr && (all & key::ended) != 0)) refuse_other_tape();
    if (tape != nullptr && tape->failure_) std::rethrow_exception(tape->failure_);
    return tape;
  }
  static Tape* innermost() { return innermost_tape != nullptr ? find(innermost_tape->code) : nullptr; }

  // Forgets the last recording. The buffers stay in the workspace.
  void open(Workspace& work, Pass pass) {
    release();
    memory_.emplace(work);
    pass_ = pass, failure_ = nullptr, edges_ = nullptr, first_node_ = last_node_ = nullptr, room_ = count_room_ = 0;
    bends_ = {}, apexes_ = {}, holes_ = {};
    least_spare_ = pass.budget == 0 ? 0 : memory_->spare() - std::min(pass.budget, memory_->spare() / 4);
    code = key::new_code(), is_single = std::same_as<T, float>, is_direct = !pass.curvatures && !pass.tangents;
    parked = {nullptr, nullptr, nullptr, code | (is_direct ? 0 : key::op_by_op)};
    outer = std::exchange(innermost_tape, this);
    if (outer != nullptr && outer->is_direct) outer->parked = current_head;
    current_head = is_direct ? parked : TapeHead{};
  }
  // From here on, any Var that is left is a constant.
  void close() {
    parked = head();
    innermost_tape = outer;
    current_head = outer != nullptr && outer->is_direct ? outer->parked : TapeHead{};
  }
  // Hands the buffers back to the workspace.
  void release() { memory_.reset(), pass_ = {}; }

  const Pass& pass() const { return pass_; }
  Memory& memory() { return *memory_; }

  // Numbers `count` values that have no edges, and gives the key of the first. Without a recording, all have that key.
  [[gnu::noinline]] VarKey add_values(Index count) {
    if (!reserve(0, count)) return unrecorded();
    std::fill_n(head().counts + size(), count, EdgeCount{});
    return (head().last += VarKey(count)) - VarKey(count) + 1;
  }

  // For a statement that could not be written inline.
  [[gnu::noinline]] static VarKey add_slowly(VarKey all, const Edge<T>* given, int count) {
    Tape* tape = of(all);
    if (tape == nullptr) return key::code_in(all) | key::ended;
    return tape->is_direct ? tape->append(given, count) : all;
  }

  // It may not throw, so an error waits for the statement's end.
  [[gnu::noinline]] VarKey add_op(const LocalOp<T>& op) noexcept {
#ifdef __cpp_exceptions
    try {
      return append_op(op);
    } catch (...) {
      failure_ = std::current_exception();
      return unrecorded();
    }
#else
    return append_op(op);
#endif
  }

  [[gnu::noinline]] VarKey add_node(TapeNode<T>& node) {
    if (memory_->spare() < least_spare_) give_up();
    const VarKey first = add_values(node.result_count);
    node.first_result = Statement(first), node.earlier = last_node_;
    last_node_ = (last_node_ != nullptr ? last_node_->later : first_node_) = &node;
    return first;
  }

  [[gnu::noinline]] void add_hole(const Hole& hole) {
    if (pass_.tangents) fail<NumericError>(tape_label, hole.reason);
    if (pass_.records) holes_.push(*memory_, holes, hole);
  }

  // The arguments are the first statements. The one after them is `probe()`.
  void end_arguments() { probe_ = Statement(add_values(1)); }
  Index probe() const { return probe_; }

  Index size() const { return Index(Statement(head().last)) + 1; }
  const Edge<T>* first_edge() const { return edges_; }
  const Edge<T>* last_edge() const { return static_cast<const Edge<T>*>(head().next); }
  const EdgeCount* edge_counts() const { return head().counts; }
  const TapeNode<T>* first_node() const { return first_node_; }
  const TapeNode<T>* last_node() const { return last_node_; }
  const Pile<Bend>& all_bends() const { return bends_; }
  const Pile<Apex>& all_apexes() const { return apexes_; }
  const Pile<Hole>& all_holes() const { return holes_; }

 private:
  TapeHead& head() { return is_direct && innermost_tape == this ? current_head : parked; }
  const TapeHead& head() const { return is_direct && innermost_tape == this ? current_head : parked; }
  VarKey unrecorded() const { return head().last >> 32 << 32; }

  VarKey append(const Edge<T>* given, int count) {
    if (!reserve(count, 0)) return unrecorded();
    TapeHead& at = head();
    at.next = std::copy_n(given, count, static_cast<Edge<T>*>(at.next)),
    at.counts[Statement(++at.last)] = EdgeCount(count);
    return at.last;
  }

  VarKey append_op(const LocalOp<T>& op) {
    if (op.shape != LocalOp<T>::smooth) return append_apex(op);
    const VarKey y = append(op.edges, op.arity);
    for (int i = 0; i < op.arity; ++i)
      for (int j = 0; j < op.arity; ++j)
        if (op.curvatures[i][j] != 0 && op.edges[i].operand != 0 && op.edges[j].operand != 0)
          bends_.push(*memory_, bends, {op.curvatures[i][j], Statement(y), op.edges[i].operand, op.edges[j].operand});
    return y;
  }

  // A cone is the root of a sum of squares, but with the slope 0.
  VarKey append_apex(const LocalOp<T>& op) {
    const bool is_cone = op.shape == LocalOp<T>::cone;
    const auto square = is_cone ? Statement(add_values(1)) : op.edges[0].operand;
    for (int i = 0; is_cone && i < op.arity; ++i)
      bends_.push(*memory_, bends, {2, square, op.edges[i].operand, op.edges[i].operand});
    const Edge<T> both[] = {{is_cone ? 0 : op.edges[0].slope, square}, {1, probe_}};
    const VarKey y = append(both, 2);
    if (!is_cone) bends_.push(*memory_, bends, {op.curvatures[0][0], Statement(y), square, square});
    apexes_.push(*memory_, apexes, {Statement(y), square});
    return y;
  }

  void give_up() { pass_.records = false, head().end = head().next; }

  // Every edge that there is room for may start a statement, and the inline way checks nothing else.
  bool reserve(Index more_edges, Index values) {
    if (!pass_.records) return false;
    const Index used = last_edge() - edges_;
    if (used + more_edges > room_ || size() + values + room_ - used > count_room_) grow(used, more_edges, values);
    return pass_.records;
  }

  // Doubles the room, but leaves half of what the limit allows for the sweeps.
  [[gnu::cold]] void grow(Index used, Index more_edges, Index values) {
    constexpr std::size_t each = sizeof(Edge<T>) + sizeof(EdgeCount);
    const auto held = Index(memory_->capacity(edges) / sizeof(Edge<T>));
    Index room = held;
    if (room < used + more_edges)
      room = std::max(used + more_edges, room + std::min(room + 256, Index(memory_->spare() / (2 * each))));
    const Index statements = size() + values + room - used;
    auto count_room = Index(memory_->capacity(counts));
    if (count_room < statements) count_room = statements + statements / 2;
    const std::size_t bytes =
        std::size_t(room - held) * sizeof(Edge<T>) + std::size_t(count_room) - memory_->capacity(counts);
    if (pass_.budget != 0 && bytes + least_spare_ > memory_->spare()) return give_up();
    if (const Index most = std::numeric_limits<Statement>::max(); statements > most)
      fail<LimitError>(tape_label, "the tape would have more than %td statements", most);
    TapeHead& at = head();
    at.counts = memory_->buffer(counts, count_room, tape_label, at.counts, at.counts != nullptr ? size() : 0);
    count_room_ = count_room;
    edges_ = memory_->buffer(edges, room, tape_label, edges_, used);
    room_ = room, at.next = edges_ + used, at.end = edges_ + room;
  }

  std::optional<Memory> memory_;
  Pass pass_{};
  std::exception_ptr failure_;
  Edge<T>* edges_ = nullptr;
  Index room_ = 0;
  Index count_room_ = 0;
  std::size_t least_spare_ = 0;
  Statement probe_ = 0;
  TapeNode<T>* first_node_ = nullptr;
  TapeNode<T>* last_node_ = nullptr;
  Pile<Bend> bends_;
  Pile<Apex> apexes_;
  Pile<Hole> holes_;
};

}  // namespace pullback::detail
