// Eigen's eigenvalue solvers, SVDs and rotations on Vars, where values are zero or repeated.
#include <Eigen/Dense>

#include "tape/vars.hpp"

TEST_CASE("a symmetric eigenproblem has its slopes at a diagonal matrix") {
  const auto solved = [](const Vars& t) {
    VarMatrix a = vector_of({1, 3, 7}).cast<V>().asDiagonal();
    a(0, 1) = a(1, 0) = t[0];
    return Eigen::SelfAdjointEigenSolver<VarMatrix>(a);
  };
  const Objective product = [&](const Vars& t) { return solved(t).eigenvectors().col(0).head(2).prod(); };
  CHECK(close(first_order(product, vector_of({0})).gradient[0], -0.5));
  CHECK(close(second_order([&](const Vars& t) { return solved(t).eigenvalues()[0]; }, vector_of({0}))(0, 0), -1));

  const MatrixXd a = random_matrix(3, 3) + random_matrix(3, 3).transpose();
  const Eigen::SelfAdjointEigenSolver<VarMatrix> constant(a.cast<V>());
  CHECK(close(constant.eigenvectors(), Eigen::SelfAdjointEigenSolver<MatrixXd>(a).eigenvectors(), 1e-10));
}

TEST_CASE("repeated eigenvalues give what they determine, and refuse the rest") {
  using Solver = Eigen::SelfAdjointEigenSolver<VarMatrix>;
  const VectorXd identity = joined(MatrixXd::Identity(2, 2));
  const Objective squares = [](const Vars& x) { return Solver(symmetric_in(x, 2)).eigenvalues().squaredNorm(); };
  CHECK(close(first_order(squares, identity).gradient, 2 * identity));
  CHECK(matches_differences([](const Vars& x) { return digest(Solver(symmetric_in(x, 2)).operatorSqrt()); }, identity));
  const Objective logarithm = [](const Vars& x) {
    const Solver solver(symmetric_in(x, 2));
    const VarMatrix& v = solver.eigenvectors();
    return VarMatrix(v * Vars(solver.eigenvalues().array().log()).asDiagonal() * v.transpose())(0, 1);
  };
  CHECK(is_refused(logarithm, identity, "pb::logm"));
}

TEST_CASE("an SVD has two derivatives at a diagonal matrix, and solves at the identity") {
  const auto svd = [](const Vars& x) {
    return Eigen::JacobiSVD<VarMatrix>(matrix_in(x, 3, 2), Eigen::ComputeThinU | Eigen::ComputeThinV);
  };
  const Objective parts = [&](const Vars& x) {
    const auto all = svd(x);
    return digest(all.matrixU().col(0) * all.matrixV().col(0).transpose()) + digest(all.singularValues());
  };
  const Objective values = [](const Vars& x) {
    return digest(Eigen::JacobiSVD<VarMatrix>(matrix_in(x, 3, 2)).singularValues());
  };
  const VectorXd diagonal = joined(MatrixXd{{1, 0}, {0, 3}, {0, 0}});
  const VectorXd identity = joined(MatrixXd::Identity(3, 2));
  CHECK(matches_differences(parts, diagonal, 1e-4));
  CHECK(matches_differences(parts, joined(random_matrix(3, 2))));
  CHECK(matches_differences(values, diagonal));
  CHECK(matches_differences([&](const Vars& x) { return digest(svd(x).solve(vector_of({1, 0, 2}).cast<V>())); },
                            identity, 1e-4));
  CHECK(is_refused(parts, identity, "repeated"));
}

TEST_CASE("a general eigenproblem is right where its Schur form is, and refused elsewhere") {
  const Objective f = [](const Vars& x) {
    const Eigen::EigenSolver<VarMatrix> solver(matrix_in(x, 3, 3), false);
    V sum = 0;
    for (const auto& z : solver.eigenvalues()) sum += z.real() * z.real() - z.imag() * z.imag();
    return sum;
  };
  const MatrixXd a = random_matrix(3, 3);
  CHECK(close(first_order(f, joined(a)).gradient, joined(2 * a.transpose()), 1e-7));  // f is the trace of a a.
  CHECK(is_refused(f, joined(MatrixXd{{1, 1, 0}, {0, 2, 1}, {0, 0, 3}}), "Schur"));
}

TEST_CASE("rotations at the identity") {
  using Quaternion = Eigen::Quaternion<V>;
  const Objective vector = [](const Vars& v) {
    const Eigen::AngleAxis<V> turn(Quaternion(1, v[0], v[1], v[2]));
    return turn.angle() * turn.axis()(1);
  };
  CHECK(is_refused(vector, VectorXd::Zero(3), "AngleAxis"));
  CHECK(close(first_order(vector, vector_of({1e-9, 0, 0})).gradient, vector_of({0, 2, 0})));
  const Objective between = [](const Vars& v) {
    return digest(Quaternion::Identity().slerp(v[3], Quaternion(1, v[0], v[1], v[2]).normalized()).coeffs());
  };
  for (const double angle : {0.0, 4e-3, 0.5}) CHECK(matches_differences(between, vector_of({angle, 0, 0, 0.3})));
  const Eigen::Quaterniond near = Eigen::Quaterniond(1, 4e-3, 0, 0).normalized();
  const Eigen::Vector4d plain = Eigen::Quaterniond::Identity().slerp(0.3, near).coeffs();
  CHECK(close(first_order(between, vector_of({4e-3, 0, 0, 0.3})).value, digest(plain.cast<V>()).value()));
}

TEST_CASE("the other decompositions compile, and are right at a diagonal matrix or refuse") {
  const VectorXd diagonal = joined(MatrixXd{{1, 0}, {0, 3}});
  const Objective largest = [](const Vars& x) {
    return Eigen::BDCSVD<VarMatrix>(matrix_in(x, 2, 2)).singularValues()(0);
  };
  CHECK(matches_differences(largest, diagonal, 1e-4));
  const Objective pencil = [](const Vars& x) {
    const VarMatrix mass = MatrixXd{{2, 0}, {0, 1}}.cast<V>();
    return Eigen::GeneralizedSelfAdjointEigenSolver<VarMatrix>(symmetric_in(x, 2), mass).eigenvalues()(0);
  };
  CHECK(matches_differences(pencil, diagonal));
  const Objective qz = [](const Vars& x) {
    return digest(Eigen::RealQZ<VarMatrix>(matrix_in(x, 2, 2), MatrixXd{{2, 1}, {1, 3}}.cast<V>())
                      .matrixT()
                      .diagonal()
                      .cwiseAbs2());
  };
  CHECK(matches_differences(qz, joined(MatrixXd{{1, 2}, {-0.7, 4}}), 1e-4));
}
