// Needs: sophus, manif
// Generator: generators/lie_kernels.cpp
#include "generated/lie_kernels.hpp"
#include "pullback/tape.hpp"
#include "support/close.hpp"
// After the scalar that it is used with.
#include "generate/lie_groups.hpp"

namespace pb = pullback;

TEST_CASE("generated and taped Jacobians of Sophus and manif agree, at and away from the identity") {
  for (const Eigen::VectorXd& x : twists()) {
    Eigen::MatrixXd slopes(9, 12);
    REQUIRE(sophus_slopes(x.data(), slopes.data()));
    CHECK(close(slopes, pb::jacobian(pb::taped(&by_sophus<pb::Var<double>>))(x), 1e-9));
    REQUIRE(manif_slopes(x.data(), slopes.data()));
    CHECK(close(slopes, pb::jacobian(pb::taped(&by_manif<pb::Var<double>>))(x), 1e-9));
  }
}
