#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto lse = [](auto x) { return pb::logsumexp(x); };

struct Lse : hand_written::Lse {
  pb::Workspace work;
  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad(lse).into(work, value, dx)(x);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Lse, Lse>();

}  // namespace
