// Reverse mode: `grad`, `value_and_grad` and `vjp`.
#pragma once

#include "pullback/transforms/transform.hpp"

namespace pullback {

// What `pb::with_aux` returns.
template <class Loss, class Extras>
struct WithAux {
  Loss value;
  Extras extras;
};

// A function's result, of which only the loss is differentiated. `value_and_grad` then gives the extras after the
// value.
template <detail::Operand Loss, detail::Operands Extras>
constexpr WithAux<Loss, Extras> with_aux(const Loss& loss, const Extras& extras) {
  return {loss, extras};
}

namespace detail {

template <class Loss, class Extras>
struct Structure<WithAux<Loss, Extras>> {
  static constexpr int size = 2;
  template <int k>
  static constexpr auto& get(auto& x) {
    if constexpr (k == 0) return x.value;
    else return x.extras;
  }
  template <class... Part>
  using Owned = decltype(pullback::with_aux(std::declval<Part>()...));
  static constexpr auto traced(const auto& loss, const auto& extras) { return pullback::with_aux(loss, extras); }
};

template <class R>
inline constexpr bool has_aux = false;
template <class Loss, class Extras>
inline constexpr bool has_aux<WithAux<Loss, Extras>> = true;

// Closes a derivative with the bundle of the function's results, then the cotangents of its variables. With
// `masked`, a zero seed means "ignored", and so beats an infinite slope.
template <bool masked = false>
struct Pulling {
  static constexpr const char* name = "vjp";
  template <Handle V>
  static constexpr Value close(V variables, V results, V cotangents) {
    Values outputs = results.inputs();
    Reverse reverse(variables.builder, variables.inputs());
    for (int k = 0; k < outputs.size(); ++k)
      if (const V seed = seed_for(V(outputs[k]), cotangents.input(k), k))
        reverse.accumulate(outputs[k], masked ? conj(seed).with_mask(true) : conj(seed));
    reverse.run();
    for (const V x : variables.inputs()) outputs.push(conj(V(reverse.gradient(x))));
    return bundle(variables.builder, outputs);
  }
  // For one number. Any extras beside it come last.
  template <Handle V>
  static constexpr Value close(V variables, V result) {
    const V value = reshape(result.input(0), {});
    Values all =
        V(close(variables, V(bundle(result.builder, {value})), V(bundle(result.builder, {constant(value, 1)}))))
            .inputs();
    all.append(result.inputs().from(1));
    return bundle(result.builder, all);
  }
};

template <class R>
constexpr bool is_real_scalar() {
  if constexpr (has_aux<R>) return is_real_scalar<PartOf<R, 0>>();
  else if constexpr (Operand<R>) return SingleForm<FormOf<R>> && !is_complex(FormOf<R>::type);
  else return false;
}

template <class Choice, bool with_value>
struct Gradient;
template <int... Which, bool with_value>
struct Gradient<Chosen<Which...>, with_value> {
  static constexpr bool is_derivative = true;
  using Choice = Chosen<Which...>;

  template <class Default, class... A>
  static constexpr auto* result() {
    if constexpr (!with_value || !Choice::template exist_among<A...>)
      return static_cast<typename Choice::template Owned<A...>*>(nullptr);
    else if constexpr (std::tuple_size_v<Default> == 1 + sizeof...(Which))
      return static_cast<std::tuple<PartOf<Default, 0>, OwnedOf<Nth<Which, A...>>...>*>(nullptr);
    else return static_cast<std::tuple<PartOf<Default, 0>, PartOf<Default, 1>, OwnedOf<Nth<Which, A...>>...>*>(nullptr);
  }
  template <class Default, class... A>
  using Result = std::remove_pointer_t<decltype(result<Default, A...>())>;

  template <class F, class... A>
  static constexpr auto trace(const F& f, const A&... arguments) {
    if constexpr (Choice::template accepts<F, sizeof...(A), A...>()) {
      const auto opened = Choice::template open_variables<F>(arguments...);
      const auto value = Choice::call(f, opened, UpTo<sizeof...(A)>{}, arguments...);
      using R = std::remove_const_t<decltype(value)>;
      if constexpr (demand<is_real_scalar<R>(), Mistake::array_result, F>()) {
        const auto all = close<Pulling<>>(opened, bundle_results<F>(opened.trace_, value));
        auto gradient =
            Choice::template on_layouts<false>(unbundle<typename Choice::template Pack<A...>, 1>(all), arguments...);
        if constexpr (with_value) {
          const auto number = unbundle<Expr<form::Scalar<FormOf<LeafOf<R, 0>>::type>, unnamed>>(all);
          const auto result = [&](const auto&... one) {
            if constexpr (!has_aux<R>) return std::tuple{number, one...};
            else
              return std::tuple{
                  number, unbundle<PartOf<R, 1>, 1 + leaf_count<typename Choice::template Pack<A...>>()>(all), one...};
          };
          if constexpr (sizeof...(Which) == 1) return result(gradient);
          else return std::apply(result, gradient);
        } else {
          return gradient;
        }
      } else {
        return stand_in(arguments...);
      }
    } else {
      return stand_in(arguments...);
    }
  }

  template <class... A>
  static constexpr auto stand_in(const A&... arguments) {
    if constexpr (with_value && Choice::template exist_among<A...>) return std::tuple{0.0, nth<Which>(arguments...)...};
    else return Choice::stand_in(arguments...);
  }
};

template <class Choice>
struct VectorJacobian {
  static constexpr bool is_derivative = true;
  template <class Default, class... A>
  using Result = std::tuple<std::tuple_element_t<0, Default>, typename Choice::template Owned<A...>>;

  template <class F, class... A>
  static constexpr auto trace(const F& f, const A&... arguments) {
    constexpr int count = int(sizeof...(A)) - 1;
    if constexpr (Choice::template accepts<F, count, A...>()) {
      const auto opened = Choice::template open_variables<F>(arguments...);
      const auto value = Choice::call(f, opened, UpTo<count>{}, arguments...);
      using R = std::remove_const_t<decltype(value)>;
      static_assert(leaf_count<R>() == leaf_count<Nth<count, A...>>(),
                    "pullback: the last argument of vjp is a cotangent shaped like the function's result; pass a tuple "
                    "for a tuple.");
      const auto cotangent = on_layout_of<true>(value, nth<count>(arguments...));
      const auto all =
          close<Pulling<>>(opened, bundle_results<F>(opened.trace_, value), bundle_of(opened.trace_, cotangent));
      const auto pulled = unbundle<typename Choice::template Pack<A...>, leaf_count<R>()>(all);
      return std::tuple{unbundle<R>(all), Choice::template on_layouts<false>(pulled, arguments...)};
    } else {
      return std::tuple{0.0, Choice::stand_in(arguments...)};
    }
  }
};

}  // namespace detail

// The gradient of a real scalar function in the arguments Which, by default the first. Several give a tuple.
template <int... Which, class F>
constexpr auto grad(const F& f) {
  return detail::Transform<detail::Gradient<detail::Choose<Which...>, false>, F>(f);
}

// The flat tuple of the value and each gradient.
template <int... Which, class F>
constexpr auto value_and_grad(const F& f) {
  return detail::Transform<detail::Gradient<detail::Choose<Which...>, true>, F>(f);
}

// Takes f's arguments and a cotangent of its result. Gives the result, and the cotangent of the arguments Which.
template <int... Which, class F>
constexpr auto vjp(const F& f) {
  return detail::Transform<detail::VectorJacobian<detail::Choose<Which...>>, F>(f);
}

}  // namespace pullback
