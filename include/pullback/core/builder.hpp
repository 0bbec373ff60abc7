// Appends steps to a program. Equal steps become one step, each op may rewrite itself into something simpler, and work
// that does not change from one iteration to the next leaves its loop. `Value` is the handle that ops and rules use.
#pragma once

#include "pullback/core/list.hpp"
#include "pullback/core/program.hpp"

namespace pullback::detail {

struct Builder;
using Values = List<Value>;

struct Value {
  Builder* builder = nullptr;
  int id = 0;  // 0 is absent: a cotangent that is zero by structure
  // Its zeros mean "ignored", so they stay zero when multiplied by an infinite or NaN slope.
  bool masked = false;

  constexpr explicit operator bool() const { return id != 0; }
  constexpr bool operator==(const Value& other) const { return id == other.id; }

  constexpr const Step& step() const;
  constexpr Type type() const { return step().type; }
  constexpr int rank() const { return step().rank; }
  constexpr std::int64_t attribute() const { return step().attribute; }
  constexpr bool has(Traits any) const { return (step().traits & any) != 0; }
  constexpr Value input(int k) const;
  constexpr Values inputs() const;
  constexpr Value extent(int axis) const;
  constexpr Values shape() const;
  // Result k of a step that has several.
  constexpr Value result(int k) const { return {builder, id + 1 + k}; }
  constexpr Value with_mask(bool mask) const { return {builder, id, mask}; }

  template <class Definition>
  constexpr bool is() const {
    return step().op->id == std::integral_constant<Name, hash_of<Definition>()>::value;
  }
  constexpr bool is_constant() const { return has(trait::constant); }
  constexpr double number() const {
    return is_differentiable(type()) ? std::bit_cast<double>(attribute()) : double(attribute());
  }
  constexpr bool equals(double x) const { return is_constant() && number() == x; }
};

// Functions over values are templates, so that they cost nothing until used and may refer to each other's ops.
template <class V>
concept Handle = std::same_as<V, Value>;

// A step as its rule sees it. In a loop's backward pass, the values are those of the iteration being undone.
struct Site {
  Value result;  // with several results, the first of `results`
  const Value* results;
  const Value* inputs;
  const bool* active;  // whether each input needs a derivative
  int count;
  std::int64_t attribute;

  constexpr Value operator[](int k) const { return inputs[k]; }
  constexpr Values from(int k) const { return Values(inputs + k, count - k); }
};

inline constexpr Op root_op{"root", 0, 0, nullptr, nullptr, nullptr, nullptr, nullptr};

// Sees each step of a forward sweep first, in nested scopes too, and tells whether it has dealt with it.
struct ForwardOverride {
  bool is_set = false;
  bool (*visit)(Forward&, int step) = nullptr;
};

// Offers a cheaper way to sum x over some axes, or gives an absent value. The op that needs it sets it, so that other
// programs do not compile it.
struct SumShortcut {
  bool is_set = false;
  Value (*offer)(Value x, std::int64_t axes) = nullptr;
};

struct Builder : Program {
  static constexpr int buckets = 4096;

  int scope = 0;
  const char* label = "";
  bool deriving = false;
  ForwardOverride forward_override;
  SumShortcut sum_shortcut;
  bool shares_slopes = false;   // Several sweeps follow one another, so a slope that they share is worth a rounding.
  bool audits_forward = false;  // Some op can tell only from its cotangent whether it has a derivative.
  bool sweeps_often = false;    // A Jacobian is taking one sweep for each row or column.
  bool is_tape_node = false;
  bool dry = false;  // Nothing is lowered: the trace only shows whether the function runs at compile time.
  int bucket[buckets]{};
  int next_in_bucket[max_steps + slack]{};
  int replacement[max_steps + slack]{};   // what a step was rewritten to
  bool is_size[max_steps + slack]{};      // an extent, or arithmetic on extents and constants
  int equal_extent[max_steps + slack]{};  // the check that found an extent equal to another

  constexpr Builder() : Program{} {
    steps[0].op = &root_op;
    steps[0].label = "";
    size = 1;
    limit = max_steps;
  }

  constexpr Value operator[](int id) { return {this, id}; }
  constexpr void report(Mistake made) { mistake = mistake == Mistake::none ? made : mistake; }
  // For a use of an expression that was made in that scope.
  constexpr void check_open(int made_in) {
    if (!encloses(made_in, scope)) report(Mistake::escaping);
  }
  constexpr bool visible(int id) const { return encloses(steps[id].scope, scope); }

  // The one step that stands for all extents known to equal this one.
  constexpr int canonical(int id) const {
    while (equal_extent[id] != 0 && visible(equal_extent[id])) id = equal_extent[id];
    return has(id, trait::equates) && has(input(id, 0), trait::constant) ? input(id, 0) : id;
  }

  constexpr Value add(const Op* op, Type type, const Value* inputs, int count, const Value* extents, int rank,
                      std::int64_t attribute) {
    if (type < Type::none) type = Type::i64;
    int* own = operands + operand_count;
    Name hash = op->id + Name(attribute) * 31 + Name(type);
    for (int k = 0; k < count; ++k) hash = hash * 8191 + Name(own[k] = inputs[k].id);
    for (int k = 0; k < rank; ++k) is_size[own[count + k] = extents[k].id] = true;  // A check may rename it: no hash.
    int& head = bucket[hash * 0x9e3779b97f4a7c15 >> 52];
    const Traits traits = op->traits;
    for (int id = (traits & trait::unique) != 0 ? 0 : head; id != 0; id = next_in_bucket[id]) {
      const Step& old = steps[id];
      if (old.op->id != op->id || old.attribute != attribute || old.type != type || old.count != count ||
          old.rank != rank)
        continue;
      int k = 0;
      while (k < count + rank && (operands[old.first + k] == own[k] ||
                                  (k >= count && canonical(operands[old.first + k]) == canonical(own[k]))))
        ++k;
      const int known = replacement[id] != 0 ? replacement[id] : id;
      if (k == count + rank && (old.scope == scope || visible(id)) && (known == id || visible(known)))
        return {this, known};
    }
    const int id = size++;
    if (type == Type::i64 || type == Type::boolean) is_size[id] = is_of_sizes(traits, own, count);
    const int home = scope == 0 ? 0 : home_of(traits, type == Type::i64 && is_size[id], own, count + rank);
    steps[id] = {op, label, attribute, traits, operand_count, count, rank, home, type, deriving};
    operand_count += count + rank;
    next_in_bucket[id] = head;
    head = id;
    return (traits & trait::has_rewrite) != 0 ? rewritten(id) : Value{this, id};
  }

 private:
  constexpr Value rewritten(int id) {
    const Value simpler = steps[id].op->rewrite({this, id});
    if (simpler.id == 0 || simpler.id == id) return {this, id};
    replacement[id] = simpler.id;
    steps[id].traits = 0;  // A check that was decided here must not run.
    return {this, simpler.id};
  }

  constexpr bool is_of_sizes(Traits traits, const int* inputs, int count) const {
    bool all = (traits & (trait::elementwise | trait::constant)) != 0;
    for (int k = 0; all && k < count; ++k) all = is_size[inputs[k]];
    return all;
  }

  // Work leaves a loop unless it may throw, since the loop may run zero times. Only sizes leave a branch.
  constexpr int home_of(Traits traits, bool leaves_branches, const int* own, int count) const {
    if ((traits & trait::constant) != 0) return 0;
    if ((traits & trait::result) != 0) return steps[own[0]].scope;
    const bool checks = (traits & trait::check) != 0;
    if ((traits & trait::pinned) != 0 || (checks && (traits & trait::shape_check) == 0)) return scope;
    int deepest = 0;
    for (int k = 0; k < count; ++k)
      if (steps[own[k]].scope > deepest) deepest = steps[own[k]].scope;
    int home = scope;
    while (home > deepest && (leaves_branches || has(home, trait::repeats))) home = steps[home].scope;
    return home;
  }
};

constexpr const Step& Value::step() const { return builder->steps[id]; }
constexpr Value Value::input(int k) const { return {builder, builder->operands[builder->steps[id].first + k]}; }
constexpr Value Value::extent(int axis) const { return {builder, builder->canonical(builder->extent(id, axis))}; }
constexpr Values Value::inputs() const {
  Values all(step().count);
  for (int k = 0; k < all.size(); ++k) all[k] = input(k);
  return all;
}
constexpr Values Value::shape() const {
  Values all(rank());
  for (int axis = 0; axis < all.size(); ++axis) all[axis] = extent(axis);
  return all;
}

}  // namespace pullback::detail
