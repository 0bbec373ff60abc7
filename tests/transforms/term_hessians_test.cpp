#include <Eigen/Eigenvalues>
#include <Eigen/SparseCore>

#include "pullback/pullback.hpp"
#include "support/allocations.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::Matrix3d, Eigen::MatrixX2i, Eigen::MatrixXd, Eigen::Vector3d, Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;

namespace {

// Springs of rest length 1 between points, of which the last is fixed.
constexpr auto springs = [](auto free, auto anchor, auto ends, auto stiffness) {
  const auto x = pb::concat(free, anchor);
  const auto energy = [&](auto end) {
    return square((pb::segment<3>(x, 3 * end(0)) - pb::segment<3>(x, 3 * end(1))).norm() - 1);
  };
  return stiffness / 2 * pb::map(energy, ends).sum();
};

// A spring has the stiffness 1 along itself and 1 - 1 / length across, which is negative if it is compressed.
MatrixXd springs_hessian(const VectorXd& x, const MatrixX2i& ends, double stiffness, bool projected) {
  MatrixXd all = MatrixXd::Zero(x.size(), x.size());
  for (const auto& end : ends.rowwise()) {
    const Vector3d edge = x.segment<3>(3L * end[0]) - x.segment<3>(3L * end[1]);
    const Matrix3d along = edge * edge.transpose() / edge.squaredNorm();
    const auto clipped = [&](double k) { return projected ? std::max(k, 0.0) : k; };
    const Matrix3d block =
        clipped(stiffness) * along + clipped(stiffness * (1 - 1 / edge.norm())) * (Matrix3d::Identity() - along);
    for (const int a : end)
      for (const int b : end) all.block<3, 3>(3L * a, 3L * b) += a == b ? block : -block;
  }
  return all.topLeftCorner(x.size() - 3, x.size() - 3);
}

}  // namespace

TEST_CASE("a sum of local terms has the sum of their Hessians, or of the nearest semidefinite ones") {
  const VectorXd x = random_vector(18);
  const VectorXd free = x.head(15);
  const VectorXd anchor = x.tail(3);
  MatrixX2i ends{{0, 1}, {2, 1}, {1, 0}, {3, 5}, {5, 2}, {3, 2}};
  pb::Workspace work;
  Sparse got;
  const auto fill = [&] { pb::sparse_hessian(springs).into(work, got)(free, anchor, ends, 3.0); };
  fill();
  CHECK(close(MatrixXd(got), springs_hessian(x, ends, 3, false)));
  CHECK(got.nonZeros() == 9L * (4 + 2 * 3));
  CHECK(count_allocations(fill) == 0);
  ends(0, 0) = 4;
  fill();
  CHECK(close(MatrixXd(got), springs_hessian(x, ends, 3, false)));
  CHECK(springs_hessian(x, ends, 3, false).selfadjointView<Eigen::Lower>().eigenvalues()[0] < -0.1);

  const auto projected = pb::sparse_hessian(springs, pb::project_terms);
  for (const double stiffness : {3.0, -3.0})
    CHECK(close(MatrixXd(projected(free, anchor, ends, stiffness)), springs_hessian(x, ends, stiffness, true), 1e-10));
  CHECK(projected(free, anchor, MatrixX2i(0, 2), 3.0).nonZeros() == 0);

  ends(1, 1) = 6;
  const MatrixXd before = got;
  CHECK_THROWS_AS(fill(), pb::IndexError);
  CHECK(MatrixXd(got) == before);
}

TEST_CASE("a variable that every term reads gives a dense row, and a matrix is numbered by column") {
  // The sum of s^2 X(i, 0) X(i, 1) over the rows, less half the squares of X, plus s^3.
  const auto hessian = pb::sparse_hessian<0, 1>([](auto X, auto s) {
    return pb::map([&](auto x) { return s * s * x(0) * x(1); }, X).sum() - X.squaredNorm() / 2 + s * s * s;
  });
  const Eigen::MatrixX2f X{{1, 2}, {3, 4}};
  const Eigen::MatrixXf want{
      {-1, 0, 25, 0, 20}, {0, -1, 0, 25, 40}, {25, 0, -1, 0, 10}, {0, 25, 0, -1, 30}, {20, 40, 10, 30, 28 + 30}};
  const Eigen::SparseMatrix<float> got = hessian(X, 5.0F);
  CHECK(Eigen::MatrixXf(got) == want);
  CHECK(got.nonZeros() == 17);
}

TEST_CASE("a loop that only adds is a sum of terms, and any other keeps its meaning") {
  // Each product of neighbours has the eigenvalues 1 and -1.
  constexpr auto adds = [](auto v) {
    return pb::fold(v.size() - 1, [&](auto sum, auto i) { return sum + v(i) * v(i + 1); }, 0.0);
  };
  constexpr auto alternates = [](auto v) {
    return pb::fold(v.size() - 1, [&](auto sum, auto i) { return v(i) * v(i + 1) - sum; }, 0.0);
  };
  const VectorXd v = random_vector(3);
  CHECK(MatrixXd(pb::sparse_hessian(adds)(v)) == Matrix3d{{0, 1, 0}, {1, 0, 1}, {0, 1, 0}});
  CHECK(close(MatrixXd(pb::sparse_hessian(adds, pb::project_terms)(v)), Matrix3d{{1, 1, 0}, {1, 2, 1}, {0, 1, 1}} / 2));
  CHECK(MatrixXd(pb::sparse_hessian(alternates)(v)) == Matrix3d{{0, -1, 0}, {-1, 0, 1}, {0, 1, 0}});
}

TEST_CASE("a term too long to differentiate once for each variable is still assembled") {
  // g(w . x) has the Hessian g'' w w^T. Here g is 40 sines in a row, which is convex left of 0.
  constexpr auto total = [](auto X) {
    const auto term = [](auto x) {
      auto y = pb::scalar(0.0);
      for (int k = 0; k < 16; ++k) y += (k + 1.0) * x(k);
      for (int k = 0; k < 40; ++k) y = sin(y);
      return y;
    };
    return pb::map(term, X).sum();
  };
  const VectorXd w = VectorXd::LinSpaced(16, 1, 16);
  const Eigen::Matrix<double, Eigen::Dynamic, 16> X = MatrixXd::Constant(1, 16, -0.002);
  double y = X.row(0).dot(w);
  double slope = 1;
  double curvature = 0;
  for (int k = 0; k < 40; ++k) {
    curvature = std::cos(y) * curvature - std::sin(y) * slope * slope;
    slope *= std::cos(y);
    y = std::sin(y);
  }
  CHECK(close(MatrixXd(pb::sparse_hessian(total, pb::project_terms)(X)), curvature * w * w.transpose(), 1e-10));
}

TEST_CASE("terms may factor a matrix") {
  // The second derivative of log det A in A(i, j) and A(k, l) is -B(j, k) B(l, i), for the inverse B.
  const auto hessian = pb::sparse_hessian([](auto X) {
    const auto term = [](auto x) { return std::get<1>(pb::slogdet(pb::reshaped<2, 2>(x))); };
    return pb::map(term, X).sum();
  });
  const Eigen::MatrixX4d X = random_matrix(5, 4);
  const MatrixXd got = hessian(X);
  MatrixXd want = MatrixXd::Zero(20, 20);
  for (int t = 0; t < 5; ++t) {
    const Eigen::Matrix2d B = Eigen::Matrix2d(X.row(t).reshaped(2, 2)).inverse();
    for (int a = 0; a < 4; ++a)
      for (int b = 0; b < 4; ++b) want(5 * a + t, 5 * b + t) = -B(a / 2, b % 2) * B(b / 2, a % 2);
  }
  CHECK(close(got, want, 1e-9));
}
