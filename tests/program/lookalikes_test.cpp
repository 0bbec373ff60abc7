#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;

namespace {

template <int times>
auto squared(auto y) {
  if constexpr (times == 0) return y;
  else return squared<times - 1>(y * y);
}

// Each level uses the one below twice, and its two products differ only in their literals.
template <int times>
auto mixed(auto y) {
  if constexpr (times == 0) return y;
  else return mixed<times - 1>(0.25 * y + 0.5 * y);
}

}  // namespace

TEST_CASE("a function with captures compiles where only its shared form fits in a program") {
  const double factor = 0.5;
  const auto power = [factor](auto m) { return squared<7>(factor * m); };
  Eigen::Matrix4d shear = Eigen::Matrix4d::Identity();
  shear(0, 3) = 1;
  Eigen::Matrix4d want = Eigen::Matrix4d::Identity();
  want(0, 3) = 128;
  CHECK(close(pb::eval(power)(Eigen::Matrix4d(2 * shear)), want));
}

TEST_CASE("a deep function with captures tells apart values that differ only in a literal") {
  const double factor = 2;
  CHECK(close(pb::grad([factor](auto x) { return mixed<14>(factor * x); })(1.0), 2 * std::pow(0.75, 14)));
}
