// What the passes know of an op: its kind, which says how it gets its value, and its traits. op.hpp has the base
// struct for each kind, and checks an op's members against both.
#pragma once

#include <cstdint>

namespace pullback::detail {

// Kinds and traits share one bit set, so that a pass asks for any of several in one test.
using Traits = std::uint64_t;

namespace kind {
inline constexpr Traits constant = 1 << 0;     // Its attribute is its value.
inline constexpr Traits given = 1 << 1;        // It never runs: the caller or another step fills it.
inline constexpr Traits alias = 1 << 2;        // Input 0 under another name, with derivatives of its own.
inline constexpr Traits elementwise = 1 << 3;  // Each operand is a scalar or has the result's shape.
inline constexpr Traits view = 1 << 4;         // Its result points into input 0.
inline constexpr Traits source = 1 << 5;       // It yields its result to a fused loop, block by block.
inline constexpr Traits sink = 1 << 6;         // It consumes input 0 from a fused loop, block by block.
inline constexpr Traits opener = 1 << 7;       // It starts a scope.
inline constexpr Traits closer = 1 << 8;       // It runs the scopes that are among its inputs.

// Narrower kinds, of the steps that give a program its structure.
inline constexpr Traits result = 1 << 9;          // Given: one result of input 0.
inline constexpr Traits back_edge = 1 << 10;      // Given: what input 0, a loop's state, is in the next iteration.
inline constexpr Traits loop = 1 << 11;           // An opener whose scope may run many times.
inline constexpr Traits reduction = 1 << 12;      // A sink that combines elements. A scalar total stays in registers.
inline constexpr Traits element_list = 1 << 13;   // Its inputs are its elements, row by row.
inline constexpr Traits size_equality = 1 << 14;  // A check that its two inputs, both extents, are equal.
}  // namespace kind

namespace trait {
// Its derivatives.
inline constexpr Traits no_derivative = 1 << 16;  // They are zero, so it needs no `pull`.
inline constexpr Traits linear = 1 << 17;         // It is linear in its floating-point inputs taken together.
inline constexpr Traits masks = 1 << 18;          // It ignores some elements of an input.
inline constexpr Traits has_push = 1 << 19;       // It has a forward rule of its own.
inline constexpr Traits audited = 1 << 20;  // Only its reverse rule can tell whether it has one: passes/audit.hpp.

// What the builder and the passes may do with it.
inline constexpr Traits has_rewrite = 1 << 21;  // It simplifies itself when added.
inline constexpr Traits costly = 1 << 22;       // It is better stored than computed again.
inline constexpr Traits check = 1 << 23;        // It may throw, and runs even if nothing reads it.
inline constexpr Traits shape_check = 1 << 24;  // A check that may be hoisted out of a loop.
inline constexpr Traits pinned = 1 << 25;       // It is never hoisted.
inline constexpr Traits unique = 1 << 26;       // It is never a common subexpression.

// How it runs.
inline constexpr Traits multiple = 1 << 27;        // It has several results: the `result` steps that follow it at once.
inline constexpr Traits updates = 1 << 28;         // It changes a copy of input 1, or that itself if it is dead.
inline constexpr Traits data_dependent = 1 << 29;  // Data gives its size or its addresses.
inline constexpr Traits serial = 1 << 30;       // It reaches outside the program, so it stays on the caller's thread.
inline constexpr Traits may_copy = 1ULL << 31;  // A view that sometimes needs memory of its own.
inline constexpr Traits chooses_order = 1ULL << 32;  // Its result need not be row-major.
inline constexpr Traits overwrites = 1ULL << 33;     // An update that replaces elements. Any other adds to them.
inline constexpr Traits reads_between_iterations = 1ULL << 34;  // It reads a loop's state while no body is using it.
}  // namespace trait

}  // namespace pullback::detail
