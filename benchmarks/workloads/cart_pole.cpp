// Needs: ceres
#include "cart_pole.hpp"

#include "workload.hpp"

namespace {

namespace pb = pullback;
using cart_pole::h, cart_pole::State;

constexpr auto rollout = [](auto x0, auto p) {
  auto slope = [&](auto x) {
    auto s = sin(x(1)), c = cos(x(1));
    auto a = p(1) * s * (p(2) * x(3) * x(3) + 9.81 * c) / (p(0) + p(1) * s * s);
    return pb::stack(x(2), x(3), a, (-a * c - 9.81 * s) / p(2));
  };
  auto step = [&](auto x, auto) {
    auto k1 = slope(x), k2 = slope(x + h / 2 * k1), k3 = slope(x + h / 2 * k2), k4 = slope(x + h * k3);
    return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  };
  return pb::fold(200, step, x0);
};

double derived(State& s) {
  pb::jacobian<0, 1>(rollout).into(s.work, s.residual, s.jacobian)(s.start, s.parameters);
  return s.jacobian.sum();
}

const bool added = bench::comparison<State>("cart_pole: static Jacobian over jets", 0.7, bench::Results::equal, derived,
                                            cart_pole::with_jets);

}  // namespace
