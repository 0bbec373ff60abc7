// PULLBACK_STRUCT: a user's struct as an argument or a result, through Boost.Hana's accessors.
#pragma once

// Hana names template parameters I, which <complex.h> defines.
#pragma push_macro("I")
#undef I
#include <boost/hana/fwd/accessors.hpp>
#include <boost/hana/pair.hpp>
#include <boost/hana/string.hpp>
#include <boost/hana/tuple.hpp>
#pragma pop_macro("I")

#include "pullback/operands/structure.hpp"

// Puts the global namespace into the lookup of an adapted struct, so that PULLBACK_STRUCT works both there and in the
// struct's own namespace.
struct PullbackGlobalLookup {};

namespace pullback::detail {

template <class T, class Global = ::PullbackGlobalLookup>
struct StructTag {};

template <class T>
concept Adapted = requires { pullback_members(StructTag<T>{}); };

template <class Member, class Part>
constexpr bool can_hold() {
  if constexpr (Operand<Member> && Operand<Part>)
    return FormOf<Member>::rank == FormOf<Part>::rank || (FormOf<Member>::rank == 2 && FormOf<Part>::rank == 1);
  else return !requires { typename Part::PullbackStandsFor; };
}

template <Adapted T>
struct Structure<T> {
  static constexpr auto members = pullback_members(StructTag<T>{});
  static constexpr int size = int(decltype(boost::hana::length(members))::value);
  template <int k>
  static constexpr auto& get(auto& x) {
    return boost::hana::second(boost::hana::at_c<std::size_t(k)>(members))(x);
  }
  // T itself, unless its members cannot hold the parts, as after `pb::map` has stacked them.
  template <class... Part, int... k>
  static constexpr auto* owner(std::integer_sequence<int, k...> /*members*/) {
    if constexpr ((can_hold<std::remove_cvref_t<decltype(get<k>(std::declval<T&>()))>, Part>() && ...))
      return static_cast<T*>(nullptr);
    else return static_cast<decltype(pullback_placeholder(StructTag<T>{}, std::declval<Part>()...))*>(nullptr);
  }
  template <class... Part>
  using Owned = std::remove_pointer_t<decltype(owner<Part...>(std::make_integer_sequence<int, size>{}))>;
  static constexpr auto traced(const auto&... part) { return pullback_placeholder(StructTag<T>{}, part...); }
};

// The placeholder has the struct's member names, so the same accessors serve.
template <class T>
  requires Adapted<typename T::PullbackStandsFor>
struct Structure<T> : Structure<typename T::PullbackStandsFor> {};

}  // namespace pullback::detail

namespace boost::hana {
template <class T>
struct accessors_impl<T, when<pullback::detail::Adapted<T>>> {
  static constexpr auto apply() { return pullback::detail::Structure<T>::members; }
};
}  // namespace boost::hana

namespace pullback {

// The struct `T` with these members, in order. Inside a traced function, this is how to return one.
template <detail::Adapted T, class... Member>
constexpr auto make(const Member&... member) {
  static_assert(sizeof...(Member) == detail::Structure<T>::size,
                "pullback: pb::make<T> takes one value for each member of T.");
  if constexpr (detail::AnyTraced<Member...>) return detail::Structure<T>::traced(member...);
  else return T{member...};
}

}  // namespace pullback

// Applies `F` to up to 64 names by rescanning.
#define PULLBACK_DETAIL_PARENS ()
#define PULLBACK_DETAIL_SCAN(...) \
  PULLBACK_DETAIL_SCAN16(PULLBACK_DETAIL_SCAN16(PULLBACK_DETAIL_SCAN16(PULLBACK_DETAIL_SCAN16(__VA_ARGS__))))
#define PULLBACK_DETAIL_SCAN16(...) \
  PULLBACK_DETAIL_SCAN4(PULLBACK_DETAIL_SCAN4(PULLBACK_DETAIL_SCAN4(PULLBACK_DETAIL_SCAN4(__VA_ARGS__))))
#define PULLBACK_DETAIL_SCAN4(...) \
  PULLBACK_DETAIL_SCAN1(PULLBACK_DETAIL_SCAN1(PULLBACK_DETAIL_SCAN1(PULLBACK_DETAIL_SCAN1(__VA_ARGS__))))
#define PULLBACK_DETAIL_SCAN1(...) __VA_ARGS__
#define PULLBACK_DETAIL_NEXT(F, name, ...) \
  F(name, __VA_OPT__(, )) __VA_OPT__(PULLBACK_DETAIL_AGAIN PULLBACK_DETAIL_PARENS(F, __VA_ARGS__))
#define PULLBACK_DETAIL_AGAIN() PULLBACK_DETAIL_NEXT
#define PULLBACK_DETAIL_EACH(F, ...) PULLBACK_DETAIL_SCAN(PULLBACK_DETAIL_NEXT(F, __VA_ARGS__))

// Each of these gets a member's name, and a comma unless it is the last.
#define PULLBACK_DETAIL_ACCESSOR(name, ...)                                                            \
  ::boost::hana::make_pair(::pullback::detail::member_name<#name>(), [](auto&& pullback_x) -> auto&& { \
    return static_cast<decltype(pullback_x)>(pullback_x).name;                                         \
  }) __VA_ARGS__
#define PULLBACK_DETAIL_PARAMETER(name, ...) auto pullback_##name __VA_ARGS__
#define PULLBACK_DETAIL_ARGUMENT(name, ...) pullback_##name __VA_ARGS__
#define PULLBACK_DETAIL_FIELD(name, ...) decltype(pullback_##name) name;

namespace pullback::detail {
template <std::size_t N>
struct Spelling {
  char text[N]{};
  constexpr Spelling(const char (&name)[N]) {  // NOLINT(google-explicit-constructor): made from a template argument.
    for (std::size_t i = 0; i < N; ++i) text[i] = name[i];
  }
};
template <Spelling name>
constexpr auto member_name() {
  return []<std::size_t... i>(std::index_sequence<i...>) {
    return boost::hana::string_c<name.text[i]...>;
  }(std::make_index_sequence<sizeof name.text - 1>{});
}
}  // namespace pullback::detail

// Makes a struct an argument, a result and a Boost.Hana Struct: PULLBACK_STRUCT(Params, w, b).
#define PULLBACK_STRUCT(Struct, ...)                                                                  \
  [[maybe_unused]] constexpr auto pullback_members(::pullback::detail::StructTag<Struct>) {           \
    return ::boost::hana::make_tuple(PULLBACK_DETAIL_EACH(PULLBACK_DETAIL_ACCESSOR, __VA_ARGS__));    \
  }                                                                                                   \
  constexpr auto pullback_placeholder(::pullback::detail::StructTag<Struct>,                          \
                                      PULLBACK_DETAIL_EACH(PULLBACK_DETAIL_PARAMETER, __VA_ARGS__)) { \
    struct Placeholder {                                                                              \
      using PullbackStandsFor [[maybe_unused]] = Struct;                                              \
      PULLBACK_DETAIL_EACH(PULLBACK_DETAIL_FIELD, __VA_ARGS__)                                        \
    };                                                                                                \
    return Placeholder{PULLBACK_DETAIL_EACH(PULLBACK_DETAIL_ARGUMENT, __VA_ARGS__)};                  \
  }
