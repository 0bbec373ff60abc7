// Appends steps to a program, in a constant expression or at run time. As it goes it eliminates common subexpressions,
// lets each op rewrite itself, and hoists loop-invariant work. `Value` is the handle that ops and rules use.
//
// Compile time follows the number of calls that a constant expression makes, so the accessors here call nothing.
#pragma once

#include <climits>

#include "pullback/program/program.hpp"
#include "pullback/support/growing_array.hpp"
#include "pullback/support/mistakes.hpp"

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
  constexpr Type type() const;
  constexpr int rank() const;
  constexpr std::int64_t attribute() const;
  constexpr bool has(Traits any) const;
  constexpr Value input(int k) const;
  constexpr Values inputs() const;
  constexpr Value extent(int axis) const;
  constexpr Values shape() const;
  // Result k of a step that has several.
  constexpr Value result(int k) const { return {builder, id + 1 + k}; }
  constexpr Value with_mask(bool mask) const { return {builder, id, mask}; }

  template <class Definition>
  constexpr bool is() const;
  constexpr bool is_constant() const;
  constexpr double number() const {
    return is_differentiable(type()) ? std::bit_cast<double>(attribute()) : double(attribute());
  }
  constexpr bool equals(double x) const;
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
  bool repeats;  // The sweep is one of many over these steps, as for a Jacobian.

  constexpr Value operator[](int k) const { return inputs[k]; }
  constexpr Values from(int k) const { return Values(inputs + k, count - k); }
};

inline constexpr Op root_op{"root", 0, trait::no_derivative, nullptr, nullptr, nullptr, nullptr, nullptr};

struct Builder : Program {
  // What new steps are given.
  int scope = 0;
  const char* label = "";
  bool deriving = false;

  int limit = INT_MAX;              // Past this many steps the program is useless, and long work ends early.
  bool compact = false;             // It unrolls less, since the program has proved too long.
  bool watched = false;             // Every value will be checked, so a branch that is not taken must not run.
  bool patterned = false;           // It shows a sparsity pattern, which must not follow the data.
  Mistake mistake = Mistake::none;  // the first that lowering has met

  constexpr Builder() : Program{} {
    grow_steps();
    operands = operand_storage_.grow(operand_capacity_, 0);
    steps[0] = {&root_op, "", 0, root_op.traits, 0, 0, 0, 0, Type::none, false};
    facts_[size++] = {};
  }

  constexpr Value operator[](int id) { return {this, id}; }
  constexpr bool full() const { return size > limit; }
  constexpr void report(Mistake made) { mistake = mistake == Mistake::none ? made : mistake; }
  constexpr bool visible(int id) const { return steps[id].scope == scope || encloses(steps[id].scope, scope); }

  // Notes that the step `check` has found this extent equal to another.
  constexpr void equate(int extent, int check) { facts_[extent].equal_extent = check; }
  // The one step that stands for all extents known to equal this one.
  constexpr int canonical(int id) const {
    while (facts_[id].equal_extent != 0 && visible(facts_[id].equal_extent)) id = facts_[id].equal_extent;
    return (steps[id].traits & kind::size_equality) != 0 && has(input(id, 0), kind::constant) ? input(id, 0) : id;
  }

  constexpr Value add(const Op* op, Type type, const Value* inputs, int count, const Value* extents, int rank,
                      std::int64_t attribute) {
    if (size == capacity_ || operand_count + count + rank > operand_capacity_) grow(count + rank);
    if (type < Type::none) type = Type::i64;
    int* own = operands + operand_count;
    Name mixed = op->id + Name(attribute) * 31 + Name(type);
    for (int k = 0; k < count; ++k) mixed = mixed * 8191 + Name(own[k] = inputs[k].id);
    // A check may rename an extent, so extents stay out of the hash.
    for (int k = 0; k < rank; ++k) facts_[own[count + k] = extents[k].id].is_size = true;
    const auto hash = int((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 33);
    int& head = buckets_[hash & (capacity_ - 1)];

    const Traits traits = op->traits;
    const bool shareable = (traits & trait::unique) == 0;
    for (int id = shareable ? head : 0; id != 0; id = facts_[id].next_in_bucket) {
      if (facts_[id].hash != hash) continue;
      if (const int known = reuse(id, op, type, count, rank, attribute); known != 0) return {this, known};
    }

    const int id = size++;
    const bool is_size = (type == Type::i64 || type == Type::boolean) && is_of_sizes(traits, own, count);
    const int placed = scope == 0 ? 0 : hoisted_scope(traits, type == Type::i64 && is_size, own, count + rank);
    steps[id] = {op, label, attribute, traits, operand_count, count, rank, placed, type, deriving};
    facts_[id] = {hash, head, id, 0, is_size};
    operand_count += count + rank;
    if (shareable) head = id;
    if ((traits & trait::has_rewrite) == 0) return {this, id};

    const int simpler = op->rewrite({this, id}).id;
    if (simpler == 0 || simpler == id) return {this, id};
    facts_[id].replacement = simpler;
    steps[id].traits = replaced;
    return {this, simpler};
  }

  // The traits left to a step that was rewritten. A check that was decided on the way must not run.
  static constexpr Traits replaced = trait::no_derivative | trait::unique;

 private:
  struct Facts {
    int hash;
    int next_in_bucket;
    int replacement;   // what the step was rewritten to, or itself
    int equal_extent;  // the check that found this extent equal to another
    bool is_size;      // an extent, or arithmetic on extents and constants
  };

  // What stands for step `id`, if that equals the step being added and can be seen from here. Otherwise 0.
  constexpr int reuse(int id, const Op* op, Type type, int count, int rank, std::int64_t attribute) const {
    const Step& old = steps[id];
    if (old.op->id != op->id || old.attribute != attribute || old.type != type || old.count != count ||
        old.rank != rank)
      return 0;
    const int* theirs = operands + old.first;
    const int* own = operands + operand_count;
    for (int k = 0; k < count + rank; ++k)
      if (theirs[k] != own[k] && (k < count || canonical(theirs[k]) != canonical(own[k]))) return 0;
    const int known = facts_[id].replacement;
    return (old.scope == 0 || visible(id)) && (known == id || visible(known)) ? known : 0;
  }

  constexpr bool is_of_sizes(Traits traits, const int* inputs, int count) const {
    bool all = (traits & (kind::elementwise | kind::constant)) != 0;
    for (int k = 0; all && k < count; ++k) all = facts_[inputs[k]].is_size;
    return all;
  }

  // Work leaves a loop unless it may throw, since the loop may run zero times. Only sizes leave a branch.
  constexpr int hoisted_scope(Traits traits, bool leaves_branches, const int* own, int count) const {
    if ((traits & kind::constant) != 0) return 0;
    if ((traits & kind::result) != 0) return steps[own[0]].scope;
    if ((traits & trait::pinned) != 0 || (traits & (trait::check | trait::shape_check)) == trait::check) return scope;
    int deepest = 0;
    for (int k = 0; k < count; ++k)
      if (steps[own[k]].scope > deepest) deepest = steps[own[k]].scope;
    int outermost = scope;
    while (outermost > deepest && (leaves_branches || has(outermost, kind::loop))) outermost = steps[outermost].scope;
    return outermost;
  }

  constexpr void grow(int more_operands) {
    if (size == capacity_) grow_steps();
    if (operand_count + more_operands <= operand_capacity_) return;
    operand_capacity_ = 4 * operand_capacity_ + more_operands;
    operands = operand_storage_.grow(operand_capacity_, operand_count);
  }
  constexpr void grow_steps() {
    capacity_ *= capacity_ < 4096 ? 8 : 2;
    steps = step_storage_.grow(capacity_, size);
    facts_ = fact_storage_.grow(capacity_, size);
    bucket_storage_ = List<int>(capacity_);
    buckets_ = bucket_storage_.begin();
    for (int id = 1; id < size; ++id) {
      if ((steps[id].op->traits & trait::unique) != 0) continue;
      int& head = buckets_[facts_[id].hash & (capacity_ - 1)];
      facts_[id].next_in_bucket = head, head = id;
    }
  }

  int capacity_ = 8;  // of steps, and the number of buckets: a power of two
  int operand_capacity_ = 1024;
  Facts* facts_ = nullptr;
  int* buckets_ = nullptr;
  GrowingArray<Step> step_storage_;
  GrowingArray<int> operand_storage_;
  GrowingArray<Facts> fact_storage_;
  List<int> bucket_storage_;
};

constexpr const Step& Value::step() const { return builder->steps[id]; }
constexpr Type Value::type() const { return builder->steps[id].type; }
constexpr int Value::rank() const { return builder->steps[id].rank; }
constexpr std::int64_t Value::attribute() const { return builder->steps[id].attribute; }
constexpr bool Value::has(Traits any) const { return (builder->steps[id].traits & any) != 0; }
constexpr bool Value::is_constant() const { return (builder->steps[id].traits & kind::constant) != 0; }
constexpr bool Value::equals(double x) const {
  return (builder->steps[id].traits & kind::constant) != 0 && number() == x;
}
template <class Definition>
constexpr bool Value::is() const {
  return builder->steps[id].op->id == std::integral_constant<Name, hash_of<Definition>()>::value;
}
constexpr Value Value::input(int k) const { return {builder, builder->operands[builder->steps[id].first + k]}; }
constexpr Value Value::extent(int axis) const { return {builder, builder->canonical(builder->extent(id, axis))}; }

constexpr Values Value::inputs() const {
  const Step& own = builder->steps[id];
  Values all(own.count);
  Value* to = all.begin();
  for (int k = 0; k < own.count; ++k) to[k] = {builder, builder->operands[own.first + k]};
  return all;
}

constexpr Values Value::shape() const {
  const Step& own = builder->steps[id];
  Values all(own.rank);
  for (int axis = 0; axis < own.rank; ++axis)
    all[axis] = {builder, builder->canonical(builder->operands[own.first + own.count + axis])};
  return all;
}

}  // namespace pullback::detail
