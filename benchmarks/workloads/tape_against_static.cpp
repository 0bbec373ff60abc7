// What the tape costs against a static function, on the Rosenbrock chain.
#include <pullback/tape.hpp>

#include "scalar_loops.hpp"
#include "workload.hpp"

namespace {

namespace pb = pullback;
using Loop = scalar_loops::RosenbrockChain;

constexpr auto as_arrays = [](auto v) {
  const auto left = v.head(v.size() - 1).array();
  const auto right = v.tail(v.size() - 1).array();
  return ((1 - left).square() + 100 * (right - left.square()).square()).sum();
};
constexpr auto as_loop = pb::taped([](const auto& v) { return Loop::function(v); });
constexpr auto as_node = pb::taped([](const auto& v) { return pb::eval(as_arrays)(v); });

struct State : Loop {
  pb::Workspace work;
};

template <const auto& f>
double differentiate(State& s) {
  double value = 0;
  pb::value_and_grad(f).into(s.work, value, s.dx)(s.x);
  return value;
}

const bool added = bench::comparison<State>("tape: loop over static", 0, bench::Results::equal, differentiate<as_loop>,
                                            differentiate<as_arrays>) &&
                   bench::comparison<State>("tape: one node over static", 0, bench::Results::equal,
                                            differentiate<as_node>, differentiate<as_arrays>);

}  // namespace
