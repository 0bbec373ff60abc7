// What an op's kernel gets from the call that runs it: scratch memory, threads, and its step's label and attribute.
#pragma once

#include "pullback/execution/memory.hpp"
#include "pullback/kernels/parallel.hpp"

namespace pullback::detail {

// Temporary memory for a kernel. What it returns lasts until the kernel does.
struct Scratchpad {
  Memory* memory;
  const char* label;  // the op that the user wrote, for messages
  int next;

  template <class T>
  constexpr T* scratch(Index count) {
    return memory->buffer<T>(next++, count, label);
  }
  constexpr Scratchpad scratchpad() const { return *this; }
  constexpr int threads() const { return memory->threads(); }

  // Calls `run(first, last, scratchpad)` on ranges that cover `count` items and start at multiples of `unit`, on
  // several threads if the `work` of all the items is worth it.
  constexpr void for_each_range(Index count, [[maybe_unused]] Index unit, [[maybe_unused]] Index work,
                                const auto& run) const {
    if constexpr (has_threads) {
      if (const int parts = parts_for(threads(), work); parts > 1) {
        return run_parts(threads(), parts, [&](int part) {
          Memory own(memory->workspace(), Memory::Shared{});
          run(part_start(part, parts, count, unit), part_start(part + 1, parts, count, unit),
              Scratchpad{&own, label, 0});
        });
      }
    }
    run(Index(0), count, *this);
  }
};

// What an op's kernel is told of its step. Kernels that take a `Scratchpad` instead are compiled once for all steps.
template <std::int64_t Attribute>
struct Context : Scratchpad {
  static constexpr std::int64_t attribute = Attribute;
};

}  // namespace pullback::detail
