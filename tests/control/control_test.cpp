#include "pullback/pullback.hpp"
#include "support/allocations.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

constexpr auto captured_sum = [](auto a) {
  return pb::fold(3, [&](auto sum, auto i) { return sum + 1 / (i + 1 + a * a * a); }, 0.0);
};

// Reads y(i) in a branch in a loop.
constexpr auto positive_squares = [](auto y) {
  const auto body = [&](auto sum, auto i) {
    return pb::cond(y(i) > 0, [&] { return sum + y(i) * y(i); }, [&] { return sum; });
  };
  return pb::fold(y.size(), body, 0.0);
};

}  // namespace

TEST_CASE("a loop's captures get their gradient") {
  constexpr auto result = pb::value_and_grad(captured_sum)(1.0);
  CHECK(close(std::get<0>(result), 13.0 / 12));
  CHECK(close(std::get<1>(result), -61.0 / 48));
}

TEST_CASE("loops and branches also run on plain values") {
  constexpr auto doubling = [](auto x) {
    return pb::while_loop([](auto y) { return y < 10; }, [](auto y) { return 2 * y; }, x);
  };
  STATIC_REQUIRE(doubling(3.0) == 12);
  STATIC_REQUIRE(pb::select_case(5, std::tuple([] { return 1; }, [] { return 2.5; })) == 2.5);
  CHECK(pb::fold(3, [](const auto& x, auto /*i*/) { return 2 * x; }, VectorXd::Ones(2)) == VectorXd::Constant(2, 8));
}

TEST_CASE("a loop that indexes its data updates the gradient in place") {
  const VectorXd y = random_vector(100'000);  // A copy in each iteration would move 80 GB.
  pb::Workspace work;
  VectorXd gradient;
  const auto step = pb::grad(positive_squares).into(work, gradient);
  step(y);
  CHECK(gradient == 2 * y.cwiseMax(0));
  CHECK(work.bytes() < 100'000 * (sizeof(double) + 2));  // the gradient, and one byte for each choice
  CHECK(count_allocations([&] { step(y); }) == 0);
}

TEST_CASE("a branch that is not taken has no effect") {
  const auto slope = pb::grad([](auto x, auto i) {
    const auto root = sqrt(x(0));
    return pb::cond(i < x.size(), [&] { return root * x(i); }, [&] { return 3 * x(1); });
  });
  CHECK(slope(std::vector{-1.0, 2.0}, 7) == std::vector{0.0, 3.0});
  CHECK(slope(std::vector{4.0, 2.0}, 1) == std::vector{0.5, 2.0});
  CHECK_THROWS_AS(slope(std::vector{4.0, 2.0}, -1), pb::IndexError);
}

TEST_CASE("state may be a tuple whose parts trade places") {
  const auto fibonacci = [](auto a, auto b, auto n) {
    const auto test = [&](auto s) { return std::get<2>(s) < n; };
    const auto body = [](auto s) {
      return std::tuple(std::get<1>(s), std::get<0>(s) + std::get<1>(s), std::get<2>(s) + 1);
    };
    return std::get<1>(pb::while_loop(test, body, std::tuple(a, b, 0))).sum();
  };
  const VectorXd ones = VectorXd::Ones(3);
  CHECK(pb::value_and_grad<0, 1>(fibonacci)(ones, ones, 10) ==
        std::tuple(3 * 144.0, VectorXd(55 * ones), VectorXd(89 * ones)));
  CHECK(pb::value_and_grad<0, 1>(fibonacci)(ones, ones, 0) == std::tuple(3.0, VectorXd(0 * ones), ones));
}

TEST_CASE("an endless loop stops at either limit, and the workspace stays usable") {
  const auto f = [](auto x, auto limit) {
    return pb::while_loop([&](auto y) { return y < limit; }, [](auto y) { return y * y; }, x);
  };
  double slope = 0;
  pb::Workspace work({.iterations = 1000});
  CHECK_THROWS_WITH(pb::grad(f).into(work, slope)(1.0, 2.0), ContainsSubstring("1000 iterations"));
  work.limits = {.bytes = 100'000};
  CHECK_THROWS_AS(pb::grad(f).into(work, slope)(1.0, 2.0), pb::LimitError);
  pb::grad(f).into(work, slope)(2.0, 10.0);
  CHECK(slope == 32);  // x^4
}

TEST_CASE("state whose size changes is refused") {
  const auto growing =
      pb::eval([](auto x) { return pb::fold(2, [](auto s, auto /*i*/) { return pb::concat(s, s); }, x); });
  CHECK_THROWS_WITH(growing(VectorXd::Ones(3)), "pullback: fold: operand 0 has size 6 on axis 0, where 3 is expected");
}

TEST_CASE("a function with state has loops and branches too") {
  const double rate = std::sqrt(0.25);
  const auto f = [rate](auto x) {
    return pb::fold(
        4, [&](auto y, auto i) { return pb::cond(i % 2 == 0, [&] { return rate * y; }, [&] { return y * x; }); }, x);
  };
  CHECK(pb::value_and_grad(f)(2.0) == std::tuple(2.0, 3.0));  // x^3 / 4
  CHECK(pb::grad(pb::grad(f))(2.0) == 3);

  // Within one macro call, the two bodies are spelled alike, and their loops have the same operands.
  CHECK(
      pb::eval([rate](auto x) {
        return pb::fold(
            3,
            [&](auto a, auto i) { return a + pb::fold(3, [&](auto b, auto j) { return b + rate * i * (j + 5); }, x); },
            x);
      })(0.0) == 27);
}
