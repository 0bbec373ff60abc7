// The derivatives of a solution, by the implicit function theorem: if F(x, p) = 0, then J dx = -(dF/dp) dp.
//
// J v = b is such an equation too, with the same Jacobian. So one rule gives every order, and no solver is ever
// differentiated.
#pragma once

#include "pullback/control/solvers/iteration.hpp"
#include "pullback/control/solvers/subroutine.hpp"
#include "pullback/ops/linalg/solve.hpp"

namespace pullback::detail {

// What is solved: F(x, p) = 0, J v = b or J^T v = b.
enum class Problem : std::uint8_t { root, system, transposed_system };

struct Implicit;

template <Handle V>
struct ImplicitEquation {
  // It takes x and then p, and captures nothing that has a derivative.
  Subroutine<V> residual;
  // The Jacobian's value at x, or the definition of a subroutine that solves with it, given b, "transposed" and x.
  V means;
  V x;
  Values p;

  constexpr V at(V point, bool checks = false) const {
    Values arguments{point};
    arguments.append(p);
    return residual(arguments, {}, checks)[0];
  }

  constexpr V jacobian() const {
    const V point = variable(x);
    return square_jacobian(at(point), point);
  }

  // J v or J^T v.
  constexpr V times(V v, bool transposed) const {
    const V point = variable(x);
    const V f = at(point);
    if (!transposed) return Forward(x.builder, {point}, {v}, {f}).tangent_or_zeros(f);
    Reverse reverse(x.builder, {point});
    reverse.accumulate(f, v);
    reverse.run();
    return reverse.gradient(point);
  }

  // J^-1 b or J^-T b, without derivatives.
  constexpr V divide(V b, bool transposed) const {
    b = stop_gradient(b).with_mask(false);
    if (means.template is<Bundle>()) {
      const Subroutine<V> solver(means);
      const Values stopped = without_derivatives(x, solver.captures());
      return solver({b, flag(b, transposed), stopped[0]}, stopped.from(1))[0];
    }
    if (b.extent(0).equals(1)) return b / V(element(means, 0));
    const V column = reshape_unchecked(b, {b.extent(0), integer(b.builder, 1)});
    return reshape_unchecked(V(ByLu::system(means, V(flag(b, transposed))).solve(column)), b.shape());
  }

  // The value `solution`, with its derivatives.
  constexpr V solved(Problem problem, V solution, V b) const {
    Values inputs{solution, residual.definition(), means, x, b};
    inputs.append(p);
    using StandIn = Delayed<Implicit, V>;
    return surrogate(solution, add_step<StandIn>(x.builder, x.type(), inputs, x.shape(), std::int64_t(problem)));
  }
  constexpr V solve(V b, bool transposed) const {
    return solved(transposed ? Problem::transposed_system : Problem::system, divide(b, transposed), b);
  }
};

// It never runs, and only stands in for the derivatives of input 0. `ImplicitEquation::solved` lists the inputs.
struct Implicit : GivenOp<trait::has_push> {
  static constexpr const char* name = "implicit";

  template <Handle V>
  static constexpr Values pull(V g, V y, const Site& in) {
    const V multiplier = equation(y, in, in.from(0)).solve(g, !is_transposed(in));
    const Values variables = varied(y, in);
    const V off = defect(y, in, variables);
    Reverse reverse(y.builder, moving(variables, variables));
    reverse.accumulate(off, (-multiplier).with_mask(g.masked));
    reverse.run();
    Values pulled = variables;
    for (Value& x : pulled) x = x ? reverse.cotangent(x) : x;
    return pulled;
  }

  template <Handle V>
  static constexpr Value push(const V* tangents, V y, const Site& in) {
    const Values variables = varied(y, in);
    const V off = defect(y, in, variables);
    Values moved(in.count);
    for (int k = 0; k < in.count; ++k)
      if (variables[k]) moved[k] = tangents[k];
    const V change = Forward(y.builder, variables, moved, {off}).tangent(off);
    return change ? equation(y, in, in.from(0)).solve(-change, is_transposed(in)) : Value{};
  }

 private:
  static constexpr int first_operand = 3;

  static constexpr bool is_root(const Site& in) { return Problem(in.attribute) == Problem::root; }
  static constexpr bool is_transposed(const Site& in) { return Problem(in.attribute) == Problem::transposed_system; }

  template <Handle V>
  static constexpr ImplicitEquation<V> equation(V y, const Site& in, const Values& inputs) {
    return {Subroutine<V>(in[1]), in[2], is_root(in) ? surrogate(V(in[0]), y) : inputs[3], inputs.from(5)};
  }

  // A new variable for each operand that needs a derivative.
  template <Handle V>
  static constexpr Values varied(V /*y*/, const Site& in) {
    Values variables(in.count);
    for (int k = first_operand; k < in.count; ++k)
      if (in.active[k]) variables[k] = whole_variable(V(in[k]));
    return variables;
  }

  // What the solution makes zero, as a function of the variables.
  template <Handle V>
  static constexpr V defect(V y, const Site& in, Values inputs) {
    for (int k = 0; k < in.count; ++k)
      if (!inputs[k]) inputs[k] = in[k];
    const ImplicitEquation<V> own = equation(y, in, inputs);
    if (is_root(in)) return own.at(own.x);
    return own.times(surrogate(V(in[0]), y), is_transposed(in)) - V(inputs[4]);
  }
};

}  // namespace pullback::detail
