#include "real.hpp"

#include <bit>
#include <cmath>
#include <cstdint>

namespace oracle {
namespace {

struct Node {
  std::size_t inputs[2];
  Dual slopes[2];
};

std::vector<Node> tape;
Record current;
std::uint64_t draws = 0;

long double disturbed(long double x, std::uint64_t key) {
  for (int round = 0; round < 2; ++round) key = (key ^ (key >> 31)) * 0x9E3779B97F4A7C15U;
  return x * (1 + current.noise * (static_cast<long double>(key >> 40) / (1 << 23) - 1));
}

long double disturbed(long double x) { return disturbed(x, ++draws); }

// Equal values get equal noise, so that copies of one element stay tied.
Real push(long double value, Real a, Dual in_a, Real b = {}, Dual in_b = {}) {
  if (!(std::abs(value) <= current.largest)) current.largest = std::isnan(value) ? HUGE_VALL : std::abs(value);
  tape.push_back({{a.node, b.node}, {in_a, in_b}});
  return {{disturbed(value, std::bit_cast<std::uint64_t>(static_cast<double>(value))),
           disturbed(in_a.value * a.x.tangent) + disturbed(in_b.value * b.x.tangent)},
          tape.size() - 1};
}

}  // namespace

void begin_record(long double noise) {
  tape.assign(1, {});
  current = {noise, 0, {}};
  draws = 0;
}

const Record& record() { return current; }

Real constant(long double value) { return {{value, 0}, 0}; }

Real variable(long double value, long double tangent) {
  tape.push_back({});
  return {{value, tangent}, tape.size() - 1};
}

Real chain(Real a, long double value, long double slope, long double curvature) {
  return push(value, a, {slope, curvature * a.x.tangent});
}

int compare(Real a, Real b) {
  return current.choices.emplace_back(int(a.x.value > b.x.value) - int(a.x.value < b.x.value));
}

std::vector<Dual> sweep(Real y) {
  std::vector<Dual> sums(tape.size());
  sums[y.node] = {1, 0};
  for (std::size_t node = y.node; node > 0; --node) {
    const Dual g = sums[node];
    if (g.value == 0 && g.tangent == 0) continue;
    for (int k = 0; k < 2; ++k) {
      const Dual slope = tape[node].slopes[k];
      Dual& sum = sums[tape[node].inputs[k]];
      sum.value = disturbed(sum.value + disturbed(g.value * slope.value));
      sum.tangent = disturbed(sum.tangent + disturbed(g.tangent * slope.value) + disturbed(g.value * slope.tangent));
    }
  }
  return sums;
}

Real operator+(Real a, Real b) { return push(a.x.value + b.x.value, a, {1, 0}, b, {1, 0}); }
Real operator-(Real a, Real b) { return push(a.x.value - b.x.value, a, {1, 0}, b, {-1, 0}); }
Real operator*(Real a, Real b) { return push(a.x.value * b.x.value, a, b.x, b, a.x); }

Real operator/(Real a, Real b) {
  const long double r = 1 / b.x.value;
  return a * chain(b, r, -r * r, 2 * r * r * r);
}

}  // namespace oracle
