// Tensor ops on random shapes, against loops over every index.
#include <numeric>
#include <pullback/pullback.hpp>

#include "support/close.hpp"
#include "support/dice.hpp"

namespace {

namespace pb = pullback;
using Tensor3 = pb::Tensor<double, 3>;

}  // namespace

TEST_CASE("tensors broadcast, and gradients are summed back to each input's shape") {
  const auto gradient = pb::value_and_grad<0, 1>([](auto a, auto b) { return (a * b).sum(); });
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    const std::array shape{dice(0, 3), dice(0, 3), dice(0, 9)};
    const auto or_one = [&](std::size_t axis) { return dice(0, 1) == 0 ? 1 : shape[axis]; };
    const auto a = dice.tensor(shape[0], or_one(1), shape[2]);
    const auto b = dice.tensor(shape[1], or_one(2));
    Tensor3 want_a(a.shape());
    pb::Tensor<double, 2> want_b(b.shape());
    double want = 0;
    for_each_index(shape, [&](long i, long j, long k) {
      const long a_j = j % a.extent(1);
      const long b_k = k % b.extent(1);
      want += a(i, a_j, k) * b(j, b_k);
      want_a(i, a_j, k) += b(j, b_k);
      want_b(j, b_k) += a(i, a_j, k);
    });
    const auto [value, da, db] = gradient(a, b);
    REQUIRE((close(value, want) && close(da, want_a) && close(db, want_b)));
  }
  CHECK_THROWS_AS(gradient(dice.tensor(2, 3, 4), dice.tensor(2, 4)), pb::ShapeError);
}

TEST_CASE("axes may be constants or known only at run time") {
  const auto both = pb::eval([](auto x, auto first, auto second, auto third) {
    return std::tuple{pb::sum(x, pb::axes(third, first)), pb::permute(x, pb::axes(first, second, third)),
                      pb::softmax(x, pb::axes(second)),   pb::concat(std::tuple{x, 2 * x}, first),
                      pb::sum(x, pb::axes(2, 0)),         pb::permute(x, pb::axes(1, 2, 0))};
  });
  Dice dice;
  std::array<std::size_t, 3> order{0, 1, 2};
  for (int trial = 0; trial < 60; ++trial, std::next_permutation(order.begin(), order.end())) {
    const auto x = dice.tensor(dice(0, 3), dice(0, 3), dice(0, 3));
    const auto [sums, permuted, softmax, joined, fixed_sums, fixed_permuted] = both(x, order[0], order[1], order[2]);
    pb::Tensor<double, 1> want(x.shape()[order[1]]);
    pb::Tensor<double, 1> fixed_want(x.extent(1));
    bool right = joined.size() == 2 * x.size() && permuted.size() == x.size();
    for_each_index(x.shape(), [&](long i, long j, long k) {
      const std::array at{i, j, k};
      want(at[order[1]]) += x(i, j, k);
      fixed_want(j) += x(i, j, k);
      double total = 0;
      auto other = at;
      for (other[order[1]] = 0; other[order[1]] < x.shape()[order[1]]; ++other[order[1]])
        total += std::exp(std::apply(x, other));
      auto later = at;
      later[order[0]] += x.shape()[order[0]];
      right = right && permuted(at[order[0]], at[order[1]], at[order[2]]) == x(i, j, k) &&
              fixed_permuted(j, k, i) == x(i, j, k) && close(softmax(i, j, k), std::exp(x(i, j, k)) / total) &&
              joined(i, j, k) == x(i, j, k) && std::apply(joined, later) == 2 * x(i, j, k);
    });
    REQUIRE((right && close(sums, want) && close(fixed_sums, fixed_want)));
  }
  const auto x = dice.tensor(2, 2, 2);
  CHECK_THROWS_WITH(both(x, 0UL, 1UL, 3UL), ContainsSubstring("axis 3 is outside the rank 3"));
  CHECK_THROWS_WITH(both(x, 0UL, 1UL, 1UL), ContainsSubstring("axis 1 is named twice"));
}

TEST_CASE("reshape, slice, indexing and broadcast_to, up to rank 8") {
  const auto gradient = pb::value_and_grad([](auto x, auto rows, auto cols, auto start) {
    const auto cube = pb::reshape(x, rows, cols, 2);
    return pb::slice(cube, std::tuple{start, 0, 1}, std::tuple{1, pb::extent(cube, 1), 1}).sum() + 10 * cube(0, 1, 0) +
           pb::broadcast_to(cube(0, 0), 50, 2).sum();
  });
  pb::Tensor<double, 8> x(1, 2, 1, 2, 1, 1, 2, 1);
  std::iota(x.begin(), x.end(), 0);
  const auto [value, dx] = gradient(x, 2L, 2L, 1);
  CHECK(value == 5 + 7 + 10 * 2 + 50);
  CHECK(close(dx, pb::Tensor<double, 8>(x.shape(), {50, 50, 10, 0, 0, 1, 0, 1})));
  CHECK_THROWS_AS(gradient(x, 3L, 2L, 1), pb::ShapeError);
  CHECK_THROWS_AS(gradient(x, -2L, -2L, 1), pb::ShapeError);
  CHECK_THROWS_AS(gradient(x, 2L, 2L, 2), pb::IndexError);
  CHECK_THROWS_AS(gradient(x, (1L << 62) + 1, 4L, 1), pb::LimitError);  // The product wraps around to 8.
}
