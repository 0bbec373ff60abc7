// Loops of many steps: their memory, and how their time grows.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto relax = [](auto w, auto x0) {
  const auto step = [&](auto x, auto /*t*/) { return x + 1e-6 * sin(w * x); };
  return pb::fold(1'000'000, step, x0, pb::Budget{15'000'000}).squaredNorm();
};

struct Budgeted {
  Eigen::ArrayXd w = hand_written::uniform(31, 100), x0 = hand_written::uniform(32, 100), dw;
  pb::Workspace work{{.bytes = 16'000'000}};
  double value = 0;

  double forward() { return pb::eval(relax).into(work, value)(w, x0), value; }
  double gradient() { return pb::value_and_grad(relax).into(work, value, dw)(w, x0), value; }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

constexpr auto smooth = [](auto y) {
  return pb::fold(y.size(), [&](auto level, auto i) { return 0.9 * level + y(i) * y(i); }, 0.0);
};

struct Indexed {
  Eigen::VectorXd y = hand_written::uniform(33, 100'000), dy = y;
  pb::Workspace work;

  double gradient(Eigen::Index n) { return pb::grad(smooth).into(work, dy.head(n))(y.head(n)), dy[0]; }
};

const bool added = bench::comparison<Budgeted>(
                       "10^6 steps in 16 MB: gradient over value", 6, bench::Results::equal,
                       [](Budgeted& s) { return s.gradient(); }, [](Budgeted& s) { return s.forward(); }) &&
                   bench::comparison<Indexed>(
                       "loop over y(i): 10^5 steps over 10^4", 12, bench::Results::different,
                       [](Indexed& s) { return s.gradient(100'000); }, [](Indexed& s) { return s.gradient(10'000); });

}  // namespace
