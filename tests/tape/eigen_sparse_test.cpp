// Eigen's sparse matrices and solvers on Vars, where values are zero.
#include <Eigen/Sparse>

#include "tape/vars.hpp"

namespace {

using SparseVars = Eigen::SparseMatrix<V>;

template <class Solver>
V solution_of(const Vars& x) {
  SparseVars a = symmetric_in(x, 2).sparseView();
  a.makeCompressed();
  const Solver solver(a);
  return digest(solver.solve(Vars(x.tail(2))));
}

template <class Solver>
void check_solver() {
  for (const MatrixXd& a : {MatrixXd{{2, 0}, {0, 4}}, MatrixXd{{2, 1}, {1, 2}}})
    for (const VectorXd& b : {vector_of({0, 0}), vector_of({1, 1}), vector_of({0, 3})}) {
      CAPTURE(a, b);
      CHECK(matches_differences(solution_of<Solver>, joined(a, b)));
    }
}

}  // namespace

TEST_CASE("a sparse matrix keeps an entry that is zero but may move") {
  const VectorXd zero = VectorXd::Zero(2);
  CHECK(first_order([](const Vars& x) { return x.sparseView().sum(); }, zero).gradient == vector_of({1, 1}));
  const Objective pruned = [](const Vars& x) {
    SparseVars s(2, 2);
    s.insert(0, 0) = x[0], s.insert(0, 1) = 3, s.insert(1, 0) = x[1], s.insert(1, 1) = 0;
    s.prune(V(0));
    CHECK(s.nonZeros() == 3);
    return SparseVars((s * s).pruned()).sum();
  };
  CHECK(first_order(pruned, zero).gradient == vector_of({3, 6}));
  const Objective compares = [](const Vars& x) { return x.isZero() && x[0] == 0 ? x[0] : x[1]; };
  CHECK(first_order(compares, zero).gradient == vector_of({1, 0}));
}

TEST_CASE("sparse solvers have two derivatives at zeros") {
  check_solver<Eigen::SimplicialLLT<SparseVars>>();
  check_solver<Eigen::SparseLU<SparseVars>>();
  check_solver<Eigen::ConjugateGradient<SparseVars>>();
  check_solver<Eigen::BiCGSTAB<SparseVars>>();
}

TEST_CASE("an iterative least-squares solve has two derivatives, with a residual or without") {
  const Objective f = [](const Vars& x) {
    const SparseVars a = matrix_in(x, 3, 2).sparseView();
    return digest(Eigen::LeastSquaresConjugateGradient<SparseVars>(a).solve(Vars(x.tail(3))));
  };
  for (const VectorXd& b : {vector_of({0, 0, 0}), vector_of({1, -2, 3})})
    CHECK(matches_differences(f, joined(MatrixXd{{2, 1}, {0, 3}, {1, 1}}, b)));
}

TEST_CASE("SparseQR is right, or refuses") {
  const Objective f = solution_of<Eigen::SparseQR<SparseVars, Eigen::COLAMDOrdering<int>>>;
  CHECK(matches_differences(f, joined(MatrixXd{{2, 1}, {1, 3}}, vector_of({0, 1}))));
  CHECK(is_refused(f, joined(MatrixXd{{2, 0}, {0, 4}}, vector_of({1, 1})), "SparseLU"));
}
