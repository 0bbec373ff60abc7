// A weighted sum of squares over the four parts of a partition.
#pragma once

#include <pullback/pullback.hpp>

inline constexpr auto partition_loss = [](auto x, auto part) {
  const auto parts = pullback::dynamic_partition(x, part, 4);
  const auto term = [&](int p) { return (p + 1) * parts[p].square().sum(); };
  return 0.5 * (term(0) + term(1) + term(2) + term(3));
};
