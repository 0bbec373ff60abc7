// Finds the rows of small matrix products among the scalar steps of a loop's body, so that each goes in one pack.
//
// A run falls into *trees*: a sum with the products that only it reads, or else a single step. Three or four trees of
// one shape make a row if they share a factor, or read the lanes of an earlier row. Derivatives' steps are found the
// same way.
#pragma once

#include <utility>

#include "pullback/passes/instructions.hpp"
#include "pullback/primitives/arithmetic.hpp"

namespace pullback::detail {

// Steps of one op and their operands, lane by lane. A fourth lane that is left over repeats the third.
struct Row {
  int ids[4];
  int operands[2][4];
  int count;
};

class RowPacks {
 public:
  List<Row> rows;
  List<int> order;  // of steps, where a row's first stands for the row. Empty if packs would not pay.

  // `ids` are the steps of one run. `is_read_later(id)` tells whether anything outside it reads one.
  constexpr RowPacks(const Program& program, const Placement* places, const int* ids, int count,
                     const auto& is_read_later)
      : steps_(program.steps), ids_(ids), count_(count) {
    int products = 0;
    for (int k = 0; k < count; ++k) products += int(is_product(steps_[ids[k]].op->id));
    if (products < fewest_products) return;
    list_ = List<Note>(program.size), notes_ = list_.begin();
    for (int k = 0; k < count; ++k) {
      const Step& step = steps_[ids[k]];
      Note& note = notes_[ids[k]];
      note.pending = true, note.readers = 2 * int(is_read_later(ids[k]));
      for (int i = 0; i < step.count; ++i)
        ++notes_[note.inputs[i] = places[program.operands[step.first + i]].leader].readers;
    }
    for (int k = 0; k < count; ++k) grow_tree(ids[k]);
    for (int k = 0; k < count; ++k)
      if (notes_[ids[k]].shape != 0 && !notes_[ids[k]].inner) roots_.push(ids[k]);
    for (int k = 0; k < roots_.size(); ++k)
      if (notes_[roots_[k]].row == 0) find_row(k);
    if (pays()) schedule();
  }

  // The row that computes this step, or null.
  constexpr const Row* row_of(int id) const { return notes_[id].row == 0 ? nullptr : &rows[notes_[id].row - 1]; }

  // Whether operand i of a row is another row, lane for lane.
  constexpr bool reads_row(const Row& row, int i) const {
    const Row* from = row_of(row.operands[i][0]);
    bool same = from != nullptr && from->count >= row.count;
    for (int k = 0; same && k < row.count; ++k) same = from->ids[k] == row.operands[i][k];
    return same;
  }
  static constexpr bool shares(const Row& row, int i) {
    const int* lanes = row.operands[i];
    return lanes[0] == lanes[1] && lanes[0] == lanes[2] && lanes[0] == lanes[3];
  }

 private:
  static constexpr int fewest_products = 24;
  static constexpr int reach = 16;  // How many trees apart the ends of a row may lie.

  struct Note {
    int inputs[3];
    int readers;
    Name shape;    // of its tree, or 0 if it cannot go in a pack
    int products;  // in its tree
    int bottom;    // the first step of its tree
    int row;       // plus one
    bool inner;    // It belongs to its reader's tree.
    bool pending;  // It is in this run, and not yet in `order`.
    bool spread, gathered, extracted;
  };

  static constexpr bool is_product(Name op) { return op == hash_of<Mul>() || op == hash_of<GuardedMul>(); }
  static constexpr bool is_sum(Name op) { return op == hash_of<Add>() || op == hash_of<Sub>(); }

  constexpr void grow_tree(int id) {
    const Step& step = steps_[id];
    Note& note = notes_[id];
    if ((step.type != Type::f32 && step.type != Type::f64) || step.count > 2 || step.has(trait::check)) return;
    for (int i = 0; i < step.count; ++i)
      if (steps_[note.inputs[i]].type != step.type) return;
    note.shape = step.op->id + Name(step.type), note.bottom = id, note.products = int(is_product(step.op->id));
    if (!is_sum(step.op->id)) return;
    Note* parts[] = {&notes_[note.inputs[0]], &notes_[note.inputs[1]]};
    const auto may_join = [](const Note* part) { return part->products > 0 && part->readers == 1; };
    // What is added to a finished product, such as a diagonal, may differ along its row.
    const bool both = may_join(parts[0]) && may_join(parts[1]);
    for (int i = 0; i < 2; ++i) parts[i]->inner = may_join(parts[i]) && (both || parts[i]->bottom == note.inputs[i]);
    const auto weight = [](const Note* part) { return part->inner ? part->products : 0; };
    if (step.op->id == hash_of<Add>() && weight(parts[1]) > weight(parts[0]))
      std::swap(parts[0], parts[1]), std::swap(note.inputs[0], note.inputs[1]);
    for (const Note* part : parts) {
      note.shape = note.shape * 8191 + (part->inner ? part->shape : 1);
      note.products += weight(part);
      if (part->inner && note.bottom == id) note.bottom = part->bottom;
    }
  }

  constexpr void find_row(int root) {
    const Note& note = notes_[roots_[root]];
    const int* leaves = notes_[note.bottom].inputs;
    List<int> best;
    for (int i = 0; i < 2 && best.size() < 3; ++i)
      if (const Row* row = row_of(leaves[i]); row != nullptr && row->ids[0] == leaves[i])
        best = readers_of(root, row->ids, row->count);
    // The second factor comes last, since it has the rows of a product that is written row by row.
    const bool follows = best.size() >= 3;
    for (int i = 0; i < 2 && !follows && note.products > 1; ++i) {
      const int shared[] = {leaves[i], leaves[i], leaves[i], leaves[i]};
      const List<int> found = readers_of(root, shared, 4);
      if (found.size() > best.size() || (found.size() == best.size() && found.back() < best.back())) best = found;
    }
    if (best.size() >= 3) add_rows(best);
  }

  // This tree, and those like it that read the other `leaves` in turn, for as long as there are any.
  constexpr List<int> readers_of(int root, const int* leaves, int count) const {
    List<int> found{roots_[root]};
    const Name shape = notes_[roots_[root]].shape;
    for (int k = root + 1; k < roots_.size() && k <= root + reach && found.size() < count; ++k) {
      const Note& other = notes_[roots_[k]];
      const int* theirs = notes_[other.bottom].inputs;
      const int wanted = leaves[found.size()];
      if (other.row == 0 && other.shape == shape && (theirs[0] == wanted || theirs[1] == wanted)) found.push(roots_[k]);
    }
    return found;
  }

  // A row for each step of these trees.
  constexpr void add_rows(const List<int>& trees) {
    const int first = rows.size();
    rows.push({{trees[0], trees[1], trees[2], trees.back()}, {}, trees.size()});
    for (int n = first; n < rows.size(); ++n) {
      Row row = rows[n];
      const Step& step = steps_[row.ids[0]];
      for (int k = 0; k < 4; ++k) {
        Note& note = notes_[row.ids[k]];
        note.row = n + 1;
        // A factor that all lanes share may stand on either side.
        const bool swaps = k > 0 && step.op->id == hash_of<Mul>() &&
                           (note.inputs[0] == row.operands[1][0] || note.inputs[1] == row.operands[0][0]);
        for (int i = 0; i < 2; ++i) row.operands[i][k] = note.inputs[swaps ? 1 - i : i];
      }
      rows[n] = row;
      for (int i = 0; i < step.count; ++i)
        if (const int* lanes = row.operands[i]; notes_[lanes[0]].inner)
          rows.push({{lanes[0], lanes[1], lanes[2], lanes[3]}, {}, row.count});
    }
  }

  // Counts instructions, where a product and its sum are one. What comes from outside the run is loaded either way.
  constexpr bool pays() {
    int scalar = 0;
    int packed = 0;
    const auto once = [](bool& paid) { return int(!std::exchange(paid, true)); };
    for (int k = 0; k < count_; ++k) {
      const Note& note = notes_[ids_[k]];
      const int own = int(!note.inner || note.bottom != ids_[k]);
      scalar += own;
      if (note.row == 0 || row_of(ids_[k])->ids[0] == ids_[k]) packed += own;
      for (int i = 0; note.row == 0 && i < 3; ++i)
        if (Note& input = notes_[note.inputs[i]]; input.row != 0) packed += once(input.extracted);
    }
    for (const Row& row : rows) {
      for (int i = 0; i < steps_[row.ids[0]].count; ++i) {
        Note& first = notes_[row.operands[i][0]];
        if (shares(row, i)) packed += int(first.pending) * once(first.spread);
        else if (!reads_row(row, i)) packed += (first.pending ? 4 : 2) * once(first.gathered);
      }
    }
    return 4 * packed < 3 * scalar;
  }

  constexpr bool is_ready(int id) const {
    const int* inputs = notes_[id].inputs;
    return !notes_[inputs[0]].pending && !notes_[inputs[1]].pending && !notes_[inputs[2]].pending;
  }

  // In the written order, as far as the rows allow. A row whose lanes wait for each other is taken apart.
  constexpr void schedule() {
    for (List<int> waiting(ids_, count_); !waiting.empty();) {
      List<int> later;
      const int before = order.size();
      for (const int id : waiting) {
        if (!notes_[id].pending) continue;
        const Row* row = row_of(id);
        const int* lanes = row != nullptr ? row->ids : &id;
        const int count = row != nullptr ? row->count : 1;
        bool ready = true;
        for (int k = 0; k < count && ready; ++k) ready = is_ready(lanes[k]);
        for (int k = 0; k < count && ready; ++k) notes_[lanes[k]].pending = false;
        (ready ? order : later).push(ready ? lanes[0] : id);
      }
      if (order.size() == before && !later.empty())
        for (const int id : row_of(later[0])->ids) notes_[id].row = 0;
      waiting = later;
    }
  }

  const Step* steps_;
  const int* ids_;
  int count_;
  List<Note> list_;
  Note* notes_ = nullptr;
  List<int> roots_;
};

}  // namespace pullback::detail
