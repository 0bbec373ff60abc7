#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

constexpr auto loss = [](auto A, auto weight) { return (weight * pb::det(A)).sum(); };

struct Det4 : hand_written::Det4 {
  pb::Workspace work;

  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad(loss).into(work, value, pb::view(dA.data(), dA.rows(), 4, 4))(pb::view(A.data(), A.rows(), 4, 4),
                                                                                     weight);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Det4, Det4>();
