// Sparse tensors with entries in any order and with repeats, against loops over the entries.
#include <pullback/pullback.hpp>

#include "support/dice.hpp"

namespace {

namespace pb = pullback;
using Vector = pb::Tensor<double, 1>;
using Matrix = pb::Tensor<double, 2>;

constexpr auto ops = pb::eval([](auto pattern, auto values, auto row, auto dense) {
  const auto s = pb::sparse(pattern, values);
  return std::tuple{pb::sparse_dense_mul(s, row).values(),
                    pb::sparse_dense_div(s, row + 3).values(),
                    pb::sparse_softmax(s).values(),
                    pb::sparse_dense_matmul(s, dense, true),
                    pb::sparse_reduce_sum(s, pb::axes(0)),
                    pb::sparse_dense_add(s, pb::sparse_to_dense(s)),
                    s.squaredNorm()};
});

}  // namespace

TEST_CASE("sparse ops agree with their definitions") {
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    const long m = dice(0, 40);
    const long n = dice(0, 5);
    pb::Tensor<long, 2> at(m * n == 0 ? 0 : dice(0, 15), 2);
    const long count = at.extent(0);
    for (long k = 0; k < count; ++k) at(k, 0) = dice(0, m - 1) / 8 * 8, at(k, 1) = dice(0, n - 1);
    const auto values = dice.tensor(count);
    const auto row = dice.tensor(dice(0, 1) == 0 ? 1 : n);
    const auto dense = dice.tensor(m, dice(0, 20));

    Vector times(count), over(count), softmax(count), sums(n), row_totals(m);
    Matrix product(n, dense.extent(1)), twice(m, n);
    for (long k = 0; k < count; ++k) row_totals(at(k, 0)) += std::exp(values(k));
    for (long k = 0; k < count; ++k) {
      const long i = at(k, 0);
      const long j = at(k, 1);
      times(k) = values(k) * row(j % row.size());
      over(k) = values(k) / (row(j % row.size()) + 3);
      softmax(k) = std::exp(values(k)) / row_totals(i);
      sums(j) += values(k);
      twice(i, j) += 2 * values(k);
      for (long c = 0; c < dense.extent(1); ++c) product(j, c) += values(k) * dense(i, c);
    }
    double squares = 0;
    for (const double x : twice) squares += x * x / 4;

    const auto got = ops(pb::Pattern<2>(at, {m, n}), values, row, dense);
    const auto want = std::tie(times, over, softmax, product, sums, twice, squares);
    [&]<std::size_t... k>(std::index_sequence<k...>) {
      REQUIRE((close(std::get<k>(got), std::get<k>(want)) && ...));
    }(std::make_index_sequence<7>{});
  }
}

TEST_CASE("a pattern refuses what does not fit") {
  const pb::Tensor<int, 2> at({2, 2}, {0, 1, 2, 3});
  CHECK_THROWS_WITH(pb::Pattern<2>(at, {3, 3}), ContainsSubstring("indices[1, 1] is 3, outside [0, 3)"));
  CHECK_THROWS_AS(pb::Pattern<3>(at, {3, 4, 5}), pb::ShapeError);
  CHECK_THROWS_AS(pb::Pattern<2>(at, std::vector{3, 4, 5}), pb::ShapeError);
  CHECK_THROWS_AS(pb::Pattern<2>(at, {-3, 4}), pb::ShapeError);
  const pb::Pattern<2> pattern(at, {3, 4});
  CHECK_THROWS_AS(ops(pattern, Vector(3), Vector(4), Matrix(3, 1)), pb::ShapeError);
  CHECK_THROWS_AS(ops(pattern, Vector(2), Vector(2), Matrix(3, 1)), pb::ShapeError);
  CHECK_THROWS_AS(ops(pattern, Vector(2), Vector(4), Matrix(4, 1)), pb::ShapeError);
  CHECK_THROWS_AS(ops(pb::Pattern<2>(at, {1L << 40, 4}), Vector(2), Vector(4), Matrix(1L << 40, 0)), pb::LimitError);
}

TEST_CASE("a huge shape costs only its entries, and a quotient's slope does not underflow") {
  for (const long side : {1'000'000'000L, 1L << 50}) {
    const pb::Pattern<2> pattern(pb::Tensor<long, 2>({3, 2}, {side - 1, 0, side - 2, 5, side - 1, side - 1}),
                                 {side, side});
    const auto f = [&](auto values, auto divisor) {
      const auto s = pb::sparse(pattern, values);
      return pb::sparse_dense_div(s, divisor).values()(1) + pb::sparse_softmax(s).values()(0);
    };
    pb::Workspace work;
    Vector slopes;
    Matrix slope;
    pb::grad<0, 1>(f).into(work, slopes, slope)(Vector({3}, {0, 1e300, 0}), Matrix({1, 1}, {1e200}));
    CHECK(close(slopes, Vector({3}, {0.25, 0, -0.25})));
    CHECK_THAT(slope(0, 0), WithinRel(-1e-100));
    CHECK(work.bytes() < 10'000);
  }
}

TEST_CASE("the adjoint flags conjugate, and a row that is not read stays out of the gradient") {
  using Complex = std::complex<double>;
  const pb::Pattern<2> pattern(Eigen::Matrix2i{{0, 0}, {1, 1}}, {2, 2});
  const Eigen::VectorXcd values{{Complex(0, 2), Complex(std::numeric_limits<double>::infinity())}};
  const Eigen::MatrixXcd dense = Eigen::MatrixXcd::Constant(2, 2, Complex(3, 1));
  const auto [value, gradient] = pb::value_and_grad<2>([](auto p, auto v, auto B) {
    return pb::real(pb::sparse_dense_matmul(pb::sparse(p, v), B, true, true)(0, 1));
  })(pattern, values, dense);
  CHECK(value == -2);  // Re(conj(2i) conj(3 + i))
  CHECK(gradient == Eigen::Matrix2cd{{0, 0}, {Complex(0, -2), 0}});
}
