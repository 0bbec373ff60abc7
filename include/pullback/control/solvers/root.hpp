// `root`: Newton's method with a line search. Its derivatives are in implicit.hpp.
#pragma once

#include "pullback/control/custom.hpp"
#include "pullback/control/solvers/implicit.hpp"
#include "pullback/control/solvers/settings.hpp"
#include "pullback/transforms/flatten.hpp"

namespace pullback {
namespace detail {

// Decides whether Newton's method goes on, and throws if it has failed. The attribute is the unknowns' type.
//
// It ends when the step is `settled`: within the relative tolerance for each unknown. One that is zero at the root
// never settles, so it also ends when steps that are `tiny` as a whole neither shrink nor grow, as rounding noise does
// not. Steps that shrink by a steady factor to the very end are the sign of a multiple root.
struct NewtonProgress : CheckOp<trait::multiple> {
  static constexpr const char* name = "newton_progress";
  template <Real T>
  static constexpr void run(auto& context, bool& going, Index& slow_after, Index slow, Index iteration, Index most,
                            T residual, T step, T previous, T longest, bool settled, bool tiny) {
    if (!math::is_finite(residual)) fail<NumericError>(context.label, "the residual is %g", residual);
    if (!(step < std::numeric_limits<T>::infinity()) || (step == 0 && residual > 1e-20))
      fail<NumericError>(context.label, "the Jacobian is singular or not finite at iteration %td", iteration);
    const bool single = Type(context.attribute) == Type::f32;
    slow_after = slow;
    if (step > (single ? 1e-6 : 1e-14) && step < 0.05 && step > 0.4 * previous && step < 0.9 * previous) ++slow_after;
    if (step > 0 && step < 0.1 * previous) slow_after = 0;
    going = !settled && !(tiny && step >= 0.9 * previous && step <= 1.01 * longest);
    if (slow_after >= 6 && (!going || iteration + 1 >= most))
      fail<NumericError>(context.label, "the Jacobian is singular at the root, or the linear solver is inexact");
    if (going && iteration + 1 >= most)
      fail<NumericError>(context.label, "no convergence in %td iterations; the residual's norm is %g", most, residual);
  }
};

template <Handle V>
class Newton {
 public:
  // Nothing in `equation` has a derivative. Without `means`, it forms the Jacobian.
  constexpr Newton(const ImplicitEquation<V>& equation, const Criteria<V>& criteria)
      : equation_(equation), criteria_(criteria) {}

  constexpr V solution() const {
    const V zero = constant(criteria_.relative, 0);
    const Values first{equation_.x, zero, zero, integer(zero.builder, 0), flag(zero, true)};
    return iterate<true>(unbounded(), first, [&](const Values& state, V i) { return next(state, i); })[0];
  }

 private:
  constexpr V unbounded() const { return integer(equation_.x.builder, PTRDIFF_MAX); }
  static constexpr V norm_of(V r) { return converted(V(Norm::of(r, 1)), Type::f64); }

  // The state is x, the last step's size, the longest step's, the count of slow steps, and whether to go on.
  constexpr Values next(const Values& state, V iteration) const {
    ImplicitEquation<V> here = equation_;
    const V x = here.x = state[0];
    const V residual = here.at(x, true);
    if (!here.means) here.means = here.jacobian();
    const V dx = here.divide(residual, false);

    const V size = map<Abs>(x);
    const V change = map<Abs>(dx);
    const V reach = largest_of(change);
    const V least = criteria_.absolute + criteria_.relative * largest_of(size);
    const V settled = less_equal(largest_of(V(change - size * V(converted(criteria_.relative, x.type())))), 0);
    V step = largest_of(V(change / V(size + 1)));
    // An infinite slope would give a step of zero.
    if (!here.means.template is<Bundle>()) step = step + V(converted(V(sum(V(here.means * 0), 3)), Type::f64));
    const V norm = norm_of(residual);
    const V verdict = add_step<NewtonProgress>(
        x.builder, Type::none,
        {state[3], iteration, criteria_.most_steps, norm, step, state[1], state[2], settled, less_equal(reach, least)},
        {}, std::int64_t(x.type()));
    const V going = add_result(verdict, 0, Type::boolean);
    const V slow = add_result(verdict, 1, Type::i64);
    const V fraction = line_search(x, dx, norm, least / reach, going);
    return {x - dx * V(converted(fraction, x.type())), step, map<Max>(step, V(state[2])), slow, going};
  }

  // Halves the step until the residual shrinks (Armijo's rule). Below the fraction `least`, rounding may hide that. If
  // no longer step has passed by then, the whole one is taken.
  constexpr V line_search(V x, V dx, V norm, V least, V going) const {
    const auto attempt = [&](const Values& state, V /*i*/) {
      const V fraction = state[0];
      const V trial = norm_of(equation_.at(x - dx * V(converted(fraction, x.type())), true));
      const V shrinks = less_equal(trial, norm * V(1 - fraction * 1e-4));
      const V gives_up = map<And>(V(less_equal(fraction, least)), V(map<IsFinite>(trial)));
      const V ends = map<Or>(shrinks, gives_up);
      const V keeps = map<Or>(shrinks, V(greater_equal(least, 1)));
      return Values{where(ends, where(keeps, fraction, 1), fraction / 2), map<Not>(ends)};
    };
    constexpr Index halvings_to_zero = 1100;
    return iterate<true>(V(integer(x.builder, halvings_to_zero)), {constant(norm, 1), going}, attempt)[0];
  }

  ImplicitEquation<V> equation_;
  Criteria<V> criteria_;
};

// The bit sets say which leaves of the unknown, the residual and the linear solver's result are tensors.
template <Type type, std::uint64_t x_layout, std::uint64_t f_layout, std::uint64_t v_layout = 0>
struct Rooting {
  static constexpr const char* name = "root";

  template <Handle V>
  static constexpr Value lower(V guess, V tolerance, V steps, V residual, Handle auto... linear_solver) {
    const Subroutine<V> given(residual);
    Unknowns<V> unknowns{{guess.inputs(), x_layout}, type};
    unknowns.learn_size(given.results());
    const Criteria<V> criteria(tolerance, steps,
                               {type == Type::f32 ? 3e-4 : 1e-8, type == Type::f32 ? 1e-6 : 1e-12, 200});
    const Values p = given.captures();
    const Values start = without_derivatives(unknowns.vector(), p);

    const V parameters = Subroutine<V>::begin(start);
    const V f = unknowns.like(given(unknowns.parts(parameters.input(0)), parameters.inputs().from(1)), f_layout);
    ImplicitEquation<V> equation{Subroutine<V>::end(parameters, {f}), {}, start[0], start.from(1)};
    ((equation.means = on_vectors(Subroutine<V>(linear_solver), unknowns, equation.x)), ...);

    equation.x = Newton<V>(equation, criteria).solution();
    if (!equation.means) equation.means = equation.jacobian();
    equation.p = p;
    return bundle(guess.builder, unknowns.parts(equation.solved(Problem::root, equation.x, equation.x)));
  }

 private:
  template <Handle V>
  static constexpr V on_vectors(const Subroutine<V>& solver, const Unknowns<V>& unknowns, V x) {
    const V parameters = Subroutine<V>::begin({x, flag(x, false), x});
    Values arguments = unknowns.parts(parameters.input(0));
    arguments.push(parameters.input(1));
    arguments.append(unknowns.parts(parameters.input(2)));
    return Subroutine<V>::end(parameters, {unknowns.like(solver(arguments, {}), v_layout)}).definition();
  }
};

template <int k>
struct NoFunction {};

template <class Residual, class Solve, class SolveLinear>
struct RootFunctions {
  [[no_unique_address]] Residual residual;
  [[no_unique_address]] Solve solve;
  [[no_unique_address]] SolveLinear solve_linear;
};

template <int k, class... Fn>
constexpr auto function_in(const std::tuple<Fn...>& setting) {
  if constexpr (sizeof...(Fn) == 0) return NoFunction<k>{};
  else return traceable(std::get<0>(setting));
}

struct FindingRoot {
  template <class Default, class... A>
  using Result = Default;

  template <class Residual, class Solve, class SolveLinear, class X, class... P>
  static constexpr auto trace(const RootFunctions<Residual, Solve, SolveLinear>& fns, const X& guess,
                              const auto& tolerance, const auto& steps, const P&... params) {
    auto* trace = trace_of(guess);
    const auto residual = trace_subroutine(trace, fns.residual, std::tuple<X>(guess), params...);
    using F = typename decltype(residual)::Returns;
    if constexpr (is_square_system<X, F>()) {
      const auto solve = [&]<std::uint64_t v_layout>(const auto&... linear_solver) {
        using Recipe = Rooting<FlatForm<X>::type, FlatForm<X>::tensors, FlatForm<F>::tensors, v_layout>;
        return unbundle<X>(record_traced<Recipe, form::Bundle>(bundle_of(trace, start(fns.solve, guess, params...)),
                                                               bundle_of(trace, tolerance), bundle_of(trace, steps),
                                                               residual.definition, linear_solver...));
      };
      if constexpr (std::same_as<SolveLinear, NoFunction<1>>) {
        return solve.template operator()<0>();
      } else {
        const auto linear = trace_subroutine(trace, fns.solve_linear, std::tuple{guess, false, guess}, params...);
        using Solved = typename decltype(linear)::Returns;
        static_assert(is_square_system<X, Solved>());
        return solve.template operator()<FlatForm<Solved>::tensors>(linear.definition);
      }
    } else {
      return guess;
    }
  }

 private:
  // What the user's solver has found is where Newton's method starts, and so gets checked.
  template <class Solve, class X>
  static constexpr auto start(const Solve& solve, const X& guess, const auto&... params) {
    if constexpr (std::same_as<Solve, NoFunction<0>>) return guess;
    else return pullback::unflatten(pullback::flatten(solve(guess, params...)), guess);
  }
};

}  // namespace detail

// The x near `guess`, and shaped like it, at which `residual(x, params...)` is zero. It has derivatives in the
// parameters and in what `residual` captures. The settings are `Tolerance`, `MaxSteps`, `Solver` and `LinearSolver`.
template <class Residual, detail::Operands X, class... A>
  requires((detail::Operands<A> || detail::Setting<A, Tolerance, MaxSteps, Solver, LinearSolver>) && ...)
constexpr auto root(const Residual& residual, const X& guess, const A&... params_and_settings) {
  using namespace detail;
  auto solve = function_in<0>(setting<Solver>(params_and_settings...));
  auto solve_linear = function_in<1>(setting<LinearSolver>(params_and_settings...));
  using Functions = RootFunctions<Residual, decltype(solve), decltype(solve_linear)>;
  const auto tolerance = setting<Tolerance>(params_and_settings...);
  const auto steps = setting<MaxSteps>(params_and_settings...);
  const Transform<FindingRoot, Functions> find({residual, solve, solve_linear});
  if constexpr (!can_be_unknown<X>()) return guess;
  else return call_without_settings(find, std::tie(guess, tolerance, steps), params_and_settings...);
}

}  // namespace pullback
