// Eigen's dense solves on Vars, where values are zero.
#include <Eigen/Dense>

#include "tape/vars.hpp"

namespace {

const MatrixXd special_matrices[] = {MatrixXd::Identity(3, 3), vector_of({2, 4, 3}).asDiagonal(),
                                     MatrixXd{{2, 1, 0.5}, {0, 3, 1}, {0, 0, 4}},
                                     MatrixXd{{5, 1, 0}, {1, 2, 0}, {0, 0, 1}}};

void check_solver(const char* name, const std::function<Vars(const VarMatrix&, const Vars&)>& solve) {
  const Objective f = [&](const Vars& x) { return digest(solve(matrix_in(x, 3, 3), x.tail(3))); };
  for (const MatrixXd& a : special_matrices)
    for (const VectorXd& b : {vector_of({0, 0, 0}), vector_of({0, 3, 0}), vector_of({1, 2, 3})}) {
      CAPTURE(name, a, b);
      CHECK(matches_differences(f, joined(a, b)));
    }
}

}  // namespace

#define CHECK_SOLVER(...) \
  check_solver(#__VA_ARGS__, [](const VarMatrix& a, const Vars& b) -> Vars { return __VA_ARGS__; })

TEST_CASE("a solve's Jacobian in its right side is the inverse, also at zeros") {
  const Objective first = [](const Vars& b) { return MatrixXd{{5, 1}, {1, 2}}.cast<V>().llt().solve(b).eval()(0); };
  CHECK(close(first_order(first, vector_of({0, 0})).gradient, vector_of({2, -1}) / 9));
  CHECK(close(first_order(first, vector_of({0, 3})).gradient, vector_of({2, -1}) / 9));
}

TEST_CASE("dense solves have two derivatives at special matrices and right sides") {
  CHECK_SOLVER(a.triangularView<Eigen::Lower>().solve(b));
  CHECK_SOLVER(a.transpose().triangularView<Eigen::UnitLower>().solve(b));
  CHECK_SOLVER(a.llt().solve(b));
  CHECK_SOLVER(a.ldlt().solve(b));
  CHECK_SOLVER(a.lu().solve(b));
  CHECK_SOLVER(a.fullPivLu().solve(b));
  CHECK_SOLVER(a.inverse() * b);
  CHECK_SOLVER(a.householderQr().solve(b));
  CHECK_SOLVER(a.leftCols(2).colPivHouseholderQr().solve(b));
  CHECK_SOLVER(a.fullPivHouseholderQr().solve(b));
  CHECK_SOLVER(a.topRows(2).completeOrthogonalDecomposition().solve(b.head(2)));
}

TEST_CASE("a determinant has two derivatives at any rank") {
  const Objective two = [](const Vars& x) { return matrix_in(x, 2, 2).determinant(); };
  CHECK(close(first_order(two, joined(MatrixXd{{0, 2}, {0, 4}})).gradient, joined(MatrixXd{{4, 0}, {-2, 0}})));
  for (const VectorXd& diagonal : {vector_of({0, 2, 3, 1}), vector_of({0, 2, 0, 1}), vector_of({0, 0, 0, 1})}) {
    const VectorXd x = joined(MatrixXd(diagonal.asDiagonal()).rowwise().reverse());
    CHECK(matches_differences([](const Vars& v) { return matrix_in(v, 4, 4).determinant(); }, x));
    CHECK(matches_differences([](const Vars& v) { return matrix_in(v, 4, 4).fullPivLu().determinant(); }, x));
  }
}

TEST_CASE("a plane rotation moves at the identity") {
  const Objective f = [](const Vars& x) {
    VarMatrix a = matrix_in(x, 2, 2);
    Eigen::JacobiRotation<V> givens;
    Eigen::JacobiRotation<V> jacobi;
    givens.makeGivens(a(0, 0), a(1, 0)), jacobi.makeJacobi(a, 0, 1);
    a.applyOnTheLeft(0, 1, givens.adjoint()), a.applyOnTheRight(0, 1, jacobi);
    return digest(a);
  };
  CHECK(matches_differences(f, joined(MatrixXd{{2, 0}, {0, 5}})));
  MatrixXd plain{{2, 1}, {-3, 5}};
  const VectorXd x = joined(plain);
  Eigen::JacobiRotation<double> givens;
  Eigen::JacobiRotation<double> jacobi;
  givens.makeGivens(2, -3), jacobi.makeJacobi(plain, 0, 1);
  plain.applyOnTheLeft(0, 1, givens.adjoint()), plain.applyOnTheRight(0, 1, jacobi);
  CHECK(close(first_order(f, x).value, digest(plain.cast<V>()).value()));
}

TEST_CASE("a smooth function of a norm has its Hessian at zero, and a direction has none") {
  const VectorXd zero = VectorXd::Zero(2);
  const MatrixXd identity = MatrixXd::Identity(2, 2);
  CHECK(close(second_order([](const Vars& x) { return exp(-square(x.norm())); }, zero), -2 * identity));
  CHECK(close(second_order([](const Vars& x) { return cos(x.stableNorm()); }, zero), -identity));
  CHECK(close(second_order([](const Vars& x) { return cos(hypot(abs(x[0]), x[1])); }, zero), -identity));
  CHECK(close(second_order([](const Vars& x) { return abs(x[0]) + x[1] * x[1]; }, zero), MatrixXd{{0, 0}, {0, 2}}));
  CHECK(close(second_order([](const Vars& x) { return pow(x[0], x[1]); }, vector_of({0, 3})), 0 * identity));
  CHECK(is_refused([](const Vars& x) { return sin(x.norm()) * x.normalized()(0); }, zero, "normalized"));
  const Objective guarded = [](const Vars& x) {
    const Vars unit = x.normalized();
    return x.norm() > 0 ? unit.sum() : x.sum();
  };
  CHECK(first_order(guarded, zero).gradient == vector_of({1, 1}));
}
