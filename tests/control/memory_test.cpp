// What loops keep for the backward pass.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::ArrayXd;

namespace {

constexpr auto step_with(const auto& w) {
  return [&w](auto x, auto i) { return x + 0.01 * sin(w * x + i); };
}

// The same derivative by the chain rule, forward.
ArrayXd slope_in_w(ArrayXd x, const ArrayXd& w, int steps) {
  ArrayXd slope = 0 * x;
  for (int i = 0; i < steps; ++i) {
    slope += 0.01 * (w * x + i).cos() * (x + w * slope);
    x += 0.01 * (w * x + i).sin();
  }
  return slope;
}

constexpr auto counted = [](auto w, auto x, auto steps, auto bytes) {
  return pb::fold(steps, step_with(w), x, pb::Budget{bytes}).sum();
};
constexpr auto tested = [](auto w, auto x, auto steps, auto bytes) {
  const auto body = [&](auto s) { return std::pair(step_with(w)(s.first, s.second), s.second + 1); };
  return pb::while_loop([&](auto s) { return s.second < steps; }, body, std::pair(x, 0), pb::Budget{bytes}).first.sum();
};

}  // namespace

TEST_CASE("a budget bounds the memory and keeps the gradient") {
  const ArrayXd x = random_vector(20);
  const ArrayXd w = random_vector(20, 2);
  const int steps = GENERATE(0, 1, 2, 7, 100, 333);
  const std::size_t bytes = GENERATE(0U, 600U, 2000U, 100'000U);
  CAPTURE(steps, bytes);
  pb::Workspace first;
  pb::Workspace second;
  ArrayXd by_count;
  ArrayXd by_test;
  pb::grad(counted).into(first, by_count)(w, x, steps, bytes);
  pb::grad(tested).into(second, by_test)(w, x, steps, bytes);
  CHECK(close(by_count, slope_in_w(x, w, steps)));
  CHECK(close(by_test, by_count));
  CHECK(std::max(first.bytes(), second.bytes()) <= bytes + 20 * sizeof(double) * 20);  // and a few working states
}

TEST_CASE("a budget keeps second derivatives") {
  constexpr auto power = [](auto x) {
    return pb::fold(5, [&](auto y, auto /*i*/) { return y * x; }, x, pb::Budget{40});
  };
  CHECK(pb::grad(pb::grad(power))(2.0) == 30 * 16);
  CHECK(pb::hvp(power)(2.0, 1.0) == 30 * 16);
}

TEST_CASE("a loop keeps only what its backward pass reads") {
  const ArrayXd x = ArrayXd::Ones(100);
  const auto halving = [](auto y) { return pb::fold(1000, [](auto s, auto /*i*/) { return 0.5 * s + 1; }, y).sum(); };
  const auto squaring = [](auto y) { return pb::fold(1000, [](auto s, auto /*i*/) { return s * s; }, y).sum(); };
  double value = 0;
  ArrayXd gradient;
  pb::Workspace work;
  pb::value_and_grad(halving).into(work, value, gradient)(x);
  pb::eval(squaring).into(work, value)(x);
  CHECK(work.bytes() < 10 * 800);
  pb::value_and_grad(squaring).into(work, value, gradient)(x);
  CHECK(work.bytes() < 1010 * 800);
  CHECK(gradient[0] == std::ldexp(1.0, 1000));
}

TEST_CASE("checkpoint computes again instead of keeping") {
  constexpr auto layer = [](auto x) { return sin(sin(x) * x.mean()); };
  const auto kept = [](auto x) {
    const decltype(layer) once;
    return once(once(once(once(x)))).squaredNorm();
  };
  const auto again = [](auto x) {
    const auto once = pb::checkpoint(decltype(layer){});
    return once(once(once(once(x)))).squaredNorm();
  };
  const ArrayXd x = random_vector(1000).array() + 2;
  pb::Workspace large;
  pb::Workspace small;
  ArrayXd expected;
  ArrayXd gradient;
  pb::grad(kept).into(large, expected)(x);
  pb::grad(again).into(small, gradient)(x);
  CHECK(close(gradient, expected));
  CHECK(small.bytes() < large.bytes());
}
