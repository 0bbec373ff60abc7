// Fisher's equation by explicit differences, on the tape.
#include <pullback/tape.hpp>

#include "scalar_loops.hpp"
#include "workload.hpp"

namespace {

namespace pb = pullback;
using Loop = scalar_loops::FisherPde;

struct Taped : Loop {
  pb::Workspace work;

  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad(pb::taped([](const auto& v) { return Loop::function(v); })).into(work, value, dx)(x);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<Loop, Taped>();

}  // namespace
