// The slopes chosen at kinks and ties, NaNs that are ignored, and the refusals of bad sizes and indices.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace

TEST_CASE("slopes at kinks and singular points") {
  constexpr auto f = [](auto x) {
    return pb::stack(abs(x[0]), pb::relu(x[1]), pb::max(x[2], x[3]), pb::min(x[4], 0), pb::clamp(x[5], 0, 1),
                     hypot(x[6], x[7]), atan2(x[8], x[9]), pow(x[10], x[11] + 2), pb::xlogy(0, x[12]) + floor(x[13]),
                     pb::stack(x[14], x[15]).norm())
        .sum();
  };
  CHECK(pb::grad(f)(std::array<double, 16>{}) == std::array<double, 16>{0, 0, 0.5, 0.5, 0.5, 1});
}

// Each half of this gradient is finite, and so is their sum, although the sum of the two factors is not.
constexpr auto halves = pb::grad([](auto x, auto a, auto b) { return a * (x * 0.5) + b * (0.5 * (x + 1)); });
static_assert(halves(0.0, 0x1p1023, 0x1p1023) == 0x1p1023);

TEST_CASE("each row's norm is safe, whatever the others hold") {
  const Eigen::MatrixXd x{{3, 4}, {0, 0}, {3e200, -4e200}, {5, 12}, {3e-200, 4e-200}};
  const auto [rows, columns] =
      pb::eval([](auto a) { return std::pair{a.rowwise().norm(), a.transpose().colwise().norm()}; })(x);
  const double want[] = {5, 0, 5e200, 13, 5e-200};
  for (int k = 0; k < 5; ++k) CHECK((std::abs(rows[k] - want[k]) <= 1e-15 * want[k] && columns[k] == rows[k]));
}

TEST_CASE("ties share, zeros in a product need no care, and norms do not overflow") {
  const auto f = pb::value_and_grad<0, 1, 2>([](auto a, auto b, auto c) { return a.maxCoeff() + b.prod() + c.norm(); });
  const auto [value, ties, zeros, large] = f(vector_of({3, 1, 3, 3}), vector_of({2, 0, 5}), vector_of({3e200, -4e200}));
  CHECK(close(value, 5e200));
  CHECK(close(ties, vector_of({1, 0, 1, 1}) / 3));
  CHECK(zeros == vector_of({0, 10, 0}));
  CHECK(close(large, vector_of({0.6, -0.8})));

  const auto [nan, blamed, none, tiny] =
      f(vector_of({1, std::nan("")}), vector_of({0, 0, 5}), vector_of({3e-200, -4e-200}));
  CHECK(std::isnan(nan));
  CHECK(blamed == vector_of({0, 1}));
  CHECK(none.isZero(0));
  CHECK(close(tiny, vector_of({0.6, -0.8})));
  CHECK(std::get<0>(f(VectorXd(), VectorXd(), VectorXd())) == -infinity);
}

TEST_CASE("what a slice, a maximum or a masked product ignores has no slope, even if infinite or NaN") {
  const auto f = [](auto x, auto y, auto w, auto a) {
    const auto z = (a * w).array();
    return sqrt(x.array()).head(1).sum() + sqrt(y.array()).maxCoeff() + pb::max(log(y.array()), 0).sum() +
           pb::where(isfinite(z), z * z, 0).sum();
  };
  MatrixXd a(2, 2);
  a << 1, 2, infinity, std::nan("");
  const VectorXd x = vector_of({4, 0, -1});
  const VectorXd y = vector_of({0, 4});
  const VectorXd w = vector_of({1, 1});
  const std::tuple want{vector_of({0.25, 0, 0}), vector_of({0, 0.5}), vector_of({6, 12})};
  CHECK(pb::grad<0, 1, 2>(f)(x, y, w, a) == want);
  const std::tuple curvature{vector_of({-1.0 / 32, 0, 0}), vector_of({0, -3.0 / 32}), vector_of({6, 12})};
  CHECK(pb::hvp<0, 1, 2>(f)(x, y, w, a, std::tuple{vector_of({1, 1, 1}), w, w}) == curvature);
}

TEST_CASE("sizes that differ and indices out of range are refused, even where no result needs the step") {
  const auto f = pb::grad([](auto s, auto x, auto a, auto i, auto n) {
    [[maybe_unused]] const auto unused =
        std::tuple{a * x, a.colwise() - x, x(i), x.segment(1, n), a.reshaped(n, n), x.replicate(i + 1, 1)};
    return s * s;
  });
  const VectorXd x = VectorXd::Zero(3);
  CHECK_THROWS_MATCHES(f(1.0, x, MatrixXd(3, 2), 0, 2), pb::ShapeError,
                       Message("pullback: product: operand 1 has size 3 on axis 0, where 2 is expected"));
  CHECK_THROWS_MATCHES(f(1.0, x, MatrixXd(2, 3), 0, 2), pb::ShapeError,
                       Message("pullback: colwise: operand 1 has size 3 on axis 0, where 2 is expected"));
  CHECK_THROWS_MATCHES(f(1.0, x, MatrixXd(3, 3), 3, 2), pb::IndexError,
                       Message("pullback: coefficient: index 3 on axis 0 is outside the size 3"));
  CHECK_THROWS_AS(f(1.0, x, MatrixXd(3, 3), -1, 2), pb::IndexError);
  CHECK_THROWS_AS(f(1.0, x, MatrixXd(3, 3), 0, 3), pb::IndexError);
  CHECK_THROWS_AS(f(1.0, x, MatrixXd(3, 3), 0, -2), pb::IndexError);
  CHECK_THROWS_AS(f(1.0, x, MatrixXd(3, 3), 0, 2), pb::ShapeError);

  const auto g = pb::grad([](auto a, auto b, auto c, auto d) { return pb::stack(a + b, c).sum() + a.cross(d)(0); });
  const VectorXd two = VectorXd::Zero(2);
  CHECK(g(x, x, x, x) == VectorXd::Ones(3));
  CHECK_THROWS_AS(g(x, two, x, x), pb::ShapeError);
  CHECK_THROWS_AS(g(x, x, two, x), pb::ShapeError);
  CHECK_THROWS_AS(g(x, x, x, two), pb::ShapeError);
  CHECK_THROWS_AS(g(two, two, two, x), pb::ShapeError);
}

TEST_CASE("a cast between precisions carries the cotangent back") {
  const auto f = [](auto x, auto y) { return (pb::cast<float>(x).array() * y.array()).sum(); };
  const auto [dx, dy] = pb::grad<0, 1>(f)(vector_of({1, 2, 3}), Eigen::VectorXf(Eigen::Vector3f(4, 5, 6)));
  CHECK((dx == vector_of({4, 5, 6}) && dy == Eigen::Vector3f(1, 2, 3)));
}
