// A context for kernels that are tested alone. Its memory has exactly the size asked for and is full of NaN, so that a
// kernel cannot lean on more. Copies share it.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "pullback/support/type.hpp"

struct Scratch {
  using Index = pullback::detail::Index;

  const char* label = "test";
  std::shared_ptr<std::vector<std::shared_ptr<void>>> blocks = std::make_shared<std::vector<std::shared_ptr<void>>>();

  template <class T>
  T* scratch(Index count) const {
    T filler{};
    if constexpr (!std::is_integral_v<T>) filler = T(std::numeric_limits<float>::quiet_NaN());
    const auto block = std::make_shared<std::vector<T>>(std::size_t(count), filler);
    blocks->push_back(block);
    return block->data();
  }
  static int threads() { return 1; }
  static void for_each_range(Index count, Index /*unit*/, Index /*work*/, const auto& run) { run(0, count, 0); }
};
