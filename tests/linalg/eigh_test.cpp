#include "linalg/derivatives.hpp"

TEST_CASE("Eigenvalues and eigenvectors have two derivatives, phases included", "[linalg]") {
  const auto f = [](auto a, auto weights) {
    const auto [values, vectors] = pb::eigh(a);
    return pb::sin(values).sum() + pb::real(vectors * weights).sum();
  };
  const pb::Tensor<std::complex<double>, 3> batch(2, 3, 3);
  check_derivatives(f, seeded(batch, 1), seeded(batch, 2));
}

TEST_CASE("Repeated eigenvalues give the gradients of traces and projectors", "[linalg]") {
  using Eigen::MatrixXd;
  const Eigen::Vector3d u = Eigen::Vector3d(1, 2, 2) / 3;
  const MatrixXd a = MatrixXd::Identity(3, 3) + 4 * u * u.transpose();  // eigenvalues 1, 1 and 5
  const auto f = [](auto m, auto w) {
    const auto [values, vectors] = pb::eigh(m);
    return values.squaredNorm() + (vectors.leftCols(2).transpose() * w).squaredNorm();
  };
  // The second term is |w|^2 - (u . w)^2, and u moves by (I - u u^T) dA u / 4.
  const Eigen::Vector3d w(1, -2, 4);
  const MatrixXd half = -u.dot(w) / 4 * (w - u.dot(w) * u) * u.transpose();
  const auto [value, gradient] = pb::value_and_grad(f)(a, Eigen::VectorXd(w));
  CHECK(close(value, 27 + w.squaredNorm() - u.dot(w) * u.dot(w)));
  CHECK(close(gradient, 2 * a + half + half.transpose()));
}
