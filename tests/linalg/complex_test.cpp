// Complex numbers through the dense ops, mixed with real operands.
#include "linalg/derivatives.hpp"

namespace {

using namespace std::complex_literals;
using Eigen::ArrayXcd, Eigen::ArrayXd, Eigen::MatrixXcd, Eigen::MatrixXd;

static_assert(pb::grad([](auto z) { return pb::abs2(z); })(std::complex(3.0, 4.0)) == std::complex(6.0, 8.0));

}  // namespace

TEST_CASE("The cotangent of a holomorphic function is conj(f') times the seed", "[complex]") {
  const auto f = [](auto z) { return z * exp(z); };
  const auto z = 0.3 - 0.7i;
  const auto slope = (1.0 + z) * std::exp(z);
  CHECK(std::abs(std::get<1>(pb::vjp(f)(z, 2.0 + 1.0i)) - std::conj(slope) * (2.0 + 1.0i)) < 1e-14);
  CHECK(std::abs(std::get<1>(pb::jvp(f)(z, 2.0 + 1.0i)) - slope * (2.0 + 1.0i)) < 1e-14);
  CHECK(pb::grad([](auto w) { return abs(w); })(0.0 + 0.0i) == 0.0 + 0.0i);
  CHECK(pb::grad([](auto w) { return pb::real(0.5 * w * w); })(1.0if) == -1.0if);
}

TEST_CASE("Element-wise ops on complex and real arrays", "[complex]") {
  const auto f = [](auto z, auto x) {
    const auto holomorphic = exp(z) * sin(z) / (2 + x) + log(z) * cos(z) - sqrt(z) * tanh(z) + pow(z, z) + tan(z) / z +
                             pow(z, 3) + asin(z) + atan(z) + sinh(z) - acosh(z);
    return (real(holomorphic * conj(z)) + imag(holomorphic * 2.0i + x) * abs(z) + arg(z - x) * abs2(z)).sum();
  };
  const ArrayXcd z = seeded(ArrayXcd(5), 1);
  const ArrayXd x = seeded(ArrayXd(5), 2);
  double want = 0;
  for (int k = 0; k < 5; ++k) {
    const auto w = z[k];
    const auto h = exp(w) * sin(w) / (2 + x[k]) + log(w) * cos(w) - sqrt(w) * tanh(w) + pow(w, w) + tan(w) / w +
                   w * w * w + asin(w) + atan(w) + sinh(w) - acosh(w);
    want += real(h * conj(w)) + imag(h * 2.0i) * abs(w) + arg(w - x[k]) * norm(w);
  }
  CHECK(close(check_slope(f, z, x), want));
}

TEST_CASE("Reductions and products of complex and real matrices", "[complex]") {
  const auto f = [](auto z, auto x) {
    const auto product = (z.adjoint() * x).eval();
    const auto total = product.trace() + z.col(0).prod() + z.mean() + z.col(1).dot(product.col(0)) +
                       (z * x.col(2)).sum() + (x.row(1) * z).sum() +
                       (z.colwise().sum() * z.conjugate().rowwise().sum()).value() + z.col(2).normalized().sum();
    return (total * (1.0 + 2.0i)).real() + z.norm() + product.squaredNorm() + z.rowwise().norm().sum();
  };
  const MatrixXcd z = seeded(MatrixXcd(7, 7), 1);
  const MatrixXd x = seeded(MatrixXd(7, 7), 2);
  CHECK(close(check_slope(f, z, x), f(z, x)));
}

TEST_CASE("Batched linear algebra on complex matrices and real right-hand sides", "[complex]") {
  const auto f = [](auto a, auto b) {
    const auto [sign, log_size] = pb::slogdet(a);
    const auto l = pb::cholesky(pb::matmul(a, a, true));
    return pb::imag(sign * log_size + pb::det(a)).sum() + pb::real(pb::triangular_solve(l, b, true, true)).sum();
  };
  for (const int n : {2, 5}) {
    auto a = seeded(pb::Tensor<std::complex<double>, 3>(2, n, n), 1);
    for (int i = 0; i < 2 * n; ++i) a(i / n, i % n, i % n) += 3;
    check_derivatives(f, a, seeded(MatrixXd(n, 2), 2));
  }
}

TEST_CASE("Segment sums and sparse products of complex and real operands", "[complex]") {
  const auto f = [](auto z, auto x) {
    const std::array ids{2, 0, -1, 2};
    const pb::Pattern<2> pattern(Eigen::MatrixXi{{0, 1}, {1, 3}, {1, 0}, {0, 1}}, {2, 4});
    const auto s = pb::sparse(pattern, z);
    return pb::unsorted_segment_sum(z * x, ids, 3).abs2().sum() + pb::sparse_dense_matmul(s, x).imag().sum() +
           pb::sparse_dense_matmul(s, pb::sparse_reduce_sum(s, pb::axes(1)), true).real().sum();
  };
  const ArrayXcd z = seeded(ArrayXcd(4), 1);
  const ArrayXd x = seeded(ArrayXd(4), 2);
  const double want = norm(z[1] * x[1]) + norm(z[0] * x[0] + z[3] * x[3]) +
                      imag((z[0] + z[3]) * x[1] + z[1] * x[3] + z[2] * x[0]) + norm(z[0] + z[3]) + norm(z[1] + z[2]);
  CHECK(close(check_slope(f, z, x), want));
}

TEST_CASE("A loop with a complex state", "[complex]") {
  const auto f = [](auto z, auto x) {
    return pb::fold(3, [=](auto state, auto /*i*/) { return state * z + conj(state) * x; }, z).imag().sum();
  };
  check_slope(f, seeded(ArrayXcd(3), 1), seeded(ArrayXd(3), 2));
}
