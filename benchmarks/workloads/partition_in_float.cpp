// The `partition` workload in both precisions.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;

constexpr auto loss = [](auto x, auto part) {
  const auto parts = pb::dynamic_partition(x, part, 4);
  const auto term = [&](int p) { return (p + 1) * parts[p].square().sum(); };
  return 0.5 * (term(0) + term(1) + term(2) + term(3));
};

struct Precisions {
  hand_written::Partition doubles;
  Eigen::Array<float, Eigen::Dynamic, 8, Eigen::RowMajor> x = doubles.x.cast<float>(), dx = x;
  pb::Workspace work;

  template <class Rows>
  double run(const Rows& rows, Rows& slopes) {
    typename Rows::Scalar value = 0;
    pb::value_and_grad(loss).into(work, value, slopes)(rows, doubles.part);
    return value;
  }
};

const bool added = bench::comparison<Precisions>(
    "partition: float over double", 1, bench::Results::equal_in_float, [](Precisions& s) { return s.run(s.x, s.dx); },
    [](Precisions& s) { return s.run(s.doubles.x, s.doubles.dx); });

}  // namespace
