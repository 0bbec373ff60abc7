// Decides where each value lies. Scalars are local variables, arrays of fixed size lie on the stack while there is
// room, and the others take a workspace buffer that no live value holds.
#pragma once

#include "pullback/passes/schedule.hpp"

namespace pullback::detail {

inline constexpr Index stack_budget = 16384;  // in bytes
inline constexpr int cache_line = 64;
// In a scope with more arrays of run-time size than this, a call for each costs little beside their work, and inlining
// them all would take the compiler long. An array of fixed size counts a third.
inline constexpr int most_inlined_arrays = 16;

struct Totals {
  int scalars[type_count];
  int fixed[type_count];
  bool by_lines;  // Arrays on the stack start at cache lines, since a store across two cannot be forwarded to a load.
  int arrays;
  int slot_count;
  int commit;  // From this action on nothing is checked and the results' sizes are known, so results may be written.
};

struct Use {
  int scope;
  int position;
};

// Where step `id` reads operand k. The steps that a loop or a branch fills do so at the start or end of a scope.
constexpr Use use_of(const Program& program, const Placement* places, int id, int k) {
  const Step& step = program.steps[id];
  if ((step.traits & kind::given) == 0) return {step.scope, places[id].position};
  if (step.has(kind::back_edge)) return {step.scope, places[step.scope].end};
  const int runner = runner_of(program, places, id);
  if (!step.has(kind::result) || !program.has(runner, kind::closer))
    return {program.steps[runner].scope, places[runner].position};
  if (k == 0 || k >= step.count) return {step.scope, places[runner].end};
  const int loop = program.input(runner, 0);
  if (program.has(loop, kind::loop)) return {loop, places[loop].end - 1};
  return {program.input(runner, k), places[program.input(runner, k)].end};
}

// Whether the scopes lie in different branches of one choice.
constexpr bool are_exclusive(const Program& program, const Placement* places, int a, int b) {
  for (int x = a; x != 0; x = program.steps[x].scope)
    for (int y = b; y != 0; y = program.steps[y].scope)
      if (x != y && places[x].closer == places[y].closer) return true;
  return false;
}

// Whether `user` may take over the memory of its operand k, because nothing reads that afterwards. No step from `end`
// on reads it at all.
constexpr bool is_movable(const Program& program, const Placement* places, int user, int k, int end) {
  const int value = places[program.input(user, k)].leader;
  if (places[value].owner != value || (places[value].slot < 0 && places[value].fixed < 0)) return false;
  const Use use = use_of(program, places, user, k);
  for (int scope = use.scope; scope > program.steps[value].scope; scope = program.steps[scope].scope)
    if (program.has(scope, kind::loop)) return false;
  bool movable = true;
  for_each_output_operand(program, places, [&](int id) { movable = movable && places[id].owner != value; });
  for (int id = value + 1; movable && id < end; ++id) {
    if (!places[id].live || program.has(id, trait::reads_between_iterations)) continue;
    for (int i = int(program.has(id, kind::back_edge)); i < program.steps[id].count; ++i) {
      if (places[places[program.input(id, i)].leader].owner != value || (id == user && i == k)) continue;
      const Use other = use_of(program, places, id, i);
      movable = movable && (other.position < use.position || are_exclusive(program, places, other.scope, use.scope));
    }
  }
  return movable;
}

class Storage {
 public:
  Totals totals{};

  constexpr Storage(const Program& program, Placement* places, const Schedule& schedule)
      : program_(program), places_(places), schedule_(schedule) {
    number(0);
    for (int id = 1; id < program.size; ++id) {
      Placement& place = places[id];
      if (!place.live) continue;
      const Step& step = program.steps[id];
      place.slot = place.fixed = place.output = -1;
      place.owner = id;
      if (place.action < 0) place.position = places[runner_of(program, places, id)].position;
      if (step.rank == 0) place.cell = totals.scalars[int(step.type)]++;
      else if (place.stored) place.cell = totals.arrays++, place_array(id);
    }
    if (totals.arrays == 0) return;
    for (int type = 1; totals.by_lines && type < type_count; ++type) start_line(Type(type));
    assign_slots();
    find_commit();
    choose_inlining();
  }

 private:
  constexpr void number(int scope) {
    for (int a = places_[scope].first_action, end = a + places_[scope].action_count; a < end; ++a) {
      const Action action = schedule_.actions[a];
      ++clock_;
      for (int k = 0; k < action.count; ++k) places_[schedule_.order[action.first + k]].position = clock_;
      const int id = schedule_.order[action.first];
      if (!program_.has(id, kind::closer)) continue;
      for (int k = 0; k < program_.steps[id].count; ++k)
        if (program_.has(program_.input(id, k), kind::opener)) number(program_.input(id, k));
      places_[id].end = ++clock_;
    }
    places_[scope].end = clock_ += 2;
  }

  constexpr void place_array(int id) {
    const Step& step = program_.steps[id];
    Placement& place = places_[id];
    if (step.count == 0 && step.has(kind::given)) return;
    if (step.has(kind::view)) {
      const int viewed = places_[program_.input(id, 0)].leader;
      if (program_.steps[viewed].rank == 0) place.fixed = totals.fixed[int(step.type)]++;
      place.owner = program_.steps[viewed].rank == 0 ? 0 : places_[viewed].owner;
      if (!step.has(trait::may_copy)) return;
    }
    if (is_chained(program_, places_, id)) {
      place.fixed = places_[places_[program_.input(id, 1)].leader].fixed;
      if (place.fixed < 0) buffered_.push(id);
      return;
    }
    const Index size = program_.static_size(id);
    if (size == dynamic || size > (stack_budget - stack_bytes_) / bytes_of(step.type)) return buffered_.push(id);
    if (size > 16) totals.by_lines = true, start_line(step.type);
    place.fixed = totals.fixed[int(step.type)];
    totals.fixed[int(step.type)] += int(size);
    stack_bytes_ += size * bytes_of(step.type);
  }

  constexpr void choose_inlining() {
    if (totals.arrays <= most_inlined_arrays) return;
    List<int> counts(program_.size);
    for (const int id : schedule_.order) {
      const Step& step = program_.steps[id];
      if (step.rank == 0 || !places_[id].stored) continue;
      counts[step.scope] += program_.static_size(id) == dynamic ? 3 : 1;
      places_[step.scope].out_of_line = counts[step.scope] > 3 * most_inlined_arrays;
    }
  }

  constexpr void start_line(Type type) {
    const int line = cache_line / bytes_of(type);
    totals.fixed[int(type)] += (line - totals.fixed[int(type)] % line) % line;
  }

  constexpr void assign_slots() {
    if (buffered_.empty()) return;
    List<int> last(program_.size);
    for_each_output_operand(program_, places_, [&](int id) { last[id] = clock_; });
    for (int id = program_.size - 1; id > 0; --id) {
      if (!places_[id].live) continue;
      const Step& step = program_.steps[id];
      const int runner = runner_of(program_, places_, id);
      const int least = program_.has(runner, kind::closer) ? places_[runner].end : places_[id].position;
      if (last[id] < least) last[id] = least;
      for (int k = 0; k < step.count; ++k) {
        const int input = places_[program_.input(id, k)].leader;
        if (program_.steps[input].rank == 0) continue;
        Use use = use_of(program_, places_, id, k);
        for (; use.scope > program_.steps[input].scope; use.scope = program_.steps[use.scope].scope)
          use.position = places_[places_[use.scope].closer].end;
        if (k == 0 && step.has(kind::view) && last[id] > use.position) use.position = last[id];
        if (last[input] < use.position) last[input] = use.position;
      }
    }
    List<List<int>> starting(clock_ + 1);
    for (const int id : buffered_) starting[places_[id].position].push(id);
    List<int> busy_until;
    for (int position = 0; position <= clock_; ++position) {
      int slot = 0;
      for (const int id : starting[position]) {
        while (slot < busy_until.size() && busy_until[slot] >= position) ++slot;
        if (slot == busy_until.size()) busy_until.push(0);
        busy_until[slot] = last[id];
        places_[id].slot = slot;
      }
    }
    totals.slot_count = busy_until.size();
  }

  constexpr void find_commit() {
    const auto wait_for = [this](int id) {
      const int action = places_[runner_of(program_, places_, id)].action;
      if (!program_.has(id, kind::given) || program_.steps[id].count > 0)
        totals.commit = action < totals.commit ? totals.commit : action + 1;
    };
    for (const int id : schedule_.order) {
      const Step& step = program_.steps[id];
      const bool may_overflow = is_integer(step.type) && !step.derived && !step.has(kind::constant | kind::view);
      if (step.scope == 0 && (may_overflow || step.has(trait::check | kind::closer))) wait_for(id);
    }
    const int count = program_.steps[program_.outputs].count;
    for (int k = 0; k < count; ++k) {
      const int id = places_[program_.input(program_.outputs, k)].leader;
      for (int axis = 0; axis < program_.steps[id].rank; ++axis)
        if (!program_.has(program_.extent(id, axis), kind::constant)) wait_for(program_.extent(id, axis));
    }
    for (int k = count - 1; k >= 0; --k) {
      if (const int id = places_[program_.input(program_.outputs, k)].leader; may_be_output(id)) places_[id].output = k;
    }
    // A chain of updates starts in the output, and so is never copied there.
    List<int> unread_from;
    for (int id = program_.size - 1; id > 0; --id) {
      if (!program_.has(id, trait::updates) || !places_[id].live || places_[id].output < 0) continue;
      const int base = places_[program_.input(id, 1)].leader;
      if (!may_be_output(base) || program_.has(base, kind::given)) continue;
      if (unread_from.empty()) unread_from = ends_of_reading();
      if (!is_movable(program_, places_, id, 1, unread_from[base])) continue;
      if ((places_[base].slot < 0) != (places_[id].slot < 0)) continue;
      places_[base].output = places_[id].output;
      places_[id].inherits = true;
    }
  }

  // For each owner of memory, the step after its last reader. Without it a long chain takes quadratic time to plan.
  constexpr List<int> ends_of_reading() const {
    List<int> ends(program_.size);
    for (int id = 1; id < program_.size; ++id) {
      const Step& step = program_.steps[id];
      for (int k = places_[id].live ? step.count : 0; k-- > 0;)
        ends[places_[places_[program_.operands[step.first + k]].leader].owner] = id + 1;
    }
    return ends;
  }

  constexpr bool may_be_output(int id) const {
    const int runner = runner_of(program_, places_, id);
    return program_.steps[id].rank > 0 && !program_.has(id, kind::view | kind::element_list) && runner != 0 &&
           places_[runner].action >= totals.commit;
  }

  const Program& program_;
  Placement* places_;
  const Schedule& schedule_;
  List<int> buffered_;
  Index stack_bytes_ = 0;
  int clock_ = 0;
};

}  // namespace pullback::detail
