#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto loss = [](auto w, auto X, auto y) {
  const auto z = (X * w).array();
  return (pb::softplus(z) - y * z).sum() + 0.5 * w.squaredNorm();
};

struct Logistic : hand_written::Logistic {
  pb::Workspace work;
  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad(loss).into(work, value, dw)(w, X, y);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Logistic, Logistic>();

}  // namespace
