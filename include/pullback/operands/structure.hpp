// Values made of several operands: tuples, pairs and structs adapted with PULLBACK_STRUCT.
//
// A specialisation of `Structure<T>` gives `size`, `get<k>(x)`, and two ways to make another of its kind: `traced` from
// expressions and `Owned<Parts...>`, the type that holds plain parts. One whose integers say where its
// numbers lie, as a sparse matrix's do, also gives `on_layout`.
#pragma once

#include <tuple>
#include <utility>

#include "pullback/operands/plain.hpp"

namespace pullback::detail {

template <class T>
struct Structure {};

template <class T>
concept Composite = requires { Structure<T>::size; };

template <class T, int k>
using PartOf = std::remove_cvref_t<decltype(Structure<T>::template get<k>(std::declval<T&>()))>;

template <class T>
using PartsOf = std::make_integer_sequence<int, Structure<T>::size>;

template <class... T>
struct Structure<std::tuple<T...>> {
  static constexpr int size = sizeof...(T);
  template <int k>
  static constexpr auto& get(auto& x) {
    return std::get<std::size_t(k)>(x);
  }
  template <class... Part>
  using Owned = std::tuple<Part...>;
  template <class... Part>
  static constexpr std::tuple<Part...> traced(const Part&... part) {
    return {part...};
  }
};

template <class A, class B>
struct Structure<std::pair<A, B>> : Structure<std::tuple<A, B>> {
  template <class... Part>
  using Owned = decltype(std::pair{std::declval<Part>()...});
  static constexpr auto traced(const auto& first, const auto& second) { return std::pair{first, second}; }
};

// An array of traced scalars, as generic code makes them.
template <class T, std::size_t N>
  requires Traced<T>
struct Structure<std::array<T, N>> {
  static constexpr int size = int(N);
  template <int k>
  static constexpr auto& get(auto& x) {
    return x[std::size_t(k)];
  }
  template <class... Part>
  using Owned = decltype(std::array{std::declval<Part>()...});
  static constexpr auto traced(const auto&... part) { return std::array{part...}; }
};

// The tuple for a call's own plumbing. It is an aggregate, since each std::tuple takes the compiler about as long as a
// short function's trace.
template <int k, class T>
struct GroupPart {
  T value;
};
template <class Positions, class... T>
struct GroupParts;
template <int... k, class... T>
struct GroupParts<std::integer_sequence<int, k...>, T...> : GroupPart<k, T>... {};
template <class... T>
struct Group : GroupParts<std::make_integer_sequence<int, sizeof...(T)>, T...> {};

template <class... T>
struct Structure<Group<T...>> {
  static constexpr int size = sizeof...(T);
  template <int k, class Part>
  static constexpr Part& get(GroupPart<k, Part>& x) {
    return x.value;
  }
  template <int k, class Part>
  static constexpr const Part& get(const GroupPart<k, Part>& x) {
    return x.value;
  }
  template <class... Part>
  static constexpr Group<Part...> traced(const Part&... part) {
    return {{{part}...}};
  }
};

// Whether `Test<Leaf>::value` holds for some leaf of T.
template <template <class> class Test, class T>
constexpr bool any_leaf() {
  if constexpr (Composite<T>)
    return []<int... k>(std::integer_sequence<int, k...>) {
      return (any_leaf<Test, PartOf<T, k>>() || ...);
    }(PartsOf<T>{});
  else return Test<T>::value;
}

template <class T>
using IsTraced = std::bool_constant<Traced<T>>;
template <class T>
using IsForeign = std::bool_constant<!Operand<T>>;
template <class T>
using IsRunTimeOnly = std::bool_constant<!Number<T> && !requires { Plain<T>::literal; }>;
template <class T>
using IsPlain = std::bool_constant<!Traced<T>>;
template <class... T>
concept AnyTraced = (any_leaf<IsTraced, T>() || ...);
// An operand, or a structure of them.
template <class T>
concept Operands = !any_leaf<IsForeign, T>();

// The number of leaves in the first `parts` parts of T, or in all of it.
template <class T, int parts = 1 << 30>
constexpr int leaf_count() {
  if constexpr (Composite<T>)
    return []<int... k>(std::integer_sequence<int, k...>) {
      return (0 + ... + (k < parts ? leaf_count<PartOf<T, k>>() : 0));
    }(PartsOf<T>{});
  else return 1;
}

template <class T, int k>
constexpr auto* leaf_pointer() {
  if constexpr (!Composite<T>) {
    return static_cast<T*>(nullptr);
  } else {
    constexpr int part = []<int... p>(std::integer_sequence<int, p...>) {
      return (0 + ... + int(leaf_count<T, p + 1>() <= k));
    }(PartsOf<T>{});
    return leaf_pointer<PartOf<T, part>, k - leaf_count<T, part>()>();
  }
}
template <class T, int k>
using LeafOf = std::remove_pointer_t<decltype(leaf_pointer<T, k>())>;

template <int n>
using Position = std::integral_constant<int, n>;

// Calls `visit(Position<n>{}, leaf)` on each leaf in order, counting from `first`.
template <int first = 0, class T>
[[gnu::always_inline]] constexpr void for_each_leaf(T&& x, const auto& visit) {
  using U = std::remove_cvref_t<T>;
  if constexpr (Composite<U>)
    [&]<int... k>(std::integer_sequence<int, k...>) __attribute__((always_inline)) {
      (for_each_leaf<first + leaf_count<U, k>()>(Structure<U>::template get<k>(x), visit), ...);
    }(PartsOf<U>{});
  else visit(Position<first>{}, x);
}

// A structure like T whose leaves are `make.leaf<position, Leaf>()`.
template <class T, int first = 0, class Make, int... k>
constexpr auto rebuild(const Make& make, std::integer_sequence<int, k...> /*parts*/ = {}) {
  if constexpr (!Composite<T>) return make.template leaf<first, T>();
  else if constexpr (sizeof...(k) != Structure<T>::size) return rebuild<T, first>(make, PartsOf<T>{});
  else return Structure<T>::traced(rebuild<PartOf<T, k>, first + leaf_count<T, k>()>(make)...);
}

template <class T>
constexpr bool has_layout() {
  if constexpr (requires { Structure<T>::has_layout; }) return true;
  else if constexpr (!Composite<T>) return false;
  else
    return []<int... k>(std::integer_sequence<int, k...>) { return (has_layout<PartOf<T, k>>() || ...); }(PartsOf<T>{});
}

// `other`, a derivative of x, with the layouts of x. A `seed` comes from the user, and may have layouts of its own.
template <bool seed, class T, class Other, int... k>
constexpr auto on_layout_of(const T& x, const Other& other, std::integer_sequence<int, k...> /*parts*/ = {}) {
  if constexpr (!has_layout<T>()) return other;
  else if constexpr (requires { Structure<T>::has_layout; }) return Structure<T>::template on_layout<seed>(x, other);
  else if constexpr (sizeof...(k) != Structure<T>::size) return on_layout_of<seed>(x, other, PartsOf<T>{});
  else
    return Structure<T>::traced(
        on_layout_of<seed>(Structure<T>::template get<k>(x), Structure<Other>::template get<k>(other))...);
}

}  // namespace pullback::detail
