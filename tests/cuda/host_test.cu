// The library in host code that nvcc compiles: both front ends, a kernel, a loop, a branch, the tape and a generator.
// Flags: -diag-suppress=20012
#include <Eigen/Dense>
#include <cstdio>
#include <pullback/generate.hpp>
#include <pullback/tape.hpp>

namespace pb = pullback;

int main() {
  int failures = 0;
  const auto expect = [&](const char* what, double got, double want) {
    if (!(std::abs(got - want) < 1e-12)) ++failures, std::printf("%s: %g, where %g is expected\n", what, got, want);
  };
  const Eigen::MatrixXd a = 2 * Eigen::MatrixXd::Identity(3, 3);
  const Eigen::VectorXd x = Eigen::VectorXd::Ones(3);
  double k = 3;

  expect("frozen", pb::hessian([](auto p) { return p(0) * p(0) * p(1); })(Eigen::Vector2d(1, 2))(0, 0), 4);
  expect("replayed", pb::grad([&](auto w) { return k * (a * w).squaredNorm(); })(x)(0), 24);
  expect("solve", pb::grad([](auto m, auto b) { return pb::solve(m, b).sum(); })(a, x)(0, 0), -0.25);
  expect("fold", pb::grad([](auto y, auto n) { return pb::fold(n, [](auto z, auto) { return z * z; }, y); })(1.0, 3),
         8);
  expect("cond", pb::grad([](auto y) { return pb::cond(y > 0, [&] { return y * y; }, [&] { return y; }); })(3.0), 6);
  expect("tape", pb::grad(pb::taped([](const auto& v) { return v[0] * sin(v[1]); }))(x)(0), std::sin(1.0));
  const std::string text = pb::generate("f", pb::grad([](const auto& v) { return sin(v); }), 1.0);
  expect("generate", text.find("cos_(in0[0])") != std::string::npos, 1);
  return failures;
}
