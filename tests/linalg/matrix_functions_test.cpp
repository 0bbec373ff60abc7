// Matrix functions against closed forms, and against identities whose two sides share no rule.
#include "linalg/derivatives.hpp"

using Eigen::Matrix2d, Eigen::MatrixXd;

namespace {

// A symmetric matrix with these eigenvalues.
MatrixXd with_spectrum(const Eigen::VectorXd& w) {
  const Eigen::VectorXd u = random_vector(w.size(), 9).normalized();
  const MatrixXd mirror = MatrixXd::Identity(w.size(), w.size()) - 2 * u * u.transpose();
  return mirror * w.asDiagonal() * mirror;
}

MatrixXd symmetric(unsigned seed) { return random_matrix(4, 4, seed) + random_matrix(4, 4, seed).transpose(); }

// The value, the gradient and a Hessian product of a weighted sum of f(a).
constexpr auto orders_of = [](auto f) {
  return [f](const MatrixXd& a) {
    const auto [value, slope] = pb::jvp(pb::vjp(f))(a, symmetric(3), symmetric(4));
    return std::array{std::get<0>(value), std::get<0>(slope), std::get<1>(value), std::get<1>(slope)};
  };
};

}  // namespace

TEST_CASE("expm against closed forms", "[linalg]") {
  CHECK(close(pb::expm(MatrixXd{{0, -30}, {30, 0}}),
              MatrixXd{{std::cos(30), -std::sin(30)}, {std::sin(30), std::cos(30)}}));
  const MatrixXd stiff = pb::expm(MatrixXd{{-1, 1e9}, {0, -50}});
  CHECK_THAT(stiff(0, 0), WithinRel(std::exp(-1), 1e-14));
  CHECK_THAT(stiff(1, 1), WithinRel(std::exp(-50), 1e-13));
  CHECK_THAT(stiff(0, 1), WithinRel(1e9 * (std::exp(-1) - std::exp(-50)) / 49, 1e-13));
  CHECK(close(pb::expm(Eigen::Matrix2f{{2, 1}, {0, 2}}), std::exp(2) * Matrix2d{{1, 1}, {0, 1}}, 1e-6));
  CHECK(pb::expm(MatrixXd()).size() == 0);
  CHECK_THROWS_AS(pb::expm(MatrixXd::Zero(2, 3).eval()), pb::ShapeError);
  CHECK_THROWS_AS(pb::expm(MatrixXd{{HUGE_VAL}}), pb::NumericError);

  const auto f = [](auto a, auto weights) { return (pb::expm(a) * weights).sum(); };
  const pb::Tensor<double, 3> batch({2, 2, 2}, {0, 0, 0, 0, 1, 3, -2, 0.5});
  check_derivatives(f, batch, seeded(batch, 2));
}

TEST_CASE("Functions of symmetric matrices are exact to second order at and near ties", "[linalg]") {
  const auto by_values = orders_of([](auto a) { return pb::spectral([](auto x) { return exp(x); }, a); });
  const auto by_series = orders_of([](auto a) { return pb::expm((a + a.transpose()) / 2); });
  // Each of these is the identity map.
  const auto round_trip = orders_of([](auto a) { return pb::expm(pb::logm(a)); });
  const auto squared = orders_of([](auto a) { return pb::sqrtm(a) * pb::sqrtm(a); });
  for (double gap = 3; gap > 0; gap = gap > 1e-16 ? gap / 3 : 0) {
    const MatrixXd a = with_spectrum(vector_of({1, 1 + gap, 1 + 3 * gap, 2}));
    const std::array<MatrixXd, 4> same{a, symmetric(4), symmetric(3), MatrixXd::Zero(4, 4)};
    const auto got = by_values(a), want = by_series(a), logs = round_trip(a), roots = squared(a);
    for (std::size_t k = 0; k < 4; ++k) {
      CAPTURE(gap, k, (got[k] - want[k]).norm(), (logs[k] - same[k]).norm());
      const double tolerance = k == 3 ? 1e-9 : 2e-12;
      CHECK((close(got[k], want[k], tolerance) && close(logs[k], same[k], tolerance) && close(roots[k], same[k])));
    }
  }
  CHECK(close(pb::sqrtm(MatrixXd::Ones(4, 4).eval()), MatrixXd::Ones(4, 4) / 2, 1e-7));
  CHECK_THROWS_WITH(squared(with_spectrum(vector_of({1, 2, 3, -1}))), ContainsSubstring("not positive definite"));
  CHECK_THROWS_WITH(round_trip(MatrixXd::Zero(4, 4)), ContainsSubstring("logm: the matrix a is not positive definite"));
  CHECK_THROWS_WITH(by_values(MatrixXd::Constant(4, 4, std::nan(""))), ContainsSubstring("is not finite"));
}

TEST_CASE("spectral has derivatives in what its function captures, and refuses a third", "[linalg]") {
  const auto f = [](auto a, auto t) {
    return pb::sin(pb::spectral([&](auto x) { return cos(t(0) * x) - 1 + t(1) * x; }, a)).sum();
  };
  check_derivatives(f, Matrix2d{{1e-9, 0}, {0, 2e-9}}, Eigen::Vector2d(1, 2));
  check_derivatives(f, Matrix2d{{1, 2}, {0, 3}}, Eigen::Vector2d(1, 2));
  constexpr auto along = [](auto t) { return pb::logm(pb::reshaped<1, 1>(pb::stack(t))).sum(); };
  CHECK(close(pb::grad(pb::grad(along))(2.0), -0.25));
  CHECK_THROWS_WITH(pb::grad(pb::grad(pb::grad(along)))(2.0), ContainsSubstring("only two derivatives"));
}
