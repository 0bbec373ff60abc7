// `ode`: a loop of adaptive steps. Its derivatives are those of that loop, with the step sizes held fixed.
//
// Steps that suit the solution need not suit its derivatives: at a steady state, any step is exact. So under a
// derivative, a *probe* goes along. It is the sensitivity in one arbitrary direction of y0 and the parameters, and its
// error limits the steps too.
#pragma once

#include "pullback/control/solvers/runge_kutta.hpp"
#include "pullback/control/solvers/settings.hpp"
#include "pullback/control/solvers/subroutine.hpp"

namespace pullback {
namespace detail {

// Its result is their number.
struct OrderedTimes : CheckOp<> {
  static constexpr const char* name = "ordered_times";
  template <class T>
  static constexpr void run(auto& context, Index& y, View<T, 1> times) {
    y = times.size();
    if (y == 0) fail<ShapeError>(context.label, "there are no times; the first must be that of y0");
    for (Index i = 0; i < y; ++i) {
      const auto time = double(times(i));
      const auto before = double(times(i > 0 ? i - 1 : 0));
      if (!math::is_finite(time - before)) fail<NumericError>(context.label, "time %td is %g", i, time);
      if (time < before)
        fail<NumericError>(context.label, "the times are out of order: time %td is %g, after %g", i, time, before);
    }
  }
};

// Accepts or rejects a step, and proposes the next one's size. Errors are in units of the tolerance. A step that is
// `last` was cut short, to end at a requested time.
template <int order>
struct StepControl : CheckOp<trait::multiple> {
  static constexpr const char* name = "step_control";

  // x^(-1 / order) to within 7%, since a double's bits are nearly its logarithm. The next step waits for this.
  static constexpr double inverse_root(double x) {
    constexpr auto one = std::bit_cast<std::int64_t>(1.0);
    return std::bit_cast<double>(one - (std::bit_cast<std::int64_t>(x) - one) / order);
  }

  template <Real T>
  static constexpr void run(auto& context, bool& accepted, T& next, Index attempt, Index most, T t, T h, T proposed,
                            bool last, T error, T probe_error, T probe_size) {
    const T shortest = 4 * std::numeric_limits<T>::epsilon() * math::abs(t);
    // A probe that overflows, as in chaos, or that jumps must not stop the solution.
    const bool heeded = probe_size < (Type(context.attribute) == Type::f32 ? 1e25 : 1e250) && h > 1e3 * shortest;
    if (heeded && probe_error > error) error = probe_error;
    accepted = error <= 1;
    const T factor = error < 1e-5 ? 6 : error < 1e4 ? 0.87 * inverse_root(error) : 0.1;
    next = h * (factor < 6 ? factor : 6);
    if (accepted && last) {
      if (next < proposed) next = proposed;
    } else if (next <= shortest) {
      fail<NumericError>(context.label, "the solution %s at t = %g",
                         math::is_finite(error) ? "needs steps that rounding loses" : "or its slope is not finite", t);
    } else if (attempt + 1 >= most) {
      fail<LimitError>(context.label,
                       "%td steps have only reached t = %g; pass pb::Stiff{} if the problem is stiff, or a larger "
                       "pb::MaxSteps",
                       most, t);
    }
  }
};

// Numbers in [0.5, 1.5) with no simple relation, so that sensitivities do not cancel. The attribute is a seed.
struct ProbeWeights : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "probe_weights";
  static constexpr double at(std::int64_t seed, Index i) {
    std::uint64_t bits = (std::uint64_t(seed + 1) << 32 | std::uint64_t(i)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
    return 0.5 + double(bits >> 40) / (1 << 24);
  }
  template <Real T>
  static constexpr void run(auto& context, View<T, 1> y) {
    for (Index i = 0; i < y.size(); ++i) y(i) = T(at(context.attribute, i));
  }
  // The probe's part for x.
  template <Handle V>
  static constexpr V direction(V x, int seed) {
    x = stop_gradient(x);
    const V weights =
        x.rank() == 0
            ? constant(x, at(seed, 0))
            : reshape_unchecked(V(add_step<ProbeWeights>(x.builder, x.type(), {}, {size_of(x)}, seed)), x.shape());
    return weights * V(map<Max>(V(map<Abs>(x)), V(constant(x, 1))));
  }
};

// What a derivative that is under way may reach. A loop's state and a subroutine's parameters may become active later.
template <Handle V>
constexpr Activity possibly_active(V any) {
  Values sources;
  bool derives = false;
  for (int id = 1; id < any.builder->size; ++id) {
    const V x{any.builder, id};
    const bool varies = x.template is<Variable>() || x.template is<Placeholder>();
    if ((varies || x.template is<Carry>()) && any.builder->visible(id)) sources.push(x), derives = derives || varies;
  }
  if (!derives) sources = {};
  return {any.builder, sources};
}

template <class Method, Handle V>
class Integrator {
 public:
  // `layout` says which of f's results are tensors.
  constexpr Integrator(const Subroutine<V>& f, std::uint64_t layout, const Unknowns<V>& unknowns,
                       const Criteria<V>& criteria, const Values& budget)
      : f_(f), layout_(layout), unknowns_(unknowns), criteria_(criteria), budget_(budget), p_(f.captures()) {}

  // A matrix with a row for each time.
  constexpr V solution(V times) {
    Builder* builder = times.builder;
    const V size = unknowns_.size();
    // A size that is no constant keeps the method's own vectors whole, where unrolling them makes a program too long.
    const V hidden =
        builder->compact || unrolled_size({size}) > 6 ? add_step<After>(builder, Type::i64, {size, size}) : size;
    const V y0 = reshape_unchecked(unknowns_.vector(), {hidden});
    const V zero = constant(builder, Type::f64, 0);
    const V probe = start_probe(y0, times) ? ProbeWeights::direction(y0, p_.size()) : zero;
    const V count = add_step<OrderedTimes>(builder, Type::i64, {times});
    const V rows = add_item(y0, zeros(y0, {count, hidden}), integer(builder, 0));
    const Values first{rows, y0, probe, zero, zero, integer(builder, 1), integer(builder, 0), greater(count, 1)};
    const auto body = [&](const Values& state, V /*i*/) { return attempt(state, times, count); };
    const V all = iterate<true>(V(integer(builder, PTRDIFF_MAX)), first, body, budget_, 1)[rows_so_far];
    return reshape_unchecked(all, {times.extent(0), size});
  }

 private:
  // The parts of the loop's state. Its last says whether to go on.
  enum Part : std::uint8_t { rows_so_far, current, current_probe, proposal, fraction_done, next_time, attempts };

  // Makes variables of the parameters that may need a derivative. Tells whether anything does.
  constexpr bool start_probe(V y0, V times) {
    const Activity active = possibly_active(y0);
    probed_ = active[y0.id] || active[times.id];
    for (int k = 0; k < p_.size(); ++k) {
      probed_ = probed_ || active[p_[k].id];
      if (!active[p_[k].id] || is_complex(p_[k].type())) continue;
      directions_.push(ProbeWeights::direction(V(p_[k]), k));
      variables_.push(p_[k] = whole_variable(V(p_[k])));
    }
    return probed_;
  }

  constexpr V slope(V t, V y) const {
    Values arguments{converted(t, y.type())};
    arguments.append(unknowns_.parts(reshape_unchecked(y, {unknowns_.size()})));
    return reshape_unchecked(unknowns_.like(f_(arguments, p_), layout_), y.shape());
  }

  // In units of the tolerance.
  constexpr V size_of_error(V error, V before, V after) const {
    const V size = map<Max>(V(map<Abs>(V(stop_gradient(before)))), V(map<Abs>(V(stop_gradient(after)))));
    const V floor = criteria_.absolute + (error.type() == Type::f32 ? 1e-37 : 1e-307);
    const V allowed = size * V(converted(criteria_.relative, error.type())) + V(converted(floor, error.type()));
    // An infinite state would allow any error.
    return largest_of(V(V(map<Abs>(V(stop_gradient(error)))) / allowed + size * 0));
  }

  // Steps are fractions of the interval between two times, so that each takes its share of a derivative in those.
  constexpr Values attempt(const Values& state, V times, V count) const {
    const V i = state[next_time];
    const V start = converted(V(item(times, i - 1)), Type::f64);
    const V span = V(converted(V(item(times, i)), Type::f64)) - start;
    const V done = state[fraction_done];
    const V length = stop_gradient(span);
    const V proposed = where(V(greater(V(state[proposal]), 0)), state[proposal], length * 1e-4);
    const V last = greater_equal(V(proposed * 1.01), V(1 - done) * length);
    const V fraction = where(last, 1 - done, proposed / length);
    const V t = start + span * done;
    const V h = span * fraction;

    const V y = probed_ ? variable(V(state[current])) : state[current];
    const bool unrolled = Method::gamma == 0 && is_small(y) && f_.length() + 10 * unrolled_size(y.shape()) <= 100;
    const auto f = [&](V time, V point) { return slope(time, point); };
    const RungeKuttaStep<Method, V, decltype(f)> step(f, t, h, y, unrolled);
    const V next = step.state();
    const V error = step.error();
    Values inputs{state[attempts], criteria_.most_steps, t, h, proposed, last, size_of_error(error, y, next)};

    V probe = state[current_probe];
    if (probed_) {
      Values variables = variables_;
      Values tangents = directions_;
      variables.push(y), tangents.push(probe);
      const Forward forward(y.builder, variables, tangents, {next, error});
      probe = stop_gradient(V(forward.tangent_or_zeros(next))).with_mask(false);
      inputs.append({size_of_error(forward.tangent_or_zeros(error), state[current_probe], probe),
                     largest_of(V(map<Abs>(probe)))});
      // After an infinite slope, as of a root at 0, it starts again.
      probe = where(V(map<IsNan>(probe)), 0, probe);
    } else {
      inputs.append({probe, probe});
    }
    const V verdict =
        add_step<StepControl<Method::error_order>>(y.builder, Type::none, inputs, {}, std::int64_t(y.type()));
    const V accepted = add_result(verdict, 0, Type::boolean);
    const V size = add_result(verdict, 1, Type::f64);
    const V arrived = map<And>(accepted, last);
    const V following = where(arrived, i + 1, i);
    return {add_item(V(where(arrived, next, 0)), state[rows_so_far], i),
            where(accepted, next, state[current]),
            where(accepted, probe, state[current_probe]),
            size,
            where(arrived, 0, where(accepted, done + fraction, done)),
            following,
            where(arrived, 0, V(state[attempts]) + 1),
            less(following, count)};
  }

  Subroutine<V> f_;
  std::uint64_t layout_;
  Unknowns<V> unknowns_;
  Criteria<V> criteria_;
  Values budget_;
  Values p_;  // what f captures
  Values variables_;
  Values directions_;
  bool probed_ = false;
};

// The bit sets say which leaves of the state and of its slope are tensors.
template <class Method, class Form, std::uint64_t y_layout, std::uint64_t f_layout>
struct Integrating {
  static constexpr const char* name = "ode";
  template <Handle V>
  static constexpr Value lower(V y0, V times, V tolerance, V steps, V budget, V slope) {
    constexpr bool single = Form::type == Type::f32;
    const Subroutine<V> f(slope);
    Unknowns<V> unknowns{{y0.inputs(), y_layout}, Form::type};
    unknowns.learn_size(f.results());
    const Criteria<V> criteria(tolerance, steps, {single ? 1e-5 : 1e-8, single ? 1e-7 : 1e-10, 1'000'000});
    return from_matrix<Form>(Integrator<Method, V>(f, f_layout, unknowns, criteria, budget.inputs()).solution(times));
  }
};

template <class Method>
struct SolvingOde {
  template <class Default, class... A>
  using Result = Default;

  template <class Y, class Times>
  static constexpr auto trace(const auto& f, const Y& y0, const Times& times, const auto& tolerance, const auto& steps,
                              const auto& budget, const auto&... params) {
    constexpr Type type = FlatForm<Y>::type;
    auto* trace = trace_of(times);
    const auto time = record_traced<FixedNumber<0, type>, form::Scalar<type>>(anchor(trace));
    const auto slope = trace_subroutine(trace, f, std::tuple{time, y0}, params...);
    using F = typename decltype(slope)::Returns;
    if constexpr (is_square_system<Y, F>()) {
      using Form = form::Dense<type, Kind::matrix, FormOf<Times>::extents[0], FlatForm<Y>::size>;
      return record_traced<Integrating<Method, Form, FlatForm<Y>::tensors, FlatForm<F>::tensors>, Form>(
          bundle_of(trace, y0), times, bundle_of(trace, tolerance), bundle_of(trace, steps), bundle_of(trace, budget),
          slope.definition);
    } else {
      return times;
    }
  }
};

}  // namespace detail

// Solves dy/dt = f(t, y, params...) from y0 at `times(0)`, and gives a matrix with a row for each time. It has
// derivatives in y0, the times, the parameters and what f captures. The settings are `Stiff`, `Tolerance`, `MaxSteps`
// and `Budget`.
template <class F, detail::Operands Y, detail::Operand Times, class... A>
  requires((detail::Operands<A> || std::same_as<A, Stiff> || detail::Setting<A, Tolerance, MaxSteps, Budget>) && ...)
constexpr auto ode(const F& f, const Y& y0, const Times& times, const A&... params_and_settings) {
  using namespace detail;
  static_assert(FormOf<Times>::rank == 1 && !is_complex(FormOf<Times>::type),
                "pullback: ode takes a vector of times, of which the first is that of y0.");
  using Method = std::conditional_t<(std::same_as<A, Stiff> || ...), Rodas, DormandPrince>;
  const auto tolerance = setting<Tolerance>(params_and_settings...);
  const auto steps = setting<MaxSteps>(params_and_settings...);
  const auto budget = setting<Budget>(params_and_settings...);
  const Transform<SolvingOde<Method>, F> solve(f);
  if constexpr (!can_be_unknown<Y>()) return times;
  else return call_without_settings(solve, std::tie(y0, times, tolerance, steps, budget), params_and_settings...);
}

}  // namespace pullback
