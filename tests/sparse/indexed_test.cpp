// Segment, gather and partition ops on random ids, against loops over every index.
#include <numeric>
#include <pullback/pullback.hpp>

#include "support/allocations.hpp"
#include "support/dice.hpp"

namespace {

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;
using Eigen::indexing::all;
using Matrix = pb::Tensor<double, 2>;
using Tensor3 = pb::Tensor<double, 3>;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

}  // namespace

TEST_CASE("segment reductions agree with their definitions") {
  const auto each = pb::eval([](auto x, auto ids, auto n) {
    return std::tuple{pb::unsorted_segment_sum(x, ids, n),    pb::unsorted_segment_mean(x, ids, n),
                      pb::unsorted_segment_sqrt_n(x, ids, n), pb::unsorted_segment_prod(x, ids, n),
                      pb::unsorted_segment_max(x, ids, n),    pb::unsorted_segment_min(x, ids, n),
                      pb::unsorted_segment_softmax(x, ids, n)};
  });
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    const long count = dice(0, 4);
    const auto ids = dice.ids<std::int8_t>(-2, count - 1, dice(0, 3), dice(0, 4));
    const auto x = dice.tensor(ids.extent(0), ids.extent(1), dice(0, 17));
    const auto [sum, mean, sqrt_n, prod, max, min, softmax] = each(x, ids, count);
    bool right = sum.shape() == std::array{count, x.extent(2)} && softmax.shape() == x.shape();
    for_each_index(sum.shape(), [&](long s, long k) {
      std::vector<double> members;
      for_each_index(ids.shape(), [&](long i, long j) {
        if (ids(i, j) == s) members.push_back(x(i, j, k));
      });
      const auto m = Eigen::ArrayXd::Map(members.data(), std::ssize(members));
      const double n = std::max(1.0, double(m.size()));
      const double last = std::numeric_limits<double>::max();
      right = right && close(sum(s, k), m.sum()) && close(mean(s, k), m.sum() / n) &&
              close(sqrt_n(s, k), m.sum() / std::sqrt(n)) && close(prod(s, k), m.prod()) &&
              max(s, k) == (members.empty() ? -last : m.maxCoeff()) &&
              min(s, k) == (members.empty() ? last : m.minCoeff());
      for_each_index(ids.shape(), [&](long i, long j) {
        if (ids(i, j) == s || ids(i, j) < 0)
          right = right && close(softmax(i, j, k), ids(i, j) < 0 ? 0 : std::exp(x(i, j, k)) / m.exp().sum());
      });
    });
    REQUIRE(right);
  }
  const auto x = dice.tensor(1, 3, 2);
  const pb::Tensor<std::int8_t, 2> ids({1, 3}, {0, 5, 1});
  CHECK_THROWS_WITH(each(x, ids, 5L), ContainsSubstring("unsorted_segment_sum: segment_ids[1] is 5, outside [0, 5)"));
  CHECK_THROWS_AS(each(x, ids, -1L), pb::ShapeError);
  CHECK_THROWS_AS(each(x, ids, 1L << 60), pb::LimitError);
  CHECK_THROWS_AS(each(dice.tensor(3, 1, 2), ids, 6L), pb::ShapeError);
}

TEST_CASE("a dropped slice has no effect, and ids edited in place are followed") {
  pb::Workspace work;
  VectorXd gradient;
  const auto call =
      pb::grad([](auto x, auto ids, auto w) {
        return w.dot(pb::unsorted_segment_sum(x.cwiseSqrt(), ids, 2)) + pb::unsorted_segment_softmax(x, ids, 2)(0);
      }).into(work, gradient);
  VectorXd x = Eigen::Vector3d(4, not_a_number, 4);
  std::vector<int> ids{0, -1, 1};
  const VectorXd w = Eigen::Vector2d(4, 40);
  call(x, ids, w);
  CHECK(close(gradient, Eigen::Vector3d(1, 0, 10)));
  ids[0] = 1;
  CHECK(count_allocations([&] { call(x, ids, w); }) == 0);
  CHECK(close(gradient, Eigen::Vector3d(10.25, 0, 9.75)));
}

TEST_CASE("Eigen's indexing by vectors is a gather") {
  const auto pulled = pb::vjp<0, 1>([](auto x, auto X, auto i, auto j) { return x(i) * X(0, j) + X(i, all)(all, j); });
  Dice dice;
  for (unsigned trial = 0; trial < 100; ++trial) {
    const MatrixXd X = random_matrix(dice(1, 5), dice(1, 5), trial);
    const VectorXd x = random_vector(X.rows(), trial + 100);
    std::vector<std::size_t> i(std::size_t(dice(0, 70)));
    Eigen::VectorXi j(dice(0, 20));
    for (auto& row : i) row = std::size_t(dice(0, X.rows() - 1));
    for (auto& col : j) col = int(dice(0, X.cols() - 1));
    const MatrixXd g = random_matrix(std::ssize(i), j.size(), trial);
    MatrixXd want = g;
    MatrixXd want_X = 0 * X;
    VectorXd want_x = 0 * x;
    for_each_index(std::array{g.rows(), g.cols()}, [&](long r, long c) {
      const auto row = long(i[std::size_t(r)]);
      want(r, c) = x[row] * X(0, j[c]) + X(row, j[c]);
      want_x[row] += g(r, c) * X(0, j[c]);
      want_X(0, j[c]) += g(r, c) * x[row];
      want_X(row, j[c]) += g(r, c);
    });
    const auto [y, d] = pulled(x, X, i, j, g);
    REQUIRE((close(y, want) && close(std::get<0>(d), want_x) && close(std::get<1>(d), want_X)));
    i.push_back(trial % 2 == 0 ? std::size_t(X.rows()) : std::size_t(-1));
    REQUIRE_THROWS_AS(pulled(x, X, i, j, random_matrix(std::ssize(i), j.size())), pb::IndexError);
  }
}

TEST_CASE("gather_nd and scatter_nd agree with their definitions") {
  const auto both = pb::eval([](auto x, auto indices, auto rows) {
    const auto slices = pb::gather_nd<2>(x, indices);
    return std::tuple{slices, pb::scatter_nd(indices, slices, std::tuple{rows, 3, pb::extent(x, 2)})};
  });
  Dice dice;
  for (int trial = 0; trial < 100; ++trial) {
    const auto x = dice.tensor(3, 3, dice(0, 9));
    const auto indices = dice.ids<int>(0, 2, dice(0, 12), 2);
    Matrix want(indices.extent(0), x.extent(2));
    Tensor3 want_sums(x.shape());
    for_each_index(want.shape(), [&](long i, long k) {
      want_sums(indices(i, 0), indices(i, 1), k) += want(i, k) = x(indices(i, 0), indices(i, 1), k);
    });
    const auto [slices, sums] = both(x, indices, 3L);
    REQUIRE((close(slices, want) && close(sums, want_sums)));
  }
  const auto x = dice.tensor(3, 3, 2);
  CHECK_THROWS_WITH(both(x, dice.ids<int>(3, 3, 1, 2), 3L), ContainsSubstring("indices[0, 0] is 3, outside [0, 3)"));
  CHECK_THROWS_AS(both(x, dice.ids<int>(0, 0, 1, 3), 3L), pb::ShapeError);
  CHECK_THROWS_AS(both(x, dice.ids<int>(0, 0, 1, 2), 1L << 62), pb::LimitError);
}

TEST_CASE("parts are read in a loop of run-time length, and stitched together again") {
  const auto pulled = pb::vjp([](auto x, auto positions, auto ids, auto count) {
    const auto parts = pb::dynamic_partition(x, ids, count);
    const auto add = [&](auto total, auto p) { return total + (p + 1) * parts[p].square().sum(); };
    return pb::fold(parts.size(), add, 0.0) + pb::dynamic_stitch(pb::dynamic_partition(positions, ids, count), parts);
  });
  Dice dice;
  for (int trial = 0; trial < 100; ++trial) {
    const long count = dice(1, 20);
    const auto x = dice.tensor(dice(0, 30), dice(0, 9));
    const auto g = dice.tensor(x.extent(0), x.extent(1));
    const auto ids = dice.ids<int>(0, count - 1, x.extent(0));
    std::vector<int> positions(std::size_t(x.extent(0)));
    std::iota(positions.begin(), positions.end(), 0);
    double total = 0;
    for_each_index(x.shape(), [&](long i, long k) { total += (ids(i) + 1) * x(i, k) * x(i, k); });
    Matrix want(x.shape());
    Matrix want_x(x.shape());
    for_each_index(x.shape(), [&](long i, long k) {
      want(i, k) = total + x(i, k);
      want_x(i, k) = g(i, k) + std::accumulate(g.begin(), g.end(), 0.0) * 2 * (ids(i) + 1) * x(i, k);
    });
    const auto [y, dx] = pulled(x, positions, ids, count, g);
    REQUIRE((close(y, want) && close(dx, want_x)));
  }
  const auto x = dice.tensor(1, 1);
  const auto ids = dice.ids<int>(0, 0, 1);
  CHECK_THROWS_AS(pulled(x, std::vector{0}, ids, 0L, x), pb::IndexError);
  CHECK_THROWS_AS(pulled(x, std::vector{0}, ids, 1L << 60, x), pb::LimitError);
  CHECK_THROWS_AS(pulled(x, std::vector{0}, ids, std::numeric_limits<long>::max(), x), pb::LimitError);
}

TEST_CASE("the last writer of a stitched row alone gets its gradient") {
  const auto gradient = pb::grad<0, 1>([](auto a, auto b, auto rows_of_a, auto rows_of_b) {
    const auto y = pb::dynamic_stitch(std::tuple{rows_of_a, rows_of_b}, std::tuple{a, b});
    return 10 * y[0] + 100 * y[1];
  });
  const std::vector<double> a{1, 2, 3};
  const std::vector<double> b{4};
  const auto [da, db] = gradient(a, b, std::vector{0, 1, 0}, std::vector{1L});
  CHECK(da == std::vector<double>{0, 0, 10});
  CHECK(db == std::vector<double>{100});
  CHECK_THROWS_AS(gradient(a, b, std::vector{0, 1, 0}, std::vector{1L << 40}), pb::LimitError);
}
