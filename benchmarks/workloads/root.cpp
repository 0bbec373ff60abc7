// The gradient through `pb::root`, for one equation and for a dense system, each from a cold start.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

// Kepler's equation, for many orbits.
constexpr auto anomalies = [](auto mean, auto eccentricity) {
  const auto kepler = [](auto x, auto m, auto e) { return x - e * sin(x) - m; };
  return pb::map([&](auto m) { return pb::root(kepler, m, m, eccentricity); }, mean).sum();
};

struct Orbits {
  Eigen::VectorXd mean = hand_written::uniform(41, 1000, 1, 0.1, 3), dmean;
  pb::Workspace work;
  double value = 0, de = 0;

  double forward() { return pb::eval(anomalies).into(work, value)(mean, 0.5), value; }
  double gradient() { return pb::value_and_grad<0, 1>(anomalies).into(work, value, dmean, de)(mean, 0.5), value; }
};

// The state at which a recurrent layer rests.
constexpr auto equilibrium = [](auto weights, auto input) {
  return pb::root([](auto x, auto w, auto b) { return x - tanh(w * x + b); }, 0 * input, weights, input).squaredNorm();
};

struct Layer {
  Eigen::MatrixXd w = hand_written::uniform(42, 50, 50) / 10, dw;
  Eigen::VectorXd b = hand_written::uniform(43, 50), db;
  pb::Workspace work;
  double value = 0;

  double forward() { return pb::eval(equilibrium).into(work, value)(w, b), value; }
  double gradient() { return pb::value_and_grad<0, 1>(equilibrium).into(work, value, dw, db)(w, b), value; }
};

template <class State>
bool add(const char* name) {
  return bench::comparison<State>(
      name, 1.5, bench::Results::equal, [](State& s) { return s.gradient(); }, [](State& s) { return s.forward(); });
}

const bool added = add<Orbits>("root of Kepler's equation: gradient over value") &&
                   add<Layer>("root of 50 equations: gradient over value");

}  // namespace
