#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;

constexpr auto loss = [](auto x, auto part) {
  const auto parts = pb::dynamic_partition(x, part, 4);
  const auto term = [&](int p) { return (p + 1) * parts[p].square().sum(); };
  return 0.5 * (term(0) + term(1) + term(2) + term(3));
};

struct Partition : hand_written::Partition {
  pb::Workspace work;

  double value_and_gradient() {
    double value;
    pb::value_and_grad(loss).into(work, value, dx)(x, part);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};
const bool added = bench::workload<hand_written::Partition, Partition>();

}  // namespace
