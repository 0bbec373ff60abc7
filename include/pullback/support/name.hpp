// Ways back from a constant to a type. Both rest on friend injection: naming a type defines a function, and the
// function's return type is that type. The trick is kept to this file.
#pragma once

#include <cstdint>
#include <type_traits>

namespace pullback::detail {

using Name = std::uint64_t;

// Equal in every translation unit for the library's own types. Two closures may be spelled alike, so a user's type is
// never identified by this alone.
template <class T>
consteval Name hash_of() {
  Name hash = 0xcbf29ce484222325;
  for (const char c : __PRETTY_FUNCTION__) hash = (hash ^ static_cast<std::uint8_t>(c)) * 0x100000001b3;
  return hash;
}

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
template <auto key>
struct Key {
  friend constexpr auto definition(Key);
};
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

// Instantiating this makes `Defined<key>` be T. Two types under one key do not compile.
template <auto key, class T>
struct Define {
  friend constexpr auto definition(Key<key>) { return static_cast<T*>(nullptr); }
};

template <auto key>
using Defined = std::remove_pointer_t<decltype(definition(Key<key>{}))>;

// A name that no other type in this translation unit has. Clang spells all the closures in one macro call alike.
template <class T, Name key = ~hash_of<T>()>
consteval Name distinct_name() {
  if constexpr (!requires(T*) { definition(Key<key>{}); }) return sizeof(Define<key, T>) > 0 ? key : 0;
  else if constexpr (std::is_same_v<Defined<key>, T>) return key;
  else return distinct_name<T, key + 1>();
}

}  // namespace pullback::detail
