// The zeros outside a triangle or off a diagonal take no part in a product.
#include "table.hpp"

using namespace table;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

// Eigen's own kernels multiply some of those zeros, so the reference is the sum over the triangle.
MatrixXd within(int mode, const MatrixXd& a, const MatrixXd& b) {
  MatrixXd y = MatrixXd::Zero(a.rows(), b.cols());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index k = 0; k < a.cols(); ++k) {
      const bool unit = i == k && (mode & Eigen::UnitDiag) != 0;
      if (i == k ? (mode & Eigen::ZeroDiag) != 0 : (i > k) != ((mode & Eigen::Lower) != 0)) continue;
      for (Index j = 0; j < b.cols(); ++j) y(i, j) += (unit ? 1 : a(i, k)) * b(k, j);
    }
  }
  return y;
}

void check_same(const char* name, const MatrixXd& got, const MatrixXd& want) {
  compare(name, {result_of(got)}, {result_of(want)});
}

// `b` has an infinity in a middle row, and so has the cotangent. A stored 0 meets it, and gives NaN.
template <int mode, class A, class B, bool on_the_right = false>
void check_product(Index rows, Index depth, Index cols) {
  CAPTURE(mode, rows, depth, cols, on_the_right);
  constexpr auto f = [](auto a, auto b) {
    if constexpr (on_the_right) return (b.transpose() * pb::triangularView<mode>(a).transpose()).transpose();
    else return pb::triangularView<mode>(a) * b;
  };
  MatrixXd a = random_matrix(rows, depth, 1);
  MatrixXd b = random_matrix(depth, cols, 2);
  MatrixXd g = random_matrix(rows, cols, 3);
  a((mode & Eigen::Lower) != 0 ? rows - 1 : 0, depth / 2) = 0;
  const MatrixXd da = random_matrix(rows, depth, 4);
  const MatrixXd db = random_matrix(depth, cols, 5);
  constexpr int moving = (mode & Eigen::UnitDiag) != 0 ? mode ^ Eigen::UnitDiag ^ Eigen::ZeroDiag : mode;
  using Y = Eigen::Matrix<double, A::RowsAtCompileTime, B::ColsAtCompileTime>;
  for (const double middle : {0.5, infinity}) {
    b(depth / 2, 0) = g(rows / 2, 0) = middle;
    const auto [y, gradient] = pb::vjp<0, 1>(f)(A(a), B(b), Y(g));
    check_same("value", y, within(mode, a, b));
    check_same("by b", std::get<1>(gradient), within(mode ^ Eigen::Lower ^ Eigen::Upper, a.transpose(), g));
    check_same("by a", std::get<0>(gradient), MatrixXd(g * b.transpose()).triangularView<moving>());
    check_same("tangent", std::get<1>(pb::jvp<0, 1>(f)(A(a), B(b), std::tuple{A(da), B(db)})),
               within(moving, da, b) + within(mode, a, db));
  }
}

}  // namespace

TEST_CASE("a triangular product and its derivatives skip the other triangle") {
  for (const auto& [rows, depth] : {std::pair{3, 3}, {5, 2}, {2, 5}, {300, 200}}) {
    check_product<Eigen::Lower, MatrixXd, VectorXd>(rows, depth, 1);
    check_product<Eigen::UnitUpper, MatrixXd, VectorXd, true>(rows, depth, 1);
    check_product<Eigen::StrictlyUpper, MatrixXd, MatrixXd>(rows, depth, 3);
    check_product<Eigen::UnitLower, MatrixXd, MatrixXd, true>(rows, depth, 3);
  }
  check_product<Eigen::StrictlyLower, Eigen::Matrix3d, Eigen::Vector3d>(3, 3, 1);
  check_product<Eigen::Upper, Eigen::Matrix<double, 5, 5>, Eigen::Matrix<double, 5, 1>>(5, 5, 1);
}

TEST_CASE("so do Cholesky factors, and two triangles") {
  const MatrixXd a{{4, 2, 0}, {2, 5, 2}, {0, 2, 2}};
  const auto [lower, upper] = pb::eval([](auto m, auto v) {
    return std::tuple{m.llt().matrixL() * v, m.llt().matrixU().conjugate() * v};
  })(a, vector_of({1, infinity, 1}));
  check_same("matrixL", lower, vector_of({2, infinity, infinity}));
  check_same("matrixU", upper, vector_of({infinity, infinity, 1}));

  const auto [square, scaled] = pb::eval([](auto m) {
    const auto l = pb::triangularView<Eigen::Lower>(m);
    return std::tuple{l * l.transpose(), m.diagonal().asDiagonal() * l};
  })(MatrixXd{{infinity, not_a_number}, {2, infinity}});
  check_same("two triangles", square, MatrixXd::Constant(2, 2, infinity));
  check_same("scaled", scaled, MatrixXd{{infinity, 0}, {infinity, infinity}});
}

TEST_CASE("a diagonal matrix stays diagonal") {
  constexpr auto spellings = SPELLINGS_OF_XY(
      x.asDiagonal(), x.asDiagonal() * y, y * x.transpose().asDiagonal(), x.asDiagonal() * y.col(0),
      y.row(1) * x.asDiagonal(), 2 * x.asDiagonal() * y, y * (x.asDiagonal() * y(1, 0)), x.asDiagonal().inverse() * y,
      x.asDiagonal().diagonal(), x.asDiagonal() * y.template cast<std::complex<double>>().real());
  spellings.check(vector_of({2, 0, infinity}), MatrixXd{{1, 2, 3}, {infinity, 4, 5}, {6, 7, 8}});

  const auto [sum, product, mixed] = pb::eval([](auto x, auto ones) {
    const auto d = x.asDiagonal();
    return std::tuple{(d + d.adjoint()) * x, d * d, ones.asDiagonal() * x};
  })(vector_of({2, infinity}), Eigen::VectorXi::Ones(2));
  check_same("sum", sum, vector_of({8, infinity}));
  check_same("product", product, MatrixXd{{4, 0}, {0, infinity}});
  check_same("integers", mixed, vector_of({2, infinity}));
}
