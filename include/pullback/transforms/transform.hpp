// What all transforms share. On plain values a transform runs its program; on expressions it joins their trace.
#pragma once

#include "pullback/call/record.hpp"
#include "pullback/passes/forward.hpp"

namespace pullback::detail {

template <class Function, class... Out>
struct Into {
  Function function;
  Workspace* work;
  Group<Out...> outputs;

  template <class... A>
  PULLBACK_DETAIL_ENTRY_POINT constexpr void operator()(const A&... arguments) const {
    PULLBACK_DETAIL_HOST_ONLY;
    static_assert((Operands<A> && ...) && !AnyTraced<A...>,
                  "pullback: .into takes plain numbers, arrays, tuples and structs adapted with PULLBACK_STRUCT.");
    Group<Out...> targets = outputs;
    evaluate_into(function, *work, targets, arguments...);
  }
  template <class... A>
    requires Intercepted<Function, A...>
  void operator()(const A&... arguments) const {
    Group<Out...> targets = outputs;
    Interception<Function, A...>::into(function, *work, targets, arguments...);
  }
};

// x with every leaf traced.
template <class Trace, class T>
constexpr auto traced(Trace* trace, const T& x) {
  if constexpr (!Composite<T>) return lift(trace, x);
  else if constexpr (!any_leaf<IsPlain, T>()) return x;
  else return unbundle<T>(bundle_of(trace, x));
}

// `Rule::trace(f, expressions...)` is the transformed function. `Rule::Result<Default, A...>` is its result on plain
// arguments, where `Default` follows from the forms alone.
template <class Rule, class F>
class Transform {
 public:
  constexpr Transform() = default;
  constexpr explicit Transform(const F& f) : f_(f) {}

  template <class... A>
  PULLBACK_DETAIL_ENTRY_POINT constexpr auto operator()(const A&... arguments) const {
    PULLBACK_DETAIL_HOST_ONLY;
    if constexpr (Intercepted<Transform, A...>) {
      return Interception<Transform, A...>::call(*this, arguments...);
    } else if constexpr (!(Operands<A> && ...)) {
      static_assert(
          refused<A...>,
          "pullback: an argument is not a number, an array or a tuple of such; adapt a struct with PULLBACK_STRUCT.");
    } else if constexpr (!(any_leaf<IsPlain, A>() || ...) && sizeof...(A) > 0) {
      return Rule::trace(f_, arguments...);
    } else if constexpr (AnyTraced<A...>) {
      return Rule::trace(f_, traced(trace_of(arguments...), arguments)...);
    } else if constexpr (CapturesTraced<Transform, SignatureOf<A...>>) {
      auto* trace = captured_trace<A...>(*this);
      return Rule::trace(f_, traced(trace, arguments)...);
    } else {
      return evaluate<typename Rule::template Result<PlainResult<Transform, A...>, A...>>(*this, arguments...);
    }
  }

  // The same function, which writes its results to `outputs` and keeps its memory in `work`.
  template <class... Out>
  constexpr Into<Transform, Out...> into(Workspace& work, Out&&... outputs) const {
    return {*this, &work, {{{std::forward<Out>(outputs)}...}}};
  }

  constexpr const F& function() const { return f_; }

 private:
  [[no_unique_address]] F f_;
};

template <class Rule, class F>
inline constexpr bool unbundles_once<Transform<Rule, F>> = requires { Rule::is_derivative; };

template <int k, class... A>
using Nth = std::tuple_element_t<std::size_t(k), std::tuple<A...>>;

template <int k, class... A>
constexpr const auto& nth(const A&... x) {
  const Group<const A*...> all{{{&x}...}};
  return *Structure<Group<const A*...>>::template get<k>(all);
}

template <class T>
using IsDifferentiable = std::bool_constant<is_differentiable(FormOf<T>::type)>;
template <class T>
using IsSinglePrecision = std::bool_constant<real_of(FormOf<T>::type) == Type::f32>;

// Opens a derivative: the bundle of its variables.
struct Varying {
  static constexpr const char* name = "variable";
  template <Handle V>
  static constexpr Value open(V values) {
    Values variables = values.inputs();
    for (Value& x : variables) x = variable(V(x));
    return bundle(values.builder, variables);
  }
};

// A cotangent or tangent from the user, checked against the value that it belongs to.
template <Handle V>
constexpr Value seed_for(V like, V seed, int operand) {
  if (!is_differentiable(like.type())) return {};
  seed = converted(seed, like.type());
  return seed.rank() == like.rank() ? conform(seed, like.shape(), operand) : reshape(seed, like.shape());
}

// The arguments that a transform differentiates in.
template <int... Which>
struct Chosen {
  // Their derivatives: one alone, and several as a tuple.
  template <class... A>
  using Pack = std::conditional_t<sizeof...(Which) == 1, Nth<(0 + ... + Which) * int(sizeof...(Which) == 1), A...>,
                                  std::tuple<Nth<Which, A...>...>>;
  template <class... A>
  static constexpr bool exist_among = ((Which >= 0 && Which < int(sizeof...(A))) && ...);
  template <class... A>
  static constexpr auto* owned() {
    if constexpr (exist_among<A...>) return static_cast<OwnedOf<Pack<A...>>*>(nullptr);
    else return static_cast<double*>(nullptr);
  }
  template <class... A>
  using Owned = std::remove_pointer_t<decltype(owned<A...>())>;

  // `derivatives`, a `Pack`, with the sparse patterns of the chosen arguments.
  template <bool seed, class... A>
  static constexpr auto on_layouts(const auto& derivatives, [[maybe_unused]] const A&... arguments) {
    if constexpr (has_layout<Pack<A...>>())
      return on_layout_of<seed>(Pack<A...>{nth<Which>(arguments...)...}, derivatives);
    else return derivatives;
  }

  // Whether f can be differentiated on the first `count` of these arguments. Says why not.
  template <class F, int count, class... A>
  static constexpr bool accepts() {
    constexpr bool exist = ((Which >= 0 && Which < count) && ...);
    if constexpr (demand<exist, Mistake::missing_argument, F>()) {
      // On the very types that f will get, since each other choice would instantiate it once more.
      using Variables = decltype(bound(open_variables<F>(std::declval<const A&>()...)));
      constexpr bool callable = []<int... k>(std::integer_sequence<int, k...>) {
        return std::is_invocable_v<const F&, decltype(argument<k, A...>(std::declval<Variables>(),
                                                                        std::declval<Nth<k, A...>>()))...>;
      }(UpTo<count>{});
      constexpr bool floating = (any_leaf<IsDifferentiable, Nth<Which, A...>>() && ...);
      constexpr bool distinct = ((times_chosen(Which) == 1) && ...);
      return demand<callable, Mistake::argument_count, F>() && demand<floating, Mistake::integer_argument, F>() &&
             demand<distinct, Mistake::repeated_argument, F>();
    }
    return false;
  }

  // Has the type of the derivatives, so that no other error follows a refusal.
  template <class... A>
  static constexpr auto stand_in([[maybe_unused]] const A&... arguments) {
    if constexpr (exist_among<A...>) return Pack<A...>{nth<Which>(arguments...)...};
    else return 0.0;
  }

  template <class F, class Recipe = Varying>
  static constexpr auto open_variables(const auto&... arguments) {
    return open<Recipe, F>(bundle_of(trace_of(arguments...), nth<Which>(arguments...)...));
  }

  // f on the arguments numbered k, with the opened variables in place of the chosen ones.
  template <class F, int... k, class... A>
  static constexpr auto call(const F& f, const auto& opened, std::integer_sequence<int, k...> /*used*/,
                             const A&... arguments) {
    return f(argument<k, A...>(bound(opened), nth<k>(arguments...))...);
  }

 private:
  static constexpr int times_chosen(int k) { return (0 + ... + int(Which == k)); }

  template <int k, class... A>
  static constexpr auto argument(const auto& variables, const Nth<k, A...>& given) {
    if constexpr (times_chosen(k) == 0) {
      return given;
    } else {
      constexpr int first = [] {
        int leaves = 0;
        bool found = false;
        ((found = found || Which == k, leaves += found ? 0 : leaf_count<Nth<Which, A...>>()), ...);
        return leaves;
      }();
      return unbundle<Nth<k, A...>, first>(variables);
    }
  }
};

template <int... Which>
using Choose = std::conditional_t<sizeof...(Which) == 0, Chosen<0>, Chosen<Which...>>;

struct Evaluation {
  template <class Default, class... A>
  using Result = Default;
  template <class F, class... A>
  static constexpr auto trace(const F& f, const A&... arguments) {
    if constexpr (demand<std::is_invocable_v<const F&, A...>, Mistake::argument_count, F>()) return f(arguments...);
    else return 0.0;
  }
};

}  // namespace pullback::detail

namespace pullback {

// f's value, through the same fused code as its derivatives.
template <class F>
constexpr auto eval(const F& f) {
  return detail::Transform<detail::Evaluation, F>(f);
}

}  // namespace pullback
