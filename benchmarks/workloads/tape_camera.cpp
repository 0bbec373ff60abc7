// What it costs to evaluate a taped function without any derivative.
#include <pullback/tape.hpp>

#include "peers/formulas.hpp"
#include "workload.hpp"

namespace {

namespace pb = pullback;

constexpr auto camera = [](const auto& x, const Eigen::Vector2d& observed) {
  return formulas::reproject(x.data(), observed);
};

struct State {
  hand_written::Reproject given;
  std::array<double, 2> error{};
  pb::Workspace work;
};

double on_tape(State& s) {
  pb::eval(pb::taped(camera)).into(s.work, s.error)(s.given.x, s.given.observed);
  return s.error[0] + s.error[1];
}

double on_doubles(State& s) {
  s.error = camera(s.given.x, s.given.observed);
  return s.error[0] + s.error[1];
}

const bool added =
    bench::comparison<State>("tape: camera value over double", 2, bench::Results::equal, on_tape, on_doubles);

}  // namespace
