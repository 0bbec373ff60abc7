#include "partition_loss.hpp"
#include "workload.hpp"

namespace {

namespace pb = pullback;

struct Partition : hand_written::Partition {
  pb::Workspace work;

  double value_and_gradient() {
    double value;
    pb::value_and_grad(partition_loss).into(work, value, dx)(x, part);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};
const bool added = bench::workload<hand_written::Partition, Partition>();

}  // namespace
