// Values against Eigen's decompositions, and derivatives against closed forms and differences.
#include <Eigen/Dense>

#include "linalg/derivatives.hpp"

using Eigen::Matrix3d, Eigen::MatrixXd, Eigen::VectorXd;

namespace {

bool is_orthonormal(const MatrixXd& q) { return close(q.transpose() * q, MatrixXd::Identity(q.cols(), q.cols())); }

const MatrixXd shapes[] = {random_matrix(5, 3),           random_matrix(3, 5),
                           random_matrix(4, 4),           random_matrix(40, 21),
                           MatrixXd::Zero(3, 2),          random_matrix(5, 2) * random_matrix(2, 4, 2),
                           MatrixXd::Constant(3, 3, 2.0), MatrixXd(0, 3)};

}  // namespace

TEST_CASE("svd and qr give thin factors at every shape and rank", "[linalg]") {
  for (const MatrixXd& a : shapes) {
    const auto [u, s, v] = pb::svd(a);
    CHECK((is_orthonormal(u) && is_orthonormal(v) && close(u * s.asDiagonal() * v.transpose(), a)));
    if (a.size() > 0) CHECK(close(s, Eigen::JacobiSVD<MatrixXd>(a).singularValues()));
    const auto [q, r] = pb::qr(a);
    CHECK((is_orthonormal(q) && close(q * r, a) && r.isUpperTriangular(0) && (r.diagonal().array() > -1e-15).all()));
  }
  CHECK(close(std::get<1>(pb::svd(MatrixXd(shapes[0] * 1e300))) / 1e300, std::get<1>(pb::svd(shapes[0]))));
  const MatrixXd bad{{1, 2}, {std::nan(""), 3}};
  CHECK_THROWS_WITH(pb::svd(bad), ContainsSubstring("svd: the matrix a is not finite: row 1"));
  CHECK_THROWS_WITH(pb::qr(bad), ContainsSubstring("qr: the matrix a is not finite: row 1"));
}

TEST_CASE("svd and qr have two derivatives, tall or wide", "[linalg]") {
  const auto f = [](auto a, auto weights) {
    const auto [u, s, v] = pb::svd(a);
    const auto [q, r] = pb::qr(a);
    return (weights * u).sum() + pb::sin(s).sum() + pb::sin(v).sum() + pb::sin(weights * q).sum() + pb::sin(r).sum();
  };
  for (int k = 0; k < 3; ++k) check_derivatives(f, shapes[k], random_matrix(2, shapes[k].rows(), 3));
}

TEST_CASE("At repeated singular values a derivative is right or refused", "[linalg]") {
  const auto f = pb::grad([](auto a, auto weights) { return a.jacobiSvd().singularValues().dot(weights); });
  const MatrixXd turn{{0, -1, 0}, {1, 0, 0}, {0, 0, 1}};
  CHECK(close(f(turn, vector_of({1, 1, 1})), turn));
  CHECK(close(f(MatrixXd::Ones(3, 3), vector_of({1, 0, 0})), MatrixXd::Ones(3, 3) / 3));
  CHECK_THROWS_WITH(f(turn, vector_of({1, 0, 0})), ContainsSubstring("pb::polar"));
  const auto energy = [](auto a) { return (std::get<1>(pb::svd(a)).array() - 1).square().sum(); };
  CHECK_THROWS_AS(pb::hvp(energy)(turn, random_matrix(3, 3)), pb::NumericError);
}

TEST_CASE("An elastic energy at rest has its six stiff modes", "[linalg]") {
  constexpr auto energy = [](auto f) { return (f - std::get<0>(pb::polar(f))).squaredNorm(); };
  const Matrix3d e = random_matrix(3, 3);
  for (const double strain : {0.0, 1e-13}) {
    const Matrix3d rest = Matrix3d::Identity() + strain * random_matrix(3, 3, 2);
    CHECK(close(pb::hvp(energy)(rest, e), e + e.transpose(), 1e-11));
  }
  const Matrix3d a = random_matrix(3, 3, 5);
  const double h = 1e-6;
  const auto slope = pb::grad(energy);
  CHECK(close(slope(a), 2 * (a - std::get<0>(pb::polar(MatrixXd(a))))));
  CHECK(close(pb::hvp(energy)(a, e), (slope(Matrix3d(a + h * e)) - slope(Matrix3d(a - h * e))) / (2 * h), 1e-6));
}

TEST_CASE("polar is u v^T, with two derivatives in a batch", "[linalg]") {
  const MatrixXd flat = Eigen::Vector3d(2, 1, 0).asDiagonal();
  for (const MatrixXd& a : {shapes[0], shapes[2], random_matrix(3, 3), MatrixXd(-random_matrix(3, 3))}) {
    const auto [r, s] = pb::polar(a);
    const auto [u, values, v] = pb::svd(a);
    CHECK((close(r, u * v.transpose()) && close(r * s, a) && s == s.transpose()));
  }
  CHECK(close(std::get<0>(pb::polar(flat)), Matrix3d::Identity()));
  CHECK(close(std::get<0>(pb::polar(MatrixXd{{2, 0, 0}, {0, -1, 0}, {0, 0, 3}}, pb::proper)), Matrix3d::Identity()));
  CHECK_THROWS_AS(pb::polar(shapes[1]), pb::ShapeError);

  const auto f = [](auto a, auto weights) {
    const auto [r, s] = pb::polar(a);
    return (r * weights).sum() + pb::sin(s).sum();
  };
  const pb::Tensor<double, 3> tall(2, 4, 3);
  check_derivatives(f, seeded(tall, 1), seeded(tall, 2));
  const pb::Tensor<double, 3> square({2, 3, 3}, {2, 0, 0, 0, 2, 0, 0, 0, 2, 0, 1, 0, -1, 0, 0, 0, 0, 3});
  check_derivatives(f, square, seeded(square, 2));
}

TEST_CASE("Least squares, by Eigen's spellings", "[linalg]") {
  const auto by_svd = [](auto a, auto b) { return a.bdcSvd(Eigen::ComputeThinU | Eigen::ComputeThinV).solve(b); };
  const auto by_qr = [](auto a, auto b) { return a.colPivHouseholderQr().solve(b); };
  for (const int k : {0, 1, 5}) {
    const VectorXd b = random_vector(shapes[k].rows(), 4);
    const VectorXd x = pb::eval(by_svd)(shapes[k], b);
    // The residual is orthogonal to the columns, and x lies among the rows.
    const auto rows = shapes[k].transpose().fullPivLu().image(shapes[k].transpose()).eval();
    CHECK((shapes[k].transpose() * (shapes[k] * x - b)).norm() < 1e-13);
    CHECK(close(rows * (rows.transpose() * rows).fullPivLu().solve(rows.transpose() * x), x));
    if (k == 0) CHECK(close(pb::eval(by_qr)(shapes[k], b), x));
    if (k == 1) CHECK_THROWS_AS(pb::eval(by_qr)(shapes[k], b), pb::ShapeError);
    if (k == 5) CHECK_THROWS_WITH(pb::eval(by_qr)(shapes[k], b), ContainsSubstring("lacks full rank"));
  }
  CHECK_THROWS_AS(pb::eval(by_svd)(shapes[0], random_vector(4)), pb::ShapeError);
  CHECK_THROWS_AS(pb::eval([](auto a) { return a.jacobiSvd(Eigen::ComputeFullU).matrixU(); })(shapes[0]),
                  pb::ShapeError);
  const auto f = [](auto a, auto b) {
    return pb::sin(a.householderQr().solve(b)).sum() + pb::lstsq(a, b).squaredNorm() +
           a.transpose().completeOrthogonalDecomposition().pseudoInverse().col(0).dot(b);
  };
  check_derivatives(f, shapes[0], random_vector(5, 4));
}
