#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto recurrence = [](auto x0, auto w, auto steps) {
  const auto step = [&](auto x, auto /*t*/) {
    return pb::cond(x.sum() > 0, [&] { return w * sin(x) - 0.5; }, [&] { return w * x + 0.5 * cos(x); });
  };
  return pb::fold(steps, step, x0).sum();
};

struct Recurrence : hand_written::Recurrence {
  pb::Workspace work;
  double value_and_gradient() {
    double value = 0;
    pb::value_and_grad<0, 1>(recurrence).into(work, value, dx0, dw)(x0, w, steps);
    return value;
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Recurrence, Recurrence>();

}  // namespace
