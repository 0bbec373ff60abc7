// Needs: ceres
#include <pullback/tape.hpp>

#include "cart_pole.hpp"
#include "workload.hpp"

namespace {

namespace pb = pullback;
using cart_pole::rollout, cart_pole::State, cart_pole::with_jets;

double on_tape(State& s) {
  const auto f = pb::taped([](const auto& x, const auto& p) { return rollout(x, p); });
  pb::jacobian<0, 1>(f).into(s.work, s.residual, s.jacobian)(s.start, s.parameters);
  return s.jacobian.sum();
}

const bool added =
    bench::comparison<State>("tape: cart-pole Jacobian over jets", 1.5, bench::Results::equal, on_tape, with_jets);

}  // namespace
