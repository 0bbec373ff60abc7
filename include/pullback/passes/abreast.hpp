// Finds the scalar steps of a run that can go four abreast in a pack: the tangents of several directions, which the
// same arithmetic computes. It starts from values that are marked so, and follows their operands while those are alike
// (Larsen and Amarasinghe, "Exploiting superword level parallelism", 2000).
#pragma once

#include "pullback/passes/placement.hpp"
#include "pullback/primitives/arithmetic.hpp"

namespace pullback::detail {

inline constexpr int abreast_count = 4;

// Input 0. The steps that share input 1 belong in one pack. That reads them all, so they are live together.
struct Abreast : Map<2> {
  static constexpr const char* name = "abreast";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x, V /*all*/) {
    return x;
  }
  static constexpr auto pull(auto g, auto /*y*/, auto /*x*/, auto /*all*/) { return Cotangents{{g}}; }
};

// The steps in the lanes of one pack. Lanes that are left over repeat the last.
struct Quartet {
  int ids[abreast_count];
  int operands[2];  // quartets, if it is computed in a pack and not put together from scalars
  bool computed;
  int level;  // the longest way to a root
  int next;   // another quartet with the same first step, plus one
};

class Quartets {
 public:
  List<Quartet> all;
  struct Turn {
    int step;
    int quartet;  // or -1 if the step is computed on its own
  };
  List<Turn> order;
  List<int> scalars;  // the steps that must still be computed on their own
  List<int> roots;    // of `Abreast` steps, whose only operand is what they hold

  // `ids` are the steps of one run. `is_read_later(id)` tells whether anything outside it reads one.
  constexpr Quartets(const Program& program, const Placement* places, const int* ids, int count,
                     const auto& is_read_later)
      : program_(program), places_(places), action_(places[ids[0]].action), notes_(program.size) {
    for (int k = 0; k < count; ++k)
      if (program.steps[ids[k]].op->id == hash_of<Abreast>()) join_root(ids[k]);
    for (const int root : roots) follow(root, 1);
    List<List<int>> levels;
    for (int k = count - 1; k >= 0; --k) {
      const int quartet = notes_[ids[k]].computed - 1;
      if (quartet < 0) continue;
      follow(quartet, program.steps[ids[k]].count);
      while (levels.size() <= all[quartet].level) levels.push({});
      levels[all[quartet].level].push(quartet);
    }
    // Each as late as may be, which interleaves the chains of different packs, so that one need not wait for itself.
    List<int> packs;
    for (int level = levels.size() - 1; level > 0; --level) packs.append(levels[level]);
    for (int k = count - 1; k >= 0; --k) {
      Note& note = notes_[ids[k]];
      note.alone = note.alone || (is_read_later(ids[k]) && program.steps[ids[k]].op->id != hash_of<Abreast>());
      for (int i = 0; note.alone && i < program.steps[ids[k]].count; ++i) notes_[input(ids[k], i)].alone = true;
    }
    for (int k = 0; k < count; ++k)
      if (notes_[ids[k]].alone) scalars.push(ids[k]);
    interleave(packs);
  }

 private:
  struct Note {
    int first;     // the latest quartet that starts with this step, plus one
    int computed;  // the one of them that is computed, plus one
    int root;      // for what `Abreast` steps share: their latest quartet, plus one
    int time;      // when it is ready, in units of a cheap step
    bool alone;
  };

  constexpr int input(int id, int k) const { return places_[program_.input(id, k)].leader; }

  // The scalars are mostly one chain, which leaves the processor idle. So each pack follows soon after those it reads.
  constexpr void interleave(const List<int>& packs) {
    constexpr int costly_time = 3;
    List<List<Turn>> times;
    const auto add = [&times](int time, Turn turn) {
      while (times.size() <= time) times.push({});
      times[time].push(turn);
    };
    for (const int id : scalars) {
      int time = 0;
      for (int i = 0; i < program_.steps[id].count; ++i) time = math::max(time, notes_[input(id, i)].time);
      add(time, {id, -1});
      notes_[id].time = time + (program_.has(id, trait::costly) ? costly_time : 1);
    }
    int time = 0;
    for (const int quartet : packs) {
      for (int i = 0; i < program_.steps[all[quartet].ids[0]].count; ++i)
        for (const int id : all[all[quartet].operands[i]].ids) time = math::max(time, notes_[id].time);
      add(time + costly_time, {0, quartet});
    }
    for (const List<Turn>& turns : times) order.append(turns);
  }

  constexpr void join_root(int id) {
    int& root = notes_[input(id, 1)].root;
    if (root == 0 || all[root - 1].ids[abreast_count - 1] != all[root - 1].ids[abreast_count - 2]) {
      roots.push(all.size());
      all.push({{id, id, id, id}, {}, false, 0, 0});
      root = all.size();
    }
    int* lanes = all[root - 1].ids;
    const int last = lanes[abreast_count - 1];
    for (int k = abreast_count - 1; k > 0 && lanes[k - 1] == last; --k) lanes[k] = id;
  }

  constexpr void follow(int quartet, int arity) {
    int lanes[2][abreast_count]{};
    const Name op = program_.steps[all[quartet].ids[0]].op->id;
    for (int k = 0; k < abreast_count; ++k) {
      for (int i = 0; i < arity; ++i) lanes[i][k] = input(all[quartet].ids[k], i);
      // A factor that all lanes share may stand on either side.
      if (op == hash_of<Mul>() && (lanes[0][k] == lanes[1][0] || lanes[1][k] == lanes[0][0]))
        std::swap(lanes[0][k], lanes[1][k]);
    }
    for (int i = 0; i < arity; ++i) {
      const int operand = quartet_of(lanes[i]);
      all[quartet].operands[i] = operand;
      all[operand].level = math::max(all[operand].level, all[quartet].level + 1);
    }
  }

  constexpr int quartet_of(const int* ids) {
    Note& note = notes_[ids[0]];
    for (int known = note.first; known != 0; known = all[known - 1].next) {
      const int* lanes = all[known - 1].ids;
      if (lanes[1] == ids[1] && lanes[2] == ids[2] && lanes[3] == ids[3]) return known - 1;
    }
    const Name op = program_.steps[ids[0]].op->id;
    bool alike = note.computed == 0 && ids[0] != ids[1] &&
                 (op == hash_of<Add>() || op == hash_of<Sub>() || op == hash_of<Mul>() || op == hash_of<Negate>() ||
                  op == hash_of<GuardedMul>());
    for (int k = 0; k < abreast_count; ++k)
      alike = alike && program_.steps[ids[k]].op->id == op && places_[ids[k]].action == action_;
    all.push({{ids[0], ids[1], ids[2], ids[3]}, {}, alike, 0, note.first});
    note.first = all.size();
    if (alike) note.computed = all.size();
    for (int k = 0; k < abreast_count && !alike; ++k) notes_[ids[k]].alone = true;
    return all.size() - 1;
  }

  const Program& program_;
  const Placement* places_;
  int action_;
  List<Note> notes_;
};

}  // namespace pullback::detail
