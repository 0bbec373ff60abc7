// Values made from plain numbers, and generic code that makes its own.
#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

template <class T>
constexpr T squared_distance(const std::array<T, 3>& point) {
  std::array<T, 3> centre{T(1.0), T(2) * T(0.5), 3};
  T sum = 0;
  T gap;
  for (std::size_t k = 0; k < 3; ++k) {
    gap = point[k] - centre[k];
    sum += gap * gap;
  }
  return sum;
}

constexpr auto energy = [](auto q, auto y) {
  auto R = pb::identity<3>();
  R(0, 1) = -q(2);
  R.col(2) += pb::head<3>(q);
  auto lp = pb::scalar(0.0);
  for (int k = 0; k < 3; ++k) lp += R.row(k).squaredNorm();
  auto h = pb::zeros(y.size());
  pb::loop(y.size() - 1, [&](auto i) {
    h(i + 1) = q(0) * h(i) + y(i);
    pb::cond(y(i) > 0, [&] { lp -= h(i + 1); });
  });
  return lp + h.sum();
};

}  // namespace

TEST_CASE("made values start a function's statements") {
  // R has the rows (1, -3, 1), (0, 1, 2) and (0, 0, 4), and h is (0, 2, -3).
  STATIC_REQUIRE(pb::eval(energy)(std::array{1.0, 2.0, 3.0}, std::array{2.0, -5.0, 7.0}) == 32 - 2 - 1);
  CHECK(pb::eval(energy)(VectorXd{{1, 2, 3}}, VectorXd{{2, -5, 7}}) == 29);
  CHECK(close(pb::grad(energy)(VectorXd{{1, 2, 3}}, VectorXd{{2, -5, 7}}), VectorXd{{4, 4, 14}}));
}

TEST_CASE("a helper written for any T takes traced scalars") {
  constexpr auto f = [](auto x) { return squared_distance(std::array{x(0), x(1), x(2)}); };
  STATIC_REQUIRE(pb::grad(f)(std::array{2.0, 3.0, 7.0}) == std::array{2.0, 4.0, 8.0});
  STATIC_REQUIRE(pb::grad(f)(std::array{2.0F, 3.0F, 7.0F}) == std::array{2.0F, 4.0F, 8.0F});
}

TEST_CASE("each maker takes fixed, plain and traced sizes") {
  constexpr auto f = [](auto x) {
    const auto n = x.size();
    return std::tuple{pb::identity(n) * 2 + pb::ones(n, n), pb::arange(n) + pb::zeros(3), pb::identity<2, 3>(),
                      pb::ones<float>(n), pb::arange<3>() * x(1)};
  };
  const auto [square, counting, wide, single, scaled] = pb::eval(f)(VectorXd{{1, 2, 3}});
  CHECK(square == MatrixXd{{3, 1, 1}, {1, 3, 1}, {1, 1, 3}});
  CHECK(counting == VectorXd{{0, 1, 2}});
  CHECK(wide == MatrixXd{{1, 0, 0}, {0, 1, 0}});
  CHECK(single == Eigen::VectorXf{{1, 1, 1}});
  CHECK(scaled == VectorXd{{0, 2, 4}});
  CHECK_THROWS_AS(pb::eval([](auto n) { return pb::zeros(n); })(-1), pb::ShapeError);
}

TEST_CASE("a function with captures takes made values as constants") {
  const double scale = 3;
  const auto f = [scale](auto A) { return scale * (A + 0.5 * pb::identity<2>()); };
  CHECK(pb::eval(f)(Eigen::Matrix2d{{1, 2}, {3, 4}}) == Eigen::Matrix2d{{4.5, 6}, {9, 13.5}});
}

TEST_CASE("loops run over made values") {
  constexpr auto f = [](auto x) {
    const auto powers = pb::map([&](auto k) { return pow(x, k); }, pb::arange<3>());
    return powers.sum() + pb::fold(2, [&](auto v, auto) { return v * x; }, pb::ones<2>()).sum();
  };
  CHECK(pb::grad(f)(3.0) == 1 + 6 + 12);
}

TEST_CASE("a plain flag chooses between traced values") {
  constexpr auto f = [](auto x) {
    auto sum = pb::scalar(0.0);
    for (int k = 0; k < 3; ++k) {
      const auto term = k == 1 ? x * x : k == 0 ? x - 2 : x;
      sum += k == 2 ? term + 1 : term;
    }
    return sum;
  };
  STATIC_REQUIRE(pb::value_and_grad(f)(3.0) == std::tuple{14.0, 8.0});
}
