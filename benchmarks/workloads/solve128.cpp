#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

constexpr auto loss = [](auto A, auto B) { return 0.5 * A.lu().solve(B).squaredNorm(); };

struct Solve128 : hand_written::Solve128 {
  pb::Workspace work;

  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad<0, 1>(loss).into(work, value, dA, dB)(A, B);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Solve128, Solve128>();
