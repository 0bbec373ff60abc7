#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::Vector3d, Eigen::VectorXd;

TEST_CASE("check_finite names the first step that makes a NaN or an infinity") {
  const auto f = pb::check_finite(pb::grad([](auto x, auto s) { return exp(sqrt(x.array()).sum() * log(s)); }));
  const auto at = [&](double x, double s) { return f(VectorXd(Vector3d(1, 4, x)), s); };
  CHECK(close(at(9, 2), 64 * std::log(2) * Vector3d(0.5, 0.25, 1.0 / 6)));
  CHECK_THROWS_MATCHES(at(-1, 2), pb::NumericError, Message("pullback: sqrt: its value is a NaN at (2) from -1"));
  CHECK_THROWS_WITH(at(9, 0), "pullback: log: its value is an infinity from 0");
  CHECK_THROWS_WITH(at(1e8, 2), StartsWith("pullback: exp: its value is an infinity"));
  CHECK_THROWS_WITH(at(0, 2), StartsWith("pullback: sqrt: its derivative makes an infinity at (2)"));
  CHECK_THROWS_WITH(at(std::nan(""), 2), "pullback: argument: it holds a NaN at (2)");
}

TEST_CASE("check_finite looks inside loops, and only at steps that run") {
  const auto f = pb::check_finite(pb::value_and_grad([](auto x, auto n) {
    [[maybe_unused]] const auto unused = sqrt(-x);
    return pb::fold(n, [](auto s, auto) { return log(s); }, x);
  }));
  CHECK(close(std::get<1>(f(2.0, 2)), 0.5 / std::log(2)));
  CHECK_THROWS_WITH(f(2.0, 3), StartsWith("pullback: log: its value is a NaN from -0.36"));
}
