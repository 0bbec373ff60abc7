#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

constexpr auto loss = [](auto A, auto b) { return 0.5 * pb::solve(A, b).square().sum(); };

struct Solve4 : hand_written::Solve4 {
  pb::Workspace work;

  double value_and_gradient() {
    const auto matrices = [](auto& rows) { return pb::view(rows.data(), rows.rows(), 4, rows.cols() / 4); };
    double value = 0;
    pb::value_and_grad<0, 1>(loss).into(work, value, matrices(dA), matrices(db))(matrices(A), matrices(b));
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Solve4, Solve4>();
