// The `partition` workload in both precisions.
#include "partition_loss.hpp"
#include "workload.hpp"

namespace {

namespace pb = pullback;

struct Precisions {
  hand_written::Partition doubles;
  Eigen::Array<float, Eigen::Dynamic, 8, Eigen::RowMajor> x = doubles.x.cast<float>(), dx = x;
  pb::Workspace work;

  template <class Rows>
  double run(const Rows& rows, Rows& slopes) {
    typename Rows::Scalar value = 0;
    pb::value_and_grad(partition_loss).into(work, value, slopes)(rows, doubles.part);
    return value;
  }
};

const bool added = bench::comparison<Precisions>(
    "partition: float over double", 1, bench::Results::equal_in_float, [](Precisions& s) { return s.run(s.x, s.dx); },
    [](Precisions& s) { return s.run(s.doubles.x, s.doubles.dx); });

}  // namespace
