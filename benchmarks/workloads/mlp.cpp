#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto loss = [](auto W1, auto b1, auto W2, auto b2, auto X, auto cells) {
  const auto H = pb::tanh((X * W1).rowwise() + b1);
  const auto Z = (H * W2).rowwise() + b2;
  return (pb::logsumexp(Z.rowwise()).sum() - pb::gather_nd(Z, cells).sum()) / X.rows();
};

struct Mlp : hand_written::Mlp {
  pb::Workspace work;
  // The row and the column of each label.
  Eigen::ArrayX2i cells =
      (Eigen::ArrayX2i(batch, 2) << Eigen::ArrayXi::LinSpaced(batch, 0, batch - 1), label).finished();
  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad<0, 1, 2, 3>(loss).into(work, value, dW1, db1, dW2, db2)(W1, b1, W2, b2, X, cells);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Mlp, Mlp>();

}  // namespace
