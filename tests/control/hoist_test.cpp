// In a function that is not frozen, work that a loop does not change runs once.
#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

TEST_CASE("what is computed before a loop is not computed in it") {
  int calls = 0;
  const auto counted = pb::opaque([&calls](const VectorXd& v) { return ++calls, VectorXd(2 * v); });
  const auto f = [&](auto x) {
    const auto gate = counted(pb::stop_gradient(x));
    const auto total = pb::fold(x.size(), [&](auto sum, auto i) { return sum + x(i); }, 0.0);
    const auto row = [&](auto sum, auto i) {
      return pb::fold(x.size(), [&](auto inner, auto j) { return inner + gate(i) * x(j) * total; }, sum);
    };
    return pb::fold(x.size(), row, 0.0);
  };
  // The gate's sum, 12, times the square of x's.
  const auto [value, gradient] = pb::value_and_grad(f)(VectorXd{{1, 2, 3}});
  CHECK(calls == 1);
  CHECK(value == 12 * 36);
  CHECK(gradient == VectorXd::Constant(3, 12 * 12));
}

TEST_CASE("a loop over an empty array may index it, and a branch may guard a solve") {
  const double scale = 2;
  const auto first_row = [scale](auto X) {
    return pb::fold(X.rows(), [&](auto sum, auto i) { return sum + scale * X.row(0).squaredNorm() * X(i, 0); }, 0.0);
  };
  CHECK(pb::eval(first_row)(MatrixXd(0, 3)) == 0);
  CHECK(pb::eval(first_row)(MatrixXd{{1, 2}, {3, 4}}) == 40);

  const auto guarded = [scale](auto A, auto b) {
    const auto step = [&](auto sum, auto i) {
      return pb::cond(b(i) > 0, [&] { return sum + scale * pb::solve(A, b).sum(); }, [&] { return sum; });
    };
    return pb::fold(b.size(), step, 0.0);
  };
  CHECK(pb::eval(guarded)(MatrixXd::Zero(2, 2), VectorXd{{-1, -1}}) == 0);
}
