// A loop's backward step with many guarded products is first tried without the guards.
#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::Matrix4d;

TEST_CASE("an ignored infinity has no effect on the gradient of a long scalar body") {
  constexpr auto f = [](auto X, auto A, auto steps) {
    return pb::fold(steps, [&](auto Y, auto /*i*/) { return A * Y; }, X).col(0).sum();
  };
  const Matrix4d A = 2 * Matrix4d::Identity();
  Matrix4d X = Matrix4d::Ones();
  // The sum of A^2 x has the slope 1 (A x)^T + (A^T 1) x^T in A.
  CHECK(pb::grad<1>(f)(X, A, 2) == Matrix4d::Constant(4));
  X(1, 3) = INFINITY;
  CHECK(pb::grad<1>(f)(X, A, 2) == Matrix4d::Constant(4));
}
