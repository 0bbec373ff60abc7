#include <Eigen/LU>
#include <pullback/adapters/sparse_solve.hpp>

#include "support/close.hpp"

namespace {

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;
using SparseXd = Eigen::SparseMatrix<double>;

// A grid's Laplacian with uneven weights, whose factor fills in.
MatrixXd grid(int side) {
  MatrixXd a = MatrixXd::Zero(Eigen::Index(side) * side, Eigen::Index(side) * side);
  const VectorXd weights = random_vector(a.rows());
  for (int i = 0; i < a.rows(); ++i) {
    a(i, i) = 4.5;
    if (i % side > 0) a(i, i - 1) = a(i - 1, i) = weights[i];
    if (i >= side) a(i, i - side) = a(i - side, i) = -1;
  }
  return a;
}

// Of a random walk with precision `stiffness`, pulled towards 0, and observed with unit noise.
constexpr auto joint = [](auto u, auto stiffness, auto y) {
  const auto steps = u.tail(u.size() - 1) - u.head(u.size() - 1);
  return 0.5 * (stiffness * steps.squaredNorm() + (u - y).squaredNorm()) + exp(u.array()).sum();
};

}  // namespace

TEST_CASE("A sparse log-determinant's gradient is the inverse on the pattern", "[solvers][sparse]") {
  const MatrixXd dense = grid(5);
  const auto gradient = pb::value_and_grad([](auto a) { return pb::llt_logdet(a); });
  SparseXd a = dense.sparseView();
  const auto [value, da] = gradient(a);
  CHECK(close(value, std::log(dense.determinant())));
  MatrixXd want = (dense.array() != 0).select(2 * dense.inverse(), 0).triangularView<Eigen::Lower>();
  want.diagonal() /= 2;
  CHECK(close(MatrixXd(da), want));
  CHECK(close(MatrixXd(std::get<1>(gradient(Eigen::SparseMatrix<float>(a.cast<float>()))).cast<double>()), want, 1e-6));

  CHECK(std::get<0>(gradient(SparseXd(0, 0))) == 0);
  CHECK_THROWS_AS(gradient(SparseXd(3, 2)), pb::ShapeError);
  a.coeffRef(3, 3) = -1;
  CHECK_THROWS_WITH(gradient(a), ContainsSubstring("llt_logdet: the sparse matrix a is not positive definite"));
  a.coeffRef(3, 3) = std::nan("");
  CHECK(std::isnan(std::get<0>(gradient(a))));
}

TEST_CASE("A sparse log-determinant has higher derivatives, and shares its factor", "[solvers][sparse]") {
  const MatrixXd a = grid(4);
  const MatrixXd b = a * a + MatrixXd::Identity(16, 16).rowwise().reverse();
  const auto along = [](auto t, auto s, auto e) { return pb::llt_logdet(s + t * e); };
  const SparseXd s = a.sparseView();
  const SparseXd e = b.sparseView();
  const MatrixXd m = a.inverse() * b;
  const auto [second, third] = pb::jvp(pb::hessian(along))(0.0, s, e, 1.0);
  CHECK(close(second, -(m * m).trace()));
  CHECK(close(third, 2 * (m * m * m).trace()));

  const auto density = [](auto q, auto v) { return pb::llt_logdet(q) - v.dot(pb::llt_solve(q, v)); };
  const std::string listing = pb::show(pb::value_and_grad(density), s, VectorXd(16));
  CHECK(listing.find("sparse_llt(") != std::string::npos);
  CHECK(listing.find("sparse_llt(") == listing.rfind("sparse_llt("));
}

TEST_CASE("A sparse Jacobian in a trace has derivatives, and follows a change of size", "[solvers][sparse]") {
  // The entries are w x(i + 1) and w x(i).
  const auto f = [w = 2.0](auto x) { return (w * x.head(x.size() - 1)).cwiseProduct(x.tail(x.size() - 1)); };
  const auto squares = [&](auto x) { return pb::sparse_jacobian(f)(x).squaredNorm(); };
  pb::Workspace work;
  VectorXd gradient;
  pb::grad(squares).into(work, gradient)(vector_of({1, 2, 3, 4}));
  CHECK(close(gradient, vector_of({8, 32, 48, 32})));
  pb::grad(squares).into(work, gradient)(vector_of({1, 2}));
  CHECK(close(gradient, vector_of({8, 16})));
}

TEST_CASE("The Laplace approximation agrees with dense algebra, to second order", "[solvers][sparse]") {
  const auto laplace = [](auto stiffness, auto y) {
    const auto solve = [](auto b, auto /*transposed*/, auto... at) {
      return pb::llt_solve(pb::sparse_hessian(joint)(at...), b);
    };
    const auto mode = pb::root(pb::grad(joint), 0 * y, stiffness, y, pb::LinearSolver{solve});
    return joint(mode, stiffness, y) + 0.5 * pb::llt_logdet(pb::sparse_hessian(joint)(mode, stiffness, y));
  };
  constexpr int n = 12;
  const VectorXd y = 2 * random_vector(n);
  const auto by_hand = [&](double stiffness) {
    const MatrixXd d = MatrixXd::Identity(n, n).topRows(n - 1) - MatrixXd::Identity(n, n).bottomRows(n - 1);
    const MatrixXd q = stiffness * d.transpose() * d + MatrixXd::Identity(n, n);
    const auto hessian = [&](const VectorXd& u) {
      return MatrixXd(q + MatrixXd(u.array().exp().matrix().asDiagonal()));
    };
    VectorXd u = VectorXd::Zero(n);
    for (int k = 0; k < 20; ++k) u -= hessian(u).inverse() * (q * u - y + u.array().exp().matrix());
    return 0.5 * (u.dot(q * u) + y.dot(y - 2 * u) + std::log(hessian(u).determinant())) + u.array().exp().sum();
  };
  const auto [first, second] = pb::jvp(pb::grad(laplace))(3.0, y, 1.0);
  CHECK(close(first, (by_hand(3 + 1e-4) - by_hand(3 - 1e-4)) / 2e-4, 1e-8));
  CHECK(close(second, (by_hand(3 + 1e-3) - 2 * by_hand(3) + by_hand(3 - 1e-3)) / 1e-6, 1e-6));
}
