// Eigen's spellings solve the systems that Eigen's do, with the right derivatives.
#include "linalg/derivatives.hpp"

namespace {

using Eigen::Matrix3d, Eigen::MatrixXcd, Eigen::MatrixXd, Eigen::Vector3d;

}  // namespace

TEST_CASE("Each decomposition solves with the matrix that it reads", "[linalg]") {
  const MatrixXcd a = seeded(MatrixXcd(6, 6), 1) + 6 * MatrixXcd::Identity(6, 6);
  const MatrixXcd b = seeded(MatrixXcd(6, 2), 2);
  const auto all = [](auto m, auto v) {
    const auto llt = m.llt();
    const auto unit = m.template triangularView<Eigen::UnitLower>();
    return std::tuple(m.partialPivLu().solve(v), m.lu().adjoint().solve(v), llt.solve(v), (-m).ldlt().solve(v),
                      pb::triangularView<Eigen::Upper>(m).solve(v), unit.adjoint().solve(v),
                      unit.template solve<Eigen::OnTheRight>(v.transpose()), unit, llt.matrixL(), llt.matrixU(),
                      m.inverse());
  };
  const auto [lu, adjoint, llt, ldlt, upper, unit_adjoint, on_the_right, unit, l, u, inverse] = pb::eval(all)(a, b);
  MatrixXcd hermitian = a.selfadjointView<Eigen::Lower>();
  hermitian.diagonal().imag().setZero();
  const auto solves = [](const MatrixXcd& m, const MatrixXcd& x, const MatrixXcd& want) {
    return (m.lazyProduct(x) - want).norm() < 1e-13;
  };
  CHECK(solves(a, lu, b));
  CHECK(solves(a.adjoint(), adjoint, b));
  CHECK(solves(hermitian, llt, b));
  CHECK(solves(-hermitian, ldlt, b));
  CHECK(solves(a.triangularView<Eigen::Upper>(), upper, b));
  CHECK(unit == MatrixXcd(a.triangularView<Eigen::UnitLower>()));
  CHECK(solves(unit.adjoint(), unit_adjoint, b));
  CHECK(solves(on_the_right, unit, b.transpose()));
  CHECK(solves(l, u, hermitian));
  CHECK(solves(a, inverse, MatrixXcd::Identity(6, 6)));
}

TEST_CASE("Hermitian and triangular solves have two derivatives", "[linalg]") {
  const auto f = [](auto a, auto b) {
    const auto llt = a.llt();
    return pb::triangularView<Eigen::UnitUpper>(a).solve(llt.matrixU().solve(llt.solve(b))).real().sum();
  };
  const MatrixXcd a = seeded(MatrixXcd(5, 5), 1) + 4 * MatrixXcd::Identity(5, 5);
  check_derivatives(f, a, seeded(MatrixXcd(5, 2), 2));
}

TEST_CASE("Matrices of fixed size have two derivatives", "[linalg]") {
  const auto f = [](auto a, auto b) { return a.lu().solve(a.llt().solve(b)).sum() * a.determinant(); };
  check_derivatives(f, Matrix3d{{3, 1, 0.5}, {4, 7, -1}, {0.5, 2, 6}}, Vector3d(1, -2, 3));
}

TEST_CASE("llt and ldlt read and differentiate only the lower triangle", "[linalg]") {
  const MatrixXd a{{4, std::numeric_limits<double>::quiet_NaN()}, {2, 3}};
  const auto f = [](auto m, auto v) { return v.dot(m.llt().solve(v) + m.ldlt().solve(v)); };
  // With x = (-1, 6) / 8, the gradient is -2 x x^T, folded onto the triangle.
  CHECK(close(pb::grad(f)(a, Eigen::Vector2d(1, 2)), MatrixXd{{-2, 0}, {24, -72}} / 64));
}
