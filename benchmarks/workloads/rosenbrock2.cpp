#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto rosenbrock = [](auto x) {
  const auto a = 1 - x[0];
  const auto b = x[1] - x[0] * x[0];
  return a * a + 100 * b * b;
};

struct Rosenbrock2 : hand_written::Rosenbrock2 {
  pb::Workspace work;
  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad(rosenbrock).into(work, value, dx)(x);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Rosenbrock2, Rosenbrock2>();

}  // namespace
