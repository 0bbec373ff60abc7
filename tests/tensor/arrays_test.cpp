// Sorting, padding, running products and negative axes, against values worked by hand.
#include <Eigen/SparseCore>
#include <pullback/pullback.hpp>

#include "support/dice.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

TEST_CASE("Sorting is stable, and carries each slope with its element", "[tensor]") {
  const VectorXd x = vector_of({3, 1, 3, 2});
  const auto all = pb::eval(
      [](auto v, auto k) { return std::tuple{pb::argsort(v), pb::top_k(v, k), pb::argmax(v), pb::argmin(v)}; });
  const auto [order, top, high, low] = all(x, 3);
  CHECK(close(order, vector_of({1, 3, 0, 2})));
  CHECK((close(std::get<0>(top), vector_of({3, 3, 2})) && close(std::get<1>(top), vector_of({0, 2, 3}))));
  CHECK((high == 0 && low == 1));
  const auto [with_nan, top_nan, high_nan, low_nan] = all(vector_of({2, std::nan(""), 1}), 0);
  CHECK((close(with_nan, vector_of({2, 0, 1})) && std::get<0>(top_nan).size() == 0 && high_nan == 1 && low_nan == 1));
  CHECK_THROWS_WITH(all(x, 5), ContainsSubstring("top_k: an axis of size 4 does not have 5"));
  CHECK_THROWS_AS(all(x, -1), pb::ShapeError);
  CHECK_THROWS_AS(all(VectorXd(), 0), pb::ShapeError);

  const auto weighted = [](auto v, auto w) { return pb::sort(v).cwiseAbs2().dot(w); };
  const auto [slope, curvature] = pb::jvp(pb::grad(weighted))(x, vector_of({1, 2, 3, 4}), vector_of({1, 1, 1, 1}));
  CHECK((close(slope, vector_of({18, 2, 24, 8})) && close(curvature, vector_of({6, 2, 8, 4}))));
  constexpr auto largest = [](auto v) { return std::get<0>(pb::top_k(sqrt(v.array()), 1)).sum(); };
  static_assert(pb::grad(largest)(std::array{0.0, 4.0, 1.0}) == std::array{0.0, 0.25, 0.0});
}

TEST_CASE("A negative axis counts from the end, as a constant and at run time", "[tensor]") {
  const MatrixXd a{{1, 5, 2}, {4, 0, 3}};
  const auto along = pb::eval([](auto m, auto axis) {
    return std::tuple{pb::sort(m, axis), pb::argmax(m, pb::axes(axis)), pb::cumprod(m, axis),
                      pb::sum(m, pb::axes(axis))};
  });
  const auto [sorted, places, products, sums] = along(a, -2);
  CHECK((close(sorted, MatrixXd{{1, 0, 2}, {4, 5, 3}}) && close(places, vector_of({1, 0, 1}))));
  CHECK((close(products, MatrixXd{{1, 5, 2}, {4, 0, 6}}) && close(sums, vector_of({5, 5, 5}))));
  CHECK(close(std::get<0>(along(a, -1)), MatrixXd{{1, 2, 5}, {0, 3, 4}}));
  CHECK_THROWS_WITH(along(a, -3), ContainsSubstring("axis -3 is outside the rank 2"));

  const auto [joined, last, flat] = pb::eval([](auto m) {
    return std::tuple{pb::concat(std::tuple{m, m}, -1), pb::gather(m, 2, -1), pb::argmin(m) + pb::extent(m, -1)};
  })(a);
  CHECK((close(joined, a.replicate(1, 2)) && close(last, a.col(2)) && flat == 4 + 3));
  CHECK_THROWS_WITH(pb::sum(a, pb::axes(1, -1)), ContainsSubstring("axis 1 is named twice"));
}

TEST_CASE("cumprod has its slopes at a zero", "[tensor]") {
  // a + ab + abc
  const auto [slope, curvature] =
      pb::jvp(pb::grad([](auto v) { return pb::cumprod(v).sum(); }))(vector_of({2, 0, 5}), vector_of({0, 1, 0}));
  CHECK((close(slope, vector_of({1, 12, 0})) && close(curvature, vector_of({6, 0, 2}))));
  CHECK(std::isnan(pb::cumprod(vector_of({0, std::nan(""), 2}))(2)));
}

TEST_CASE("pad surrounds an array with one value", "[tensor]") {
  const auto f =
      pb::vjp<0, 1>([](auto m, auto c, auto n) { return pb::pad(m, std::tuple{n, 0}, std::array{0, 1}, c); });
  const MatrixXd seed{{1, 2, 3}, {4, 5, 6}};
  const auto [padded, slopes] = f(MatrixXd{{7, 8}}, 9.0, 1, seed);
  CHECK(close(padded, MatrixXd{{9, 9, 9}, {7, 8, 9}}));
  CHECK((close(std::get<0>(slopes), MatrixXd{{4, 5}}) && std::get<1>(slopes) == 12));
  CHECK_THROWS_AS(f(MatrixXd{{7, 8}}, 9.0, -1, seed), pb::ShapeError);
  CHECK(close(pb::pad(Eigen::Vector2d(1, 2), 2, 1), vector_of({0, 0, 1, 2, 0})));
}

TEST_CASE("Convolution and its slopes agree with the loops that define it", "[tensor]") {
  Dice dice;
  const auto f = pb::vjp<0, 1>([](auto x, auto w, auto down, auto across, auto border) {
    return pb::conv2d(x, w, {down, across}, {border, border});
  });
  for (int trial = 0; trial < 24; ++trial) {
    const long down = dice(1, 2), across = dice(1, 2), border = dice(0, 1), channels = dice(0, 3);
    const auto x = dice.tensor(dice(1, 2), channels, dice(3, trial < 4 ? 40 : 6), dice(5, 50));
    const auto w = dice.tensor(dice(1, 6), channels, dice(1, 3), dice(1, 5));
    const auto seed = dice.tensor(x.extent(0), w.extent(0), (x.extent(2) + 2 * border - w.extent(2)) / down + 1,
                                  (x.extent(3) + 2 * border - w.extent(3)) / across + 1);
    pb::Tensor<double, 4> y(seed.shape()), dx(x.shape()), dw(w.shape());
    for_each_index(y.shape(), [&](long n, long o, long p, long q) {
      for_each_index(std::array{channels, w.extent(2), w.extent(3)}, [&](long c, long i, long j) {
        const long r = p * down + i - border, s = q * across + j - border;
        if (r < 0 || s < 0 || r >= x.extent(2) || s >= x.extent(3)) return;
        y(n, o, p, q) += x(n, c, r, s) * w(o, c, i, j);
        dx(n, c, r, s) += seed(n, o, p, q) * w(o, c, i, j), dw(o, c, i, j) += seed(n, o, p, q) * x(n, c, r, s);
      });
    });
    const auto [got, slopes] = f(x, w, down, across, border, seed);
    REQUIRE((close(got, y) && close(std::get<0>(slopes), dx) && close(std::get<1>(slopes), dw)));
  }
  const auto x = dice.tensor(1, 2, 3, 3);
  CHECK_THROWS_WITH(f(x, x, 0L, 1L, 0L, x), ContainsSubstring("the stride 0 is not positive"));
  CHECK_THROWS_WITH(f(x, dice.tensor(1, 2, 4, 1), 1L, 1L, 0L, x), ContainsSubstring("size 4 does not fit"));
  CHECK_THROWS_AS(f(x, dice.tensor(1, 3, 1, 1), 1L, 1L, 0L, x), pb::ShapeError);

  const auto first = [](auto v, auto k) { return pb::cube(pb::conv1d(v, k, 2).head(2)).sum(); };
  CHECK(pb::check_hessian(first, random_vector(9), random_vector(3, 2)));
  // The last window is ignored, and so is its NaN. The others give 5 and 11.
  const auto by_filter = pb::grad<1>(first)(vector_of({1, 2, 3, 4, std::nan(""), 6}), vector_of({1, 2}));
  CHECK(close(by_filter, vector_of({75 + 363 * 3, 75 * 2 + 363 * 4})));
}

TEST_CASE("Sparse Jacobians see a convolution's band, and a batch's blocks", "[tensor]") {
  const auto band = pb::sparse_jacobian([](auto v, auto k) { return pb::conv1d(v, k); });
  const Eigen::SparseMatrix<double> by_signal = band(random_vector(4), vector_of({-1, 2}));
  CHECK(
      (by_signal.nonZeros() == 6 && close(MatrixXd(by_signal), MatrixXd{{-1, 2, 0, 0}, {0, -1, 2, 0}, {0, 0, -1, 2}})));
  const auto blocks = pb::sparse_jacobian([](auto v) { return pb::expm(pb::reshape(v, 3, 2, 2)); });
  const Eigen::SparseMatrix<double> at_zero = blocks(VectorXd::Zero(12).eval());
  CHECK((at_zero.nonZeros() == 3 * 16 && close(MatrixXd(at_zero), MatrixXd::Identity(12, 12))));
}

TEST_CASE("einsum agrees with the loops that it names", "[tensor]") {
  Dice dice;
  const auto a = dice.tensor(2, 3, 4);
  const auto b = dice.tensor(2, 4, 3);
  const auto all = pb::eval([](auto x, auto y) {
    return std::tuple{pb::einsum<"bij,bjk->bik">(x, y),    pb::einsum<"bij,bjk->ki">(x, y),
                      pb::einsum<"bij,bji->b">(x, y),      pb::einsum<"bij,cjk,cjk->ib">(x, y, y),
                      pb::einsum<"bii">(pb::matmul(x, y)), pb::einsum<"bij,clk->kj">(x, y)};
  });
  pb::Tensor<double, 3> batched(2, 3, 3);
  pb::Tensor<double, 2> merged(3, 3), three(3, 2), apart(3, 4);
  pb::Tensor<double, 1> traces(2);
  for_each_index(std::array<long, 4>{2, 3, 4, 3}, [&](long n, long i, long j, long k) {
    const double term = a(n, i, j) * b(n, j, k);
    batched(n, i, k) += term, merged(k, i) += term, traces(n) += i == k ? term : 0;
    for (long c = 0; c < 2; ++c) three(i, n) += a(n, i, j) * b(c, j, k) * b(c, j, k);
    for (long c = 0; c < 8; ++c) apart(k, j) += a(n, i, j) * b(c / 4, c % 4, k);
  });
  const auto [y0, y1, y2, y3, y4, y5] = all(a, b);
  CHECK((close(y0, batched) && close(y1, merged) && close(y2, traces)));
  CHECK((close(y3, three) && close(y4, traces) && close(y5, apart)));
  CHECK_THROWS_AS(all(a, a), pb::ShapeError);

  // It captures data, so its recipes are told apart by name.
  const Eigen::Matrix2d m{{1, 2}, {3, 4}};
  const auto forms = [m](auto v) {
    return pb::einsum<"i,ij,j">(v, m, v) + pb::einsum<"ji,j">(m, v)(0) + pb::einsum<"ij,j">(m, v)(0);
  };
  CHECK(close(pb::grad(forms)(Eigen::Vector2d(1, 1)), vector_of({7 + 1 + 1, 13 + 3 + 2})));
}
