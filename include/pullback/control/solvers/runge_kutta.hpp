// One step of an explicit or a linearly implicit Runge-Kutta method, with an estimate of its error.
//
// Stage i evaluates f at t + time h and y + sum_j state[j] u_j. In an explicit method, u_i is h f. A Rosenbrock method
// solves (1 - gamma h J) u_i = gamma (h f + sum_j direct[j] u_j + rate h^2 df/dt). Two more rows of `state` give the
// new y and its error. See Hairer and Wanner, "Solving Ordinary Differential Equations", II.5 and IV.7.
#pragma once

#include "pullback/control/solvers/iteration.hpp"
#include "pullback/ops/linalg/solve.hpp"

namespace pullback::detail {

struct Stage {
  double time;
  double state[7];
  double rate = 0;
  double direct[7] = {};
};

// Of order 5, with an estimate of order 4.
struct DormandPrince {
  static constexpr int stages = 7;
  static constexpr int error_order = 5;
  static constexpr double gamma = 0;
  static constexpr Stage rows[] = {
      {0, {}},
      {1.0 / 5, {1.0 / 5}},
      {3.0 / 10, {3.0 / 40, 9.0 / 40}},
      {4.0 / 5, {44.0 / 45, -56.0 / 15, 32.0 / 9}},
      {8.0 / 9, {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729}},
      {1, {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656}},
      {1, {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}},
      {1, {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}},
      {1, {71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40}}};
};

// Hairer and Wanner's RODAS: L-stable and stiffly accurate, of order 4, with an estimate of order 3.
struct Rodas {
  static constexpr int stages = 6;
  static constexpr int error_order = 4;
  static constexpr double gamma = 0.25;
  static constexpr Stage rows[] = {
      {0, {}, 0.25},
      {0.386, {1.544}, -0.1043, {-5.6688}},
      {0.21, {0.9466785280815826, 0.2557011698983284}, 0.1035, {-2.430093356833875, -0.2063599157091915}},
      {0.63,
       {3.314825187068521, 2.896124015972201, 0.9986419139977817},
       -0.0362,
       {-0.1073529058151375, -9.594562251023355, -20.47028614809616}},
      {1,
       {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
       0,
       {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160}},
      {1,
       {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1},
       0,
       {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054}},
      {1, {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1, 1}},
      {1, {0, 0, 0, 0, 0, 1}}};
};

// A number from the row of a method that the input names. The attribute is a column, plus for a weight how many stages
// back it looks, so that a loop over the stages need only keep the latest ones in a queue.
template <class Method>
struct Coefficient : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "coefficient";
  static constexpr int time = 0, rate = 1, state = 8, direct = 16;

  static constexpr double at(Index stage, std::int64_t column) {
    const Stage& row = Method::rows[stage];
    if (column < state) return column == time ? row.time : row.rate;
    const Index j = (stage < Method::stages ? stage : Method::stages) - 1 - column % 8;
    return j < 0 ? 0 : column < direct ? row.state[j] : row.direct[j];
  }
  template <Real T>
  static constexpr void run(auto& context, T& y, Index stage) {
    y = T(at(stage, context.attribute));
  }
  template <Handle V>
  static constexpr V of(V stage, int column, Type type) {
    if (stage.is_constant()) return constant(stage.builder, type, at(stage.attribute(), column));
    return add_step<Coefficient>(stage.builder, type, {stage}, {}, column);
  }
};

// `f(t, y)` takes a double and a vector. The stages are a loop unless `unrolled`, which keeps the program short.
template <class Method, Handle V, class F>
class RungeKuttaStep {
  using Table = Coefficient<Method>;
  static constexpr bool implicit = Method::gamma != 0;

 public:
  constexpr RungeKuttaStep(const F& f, V t, V h, V y, bool unrolled)
      : f_(f), t_(t), h_(h), length_(converted(h, y.type())), y_(y), latest_(Method::stages) {
    if constexpr (implicit) linearise();
    const auto advance = [&](const Values& latest, V stage) {
      Values next{increment(latest, stage)};
      next.append(latest.slice(0, Method::stages - 1));
      return next;
    };
    if (unrolled) {
      for (int i = 0; i < Method::stages; ++i) latest_ = advance(latest_, row(i));
    } else {
      for (Value& u : latest_) u = zeros_like(y);
      latest_ = iterate<false>(row(Method::stages), latest_, advance);
    }
  }

  constexpr V state() const { return sum_of_present(y_, combined(latest_, row(Method::stages), Table::state)); }
  constexpr V error() const { return combined(latest_, row(Method::stages + 1), Table::state); }

 private:
  constexpr V row(int i) const { return integer(y_.builder, i); }

  // An inverse, since a singular matrix then gives NaN and a shorter step, where a solve would throw.
  constexpr void linearise() {
    const V time = variable(t_);
    const V point = variable(y_);
    const V slope = f_(time, point);
    const V jacobian = square_jacobian(slope, point);
    if (const V drift = Forward(y_.builder, {time}, {constant(time, 1)}, {slope}).tangent(slope))
      drift_ = drift.with_mask(false) * V(length_ * length_);
    const V scaled = transposed(V(jacobian.with_mask(false) * V(length_ * -Method::gamma)));
    const V matrix = put<Diagonal>(V(fill(V(constant(y_, 1)), y_.shape())), scaled, {});
    inverse_ = V(Inverse<true>::of(matrix, lu_factors(matrix))) * Method::gamma;
  }

  // Absent if all its weights are known to be zero.
  constexpr V combined(const Values& latest, V stage, int column) const {
    V sum;
    for (int back = Method::stages - (stage.is_constant() ? 1 : 2); back >= 0; --back)
      if (const V weight = Table::of(stage, column + back, y_.type()); !weight.equals(0))
        sum = sum_of_present(sum, V(V(latest[back]) * weight));
    return sum;
  }

  constexpr V increment(const Values& latest, V stage) const {
    const V time = t_ + h_ * Table::of(stage, Table::time, Type::f64);
    V u = f_(time, sum_of_present(y_, combined(latest, stage, Table::state))) * length_;
    if constexpr (implicit) {
      u = sum_of_present(u, combined(latest, stage, Table::direct));
      if (drift_) u = u + drift_ * Table::of(stage, Table::rate, y_.type());
      u = matvec(inverse_, u);
    }
    return u;
  }

  const F& f_;
  V t_;
  V h_;
  V length_;  // h in the type of y
  V y_;
  V drift_;
  V inverse_;
  Values latest_;  // the u of each stage, the last first
};

}  // namespace pullback::detail
