#include <pullback/pullback.hpp>

#include "support/close.hpp"

namespace pb = pullback;

TEST_CASE("Integer arithmetic is exact or throws") {
  const auto step = pb::eval([](auto s) { return s * 6364136223846793005U + 1U; });
  CHECK(step(std::uint64_t{1}) == 6364136223846793006);
  CHECK_THROWS_AS(step(std::uint64_t{42}), pb::LimitError);
  CHECK_THROWS_WITH(step(std::uint64_t{1} << 63), ContainsSubstring("beyond 2^63 - 1"));

  const auto product = pb::eval([](auto a, auto b) { return a * b; });
  CHECK(product(3037000499, -3037000499) == -3037000499 * 3037000499);
  CHECK_THROWS_WITH(product(3037000500, 3037000500), ContainsSubstring("overflows 64 bits"));
  CHECK(product(65535U, 65537U) == 4294967295);
  CHECK_THROWS_WITH(product(65536U, 65536U), ContainsSubstring("nothing wraps"));
  CHECK_THROWS_AS(pb::eval([](auto n) { return n - 3; })(std::size_t{2}), pb::LimitError);
  CHECK_THROWS_AS(pb::sum(Eigen::VectorXi::Constant(40, 1 << 26)), pb::LimitError);
  CHECK_THROWS_AS(pb::unsorted_segment_sum(Eigen::VectorXi::Constant(2, 1 << 30), std::vector{0, 0}, 1),
                  pb::LimitError);
}

TEST_CASE("An integer that a narrower type cannot hold throws") {
  CHECK(pb::cast<std::uint8_t>(255) == 255);
  CHECK_THROWS_AS(pb::cast<std::uint8_t>(256), pb::LimitError);
  CHECK_THROWS_AS(pb::cast<int>(std::int64_t{1} << 31), pb::LimitError);
  pb::Workspace work;
  short small = 7;
  CHECK_THROWS_AS(pb::eval([](auto n) { return n * n; }).into(work, small)(200), pb::LimitError);
  CHECK(small == 7);
}

TEST_CASE("A branch that is not taken does not overflow") {
  const auto f = [](auto n) { return pb::cond(n < 1000, [&] { return n * n; }, [&] { return n; }); };
  CHECK(pb::eval(f)(std::int64_t{1} << 40) == std::int64_t{1} << 40);
}
