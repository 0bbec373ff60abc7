// The settings of `root` and `ode`. They come among the parameters, in any order, and are told from them by type.
#pragma once

#include "pullback/control/fold.hpp"

namespace pullback {

// An error counts as small below `absolute + relative * |value|`.
template <detail::Operand Relative, detail::Operand Absolute>
struct Tolerance {
  Relative relative;
  Absolute absolute;
};
template <class Relative, class Absolute>
Tolerance(Relative, Absolute) -> Tolerance<Relative, Absolute>;

// The most iterations of `root`, or the most steps of `ode` from one time to the next.
template <detail::IntegerOperand Count>
struct MaxSteps {
  Count count;
};
template <class Count>
MaxSteps(Count) -> MaxSteps<Count>;

// `fn(guess, params...)` finds the root.
template <class Fn>
struct Solver {
  [[no_unique_address]] Fn fn;
};
template <class Fn>
Solver(Fn) -> Solver<Fn>;

// `fn(b, transposed, x, params...)` solves J v = b, or J^T v = b, with the residual's Jacobian at x.
template <class Fn>
struct LinearSolver {
  [[no_unique_address]] Fn fn;
};
template <class Fn>
LinearSolver(Fn) -> LinearSolver<Fn>;

// Chooses the implicit method of `ode`.
struct Stiff {};

namespace detail {

template <class T, template <class...> class Kind>
inline constexpr bool is_setting = false;
template <template <class...> class Kind, class... T>
inline constexpr bool is_setting<Kind<T...>, Kind> = true;
template <class T, template <class...> class... Kind>
concept Setting = (is_setting<T, Kind> || ...);

// The members of the setting of this kind, as a tuple that is empty if there is none.
template <template <class...> class Kind, class... A>
constexpr auto setting(const A&... all) {
  static_assert((0 + ... + int(Setting<A, Kind>)) <= 1, "pullback: a solver takes each setting once.");
  [[maybe_unused]] const auto members = []<class T>(const T& x) {
    if constexpr (!Setting<T, Kind>) return std::tuple<>{};
    else if constexpr (Setting<T, Tolerance>) return std::tuple{x.relative, x.absolute};
    else if constexpr (Setting<T, MaxSteps>) return std::tuple{x.count};
    else if constexpr (Setting<T, Budget>) return std::tuple{x.bytes};
    else return std::tuple{x.fn};
  };
  return std::tuple_cat(members(all)...);
}

// `fn(first..., the operands among all...)`.
template <class... First, class... A>
constexpr auto call_without_settings(const auto& fn, const std::tuple<First...>& first, const A&... all) {
  [[maybe_unused]] const auto operand = []<class T>(const T& x) {
    if constexpr (Setting<T, Tolerance, MaxSteps, Budget, Solver, LinearSolver> || std::same_as<T, Stiff>)
      return std::tuple<>{};
    else return std::tuple<const T&>(x);
  };
  return std::apply(fn, std::tuple_cat(first, operand(all)...));
}

// Its result is the relative tolerance.
struct ValidTolerance : CheckOp<> {
  static constexpr const char* name = "valid_tolerance";
  template <Real T>
  static constexpr void run(auto& context, T& y, T relative, T absolute) {
    if (!(relative >= 0 && relative < 1 && absolute >= 0 && math::is_finite(absolute) && relative + absolute > 0))
      fail<NumericError>(context.label,
                         "the tolerances are %g and %g; the relative one must lie in [0, 1), the absolute one in "
                         "[0, inf), and one must be positive",
                         relative, absolute);
    y = relative;
  }
};

// The numbers that steer a solver, as doubles and an integer.
template <Handle V>
struct Criteria {
  V relative;
  V absolute;
  V most_steps;

  struct Defaults {
    double relative;
    double absolute;
    Index most_steps;
  };

  // From the bundles of two settings.
  constexpr Criteria(V tolerance, V steps, const Defaults& defaults)
      : relative(constant(steps.builder, Type::f64, defaults.relative)),
        absolute(constant(relative, defaults.absolute)),
        most_steps(steps.step().count > 0 ? converted(V(steps.input(0)), Type::i64)
                                          : integer(steps.builder, defaults.most_steps)) {
    if (tolerance.step().count == 0) return;
    const auto given = [&](int k) { return stop_gradient(V(converted(V(tolerance.input(k)), Type::f64))); };
    absolute = given(1);
    relative = add_step<ValidTolerance>(steps.builder, Type::f64, {given(0), absolute});
  }
};

}  // namespace detail
}  // namespace pullback
