// `check_gradient` and `check_hessian`. This file flattens arguments and results; comparison.hpp judges.
#pragma once

#include "pullback/call/owned.hpp"
#include "pullback/transforms/comparison.hpp"
#include "pullback/transforms/grad.hpp"

namespace pullback {
namespace detail {

// Makes a result into a cotangent for it: 1 for one number, and otherwise random. Tells whether the result was finite.
constexpr bool randomize(auto& result, std::uint64_t seed) {
  int count = 0;
  bool finite = true;
  for_each_real(result, [&]<class T>(T& y) {
    finite = finite && differences::is_finite(double(y));
    y = T(random_weight(~seed, count++));
  });
  if (count == 1) for_each_real(result, [](auto& y) { y = 1; });
  return finite;
}

// Compares `derived` with the differences of <cotangent, value(arguments)>. `arguments` refers to `chosen`.
template <class Value, class Arguments, class Chosen>
class FunctionComparison final : public Comparison {
 public:
  constexpr FunctionComparison(const Value& value, const Arguments& arguments, Chosen& chosen)
      : value_(value), arguments_(arguments), chosen_(chosen) {
    for_each_real(chosen, [this](auto x) { point.push(double(x)); });
  }

  template <class Argument>
  constexpr void describe(int number, Argument& argument) {
    for_each_leaf(argument, [&]<int k, class T>(Position<k>, T& x) {
      using Form = FormOf<T>;
      if constexpr (is_differentiable(Form::type)) {
        const int first = stretches.empty() ? 0 : stretches.back().first + stretches.back().count;
        const int width = is_complex(Form::type) ? 2 : 1;
        Stretch stretch{number, Composite<Argument> ? k : -1, first, width, width, Form::rank, {}, {}};
        for (int axis = 0; axis < Form::rank; ++axis) {
          if constexpr (requires { Plain<T>::by_element; }) {
            stretch.extent[axis] = Form::extents[axis], stretch.stride[axis] = axis + 1 < Form::rank ? Form::cols : 1;
          } else if constexpr (Scattered<T>) {
            stretch.stride[axis] = 1;
            Plain<T>::for_each(x, [&](auto /*number*/) { ++stretch.extent[axis]; });
          } else if constexpr (!Number<T>) {
            const auto all = Plain<T>::target(x);
            stretch.extent[axis] = all.extent[axis], stretch.stride[axis] = all.stride[axis];
          }
          stretch.count *= int(stretch.extent[axis]);
        }
        stretches.push(stretch);
      }
    });
  }

  constexpr void expect(auto& cotangent, auto& derived) {
    for_each_real(cotangent, [this](auto u) { weights_.push(double(u)); });
    for_each_real(derived, [this](auto g) { gradient.push(double(g)); });
  }

 private:
  constexpr differences::Sample project() {
    auto result = std::apply(value_, arguments_);
    differences::Sample sum{0, 0};
    int count = 0;
    bool usable = true;
    for_each_real(result, [&](auto y) {
      usable = usable && count < weights_.size() && differences::is_finite(double(y));
      if (usable)
        sum.value += weights_[count] * double(y), sum.magnitude += differences::size(weights_[count] * double(y));
      ++count;
    });
    return usable && count == weights_.size() ? sum : differences::Sample{0, differences::infinity};
  }

  constexpr differences::Sample value_at(const double* numbers) override {
    for_each_real(chosen_, [&]<class T>(T& x) { x = T(*numbers++); });
#ifdef __cpp_exceptions
    try {
      return project();
    } catch (const Error&) {  // The step left the function's domain.
      return {0, differences::infinity};
    }
#else
    return project();
#endif
  }

  const Value& value_;
  const Arguments& arguments_;
  Chosen& chosen_;
  List<double> weights_;
};

template <int... Which>
struct Checker {
  // The argument itself, or its copy if it is one of the chosen.
  template <int k>
  static constexpr const auto& substitute(const auto& copies, const auto& argument) {
    if constexpr (((Which == k) || ...)) {
      constexpr std::size_t place = [] {
        std::size_t before = 0;
        bool found = false;
        ((found = found || Which == k, before += found ? 0 : 1), ...);
        return before;
      }();
      return std::get<place>(copies);
    } else {
      return argument;
    }
  }

  template <class Value, class Result, class... A>
  static constexpr GradientReport compare(const CheckOptions& options, const Value& value, Result& cotangent,
                                          auto derived, const A&... arguments) {
    std::tuple<OwnedOf<Nth<Which, A...>>...> copies{owned_as<OwnedOf<Nth<Which, A...>>>(nth<Which>(arguments...))...};
    const auto all = [&]<int... k>(std::integer_sequence<int, k...>) {
      return std::tie(substitute<k>(copies, arguments)...);
    }(UpTo<sizeof...(A)>{});
    FunctionComparison comparison(value, all, copies);
    std::apply([&](auto&... copy) { (comparison.describe(Which, copy), ...); }, copies);
    comparison.expect(cotangent, derived);
    return comparison.run(options, any_leaf<IsSinglePrecision, std::tuple<Result, Nth<Which, A...>...>>());
  }

  template <int order, class F, class... A>
  static constexpr GradientReport check(const CheckOptions& options, const F& f, const A&... arguments) {
    const auto value = pullback::eval(f);
    const auto backward = pullback::vjp<Which...>(f);
    auto cotangent = value(arguments...);
    const bool finite = randomize(cotangent, options.seed);
    auto pulled = backward(arguments..., cotangent);
    GradientReport report = compare(options, value, cotangent, std::get<1>(pulled), arguments...);
    if (report.passed && !finite) report = {.passed = false};
    if constexpr (order == 2) {
      if (!report) return report;
      for_each_real(std::get<0>(pulled), [](auto& weight) { weight = 0; });
      randomize(std::get<1>(pulled), options.seed + 1);
      auto twice = pullback::vjp<Which...>(backward)(arguments..., cotangent, pulled);
      report = compare(options, backward, pulled, std::move(std::get<1>(twice)), arguments..., cotangent);
      report.order = 2;
    }
    return report;
  }
};

// The checker of every argument, from number `next` on, that has a derivative.
template <class Arguments, int next = 0, int... Which>
constexpr auto checker_of_all() {
  if constexpr (next == std::tuple_size_v<Arguments>) {
    static_assert(sizeof...(Which) > 0, "pullback: an integer argument has no derivative; pass a double.");
    return Checker<Which...>{};
  } else if constexpr (any_leaf<IsDifferentiable, PartOf<Arguments, next>>()) {
    return checker_of_all<Arguments, next + 1, Which..., next>();
  } else {
    return checker_of_all<Arguments, next + 1, Which...>();
  }
}

// A check reads its arguments many times, and an expression such as `VectorXd::Random(n)` would differ each time.
template <class A>
constexpr decltype(auto) evaluated_once(const A& x) {
  if constexpr (std::is_base_of_v<Eigen::DenseBase<A>, A>) return x.eval();
  else return x;
}
template <class... A>
constexpr auto evaluated_once(const std::tuple<A...>& x) {
  return std::apply([](const auto&... part) { return std::make_tuple(evaluated_once(part)...); }, x);
}

template <int order, int... Which, class... A>
constexpr GradientReport check_derivatives(const CheckOptions& options, const auto& f, const A&... arguments) {
  if constexpr (sizeof...(Which) > 0)
    return Checker<Which...>::template check<order>(options, f, evaluated_once(arguments)...);
  else return checker_of_all<std::tuple<A...>>().template check<order>(options, f, evaluated_once(arguments)...);
}

}  // namespace detail

// Compares f's derivatives in the arguments Which, by default all that have one, with finite differences of its values.
template <int... Which, detail::Operands... A>
constexpr GradientReport check_gradient(const auto& f, const A&... arguments) {
  return detail::check_derivatives<1, Which...>({}, f, arguments...);
}
template <int... Which, class F, detail::Operands... A>
  requires(!detail::Operands<F>)
constexpr GradientReport check_gradient(const CheckOptions& options, const F& f, const A&... arguments) {
  return detail::check_derivatives<1, Which...>(options, f, arguments...);
}

// The same, and then the second derivatives against finite differences of the first.
template <int... Which, detail::Operands... A>
constexpr GradientReport check_hessian(const auto& f, const A&... arguments) {
  return detail::check_derivatives<2, Which...>({}, f, arguments...);
}
template <int... Which, class F, detail::Operands... A>
  requires(!detail::Operands<F>)
constexpr GradientReport check_hessian(const CheckOptions& options, const F& f, const A&... arguments) {
  return detail::check_derivatives<2, Which...>(options, f, arguments...);
}

}  // namespace pullback
