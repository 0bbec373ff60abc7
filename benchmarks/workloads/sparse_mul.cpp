#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;

constexpr auto loss = [](auto v, auto d, auto pattern) {
  return 0.5 * pb::sparse_dense_mul(pb::sparse(pattern, v), d).values().square().sum();
};

struct SparseMul : hand_written::SparseMul {
  pb::Workspace work;
  pb::Pattern<2> pattern{(Eigen::ArrayX2i(entries, 2) << row, col).finished(), {side, side}};

  double value_and_gradient() {
    double value;
    pb::value_and_grad<0, 1>(loss).into(work, value, dv, dd)(v, d, pattern);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};
const bool added = bench::workload<hand_written::SparseMul, SparseMul>();

}  // namespace
