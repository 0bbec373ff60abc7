// Eigen's sparse matrices as arguments, captures and results, against the same formulas on dense matrices.
#include <Eigen/SparseCore>
#include <pullback/pullback.hpp>

#include "support/allocations.hpp"
#include "support/close.hpp"

namespace {

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;
using ByColumn = Eigen::SparseMatrix<double>;
using ByRow = Eigen::SparseMatrix<double, Eigen::RowMajor>;

// Insertion leaves it uncompressed.
template <class Matrix>
Matrix random_sparse(Eigen::Index rows, Eigen::Index cols, unsigned long long seed) {
  const MatrixXd draws = random_matrix(rows, cols, seed);
  Matrix s(rows, cols);
  for (Eigen::Index i = 0; i < rows; ++i)
    for (Eigen::Index j = 0; j < cols; ++j)
      if (std::abs(draws(i, j)) < 0.4) s.insert(i, j) = draws(i, j);
  return s;
}

template <class Matrix>
Matrix diagonal(const VectorXd& values) {
  Matrix s(values.size(), values.size());
  s.reserve(Eigen::VectorXi::Ones(values.size()));
  for (Eigen::Index i = 0; i < values.size(); ++i) s.insert(i, i) = values[i];
  s.makeCompressed();
  return s;
}

// Whether `got` is `want` at the entries of `pattern`, and has no others.
bool on_pattern(const auto& got, const auto& pattern, const MatrixXd& want) {
  const MatrixXd stored = MatrixXd(pattern).cwiseAbs().cwiseSign();
  return got.nonZeros() == pattern.nonZeros() && close(MatrixXd(got), want.cwiseProduct(stored));
}

// The products with dense operands, under weights that tell every element apart.
constexpr auto with_dense = [](auto S, auto B, auto D) {
  return (S * B).squaredNorm() + 3 * (D.transpose() * S).sum() + S.cwiseProduct(D).squaredNorm() +
         (D - 2 * S).squaredNorm();
};
constexpr auto with_sparse = [](auto A, auto B) { return (A * B - A.cwiseProduct(B.transpose()) * B).squaredNorm(); };

}  // namespace

TEST_CASE("a sparse matrix meets dense ones, in either storage order, compressed or not") {
  const auto check = [](auto S) {
    const MatrixXd s = S;
    const MatrixXd B = random_matrix(s.cols(), 3, 2);
    const MatrixXd D = random_matrix(s.rows(), s.cols(), 3);
    const MatrixXd ones = MatrixXd::Ones(s.cols(), s.cols());
    const auto [value, dS, dB, dD] = pb::value_and_grad<0, 1, 2>(with_dense)(S, B, D);
    static_assert(std::same_as<decltype(dS), const decltype(S)>);
    CHECK(close(value, with_dense(s, B, D)));
    CHECK(on_pattern(dS, S,
                     2 * s * B * B.transpose() + 3 * D * ones + 2 * s.cwiseProduct(D.cwiseAbs2()) - 4 * (D - 2 * s)));
    CHECK(close(dB, 2 * s.transpose() * s * B));
    CHECK(close(dD, 3 * s * ones + 2 * D.cwiseProduct(s.cwiseAbs2()) + 2 * (D - 2 * s)));
  };
  for (unsigned seed = 0; seed < 24; ++seed) {
    auto S = random_sparse<ByColumn>(seed % 6, seed % 7, seed);
    check(S);
    S.makeCompressed();
    check(S);
    check(random_sparse<ByRow>(seed % 6, seed % 7, seed));
  }
  CHECK_THROWS_AS((pb::value_and_grad<0, 1, 2>(with_dense)(ByColumn(2, 3), MatrixXd(2, 3), MatrixXd(2, 3))),
                  pb::ShapeError);
  CHECK_THROWS_AS((pb::value_and_grad<0, 1, 2>(with_dense)(ByColumn(2, 3), MatrixXd(3, 3), MatrixXd(1, 3))),
                  pb::ShapeError);
}

TEST_CASE("sparse matrices meet each other") {
  const auto gradient = pb::value_and_grad<0, 1>(with_sparse);
  for (unsigned seed = 0; seed < 40; ++seed) {
    const auto A = random_sparse<ByColumn>(seed % 6, seed % 7, seed);
    const auto B = random_sparse<ByRow>(seed % 7, seed % 6, seed + 100);
    const MatrixXd a = A;
    const MatrixXd b = B;
    const MatrixXd left = a - a.cwiseProduct(b.transpose());
    const MatrixXd to_left = 2 * left * b * b.transpose();
    const auto [value, dA, dB] = gradient(A, B);
    CHECK(close(value, (left * b).squaredNorm()));
    CHECK(on_pattern(dA, A, to_left - to_left.cwiseProduct(b.transpose())));
    CHECK(on_pattern(dB, B, 2 * left.transpose() * left * b - to_left.cwiseProduct(a).transpose()));
  }
  CHECK_THROWS_AS(gradient(ByColumn(2, 3), ByRow(2, 2)), pb::ShapeError);
}

TEST_CASE("a sparse result is an Eigen matrix, and takes a cotangent in any order") {
  const auto product = pb::vjp<0, 1>([](auto A, auto B) { return A * B; });
  const auto A = diagonal<ByColumn>(Eigen::Vector3d(1, 2, 3));
  const auto B = diagonal<ByColumn>(Eigen::Vector3d(4, 5, 6));
  const auto [y, d] = product(A, B, ByRow(MatrixXd::Ones(3, 3).sparseView()));
  CHECK(y.sum() == 32);
  CHECK(on_pattern(std::get<0>(d), A, B));
  CHECK(on_pattern(std::get<1>(d), B, A));

  const auto C = random_sparse<ByColumn>(5, 4, 1);
  const auto D = random_sparse<ByColumn>(4, 6, 2);
  const auto G = random_sparse<ByRow>(5, 6, 3);
  const auto [z, pulled] = product(C, D, G);
  CHECK(close(MatrixXd(z), MatrixXd(C) * MatrixXd(D)));
  CHECK(on_pattern(std::get<0>(pulled), C, MatrixXd(G) * MatrixXd(D).transpose()));
}

TEST_CASE("a matrix of order a million is never made dense, and a warm call allocates nothing") {
  constexpr int n = 1'000'000;
  const auto S = diagonal<ByColumn>(VectorXd::Constant(n, 2));
  const VectorXd x = VectorXd::Ones(n);
  pb::Workspace work;
  ByColumn dS;
  VectorXd dx;
  const auto call = pb::grad<0, 1>([](auto A, auto v) { return (A * v).sum(); }).into(work, dS, dx);
  call(S, x);
  CHECK(dS.nonZeros() == n);
  CHECK((dS.coeffs() == 1).all());
  CHECK((dx.array() == 2).all());
  CHECK(work.bytes() < 50'000'000);
  CHECK(count_allocations([&] { call(S, x); }) == 0);
}

TEST_CASE("a captured sparse matrix may die before the program runs") {
  const auto scaled = [](const auto& x) { return pb::sparse_dense_mul(diagonal<ByRow>(Eigen::Vector3d(1, 2, 3)), x); };
  const auto S = diagonal<ByColumn>(Eigen::Vector3d(4, 5, 6));
  const auto f = [&](auto x) { return scaled(x).sum() + (x.transpose() * S).sum() + (pb::ref(S) * x).sum(); };
  CHECK(close(pb::grad(f)(VectorXd::Ones(3).eval()), Eigen::Vector3d(9, 12, 15)));
}

TEST_CASE("a sparse vector's gradient is a sparse vector") {
  Eigen::SparseVector<double> v(5);
  v.insert(3) = 2;
  const auto slopes = pb::grad([](auto s) { return s.squaredNorm(); })(v);
  CHECK((slopes.size() == 5 && slopes.nonZeros() == 1 && slopes.coeff(3) == 4));
}

TEST_CASE("jacobian and check_gradient take the stored entries of a sparse argument, in storage order") {
  ByColumn S(2, 3);
  S.reserve(Eigen::Vector3i(2, 2, 2));
  S.insert(1, 2) = 2, S.insert(0, 0) = 3, S.insert(1, 0) = 5;
  const Eigen::Ref<const ByColumn> view(S);
  const VectorXd x{{7, 2, 4}};
  CHECK(pb::jacobian([](auto A, auto v) { return A * v; })(view, x) == MatrixXd{{7, 0, 0}, {0, 7, 4}});

  // The entries are 3, 5 and 2, so a bound of 4 hides the second from the gradient, and one of 6 hides none.
  constexpr auto hidden_above = [](auto A, auto bound) {
    return pb::where(A.coeffs() > bound, pb::stop_gradient(A.coeffs()), A.coeffs()).square().sum();
  };
  CHECK(pb::check_gradient<0>(hidden_above, view, 6.0));
  const pb::GradientReport report = pb::check_gradient<0>(hidden_above, view, 4.0);
  CHECK((!report && report.position[0] == 1 && report.derived == 0 && std::abs(report.numeric - 10) < 1e-6));
}
