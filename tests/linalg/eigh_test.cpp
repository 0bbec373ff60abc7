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

TEST_CASE("A derivative that repeated eigenvalues hide is refused", "[linalg]") {
  using Eigen::MatrixXd;
  const MatrixXd identity = MatrixXd::Identity(2, 2);
  const MatrixXd e{{0, 1}, {1, 0}};
  const auto logarithm = [](auto a) {
    const auto [w, v] = pb::eigh(a);
    return (v * log(w.array()).matrix().asDiagonal() * v.transpose())(0, 1);
  };
  const auto squares = [](auto a) { return std::get<0>(pb::eigh(a)).squaredNorm(); };
  const auto lowest = [](auto a) { return std::get<0>(pb::eigh(a))(0); };
  const auto refusal = ContainsSubstring("pb::spectral");
  CHECK_THROWS_WITH(pb::grad(logarithm)(identity), refusal);
  CHECK_THROWS_WITH(pb::jvp(logarithm)(identity, e), refusal);
  CHECK_THROWS_WITH(pb::hvp(squares)(identity, e), refusal);
  CHECK_THROWS_WITH(pb::grad(lowest)(identity), refusal);

  CHECK(close(std::get<1>(pb::jvp(squares)(identity, identity + e)), 4));
  const MatrixXd apart = vector_of({1, 2}).asDiagonal();
  CHECK(close(pb::grad(logarithm)(apart), std::log(2) / 2 * e));
  // The lowest eigenvalue stands alone, so ties among the others do no harm.
  const MatrixXd tied = vector_of({1, 3, 3}).asDiagonal();
  const MatrixXd mixing{{0, 1, 1}, {1, 0, 1}, {1, 1, 0}};
  CHECK(close(pb::hvp(lowest)(tied, mixing), -0.5 * MatrixXd{{0, 1, 1}, {1, 0, 0}, {1, 0, 0}}));
}
