// Why a `map` stays a loop that takes one item at a time. `pb::show` prints it.
#pragma once

#include "pullback/program/op.hpp"

namespace pullback::detail {

enum class Obstacle : std::uint8_t { none, no_rule, sizes, trips, branch, watched, repeated, matrices, length };

// What follows the name of the op.
constexpr const char* words_for(Obstacle obstacle) {
  constexpr const char* words[] = {"",
                                   "has no batching rule for these operands",
                                   "has a size that differs between items",
                                   "is a loop whose count is not a constant of at most 256",
                                   "is in a branch, where only small fixed sizes can be masked",
                                   "has branches, and pb::check_finite must see only the one that is taken",
                                   "would repeat a large array for every item",
                                   "gives each item a matrix that is too large for SIMD lanes",
                                   "has a few items and a body that is too long to write out for each"};
  return words[int(obstacle)];
}

// It never runs. Its attribute is the obstacle, and its label the op that has it.
struct StaysScalar : GivenOp<trait::unique | trait::no_derivative> {
  static constexpr const char* name = "stays_scalar";
};

}  // namespace pullback::detail
