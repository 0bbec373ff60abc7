// All that a program knows of its arguments, and how a function is called on placeholders for them.
#pragma once

#include "pullback/trace/binder.hpp"

namespace pullback::detail {

struct PlaceholderTypes {
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return Expr<StrongForm<Leaf>, unnamed>(nullptr, 0);
  }
};

// The arguments' structure and forms, so that a matrix, a `Map` and a block share one program.
template <class... A>
using SignatureOf = decltype(rebuild<Group<A...>>(PlaceholderTypes{}));

// The program's first steps: one for each leaf of T.
template <class T>
constexpr void add_arguments(Builder* builder, Values& arguments) {
  if constexpr (Composite<T>) {
    [&]<int... k>(std::integer_sequence<int, k...>) {
      (add_arguments<PartOf<T, k>>(builder, arguments), ...);
    }(PartsOf<T>{});
  } else {
    using Form = FormOf<T>;
    arguments.push(given<Argument>(builder, Form::type, Form::rank, Form::extents, arguments.size()));
  }
}

// f on arguments whose leaves are `make.leaf<position, Leaf>()`.
template <class Signature, class F, class Make, int... k>
constexpr auto call_on(const F& f, const Make& make, std::integer_sequence<int, k...> /*arguments*/) {
  return f(rebuild<PartOf<Signature, k>, leaf_count<Signature, k>()>(make)...);
}

}  // namespace pullback::detail
