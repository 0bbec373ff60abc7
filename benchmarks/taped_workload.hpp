// The library's side of a twin from scalar_loops.hpp: its own scalar function, on the tape.
#pragma once

#include <pullback/tape.hpp>

#include "scalar_loops.hpp"
#include "workload.hpp"

namespace bench {

template <class Loop>
struct Taped : Loop {
  pullback::Workspace work;

  double value_and_gradient() {
    double value = 0;
    const auto f = pullback::taped([](const auto& v) { return Loop::function(v); });
    pullback::value_and_grad(f).into(work, value, this->dx)(this->x);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

}  // namespace bench
