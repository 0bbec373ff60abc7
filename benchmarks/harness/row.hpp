// A row of the benchmark table with its types erased: all that main.cpp knows of a workload.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace bench {

// The value, and then each gradient in row-major order.
using Numbers = std::vector<std::vector<double>>;

struct Side {
  std::function<void(long calls)> repeat;  // The loop is inside, so that a call of a nanosecond can be inlined.
  std::function<Numbers()> numbers;
};

struct Trial {
  Side measured, reference;
  std::function<std::size_t()> workspace_bytes;  // Also owns the state that the sides refer to.
};

// Whether the two sides compute the same thing: in double, in float on one side, or not at all.
enum class Results { equal, equal_in_float, different };

struct Row {
  std::string kind, name;
  double target;
  Results results;
  std::function<Trial()> prepare;
};

void add(Row row);

}  // namespace bench
