#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto normal_lpdf = [](auto x, auto theta) {
  const auto z = (x - theta[0]) / theta[1];
  return -0.5 * z.square().sum() - x.size() * (log(theta[1]) + 0.91893853320467274);
};

struct NormalLpdf : hand_written::NormalLpdf {
  pb::Workspace work;
  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad<0, 1>(normal_lpdf).into(work, value, dx, dtheta)(x, theta);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::NormalLpdf, NormalLpdf>();

}  // namespace
