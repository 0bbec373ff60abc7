// Large compute-bound workloads on two threads, over their time on one.
// Needs: openmp
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto logistic = [](auto w, auto X, auto y) {
  const auto z = (X * w).array();
  return (pb::softplus(z) - y * z).sum();
};
constexpr auto waves = [](auto x) { return (sin(x) * exp(x) + tanh(x)).sum(); };
constexpr auto layer = [](auto W, auto X) { return pb::tanh(X * W).sum(); };

constexpr auto spmm = [](auto v, auto B, auto pattern) {
  return 0.5 * pb::sparse_dense_matmul(pb::sparse(pattern, v), B).square().sum();
};

struct Large {
  Eigen::MatrixXd X = hand_written::uniform(40, 20'000, 8), batch = hand_written::uniform(41, 256, 256), W = batch / 16,
                  dW;
  Eigen::VectorXd w = hand_written::uniform(42, 8), dw;
  Eigen::ArrayXd y = hand_written::integers(43, 20'000, 2).cast<double>(), x = hand_written::uniform(44, 50'000), dx;
  hand_written::Spmm sparse;
  pb::Pattern<2> pattern{(Eigen::ArrayX2i(sparse.v.size(), 2) << sparse.row, sparse.col).finished(),
                         {sparse.B.rows(), sparse.B.rows()}};
  pb::Workspace work;
  double value = 0;

  pb::Workspace& on(int threads) { return work.threads = threads, work; }
};

template <class Run>
bool two_over_one(const char* name, Run run) {
  return bench::comparison<Large>(
      name, 1 / 1.6, bench::Results::equal, [run](Large& s) { return run(s, s.on(2)), s.value; },
      [run](Large& s) { return run(s, s.on(1)), s.value; });
}

const bool added =
    two_over_one("two threads: sin, exp and tanh of 50,000",
                 [](Large& s, pb::Workspace& work) { pb::value_and_grad(waves).into(work, s.value, s.dx)(s.x); }) &&
    two_over_one(
        "two threads: logistic on 20,000 rows",
        [](Large& s, pb::Workspace& work) { pb::value_and_grad(logistic).into(work, s.value, s.dw)(s.w, s.X, s.y); }) &&
    two_over_one(
        "two threads: a 256 by 256 layer",
        [](Large& s, pb::Workspace& work) { pb::value_and_grad(layer).into(work, s.value, s.dW)(s.W, s.batch); }) &&
    two_over_one("two threads: spmm", [](Large& s, pb::Workspace& work) {
      pb::value_and_grad<0, 1>(spmm).into(work, s.value, s.sparse.dv, s.sparse.dB)(s.sparse.v, s.sparse.B, s.pattern);
    });

}  // namespace
