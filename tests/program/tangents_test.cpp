#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;

TEST_CASE("a scalar's tangent spreads over an array that it is added to, whatever made the array") {
  const Eigen::VectorXd x{{1, 2, 3}};
  const Eigen::VectorXd direction{{1, 10, 100}};
  const auto f = [](auto v, auto ids) { return pb::unsorted_segment_sum(v, ids, v.size()).array() + v.sum(); };
  const auto [value, tangent] = pb::jvp(f)(x, std::vector{0, 0, 2}, direction);
  CHECK(close(value, vector_of({3 + 6, 0 + 6, 3 + 6})));
  CHECK(close(tangent, vector_of({11 + 111, 0 + 111, 100 + 111})));
}
