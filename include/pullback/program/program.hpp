// The flat single-assignment program that every function is lowered to. Read this first, then builder.hpp.
//
// A step names its operands by position: first its inputs, then its extents. Extents are integer steps like any other,
// so a fixed size is a constant, and a rule that needs only a shape keeps no data alive. Steps inside a loop or a
// branch name the step that opened it as their scope.
#pragma once

#include <bit>

#include "pullback/program/op_traits.hpp"
#include "pullback/support/name.hpp"
#include "pullback/support/type.hpp"

namespace pullback::detail {

struct Value;  // builder.hpp
struct Site;   // builder.hpp
class Sweep;   // sweep.hpp

// An op as the passes see it; op.hpp makes one from each op's struct. Ops are compared by `id`, and their traits tell
// which rules they have, because GCC cannot compare addresses in a constant expression under UBSan.
struct Op {
  const char* name;
  Name id;
  Traits traits;
  Value (*rewrite)(Value);
  void (*pull)(const Site&, const Value* cotangents, Value* input_cotangents);
  void (*push)(const Site&, const Value* tangents, Value* result_tangents);
  void (*pull_scope)(Sweep&, Value closer);
  void (*push_scope)(Sweep&, Value closer);
};

// No default member values: large arrays of steps must cost nothing until they are filled.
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

// It owns nothing: its arrays belong to a `Builder`, or to a constant. Step 0 stands for the outermost scope and, as an
// operand, for "absent".
struct Program {
  Step* steps;
  int* operands;
  int size;
  int operand_count;
  int outputs;  // the step whose inputs are the program's results

  constexpr int input(int step, int k) const { return operands[steps[step].first + k]; }
  constexpr int extent(int step, int axis) const { return operands[steps[step].first + steps[step].count + axis]; }
  constexpr bool has(int step, Traits any) const { return (steps[step].traits & any) != 0; }

  // The number of elements, or `dynamic`. Absurd sizes count as dynamic, and are refused when run.
  constexpr Index static_size(int step) const {
    Index size_so_far = 1;
    for (int axis = 0; axis < steps[step].rank; ++axis) {
      const Step& n = steps[extent(step, axis)];
      if (!n.has(kind::constant) || n.attribute < 0 || __builtin_mul_overflow(size_so_far, n.attribute, &size_so_far))
        return dynamic;
    }
    return size_so_far;
  }

  // How many `result` steps follow a step that has several.
  constexpr int result_count(int step) const {
    int next = step + 1;
    while (next < size && has(next, kind::result) && input(next, 0) == step) ++next;
    return next - step - 1;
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
