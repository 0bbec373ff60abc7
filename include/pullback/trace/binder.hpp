// Ops whose operands are structures or functions. A structure travels as a bundle of its leaves. A function is traced
// at once, between `open`, which gives its arguments, and `close`, which takes its results.
#pragma once

#include "pullback/trace/record.hpp"

namespace pullback::detail {

struct Bundling {
  static constexpr const char* name = "bundle";
  static constexpr Value lower(Value anchor, Handle auto... part) {
    Values leaves;
    ((part.template is<Bundle>() ? leaves.append(part.inputs()) : leaves.push(part)), ...);
    return bundle(anchor.builder, leaves);
  }
};

template <int k>
struct Unbundling {
  static constexpr const char* name = "bundle";
  static constexpr Value lower(Value all) { return all.input(k); }
};

template <class Trace, class T>
constexpr auto flatten(Trace* trace, const T& x) {
  if constexpr (!Composite<T>) return lift(trace, x);
  else
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return record_traced<Bundling, form::Bundle>(anchor(trace), flatten(trace, Structure<T>::template get<k>(x))...);
    }(PartsOf<T>{});
}

// The leaves of all these, in order, as one expression. A recipe reads them with `inputs()`.
template <class Trace, class... T>
constexpr auto bundle_of(Trace* trace, const T&... x) {
  return record_traced<Bundling, form::Bundle>(anchor(trace), flatten(trace, x)...);
}

// A leaf's form once it is a function's argument or result, where a literal is an ordinary scalar.
template <class T>
using StrongForm = Retyped<FormOf<T>, FormOf<T>::type>;

template <class All>
struct PartsFrom {
  const All& all;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return record_traced<Unbundling<k>, StrongForm<Leaf>>(all);
  }
};

// A structure like T, from the bundle's leaves from `first` on.
template <class T, int first = 0, Traced All>
constexpr auto unbundle(const All& all) {
  return rebuild<T, first>(PartsFrom<All>{all});
}

// The body's type is part of the name, so that an inner function's arguments differ from those of one around it.
template <class Recipe, Name body>
struct Opening : Recipe {
  static constexpr Value lower(Handle auto... operand) { return Recipe::open(operand...); }
};
template <class Recipe>
struct Closing : Recipe {
  static constexpr Value lower(Handle auto... operand) { return Recipe::close(operand...); }
};

// Starts to trace `Body`. `Recipe::open(operands...)` gives the value that the body's arguments are taken from.
template <class Recipe, class Body, class Form = form::Bundle, Traced... X>
constexpr auto open(const X&... operand) {
  constexpr Name body = [] {
    if constexpr (((tree_of<X> == unnamed) && ...)) return Name(0);
    else return distinct_name<Body>();
  }();
  return record_traced<Opening<Recipe, body>, Form>(operand...);
}

// That value, as the body may use it.
template <class Form, Name opening>
constexpr auto bound(const Expr<Form, opening>& x) {
  if constexpr (opening == unnamed || opening == foreign) return x;
  else return Expr<Form, Naming<tree::Bound<opening>, false>::name>(x.trace_, -1);
}

// Ends the body with `Recipe::close(opened, operands...)`.
template <class Recipe, class Form = form::Bundle, Traced Opened, Traced... X>
constexpr auto close(const Opened& opened, const X&... operand) {
  return record_traced<Closing<Recipe>, Form, tree::Binder>(opened, operand...);
}

}  // namespace pullback::detail
