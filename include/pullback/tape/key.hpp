// How a Var names its call and its statement, in one word and without a pointer, so that it can outlive both.
//
// The upper half is the call's code, and the lower the statement. A constant's key is 0. Codes are a Berger code, a
// number followed by its count of zeros, so the OR of two different ones is never a code. An expression then only ORs
// the keys of its operands, and one comparison per statement finds a Var of another call.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "pullback/support/error.hpp"

namespace pullback::detail {

inline constexpr const char* tape_label = "taped";

using Statement = std::uint32_t;
// Not std::uint64_t, which the compiler must take to alias every index.
using VarKey = unsigned long long;

namespace key {

inline constexpr VarKey op_by_op = 1ULL << 63;  // Its call takes each op on its own, for tangents or curvatures.
inline constexpr VarKey ended = 1ULL << 62;     // It was computed where its call was not running.
inline constexpr int number_bits = 25;
inline constexpr VarKey numbers = (1ULL << number_bits) - 1;

constexpr VarKey code_of(VarKey number) {
  return (VarKey(number_bits - std::popcount(number & numbers)) << number_bits | (number & numbers)) << 32;
}
constexpr VarKey code_in(VarKey key) { return (key & ~(op_by_op | ended)) >> 32 << 32; }
constexpr bool is_of_one_call(VarKey key) { return code_in(key) == code_of(key >> 32); }

// Threads take numbers in batches, so that they do not contend.
inline VarKey new_code() {
  constexpr unsigned batch = 256;
  static std::atomic<unsigned> taken = 0;
  static thread_local unsigned next = 0;
  if (next % batch == 0) next = taken.fetch_add(batch, std::memory_order_relaxed);
  return code_of(next++);
}

}  // namespace key

[[noreturn, gnu::noinline, gnu::cold]] inline void refuse_other_tape() {
  fail<Error>(tape_label,
              "a Var from another call or thread is used in this one; pass it as an argument, or keep its value()");
}

}  // namespace pullback::detail
