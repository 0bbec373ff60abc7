// `custom` and `opaque`: ops of the user's own.
#pragma once

#include "pullback/control/custom_rule.hpp"
#include "pullback/control/opaque.hpp"

namespace pullback {
namespace detail {

template <class ValueFn, class RuleFn>
struct ValueAndRule {
  [[no_unique_address]] ValueFn value;
  [[no_unique_address]] RuleFn rule;
};

struct ApplyingCustom {
  template <class Default, class... A>
  using Result = Default;

  template <class Fns, class... X>
  static constexpr auto trace(const Fns& fns, const X&... x) {
    return trace_all(fns, UpTo<sizeof...(X)>{}, x...);
  }

 private:
  template <class Fns, int... k, class... X>
  static constexpr auto trace_all(const Fns& fns, std::integer_sequence<int, k...> /*operands*/, const X&... x) {
    using All = std::tuple<X...>;
    const auto operands = bundle_of(trace_of(x...), x...);
    const auto stopped = record_traced<Stopping, form::Bundle>(operands);
    const auto value = fns.value(unbundle<X, leaf_count<All, k>()>(stopped)...);
    using Y = std::remove_const_t<decltype(value)>;
    constexpr int count = leaf_count<Y>();

    const auto opened = open<Customizing, Fns>(bundle_of(operands.trace_, value), operands);
    const auto inside = bound(opened);
    constexpr bool callable = std::is_invocable_v<decltype((fns.rule)), decltype(unbundle<Y>(inside)),
                                                  decltype(unbundle<Y>(inside)), decltype(unbundle<X>(inside))...>;
    static_assert(callable, "pullback: a rule takes the cotangent, the output and then each input; write (g, y, x).");
    if constexpr (callable) {
      const auto pulled = fns.rule(unbundle<Y>(inside), unbundle<Y, count>(inside),
                                   unbundle<X, 2 * count + leaf_count<All, k>()>(inside)...);
      constexpr bool complete = leaf_count<std::remove_const_t<decltype(pulled)>>() == leaf_count<All>();
      static_assert(complete, "pullback: a rule returns one cotangent for each input; write std::tuple{a, b} for two.");
      if constexpr (complete) return unbundle<Y>(close<Customizing>(opened, bundle_of(operands.trace_, pulled)));
      else return value;
    } else {
      return value;
    }
  }
};

template <class ValueFn, class RuleFn>
using Custom = Transform<ApplyingCustom, ValueAndRule<ValueFn, RuleFn>>;

// The transpose of an opaque rule, found by calling it on each unit cotangent. It gives forward mode.
template <class Rule>
struct Transposed {
  Rule rule;

  template <class Tangents, class Y, class... X>
  Y operator()(Tangents tangents, const Y& y, const X&... x) const {
    List<double> along;
    for_each_real(tangents, [&](auto t) { along.push(double(t)); });
    Y unit = y;
    Y pushed = y;
    int k = 0;
    for_each_real(pushed, [&]<class T>(T& slope) {
      int i = 0;
      for_each_real(unit, [&]<class U>(U& g) { g = U(i++ == k); });
      auto row = Bridge<Rule, Y, Y, X...>::invoke(rule, unit, y, x...);
      double sum = 0;
      i = 0;
      for_each_real(row, [&](auto r) {
        if (i < along.size() && along[i] != 0) sum += double(r) * along[i];
        ++i;
      });
      if (i != along.size())
        fail<ShapeError>("opaque", "the rule gave %d numbers, where it gave %d before", i, along.size());
      slope = T(sum), ++k;
    });
    return pushed;
  }
};

// A rule is linear in its cotangent, so an opaque one is itself an op with a known rule in that.
template <class Rule>
struct OpaqueRule {
  Opaque<Rule> rule;

  template <class G, class Y, class... X>
  auto operator()(const G& cotangent, const Y& y, const X&... x) const {
    const auto value = [&](const auto& g) { return rule(g, y, x...); };
    const auto transpose = [&](const auto& t, const auto& /*pulled*/, const auto& /*g*/) {
      return Opaque<Transposed<Rule>>({rule.function()})(t, y, x...);
    };
    return ApplyingCustom::trace(ValueAndRule<decltype(value), decltype(transpose)>{value, transpose}, cotangent);
  }
};

// A function whose parameters have types of their own cannot be traced.
template <class Fn>
constexpr auto traceable(const Fn& fn) {
  if constexpr (std::is_function_v<std::remove_pointer_t<Fn>> || requires { &Fn::operator(); })
    return Opaque<std::decay_t<Fn>>(fn);
  else return fn;
}
template <class Fn>
constexpr auto as_rule(const Fn& fn) {
  return fn;
}
template <class Fn>
constexpr auto as_rule(const Opaque<Fn>& fn) {
  return OpaqueRule<Fn>{fn};
}

}  // namespace detail

// An op with the value `value_fn(inputs...)`. `rule_fn(cotangent, output, inputs...)` gives one cotangent for each
// input, as a tuple if there are several. Either is traced if its parameters are `auto`, and opaque otherwise.
template <class ValueFn, class RuleFn>
constexpr auto custom(const ValueFn& value_fn, const RuleFn& rule_fn) {
  using namespace detail;
  const auto value = traceable(value_fn);
  const auto rule = as_rule(traceable(rule_fn));
  return Custom<std::remove_const_t<decltype(value)>, std::remove_const_t<decltype(rule)>>({value, rule});
}

// `fn` as a step that runs it on plain values: numbers, Eigen's matrices and tensors. It has no derivative.
template <class Fn>
constexpr auto opaque(const Fn& fn) {
  return detail::Opaque<std::decay_t<Fn>>(fn);
}

// An op whose value and rule are both ordinary run-time code.
template <class ValueFn, class RuleFn>
constexpr auto opaque(const ValueFn& value_fn, const RuleFn& rule_fn) {
  return custom(opaque(value_fn), opaque(rule_fn));
}

}  // namespace pullback
