// Arrays of run-time size that a check has found equal to a small fixed size, and that unroll from there on.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;

TEST_CASE("logsumexp takes an array that has met one of fixed size") {
  const auto f = [](auto x, auto y) {
    const auto product = x.dot(y);
    return product + pb::logsumexp(x);
  };
  const auto [value, gradient] = pb::value_and_grad(f)(vector_of({0, std::log(3.0)}), Eigen::Vector2d(5, 0));
  CHECK(close(value, std::log(4.0)));
  CHECK(close(gradient, vector_of({5 + 0.25, 0.75})));
}
