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
  size_steering,
  plain_sum,
  plain_matrix,
  plain_size,
  plain_state,
  plain_index,
  assigning_part,
  assigning_temporary,
  assigning_view,
  assigning_in_map,
  assigned_shape,
  assigned_type,
  updating_with_captures,
  updating_at_run_time,
  made_unfrozen,
  detached_scope,
  not_an_array,
  op_member,
  op_rule,
  op_trait,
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
  static_assert(m != size_steering, "pullback: a traced size cannot steer a C++ for or if; write pb::loop(count, [&](auto i) { ... }) or pb::cond, or wrap the function in pb::taped.");
  static_assert(m != plain_sum, "pullback: a plain number cannot be updated with a traced value; declare it as auto sum = pb::scalar(0.0).");
  static_assert(m != plain_matrix, "pullback: a plain Eigen matrix cannot hold traced values; declare it as auto A = pb::zeros<3, 3>(), or pb::zeros(rows, cols).");
  static_assert(m != plain_size, "pullback: a traced size or index is not a plain integer; declare it auto, write pb::zeros(n) or pb::identity(n) for Eigen's Zero(n) or Identity(n, n), and pb::seq for Eigen::seq.");
  static_assert(m != plain_state, "pullback: the body of a loop or a branch changes plain C++ state, or a value that has met no traced one yet, but it is not called once for each pass; keep that state in a variable that starts from a traced value, such as auto t = pb::scalar(0 * x.size()).");
  static_assert(m != plain_index, "pullback: the index of a traced maxCoeff or minCoeff is traced too; declare it as auto i = pb::scalar<Eigen::Index>(0).");
  static_assert(m != assigning_part, "pullback: a named block or view cannot be assigned to; write through the whole, as in A.row(0) *= 2, or take a copy with .eval().");
  static_assert(m != assigning_temporary, "pullback: only a variable that is not const, or a part of one, can be assigned to; give the value a name first.");
  static_assert(m != assigning_view, "pullback: a triangular or diagonal view cannot be assigned to; assign to A.diagonal(), or build the matrix with pb::where.");
  static_assert(m != assigning_in_map, "pullback: the body of pb::map cannot assign to a variable from outside, since its items are independent; write pb::loop.");
  static_assert(m != assigned_shape, "pullback: the assigned value has another rank or fixed size than its target; give it the same, or a new name.");
  static_assert(m != assigned_type, "pullback: the assigned value has a type that its target cannot hold; start the target from a floating-point value, or write pb::cast.");
  static_assert(m != updating_with_captures, "pullback: a traced value cannot be updated here, because the function captures something and so is not frozen; pass what it captures as arguments, or wrap it in pb::taped.");
  static_assert(m != updating_at_run_time, "pullback: a traced value cannot be updated here, because the function calls something that is not constexpr (such as an Eigen constructor, or a helper without that word) or runs too long, and so is not frozen; use pb::zeros and its kin, declare helpers constexpr, write repeated code as pb::loop, or wrap it in pb::taped. -DPULLBACK_SHOW_LOWERING_ERRORS shows the call.");
  static_assert(m != made_unfrozen, "pullback: pb::scalar, T(2.0) and arithmetic on made values alone need a frozen function, but this one captures something or calls code that is not constexpr; pass its data as arguments, or use plain numbers.");
  static_assert(m != detached_scope, "pullback: a custom op on constants alone captures a traced value; pass that value as an operand.");
  static_assert(m != not_an_array, "pullback: a traced array is no plain number or Eigen matrix; declare it auto, and write pb::where(flag, a, b) for flag ? a : b.");
  static_assert(m != op_member, "pullback: this op lacks a member that its kind needs, or its `name`; see adding-an-op.md.");
  static_assert(m != op_rule, "pullback: an op has a rule named `pull`, unless it has the trait `no_derivative`.");
  static_assert(m != op_trait, "pullback: this op has a trait without its member, or a member without its trait; see adding-an-op.md.");
  static_assert(m != escaping, "pullback: a traced value is used outside the loop's body, branch or inner function that made it; return it from there.");
  static_assert(m != not_a_number, "pullback: a traced value is not a plain number; write sin(x) or pb::sin(x) for std::sin(x), auto for double, pb::where(flag, a, b) for flag ? a : b, and pb::zeros for a matrix that is to hold it.");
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
  static_assert(m != too_many_steps, "pullback: the program has more than 12,000 steps, or more than the compiler allows in a constant expression; write repeated code as pb::loop, pb::map or array ops.");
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
