#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;

constexpr auto loss = [](auto x, auto id, auto count) {
  return 0.5 * pb::unsorted_segment_sum(x, id, count).square().sum();
};

struct Segment : hand_written::Segment {
  pb::Workspace work;

  double value_and_gradient() {
    double value;
    pb::value_and_grad(loss).into(work, value, dx)(x, id, sums.rows());
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};
const bool added = bench::workload<hand_written::Segment, Segment>();

}  // namespace
