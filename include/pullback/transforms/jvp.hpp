// Forward mode: `jvp`, and `hvp`, which is the forward derivative of the gradient.
#pragma once

#include "pullback/passes/audit.hpp"
#include "pullback/transforms/grad.hpp"

namespace pullback {
namespace detail {

// Closes a derivative with the bundle of the function's results, then their tangents.
struct Pushing {
  static constexpr const char* name = "jvp";
  template <Handle V>
  static constexpr Value close(V variables, V results, V given) {
    Values tangents = given.inputs();
    for (int k = 0; k < tangents.size(); ++k) tangents[k] = seed_for(variables.input(k), V(tangents[k]), k);
    Values outputs = results.inputs();
    const Forward forward(variables.builder, variables.inputs(), tangents, outputs);
    for (const Value& y : results.inputs()) outputs.push(forward.tangent_or_zeros(y));
    audit_forward(variables, variables.inputs(), results.inputs());
    return bundle(variables.builder, outputs);
  }
};

template <class Choice>
struct JacobianVector {
  static constexpr bool is_derivative = true;
  template <class Default, class... A>
  using Result = Default;

  template <class F, class... A>
  static constexpr auto trace(const F& f, const A&... arguments) {
    constexpr int count = int(sizeof...(A)) - 1;
    if constexpr (Choice::template accepts<F, count, A...>()) {
      static_assert(
          leaf_count<typename Choice::template Pack<A...>>() == leaf_count<Nth<count, A...>>(),
          "pullback: the last argument is a tangent shaped like the chosen arguments; pass a tuple for several.");
      const auto tangent = Choice::template on_layouts<true>(nth<count>(arguments...), arguments...);
      const auto opened = Choice::template open_variables<F>(arguments...);
      const auto value = Choice::call(f, opened, UpTo<count>{}, arguments...);
      using R = std::remove_const_t<decltype(value)>;
      const auto all =
          close<Pushing>(opened, bundle_results<F>(opened.trace_, value), bundle_of(opened.trace_, tangent));
      const auto result = unbundle<R>(all);
      return std::tuple{result, on_layout_of<false>(result, unbundle<R, leaf_count<R>()>(all))};
    } else {
      return std::tuple{0.0, Choice::stand_in(arguments...)};
    }
  }
};

template <class Choice>
struct HessianVector {
  static constexpr bool is_derivative = true;
  template <class Default, class... A>
  using Result = typename Choice::template Owned<A...>;

  template <class F>
  static constexpr auto trace(const F& f, const auto&... arguments) {
    return std::get<1>(JacobianVector<Choice>::trace(Transform<Gradient<Choice, false>, const F&>(f), arguments...));
  }
};

}  // namespace detail

// Takes f's arguments and a tangent of the arguments Which. Gives the result and its tangent.
template <int... Which, class F>
constexpr auto jvp(const F& f) {
  return detail::Transform<detail::JacobianVector<detail::Choose<Which...>>, F>(f);
}

// Takes f's arguments and a direction in the arguments Which. Gives the Hessian times that direction.
template <int... Which, class F>
constexpr auto hvp(const F& f) {
  return detail::Transform<detail::HessianVector<detail::Choose<Which...>>, F>(f);
}

}  // namespace pullback
