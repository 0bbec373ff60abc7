// What the front ends of loops and branches do to a structure, leaf by leaf.
#pragma once

#include "pullback/call/evaluate.hpp"
#include "pullback/call/record.hpp"
#include "pullback/ops/elementwise.hpp"

namespace pullback::detail {

// Whether `Test::of<FormOfLeafOfA, FormOfLeafOfB>` holds for all leaves, of which both have as many.
template <class Test, class A, class B>
constexpr bool leaves_agree() {
  if constexpr (!Operands<A> || !Operands<B> || leaf_count<A>() != leaf_count<B>()) return false;
  else
    return []<int... k>(std::integer_sequence<int, k...>) {
      return (Test::template of<FormOf<LeafOf<A, k>>, FormOf<LeafOf<B, k>>> && ...);
    }(UpTo<leaf_count<A>()>{});
}

// A structure like T, from a bundle, whose leaf k has the form `Change::Of<k, Form>`.
template <class Change, class All, int first>
struct ChangedParts {
  const All& all;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return record_traced<Unbundling<first + k>, typename Change::template Of<k, StrongForm<Leaf>>>(all);
  }
};
template <class T, class Change, int first = 0, Traced All>
constexpr auto unbundle_as(const All& all) {
  return rebuild<T>(ChangedParts<Change, All, first>{all});
}

// What a function gave on plain values, which may be a lazy expression, as a value of its own.
template <class To, class T>
constexpr To materialized(const T& x) {
  if constexpr (!Composite<T>) {
    return To(x);
  } else {
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return To{materialized<PartOf<To, k>>(Structure<T>::template get<k>(x))...};
    }(PartsOf<T>{});
  }
}

// `use(trace)`, for a loop on plain values whose body's type shows that it captures traced ones. A frozen loop starts
// on an island, which the body then joins to its trace.
template <class F, class... A>
constexpr auto in_trace_around(const F& f, const auto& use, const A&... first) {
  if constexpr (std::same_as<decltype(trace_of(f(first...))), FrozenTrace*>) return use(Island().trace);
  else return use(captured_trace<A...>(f));
}

// A type that is empty if all these are.
template <class... F>
using Together = std::conditional_t<(std::is_empty_v<F> && ...), Nothing, int>;

}  // namespace pullback::detail
