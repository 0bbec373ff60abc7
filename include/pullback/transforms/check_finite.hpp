// `check_finite`: a pass that follows each step that runs with a check of its result.
#pragma once

#include "pullback/transforms/transform.hpp"

namespace pullback {
namespace detail {

template <class X>
constexpr auto element_at(const X& x, [[maybe_unused]] Index position) {
  if constexpr (is_view<X>) {
    Index offset = 0;
    for (int axis = X::rank - 1; axis >= 0; position /= x.extent[axis--])
      offset += position % x.extent[axis] * x.stride[axis];
    return x.data[offset];
  } else {
    return x;
  }
}

// 0 if finite, 1 for an infinity and 2 for a NaN.
template <class T>
constexpr int severity_of(T x) {
  if constexpr (Complex<T>) return std::max(severity_of(x.real()), severity_of(x.imag()));
  else if constexpr (Real<T>) return math::is_nan(x) ? 2 : math::is_finite(x) ? 0 : 1;
  else return 0;
}

// Input 0 is the check before it, which keeps them in order. Then come a step's result, and the inputs of that step.
// A step is blamed only for a result that is worse than what it was given.
struct FiniteCheck : CheckOp<trait::pinned | trait::serial> {
  static constexpr const char* name = "check_finite";
  enum Flag : std::uint8_t { derived = 1, by_element = 2, given = 4 };

  template <class Y>
  static constexpr void run(auto& context, Index& done, Index /*before*/, const Y& y, const auto&... x) {
    done = 0;
    const std::int64_t flags = context.attribute;
    int worst_input = (flags & given) != 0 ? 1 : -1;
    for (Index k = 0, size = as_view(y).size(); k < size; ++k) {
      const int severity = severity_of(element_at(y, k));
      if (severity == 0) continue;
      if ((flags & by_element) != 0) worst_input = std::max({0, severity_of(element_at(x, k))...});
      else if (worst_input < 0) worst_input = std::max({0, worst_of(x)...});
      if (severity > worst_input) report(context.label, flags, severity, as_view(y), k, x...);
    }
  }

 private:
  static constexpr int worst_of(const auto& x) {
    int worst = 0;
    for (Index k = 0, size = as_view(x).size(); k < size; ++k) worst = std::max(worst, severity_of(element_at(x, k)));
    return worst;
  }

  template <class T, int Rank>
  static void report(const char* label, std::int64_t flags, int severity, const View<T, Rank>& y, Index position,
                     const auto&... x) {
    char details[300] = "";
    const auto put = [&](const char* format, const char* lead, auto number) {
      const std::size_t used = std::strlen(details);
      std::snprintf(details + used, sizeof details - used, format, lead, number);
    };
    for (Index axis = 0, stride = y.size(); axis < Rank; ++axis) {
      stride /= y.extent[axis];
      put(axis + 1 == Rank ? "%s%td)" : "%s%td", axis == 0 ? " at (" : ", ", position / stride % y.extent[axis]);
    }
    [[maybe_unused]] int count = 0;
    if ((flags & by_element) != 0)
      (put("%s%g", count++ == 0 ? " from " : " and ", double(std::real(element_at(x, position)))), ...);
    fail<NumericError>(label, "%s %s%s",
                       (flags & given) != 0     ? "it holds"
                       : (flags & derived) != 0 ? "its derivative makes"
                                                : "its value is",
                       severity == 2 ? "a NaN" : "an infinity", details);
  }
};

struct CheckingFinite {
  static constexpr const char* name = "check_finite";

  template <class Default, class... A>
  using Result = Default;

  template <class F, class... A>
  static constexpr auto trace(const F& f, const A&... arguments) {
    const auto opened = detail::open<CheckingFinite, F>(bundle_of(trace_of(arguments...), arguments...));
    const auto result = [&]<int... k>(std::integer_sequence<int, k...>) {
      return Evaluation::trace(f, unbundle<A, leaf_count<std::tuple<A...>, k>()>(bound(opened))...);
    }(UpTo<sizeof...(A)>{});
    return unbundle<std::remove_const_t<decltype(result)>>(
        detail::close<CheckingFinite>(opened, bundle_of(opened.trace_, result)));
  }

  static constexpr Value open(Value arguments) { return arguments.builder->watched = true, arguments; }

  template <Handle V>
  static constexpr Value close(V arguments, V results) {
    Builder& builder = *results.builder;
    builder.outputs = results.id;
    const List<Placement> places = eliminate_dead_code(builder);
    const int home = builder.scope;
    Values last(places.size());  // the latest check in each scope
    const auto check = [&](int scope, const char* label, Values inputs, int flags) {
      builder.scope = scope, builder.label = label;
      inputs[0] = last[scope] ? last[scope] : integer(&builder, 0);
      last[scope] = add_step<FiniteCheck>(V(inputs[0]).builder, Type::i64, inputs, {}, flags);
    };
    for (const V x : arguments.inputs())
      if (is_differentiable(x.type())) check(home, "argument", {{}, x}, FiniteCheck::given);
    for (int id = arguments.id + 1; id < places.size() && !builder.full(); ++id) {
      const V y = builder[id];
      const V maker = y.template is<detail::Result>() ? y.input(0) : y;
      if (!places[id].live || !is_differentiable(y.type()) ||
          maker.has(kind::given | kind::constant | kind::view | kind::element_list))
        continue;
      Values inputs{{}, y};
      inputs.append(maker.inputs());
      check(y.step().scope, y.step().label, inputs,
            (y.step().derived ? FiniteCheck::derived : 0) | (y.has(kind::elementwise) ? FiniteCheck::by_element : 0));
    }
    builder.scope = home;
    return results;
  }
};

// Keeps the result types of a transform, such as a gradient's.
template <class F>
struct CheckingFiniteIn : CheckingFinite {};
template <class Rule, class F>
struct CheckingFiniteIn<Transform<Rule, F>> : CheckingFinite {
  template <class Default, class... A>
  using Result = typename Rule::template Result<Default, A...>;
};

}  // namespace detail

// f, which throws pb::NumericError at the first step that makes a NaN or an infinity. Apply it last, as in
// `pb::check_finite(pb::grad(loss))`, so that it sees the derivative's steps too.
template <class F>
constexpr auto check_finite(const F& f) {
  return detail::Transform<detail::CheckingFiniteIn<F>, F>(f);
}

}  // namespace pullback
