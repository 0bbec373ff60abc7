#include "pullback/tape.hpp"
#include "support/close.hpp"

namespace pb = pullback;

TEST_CASE("Roots and differential equations take Vars, to second order", "[solvers][tape]") {
  // exp(-sqrt(a))
  const auto f = pb::taped([](auto a) {
    const auto rate = pb::root([](auto x, auto p) { return x * x - p; }, 1.0, a);
    return pb::ode([](auto /*t*/, auto y, auto k) { return -k * y; }, 1.0, Eigen::Vector2d(0, 1), rate)(1);
  });
  CHECK(close(pb::grad(f)(1.0), -0.5 * std::exp(-1), 1e-8));
  CHECK(close(pb::hessian(f)(1.0), 0.5 * std::exp(-1), 1e-7));
}
