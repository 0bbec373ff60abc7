// The instructions of each run of scalar steps. A run has registers of its own, which the compiler turns into SSA
// values at once, and only what other actions read goes through the machine's memory.
#pragma once

#include "pullback/passes/abreast.hpp"
#include "pullback/passes/instructions.hpp"
#include "pullback/passes/row_packs.hpp"
#include "pullback/passes/schedule.hpp"
#include "pullback/passes/speculation.hpp"

namespace pullback::detail {

// The instructions that only move a number, in place of an op's id.
namespace transfer {
inline constexpr Name load = 1;      // from a cell of the machine
inline constexpr Name store = 2;     // to one
inline constexpr Name constant = 3;  // from the table of constants
inline constexpr Name copy = 4;      // from another register
}  // namespace transfer

struct ScalarRun {
  int first;
  int count;
  int registers[type_count];
  bool is_long;  // It is called, not inlined.
  // If the run is first tried without guards, the register that is NaN when that fails.
  Type witness_type;
  int witness;
};

// N is the program's size. A step takes at most three loads, itself and a store, and three more in a pack.
template <unsigned N>
struct ScalarCode {
  Instruction at[8 * N]{};
  ScalarRun runs[N]{};  // by action
  std::int64_t constants[N]{};
  int constant_count = 0;
};

template <unsigned N>
class ScalarCoder {
 public:
  ScalarCode<N> code;

  // From the last action to the first, since a run stores what later ones have loaded.
  constexpr ScalarCoder(const Program& program, const Placement* places, const Action* actions, int action_count,
                        const int* order)
      : program_(program), steps_(program.steps), operands_(program.operands), places_(places) {
    int runs = 0;
    for (int action = 0; action < action_count; ++action) runs += int(actions[action].sort == Action::scalars);
    for (int action = action_count - 1; action >= 0; --action) {
      if (actions[action].sort != Action::scalars) continue;
      run_ = &code.runs[action], action_ = action + 1;
      run_->first = size_;
      // Packs cost compile time, which only a loop repays.
      const int* ids = order + actions[action].first;
      const int count = actions[action].count;
      if (steps_[ids[0]].scope == 0) {
        add_run(ids, count);
      } else if (!add_abreast(ids, count)) {
        if (!add_rows(ids, count)) add_run(ids, count);
        add_witness(ids, count);
      }
      run_->count = size_ - run_->first;
      run_->is_long = run_->count > longest_inlined && !is_worth_inlining(*run_, steps_[ids[0]].scope != 0, runs == 1);
    }
  }

 private:
  struct Residence {
    int action;    // plus one: the run that has the value in a register
    int number;    // of that register
    int constant;  // its place in the table, plus one
    int depth;     // how many library functions lie before it in its run
    bool loaded;   // by a later run
  };

  // A function that is inlined is optimised once more in each caller, which a long run is not worth.
  static constexpr int longest_inlined = 256;

  // Unless it is the whole program, or hands packs from one iteration to the next. Its moves then vanish.
  constexpr bool is_worth_inlining(const ScalarRun& run, bool repeats, bool is_alone) const {
    int packs = 0;
    int work = 0;
    for (int k = run.first; (repeats || is_alone) && k < run.first + run.count; ++k)
      packs += int(code.at[k].types >> together_shift != 0), work += int(code.at[k].op > transfer::copy);
    return (is_alone || 2 * packs > work) && work <= 2 * longest_inlined;
  }

  constexpr void add_run(const int* ids, int count) {
    if (add_in_packs(ids, count)) return;
    for (int k = 0; k < count; ++k) add_instruction(ids[k]);
  }

  // Sums the witnesses in pairs, which keeps the chain short.
  constexpr void add_witness(const int* ids, int count) {
    List<int> sums = nan_witnesses(program_, places_, ids, count,
                                   [this](int id) { return residences_[id].loaded || places_[id].stored; });
    if (sums.empty()) return;
    const Type type = run_->witness_type = steps_[sums[0]].type;
    for (int& id : sums) id = residences_[id].number;
    for (int k = 0; k + 1 < sums.size(); k += 2) {
      sums.push(run_->registers[int(type)]++);
      code.at[size_++] = {hash_of<Add>(), std::uint32_t(type) * 0x111,
                          std::uint64_t(sums.back()) | std::uint64_t(sums[k]) << 16 | std::uint64_t(sums[k + 1]) << 32};
    }
    run_->witness = sums.back();
  }

  // Each pack lies in consecutive registers.
  constexpr bool add_abreast(const int* ids, int count) {
    bool some = false;
    for (int k = 0; k < count && !some; ++k) some = steps_[ids[k]].op->id == hash_of<Abreast>();
    if (!some) return false;
    const Quartets quartets(program_, places_, ids, count,
                            [this](int id) { return residences_[id].loaded || places_[id].stored; });
    const bool has_scalars = add_in_packs(quartets.scalars.begin(), quartets.scalars.size());
    List<int> firsts(quartets.all.size());  // plus one
    const auto first_register = [&](int number) {
      const Quartet& quartet = quartets.all[number];
      const Type type = steps_[quartet.ids[0]].type;
      if (firsts[number] != 0) return firsts[number] - 1;
      const int first = run_->registers[int(type)];
      run_->registers[int(type)] += abreast_count;
      for (int k = 0; k < abreast_count && !quartet.computed; ++k) {
        if (residences_[quartet.ids[k]].action != action_) fetch(quartet.ids[k]);
        add_move(transfer::copy, type, first + k, residences_[quartet.ids[k]].number);
      }
      return (firsts[number] = first + 1) - 1;
    };
    for (const auto [id, number] : quartets.order) {
      if (number < 0) {
        if (!has_scalars) add_instruction(id);
        continue;
      }
      const Quartet& quartet = quartets.all[number];
      const Step& step = steps_[quartet.ids[0]];
      auto registers = std::uint64_t(first_register(number));
      for (int i = 0; i < step.count; ++i)
        registers |= std::uint64_t(first_register(quartet.operands[i])) << 16 * (i + 1);
      code.at[size_++] = {step.op->id, std::uint32_t(step.type) | abreast_count << together_shift, registers};
    }
    for (const int root : quartets.roots) {
      const int first = first_register(quartets.all[root].operands[0]);
      for (int k = 0; k < abreast_count; ++k)
        if (const int id = quartets.all[root].ids[k]; residences_[id].action != action_) define(id, first + k);
    }
    return true;
  }

  constexpr bool add_rows(const int* ids, int count) {
    const RowPacks packs(program_, places_, ids, count,
                         [this](int id) { return residences_[id].loaded || places_[id].stored; });
    for (const int id : packs.order) {
      if (const Row* row = packs.row_of(id)) add_row(packs, *row);
      else add_instruction(id);
    }
    return !packs.order.empty();
  }

  constexpr void add_row(const RowPacks& packs, const Row& row) {
    const Step& step = steps_[row.ids[0]];
    int& next = run_->registers[int(step.type)];
    std::uint32_t types = std::uint32_t(step.type) | 4 << together_shift;
    if (is_library_function(step) && packs_++ >= most_inlined) types |= out_of_line;
    std::uint64_t registers = 0;
    for (int i = 0; i < step.count; ++i) {
      const int* lanes = row.operands[i];
      for (int k = 0; k < 4; ++k)
        if (residences_[lanes[k]].action != action_) fetch(lanes[k]);
      int first = residences_[lanes[0]].number;
      bool adjacent = true;
      for (int k = 1; k < 4; ++k) adjacent = adjacent && residences_[lanes[k]].number == first + k;
      if (RowPacks::shares(row, i)) {
        types |= shared_operand << i;
      } else if (!adjacent && !packs.reads_row(row, i)) {
        first = next;
        for (int k = 0; k < 4; ++k) add_move(transfer::copy, step.type, next++, residences_[lanes[k]].number);
      }
      registers |= std::uint64_t(first) << 16 * (i + 1);
    }
    code.at[size_++] = {step.op->id, types, registers | std::uint64_t(next)};
    for (int k = 0; k < row.count; ++k) define(row.ids[k], next + k);
    next += 4;
  }

  constexpr void add_move(Name op, Type type, int to, int from) {
    code.at[size_++] = {op, std::uint32_t(type), std::uint64_t(to) | std::uint64_t(from) << 16};
  }

  // Brings in a value that was computed elsewhere.
  constexpr void fetch(int id) {
    Residence& own = residences_[id];
    const Step& step = steps_[id];
    own.action = action_, own.number = run_->registers[int(step.type)]++, own.loaded = true;
    if ((step.traits & kind::constant) == 0) return add_move(transfer::load, step.type, own.number, places_[id].cell);
    if (own.constant == 0) code.constants[code.constant_count] = step.attribute, own.constant = ++code.constant_count;
    add_move(transfer::constant, step.type, own.number, own.constant - 1);
  }

  constexpr void define(int id, int number) {
    residences_[id].action = action_, residences_[id].number = number;
    if (residences_[id].loaded || places_[id].stored)
      add_move(transfer::store, steps_[id].type, places_[id].cell, number);
  }

  constexpr void add_instruction(int id) {
    const Step& step = steps_[id];
    const int result = run_->registers[int(step.type)]++;
    auto types = std::uint32_t(step.type);
    auto registers = std::uint64_t(result);
    for (int k = 0; k < step.count; ++k) {
      const int input = places_[operands_[step.first + k]].leader;
      if (residences_[input].action != action_) fetch(input);
      types |= std::uint32_t(steps_[input].type) << 4 * (k + 1);
      registers |= std::uint64_t(residences_[input].number) << 16 * (k + 1);
    }
    code.at[size_++] = {step.op->id, types, registers};
    define(id, result);
  }

  // Three or four independent steps of one library function, such as the sines of a small vector, become one
  // instruction. To bring them side by side, steps are sorted by depth. Does nothing if there are none such, since the
  // written order needs fewer registers.
  constexpr bool add_in_packs(const int* ids, int count) {
    int functions = 0;
    for (int k = 0; k < count; ++k)
      if ((steps_[ids[k]].traits & trait::costly) != 0) functions += int(is_library_function(steps_[ids[k]]));
    if (functions < 3) return false;
    List<List<int>> stages;
    for (int k = 0; k < count; ++k) {
      const Step& step = steps_[ids[k]];
      int depth = 0;
      for (int i = 0; i < step.count; ++i) {
        const int input = places_[operands_[step.first + i]].leader;
        if (places_[input].action == action_ - 1 && residences_[input].depth > depth) depth = residences_[input].depth;
      }
      const int costly = int(is_library_function(step));
      residences_[ids[k]].depth = depth + costly;
      while (stages.size() <= 2 * depth + 1) stages.push({});
      stages[2 * depth + costly].push(ids[k]);
    }
    bool some = false;
    for (int stage = 1; stage < stages.size(); stage += 2)
      for (int k = 0; k < stages[stage].size() && !some; ++k) some = alike_from(stages[stage], k).size() >= 3;
    for (int stage = 0; some && stage < stages.size(); ++stage) {
      for (int k = 0; k < stages[stage].size(); ++k) {
        if (residences_[stages[stage][k]].action == action_) continue;
        if (stage % 2 == 0 || !add_pack(alike_from(stages[stage], k))) add_instruction(stages[stage][k]);
      }
    }
    return some;
  }

  // Up to four steps like the kth that have no instruction yet.
  constexpr List<int> alike_from(const List<int>& ids, int k) const {
    List<int> alike;
    for (int i = k; i < ids.size() && alike.size() < 4; ++i)
      if (residences_[ids[i]].action != action_ && steps_[ids[i]].op->id == steps_[ids[k]].op->id &&
          steps_[ids[i]].type == steps_[ids[k]].type)
        alike.push(ids[i]);
    return alike;
  }

  constexpr bool add_pack(List<int> ids) {
    if (ids.size() < 3) return false;
    const auto input = [this](int id) { return places_[operands_[steps_[id].first]].leader; };
    // In the order of their inputs, so that the sines and the cosines of one vector share their work.
    for (int i = 1; i < ids.size(); ++i)
      for (int j = i; j > 0 && input(ids[j]) < input(ids[j - 1]); --j) std::swap(ids[j], ids[j - 1]);
    const Step& step = steps_[ids[0]];
    const int first = run_->registers[int(step.type)];
    run_->registers[int(step.type)] += ids.size();
    for (int k = 0; k < ids.size(); ++k) {
      if (residences_[input(ids[k])].action != action_) fetch(input(ids[k]));
      add_move(transfer::copy, step.type, first + k, residences_[input(ids[k])].number);
    }
    const std::uint32_t flags =
        std::uint32_t(ids.size()) << together_shift | (packs_++ < most_inlined ? 0 : out_of_line);
    code.at[size_++] = {step.op->id, std::uint32_t(step.type) | flags, std::uint64_t(first) * 0x10001};
    for (int k = 0; k < ids.size(); ++k) define(ids[k], first + k);
    return true;
  }

  const Program& program_;
  const Step* steps_;
  const int* operands_;
  const Placement* places_;
  Residence residences_[N]{};
  ScalarRun* run_ = nullptr;
  int action_ = 0;  // plus one
  int size_ = 0;
  int packs_ = 0;
};

}  // namespace pullback::detail
