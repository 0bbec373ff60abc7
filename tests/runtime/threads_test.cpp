// Needs: openmp
#include <thread>

#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::ArrayXi, Eigen::MatrixXd, Eigen::VectorXd;

namespace {

// A product, a fused loop with sums and a maximum, a gather and a scatter. The integer division may fail in any part.
constexpr auto model = [](auto w, auto X, auto ids, auto divisors) {
  const auto z = (X * w).array() + pb::gather(w, ids).array() * pb::cast<double>(ids / divisors);
  return pb::softplus(z).sum() + z.maxCoeff();
};

struct Problem {
  VectorXd w;
  MatrixXd x;
  ArrayXi ids;
  ArrayXi divisors;

  Problem(int rows, unsigned seed)
      : w(random_vector(8, seed)), x(random_matrix(rows, 8, seed + 1)), ids(rows), divisors(ArrayXi::Ones(rows)) {
    for (int i = 0; i < rows; ++i) ids[i] = i * 5 % 8;
  }
  std::pair<double, VectorXd> solve(pb::Workspace& work) const {
    std::pair<double, VectorXd> result;
    pb::value_and_grad(model).into(work, result)(w, x, ids, divisors);
    return result;
  }
};

pb::Workspace on_threads(int threads) {
  pb::Workspace work;
  work.threads = threads;
  return work;
}

}  // namespace

TEST_CASE("a fixed number of threads gives the same bits on every run") {
  const Problem problem(20'000, 1);
  pb::Workspace serial;
  pb::Workspace three = on_threads(3);
  const auto expected = problem.solve(serial);
  const auto first = problem.solve(three);
  CHECK(close(first.first, expected.first));
  CHECK(close(first.second, expected.second, 1e-11));
  CHECK(three.bytes() > serial.bytes());  // The other threads' shares of the gradient show that they ran.
  for (int run = 0; run < 3; ++run) CHECK(problem.solve(three) == first);
}

TEST_CASE("an error in a worker reaches the caller") {
  Problem problem(20'000, 1);
  pb::Workspace two = on_threads(2);
  const auto expected = problem.solve(two);
  problem.divisors[19'999] = 0;
  CHECK_THROWS_AS(problem.solve(two), pb::NumericError);
  problem.divisors[19'999] = 1;
  CHECK(problem.solve(two) == expected);
}

TEST_CASE("threads share a map and its backward pass") {
  const auto loss = pb::value_and_grad<0, 1, 2>([](auto X, auto w, auto scale, auto picks) {
    return pb::map([&](auto x, auto pick) { return scale * sin(x.dot(w)) + x[pick]; }, X, picks).sum();
  });
  const MatrixXd x = random_matrix(3000, 20);
  const VectorXd w = random_vector(20, 2);
  ArrayXi picks = ArrayXi::Constant(3000, 7);
  const VectorXd z = x * w;
  const VectorXd slopes = 1.5 * z.array().cos();
  MatrixXd want_x = slopes * w.transpose();
  want_x.col(7).array() += 1;

  using Results = std::tuple<double, MatrixXd, VectorXd, double>;
  const auto solve = [&](pb::Workspace& work) {
    Results results;
    loss.into(work, results)(x, w, 1.5, picks);
    return results;
  };
  pb::Workspace serial;
  pb::Workspace three = on_threads(3);
  const Results first = solve(three);
  const auto& [value, dx, dw, dscale] = first;
  CHECK(close(value, 1.5 * z.array().sin().sum() + x.col(7).sum(), 1e-10));
  CHECK((close(dx, want_x) && close(dw, x.transpose() * slopes, 1e-10) && close(dscale, z.array().sin().sum(), 1e-10)));
  solve(serial);
  CHECK(three.bytes() > serial.bytes());

  picks[2999] = 20;
  CHECK_THROWS_AS(solve(three), pb::IndexError);
  picks[2999] = 7;
  CHECK(solve(three) == first);
}

TEST_CASE("threads share a matrix product") {
  const MatrixXd a = random_matrix(90, 100);
  const MatrixXd b = random_matrix(100, 95, 2);
  pb::Workspace two = on_threads(2);
  MatrixXd product;
  pb::eval([](auto x, auto y) { return x * y; }).into(two, product)(a, b);
  CHECK(close(product, a.lazyProduct(b)));
  pb::Workspace one = on_threads(1);
  MatrixXd serial;
  pb::eval([](auto x, auto y) { return x * y; }).into(one, serial)(a, b);
  CHECK(product == serial);
  CHECK(two.bytes() > one.bytes());
}

TEST_CASE("eight threads, each with its own inputs, get their serial results") {
  std::vector<std::pair<double, VectorXd>> results(8);
  const auto solve = [](unsigned k) {
    pb::Workspace work;
    return Problem(500, 10 * k).solve(work);
  };
  std::vector<std::thread> threads;
  for (unsigned k = 0; k < 8; ++k) threads.emplace_back([&, k] { results[k] = solve(k); });
  for (std::thread& thread : threads) thread.join();
  for (unsigned k = 0; k < 8; ++k) CHECK(results[k] == solve(k));
}
