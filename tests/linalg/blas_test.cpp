// With EIGEN_USE_BLAS, matrix products go to the BLAS. This file is that BLAS, and counts what it is asked.
#define EIGEN_USE_BLAS
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd;

namespace {
int products = 0;
using GemmResult = decltype(dgemm_({}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));  // Eigen's versions differ.
}  // namespace

// NOLINTNEXTLINE: the name and signature are the BLAS's.
extern "C" GemmResult dgemm_(const char* flip_a, const char* flip_b, const int* rows, const int* cols, const int* depth,
                             const double* alpha, const double* a, const int* lda, const double* b, const int* ldb,
                             const double* beta, double* c, const int* ldc) {
  ++products;
  for (int j = 0; j < *cols; ++j) {
    for (int i = 0; i < *rows; ++i) {
      double sum = 0;
      for (int k = 0; k < *depth; ++k)
        sum += a[*flip_a == 'N' ? i + k * *lda : k + i * *lda] * b[*flip_b == 'N' ? k + j * *ldb : j + k * *ldb];
      c[i + j * *ldc] = *alpha * sum + *beta * c[i + j * *ldc];
    }
  }
  return GemmResult();
}

TEST_CASE("A product and its two gradients are three calls of the BLAS", "[linalg]") {
  const MatrixXd a = random_matrix(20, 30, 1);
  const MatrixXd b = random_matrix(30, 25, 2);
  const MatrixXd y = a.lazyProduct(b);
  products = 0;
  const auto [da, db] = pb::grad<0, 1>([](auto p, auto q) { return 0.5 * (p * q).squaredNorm(); })(a, b);
  CHECK(products == 3);
  CHECK(close(da, y.lazyProduct(b.transpose())));
  CHECK(close(db, a.transpose().lazyProduct(y)));
}

TEST_CASE("The product in a solve's rule uses the BLAS", "[linalg]") {
  const MatrixXd a = random_matrix(33, 33, 1) + 9 * MatrixXd::Identity(33, 33);
  const MatrixXd x = random_matrix(33, 40, 2);
  const MatrixXd b = a.lazyProduct(x);
  products = 0;
  const MatrixXd da = pb::grad([](auto p, auto q) { return 0.5 * pb::solve(p, q).squaredNorm(); })(a, b);
  CHECK(products == 1);
  CHECK(close(a.transpose().lazyProduct(da), -x.lazyProduct(x.transpose()), 1e-10));
}
