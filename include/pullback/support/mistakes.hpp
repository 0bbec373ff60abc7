// The sentences for the usual mistakes, arranged so that each is printed once and briefly.
//
// A static_assert in a constexpr function fails deep inside the trace, and Clang prints the whole way there. Nothing
// that asserts here is constexpr, so it is instantiated at the end of the file, while the trace goes on with a
// stand-in. pullback.hpp includes this file first, which keeps the list of includes in an error short.
#pragma once

#include "pullback/support/type.hpp"

namespace pullback::detail {

#ifdef __clang__
inline constexpr bool is_clang = true;
#else
inline constexpr bool is_clang = false;
#endif

enum class Mistake : std::uint8_t {
  none,
  steering,
  updating,
  assigning_part,
  assigning_in_body,
  assigning_unfrozen,
  escaping,
  not_a_number,
  missing_argument,
  argument_count,
  integer_argument,
  repeated_argument,
  array_result,
  mixed_precision,
  fixed_sizes,
  product_sizes,
  dot_sizes,
  not_square,
  right_side_rows,
  real_indices,
  too_many_steps,
  not_constant,
  unsteady_outputs,
  opaque_derivative,
};

// `About` is what the error should name: the user's function, or the operands' forms.
template <Mistake m, class... About>
void refuse() {
  using enum Mistake;
  // clang-format off
  static_assert(m != steering, "pullback: a traced value cannot steer a C++ if, for or ?:; write pb::where(test, a, b), pb::cond or pb::fold.");
  static_assert(m != updating, "pullback: a traced value cannot be updated in place, nor can a traced size steer a C++ for or if; write .sum() or pb::fold(count, body, state), or wrap the function in pb::taped.");
  static_assert(m != assigning_part, "pullback: a part of a traced value cannot be assigned to; build a new value with pb::stack, pb::concat or pb::where, or take a copy with .eval().");
  static_assert(m != assigning_in_body, "pullback: a loop's body or a branch cannot assign to a traced variable from outside; return the new value, and carry it in the loop's state.");
  static_assert(m != assigning_unfrozen, "pullback: a traced variable can be assigned to only in a frozen function, one that captures nothing, calls only constexpr code and is within the compiler's limits; pass its data as arguments, or give each value a new name.");
  static_assert(m != escaping, "pullback: a traced value is used outside the loop's body, branch or inner function that made it; return it from there.");
  static_assert(m != not_a_number, "pullback: a traced value is not a plain number; write sin(x) or pb::sin(x) for std::sin(x), and auto for double.");
  static_assert(m != missing_argument, "pullback: the chosen argument does not exist; count arguments from 0, and pass a tangent or cotangent last.");
  static_assert(m != argument_count, "pullback: the function cannot be called with these arguments; pass one for each parameter, and declare the parameters auto.");
  static_assert(m != integer_argument, "pullback: an integer argument has no derivative; pass a double, or choose another argument as in pb::grad<1>.");
  static_assert(m != repeated_argument, "pullback: an argument is chosen twice; name each once.");
  static_assert(m != array_result, "pullback: grad needs a function whose result is one real number; write .sum(), or use pb::jacobian or pb::vjp.");
  static_assert(m != mixed_precision, "pullback: float and double arrays do not mix; write pb::cast<double>(x) or pb::cast<float>(x).");
  static_assert(m != fixed_sizes, "pullback: the operands' fixed sizes differ; give them one size, or broadcast with .colwise() or .rowwise().");
  static_assert(m != product_sizes, "pullback: the fixed sizes of this matrix product differ; write .transpose(), .dot() or, for the element-wise product, .array().");
  static_assert(m != dot_sizes, "pullback: dot takes two vectors of one size; write a.cwiseProduct(b).sum() for matrices.");
  static_assert(m != not_square, "pullback: this op takes a square matrix, or a tensor whose last two axes are one.");
  static_assert(m != right_side_rows, "pullback: the right-hand side must have as many rows as the matrix; write .transpose() on a row vector.");
  static_assert(m != real_indices, "pullback: indices must be integers; write pb::cast<int>(indices).");
  static_assert(m != too_many_steps, "pullback: the program has more than 12,000 steps, or more than the compiler allows in a constant expression; write repeated code as pb::fold, pb::map or array ops.");
  static_assert(m != not_constant, "pullback: the function runs too long at compile time; write repeated code as pb::fold. If it is short, a new op's rule is no constant expression; -DPULLBACK_SHOW_LOWERING_ERRORS shows where.");
  static_assert(m != unsteady_outputs, "pullback: each iteration of scan or map must give an output of one shape; pad it, or reduce it in the body.");
  static_assert(m != opaque_derivative, "pullback: opaque code has no derivative of this order; give pb::custom a rule written in pullback's ops.");
  // clang-format on
}

// Gives `holds`, and stops the build later if it is false.
template <bool holds, Mistake m, class... About>
constexpr bool demand() {
  if constexpr (!holds) (void)&refuse<m, About...>;
  return holds;
}

}  // namespace pullback::detail
