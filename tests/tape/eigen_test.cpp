// Eigen's own algorithms on Vars, against the static ops.
#include <Eigen/Dense>
#include <Eigen/Sparse>

#include "tape/vars.hpp"

namespace {

MatrixXd positive_definite(Index n) {
  const MatrixXd root = random_matrix(n, n);
  return root.lazyProduct(root.transpose()) + MatrixXd::Identity(n, n);
}

VarMatrix square_of(const Vars& x) {
  const auto n = Index(std::lround(std::sqrt(double(x.size()))));
  return VarMatrix::Map(x.data(), n, n);
}

bool has_gradient(const Objective& f, const MatrixXd& a, const MatrixXd& expected) {
  return close(first_order(f, VectorXd::Map(a.data(), a.size())).gradient,
               VectorXd::Map(expected.data(), expected.size()), 1e-9);
}

}  // namespace

TEST_CASE("a matrix of doubles times a vector of Vars") {
  const Index n = GENERATE(3, 300);
  const MatrixXd a = random_matrix(n, n);
  const VectorXd x = random_vector(n, 2);
  const VectorXd expected = 2 * a.transpose() * (a * x);
  CHECK(has_gradient([&](const Vars& v) { return (a * v).squaredNorm(); }, x, expected));
  CHECK(has_gradient([&](const Vars& v) { return (v.transpose() * a.transpose()).squaredNorm(); }, x, expected));
}

TEST_CASE("matrix products mix Vars and doubles") {
  const Index n = GENERATE(2, 9);
  const MatrixXd a = random_matrix(n, n);
  const MatrixXd b = random_matrix(n, n, 2);
  const MatrixXd ones = MatrixXd::Ones(n, n);
  const auto f = [&](const Vars& x) {
    const VarMatrix m = square_of(x);
    VarMatrix sum = b * m;
    sum.noalias() -= m * m;
    return sum.sum() + ((x[0] + x[1]) * b).sum() + x.dot(VectorXd::Ones(n * n)) + (2 * m + b).sum();
  };
  MatrixXd expected = (b - a).transpose().lazyProduct(ones) - ones.lazyProduct(a.transpose()) + 3 * ones;
  expected(0, 0) += b.sum(), expected(1, 0) += b.sum();
  CHECK(has_gradient(f, a, expected));
}

TEST_CASE("PartialPivLU agrees with solve and det") {
  const Index n = GENERATE(3, 20);  // The larger is factored in blocks.
  const MatrixXd a = random_matrix(n, n);
  const VectorXd b = random_vector(n, 2);
  const auto f = [&](const Vars& x) {
    const Eigen::PartialPivLU<VarMatrix> lu(square_of(x));
    const Vars solution = lu.solve(Vars(b.cast<V>()));
    return solution.sum() + lu.determinant();
  };
  CHECK(has_gradient(f, a, pb::grad([](auto m, auto v) { return pb::solve(m, v).sum() + pb::det(m); })(a, b)));
}

TEST_CASE("LLT agrees with cholesky") {
  const MatrixXd a = positive_definite(GENERATE(3, 33));
  const auto f = [](const Vars& x) {
    const VarMatrix m = square_of(x);
    const Eigen::LLT<VarMatrix> llt((m + m.transpose()) / 2);
    return VarMatrix(llt.matrixL()).sum();
  };
  CHECK(has_gradient(f, a, pb::grad([](auto m) { return pb::cholesky(m).sum(); })(a)));
}

TEST_CASE("a Quaternion agrees with its formula") {
  const Eigen::Vector3d point(1, -2, 0.5);
  const auto f = [&](const Vars& x) {
    const Eigen::Quaternion<V> q = Eigen::Quaternion<V>(x[0], x[1], x[2], x[3]).normalized();
    const Eigen::Vector<V, 3> turned = (q * q * q.inverse()) * Eigen::Vector<V, 3>(point.cast<V>());
    return turned.dot(q.toRotationMatrix().transpose() * point);
  };
  const auto formula = [](auto x, auto p) {
    const auto q = x.normalized();
    const auto u = pb::tail<3>(q);
    const auto even = p + 2 * u.cross(u.cross(p));
    const auto odd = 2 * q[0] * u.cross(p);
    return (even + odd).dot(even - odd);
  };
  const Eigen::Vector4d x(0.9, -0.2, 0.4, 0.7);
  CHECK(has_gradient(f, x, pb::grad(formula)(x, point)));
}

TEST_CASE("sparse matrices hold Vars, and multiply them") {
  Eigen::SparseMatrix<double> plain(3, 3);
  plain.insert(0, 2) = 5;
  const auto f = [&](const Vars& x) {
    const std::vector<Eigen::Triplet<V>> entries{{0, 0, x[0]}, {1, 2, x[1]}, {0, 0, x[2]}};
    Eigen::SparseMatrix<V> s(3, 3);
    s.setFromTriplets(entries.begin(), entries.end());
    const Eigen::SparseMatrix<V> squared = s * s;
    return Vars(s * x).sum() + Vars(plain * x).sum() + Vars(s * VectorXd::Ones(3)).sum() + squared.sum();
  };
  // (a + c) a + b c  +  5 c  +  a + b + c  +  (a + c)^2
  CHECK(first_order(f, vector_of({1, 2, 3})).gradient == vector_of({5 + 1 + 8, 3 + 1, 3 + 5 + 1 + 8}));
}

TEST_CASE("a pruned product of very sparse matrices") {
  const auto f = [](const Vars& x) {
    Eigen::SparseMatrix<V> s(100, 100);
    s.insert(3, 7) = x[0], s.insert(7, 9) = x[1];
    return Eigen::SparseMatrix<V>((s * s).pruned()).coeff(3, 9);
  };
  CHECK(first_order(f, vector_of({2, 3})).gradient == vector_of({3, 2}));
}
