// The results of a derivative are parts of one bundle, which a tree that is not frozen would name once for each part.
// Those would be lookalikes, and cost a second program. Where a function promises that they are one, the tree says so.
#pragma once

#include "pullback/trace/binder.hpp"

namespace pullback::detail {

// Whether all the leaves of F's result come from one `unbundle`.
template <class F>
inline constexpr bool unbundles_once = false;

template <int... k>
struct Selecting {
  static constexpr const char* name = "bundle";
  static constexpr Value lower(Value all) { return bundle(all.builder, {all.input(k)...}); }
};

template <class Named>
struct BundlePart {
  static constexpr Name whole = unnamed;
};
template <int k, Name all, bool data>
struct BundlePart<Naming<tree::Node<Unbundling<k>, all>, data>> {
  static constexpr Name whole = all;
  static constexpr int position = k;
};

template <class T>
constexpr auto leaves_of(const T& x) {
  if constexpr (!Composite<T>) return std::tuple<T>(x);
  else
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return std::tuple_cat(leaves_of(Structure<T>::template get<k>(x))...);
    }(PartsOf<T>{});
}

template <class First, class... Rest>
constexpr auto regather(Recorder* recorder, const std::tuple<First, Rest...>& leaves) {
  if constexpr ((holds_data(tree_of<First>) && ... && holds_data(tree_of<Rest>))) {
    constexpr Name whole = BundlePart<Defined<tree_of<First>>>::whole;
    if constexpr (whole != unnamed && ((BundlePart<Defined<tree_of<Rest>>>::whole == whole) && ...)) {
      using Recipe =
          Selecting<BundlePart<Defined<tree_of<First>>>::position, BundlePart<Defined<tree_of<Rest>>>::position...>;
      return record_traced<Recipe, form::Bundle>(
          Expr<form::Bundle, whole>(std::get<0>(leaves).trace_, std::get<0>(leaves).handle_));
    } else {
      return bundle_of(recorder, leaves);
    }
  } else {
    return bundle_of(recorder, leaves);
  }
}

// `bundle_of` for what a call of F gave.
template <class F, class Trace, class T>
constexpr auto bundle_results(Trace* trace, const T& results) {
  if constexpr (unbundles_once<F> && std::same_as<Trace, Recorder> && leaf_count<T>() > 1)
    return regather(trace, leaves_of(results));
  else return bundle_of(trace, results);
}

}  // namespace pullback::detail
