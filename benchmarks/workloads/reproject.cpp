#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto residual_of = [](auto x, auto observed) {
  const auto w = pb::head<3>(x);
  const auto point = pb::tail<3>(x);
  const auto angle2 = w.squaredNorm();
  const auto angle = sqrt(angle2);
  const auto a = pb::where(angle2 > 1e-15, sin(angle) / angle, 1);
  const auto b = pb::where(angle2 > 1e-15, (1 - cos(angle)) / angle2, 0.5);
  const auto wx = w.cross(point);
  const auto p = point + a * wx + b * w.cross(wx) + pb::segment<3>(x, 3);
  const auto q = pb::head<2>(p) * (-1 / p.z());
  const auto r2 = q.squaredNorm();
  return x[6] * (1 + r2 * (x[7] + x[8] * r2)) * q - observed;
};
constexpr auto with_jacobian = [](auto x, auto observed) {
  return std::pair(residual_of(x, observed), pb::jacobian(residual_of)(x, observed));
};

struct Reproject : hand_written::Reproject {
  pb::Workspace work;
  double value_and_gradient() {
    pb::eval(with_jacobian).into(work, residual, jacobian)(x, observed);
    return residual.sum();
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

const bool added = bench::workload<hand_written::Reproject, Reproject>();

}  // namespace
