// Needs: openmp
#include "pullback/pullback.hpp"
#include "support/allocations.hpp"
#include "support/close.hpp"

namespace pb = pullback;

namespace {

using Rows = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Ids from `least` up to `end`, scattered or sorted.
Eigen::ArrayXi random_ids(int count, int least, int end, unsigned seed, bool sorted) {
  Eigen::ArrayXi ids = ((random_vector(count, seed).array() + 1) / 2 * (end - least)).cast<int>() + least;
  if (sorted) std::sort(ids.begin(), ids.end());
  return ids;
}

}  // namespace

TEST_CASE("threads share a sparse-times-dense product and both its gradients") {
  constexpr int entries = 12000;
  constexpr int side = 50;
  const bool sorted = GENERATE(true, false);
  Eigen::ArrayX2i at(entries, 2);
  at << random_ids(entries, 1, side - 1, 1, sorted), random_ids(entries, 0, side, 2, false);
  const pb::Pattern<2> pattern(at, {side, side});
  const Eigen::ArrayXd v = random_vector(entries, 3);
  const Rows b = random_matrix(side, 19, 4);
  Eigen::MatrixXd dense = Eigen::MatrixXd::Zero(side, side);
  for (int k = 0; k < entries; ++k) dense(at(k, 0), at(k, 1)) += v[k];
  const Rows y = dense.lazyProduct(b.matrix());

  const auto f = pb::value_and_grad<0, 1>([](auto values, auto x, auto where) {
    return 0.5 * pb::sparse_dense_matmul(pb::sparse(where, values), x).square().sum();
  });
  pb::Workspace work;
  double value = 0;
  Eigen::ArrayXd dv;
  Rows db;
  const auto run = [&] { f.into(work, value, dv, db)(v, b, pattern); };
  run();
  const std::size_t serial_bytes = work.bytes();
  work.threads = 3;
  run();
  CHECK(work.bytes() > serial_bytes);  // The other threads' copies of the gradient show that they ran.
  CHECK(close(value, 0.5 * y.square().sum()));
  CHECK(close(db, dense.transpose().lazyProduct(y.matrix()), 1e-10));
  Eigen::ArrayXd expected(entries);
  for (int k = 0; k < entries; ++k) expected[k] = (y.row(at(k, 0)) * b.row(at(k, 1))).sum();
  CHECK(close(dv, expected, 1e-10));

  const Rows first = db;
  CHECK(count_allocations(run) == 0);
  CHECK((db == first).all());
}

TEST_CASE("threads change no bit of segment extremes and products, or of their gradients") {
  constexpr int rows = 4500;
  const bool sorted = GENERATE(true, false);
  Eigen::ArrayXi ids = random_ids(rows, -1, 39, 1, sorted);  // Some rows are dropped, and the last segment is empty.
  Rows x = 1 + random_matrix(rows, 35, 2).array() / 8;
  x(rows - 1, 0) = 0;
  const auto f = pb::value_and_grad([](auto data, auto id) {
    const auto range = pb::unsorted_segment_max(data, id, 40) + pb::unsorted_segment_min(data, id, 40);
    return (range + pb::unsorted_segment_prod(data, id, 40)).square().sum();
  });
  pb::Workspace work;
  std::pair<double, Rows> result;
  const auto run = [&] { f.into(work, result)(x, ids); };
  run();
  const auto serial = result;
  work.threads = 3;
  run();
  CHECK(count_allocations(run) == 0);
  CHECK(result.first == serial.first);
  CHECK((result.second == serial.second).all());

  ids[rows - 1] = 40;
  CHECK_THROWS_AS(run(), pb::IndexError);
}
