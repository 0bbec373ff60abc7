// Four pose-graph residuals and Jacobians in the lanes of a pack, against the same function four times on doubles.
// Generator: ../../docs/examples/generators/edge_error.cpp
#include "generated/edge_error.hpp"
#include "workload.hpp"

namespace {

using Pack = double __attribute__((vector_size(32)));
constexpr int inputs = 14 + 7 + 36, outputs = 6 + 6 * 14;

struct State {
  Eigen::Matrix<double, inputs, 4> x = Eigen::Matrix<double, inputs, 4>::Random();
  Eigen::Matrix<double, outputs, 4> y;
  Pack packed_x[inputs], packed_y[outputs];

  State() {
    for (int k = 0; k < inputs; ++k) packed_x[k] = Pack{x(k, 0), x(k, 1), x(k, 2), x(k, 3)};
  }
};

template <class T>
[[gnu::noinline]] bool evaluate(const T* x, T* y) {
  return edge_error(x, x + 14, x + 21, y, y + 6);
}

// Each gives one entry of the last edge's Jacobian.
double in_lanes(State& s) { return evaluate(s.packed_x, s.packed_y) ? s.packed_y[outputs - 1][3] : 0; }
double one_at_a_time(State& s) {
  bool done = true;
  for (int edge = 0; edge < 4; ++edge) done &= evaluate(&s.x(0, edge), &s.y(0, edge));
  return done ? s.y(outputs - 1, 3) : 0;
}

const bool added = bench::comparison<State>("generated: four lanes over one at a time", 0.4, bench::Results::equal,
                                            in_lanes, one_at_a_time);

}  // namespace
