// The flat single-assignment program that every function is lowered to. Read this first, then builder.hpp.
//
// A step names its operands by position: first its inputs, then its extents. Extents are integer steps like any other,
// so a fixed size is a constant, and a rule that needs only a shape keeps no data alive. Steps inside a loop or a
// branch name the step that opened it as their scope.
#pragma once

#include <bit>

#include "pullback/core/mistakes.hpp"
#include "pullback/core/name.hpp"
#include "pullback/core/type.hpp"

namespace pullback::detail {

struct Value;
struct Site;
class Reverse;
class Forward;
template <class T>
class List;

// What the passes need to know of an op.
using Traits = std::uint32_t;
namespace trait {
inline constexpr Traits given = 1 << 0;          // filled by the caller or by another step; never runs
inline constexpr Traits constant = 1 << 1;       // its attribute is its value
inline constexpr Traits elementwise = 1 << 2;    // has `apply`; operands are scalars or of the result's shape
inline constexpr Traits costly = 1 << 3;         // better stored than computed again
inline constexpr Traits source = 1 << 4;         // yields its result to a fused loop, block by block
inline constexpr Traits sink = 1 << 5;           // consumes input 0 from a fused loop, block by block
inline constexpr Traits reduces = 1 << 6;        // a sink with `combine`; a scalar result stays in registers
inline constexpr Traits view = 1 << 7;           // its result points into input 0
inline constexpr Traits may_copy = 1 << 8;       // a view that sometimes needs memory of its own
inline constexpr Traits updates = 1 << 9;        // input 1 plus something, in place if input 1 is dead
inline constexpr Traits check = 1 << 10;         // may throw, and survives pruning
inline constexpr Traits shape_check = 1 << 11;   // a check that may be lifted out of a loop
inline constexpr Traits equates = 1 << 12;       // a check that its two inputs, both extents, are equal
inline constexpr Traits pinned = 1 << 13;        // stays in the scope where it was written
inline constexpr Traits unique = 1 << 14;        // never merged with an equal step
inline constexpr Traits alias = 1 << 15;         // input 0 under another name; gone once derivatives are taken
inline constexpr Traits linear = 1 << 16;        // linear in its floating-point inputs taken together
inline constexpr Traits masks = 1 << 17;         // ignores some elements of an input
inline constexpr Traits multiple = 1 << 18;      // has several results: the `result` steps that follow it at once
inline constexpr Traits result = 1 << 19;        // one result of input 0, which fills it
inline constexpr Traits dynamic_node = 1 << 20;  // sized or steered by data
inline constexpr Traits opens = 1 << 21;         // starts a scope
inline constexpr Traits repeats = 1 << 22;       // starts a scope that may run many times
inline constexpr Traits closes = 1 << 23;        // runs the scopes that are among its inputs
inline constexpr Traits follows = 1 << 24;       // feeds input 0, an earlier step, and lives as long as that does
inline constexpr Traits takes = 1 << 25;         // holds its inputs from 1 on, moved if they are dead, or else copied
inline constexpr Traits has_pull = 1 << 26;      // a reverse rule
inline constexpr Traits has_push = 1 << 27;      // a forward rule of its own
inline constexpr Traits has_rewrite = 1 << 28;   // simplifies itself when added
inline constexpr Traits has_sweep = 1 << 29;     // steers both sweeps through its scopes
inline constexpr Traits lists = 1 << 30;         // its inputs are its elements, row by row
inline constexpr Traits serial = 1U << 31;       // reaches outside the program, so it runs on the caller's thread
}  // namespace trait

// An op as the passes see it; op.hpp makes one from each op's struct. Ops are compared by `id` and their hooks are
// announced in `traits`, because GCC cannot compare addresses in a constant expression under UBSan.
struct Op {
  const char* name;
  Name id;
  Traits traits;
  Value (*rewrite)(Value);
  void (*pull)(const Site&, const Value* cotangents, Value* input_cotangents);
  void (*push)(const Site&, const Value* tangents, Value* result_tangents);
  void (*sweep)(Reverse&, int step);
  void (*advance)(Forward&, int step);
};

// No default member values: large arrays of steps must be cheap to zero.
struct Step {
  const Op* op;
  const char* label;  // the op that the user wrote, for messages
  std::int64_t attribute;
  Traits traits;
  int first;  // where its operands start
  int count;  // of inputs
  int rank;
  int scope;
  Type type;
  bool derived;  // made by a rule

  constexpr bool has(Traits any) const { return (traits & any) != 0; }
};

inline constexpr int max_steps = 12000;

// Step 0 stands for the outermost scope and, as an operand, for "absent".
struct Program {
  static constexpr int slack = 4000;  // lets the op under way finish after `max_steps`

  Step steps[max_steps + slack];
  int operands[6 * (max_steps + slack)];
  int size;
  int operand_count;
  int outputs;      // the step whose inputs are the program's results
  int limit;        // on its steps, at most `max_steps`
  Mistake mistake;  // the first that the trace has met

  constexpr bool full() const { return size > limit || operand_count > 6 * max_steps; }
  constexpr int input(int step, int k) const { return operands[steps[step].first + k]; }
  constexpr int extent(int step, int axis) const { return operands[steps[step].first + steps[step].count + axis]; }
  constexpr bool has(int step, Traits any) const { return (steps[step].traits & any) != 0; }

  // The number of elements, or `dynamic`. Absurd sizes count as dynamic, and are refused when run.
  constexpr Index static_size(int step) const {
    Index size_so_far = 1;
    for (int axis = 0; axis < steps[step].rank; ++axis) {
      const Step& n = steps[extent(step, axis)];
      if (!n.has(trait::constant) || n.attribute < 0 || __builtin_mul_overflow(size_so_far, n.attribute, &size_so_far))
        return dynamic;
    }
    return size_so_far;
  }

  // Whether `outer` is `inner` or lies around it.
  constexpr bool encloses(int outer, int inner) const {
    while (inner > outer) inner = steps[inner].scope;
    return inner == outer;
  }
};

// A constant's value, which its step holds as an integer or as a double's bits.
template <class T>
constexpr T constant_value(std::int64_t attribute) {
  if constexpr (std::integral<T>) return static_cast<T>(attribute);
  else if constexpr (Complex<T>) return T(static_cast<typename T::value_type>(std::bit_cast<double>(attribute)));
  else return static_cast<T>(std::bit_cast<double>(attribute));
}

}  // namespace pullback::detail
