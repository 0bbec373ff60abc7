// The element types that a program computes with, as values and as C++ types.
#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "pullback/support/error.hpp"
#include "pullback/support/strict_math.hpp"

namespace pullback::detail {

using Index = std::ptrdiff_t;
inline constexpr int dynamic = -1;  // as Eigen::Dynamic

// In order of promotion. Only the front end knows the unsigned types: a program holds them as i64.
enum class Type : std::int8_t { u64 = -2, u32, none, boolean, i32, i64, f32, f64, c64, c128 };
inline constexpr int type_count = 8;

constexpr bool is_unsigned(Type t) { return t < Type::none; }
constexpr Type stored_type(Type t) { return is_unsigned(t) ? Type::i64 : t; }
constexpr bool is_integer(Type t) { return t == Type::i32 || stored_type(t) == Type::i64; }
constexpr bool is_complex(Type t) { return t >= Type::c64; }
constexpr bool is_differentiable(Type t) { return t >= Type::f32; }
constexpr Type real_of(Type t) { return is_complex(t) ? Type(int(t) - 2) : t; }
constexpr Type complex_of(Type t) { return is_complex(t) ? t : t == Type::f32 ? Type::c64 : Type::c128; }
constexpr int bytes_of(Type t) {
  constexpr int bytes[] = {0, 1, 4, 8, 4, 8, 8, 16};
  return bytes[int(stored_type(t))];
}
constexpr const char* name_of(Type t) {
  constexpr const char* names[] = {"", "bool", "i32", "i64", "f32", "f64", "c64", "c128"};
  return names[int(stored_type(t))];
}

template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;
template <class T>
concept Complex = std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;
template <class T>
concept Number = std::integral<T> || Real<T> || Complex<T>;

// Integer types other than std::int32_t are widened to 64 bits.
template <Number T>
inline constexpr Type type_of = std::same_as<T, bool>                  ? Type::boolean
                                : std::same_as<T, std::int32_t>        ? Type::i32
                                : std::integral<T>                     ? Type::i64
                                : std::same_as<T, float>               ? Type::f32
                                : std::same_as<T, double>              ? Type::f64
                                : std::same_as<T, std::complex<float>> ? Type::c64
                                                                       : Type::c128;

// The same for a value that the user computes with, where it matters whether C++ would wrap around.
template <Number T>
inline constexpr Type user_type_of = !std::unsigned_integral<T> || sizeof(T) < 4 ? type_of<T>
                                     : sizeof(T) == 4                            ? Type::u32
                                                                                 : Type::u64;

struct Nothing {};

template <Type t>
constexpr auto sample_of() {
  if constexpr (t == Type::boolean) return bool{};
  else if constexpr (t == Type::i32) return std::int32_t{};
  else if constexpr (stored_type(t) == Type::i64) return Index{};
  else if constexpr (t == Type::f32) return float{};
  else if constexpr (t == Type::f64) return double{};
  else if constexpr (t == Type::c64) return std::complex<float>{};
  else if constexpr (t == Type::c128) return std::complex<double>{};
  else return Nothing{};
}
template <Type t>
using Native = decltype(sample_of<t>());

// The type in which a long sum of T is taken.
template <class T>
using Doubled = std::conditional_t<Real<T>, double, std::conditional_t<Complex<T>, std::complex<double>, T>>;

// A size or a position. One beyond the signed range saturates, so that its own check reports it.
template <std::integral T>
constexpr Index to_index(T x) {
  return std::unsigned_integral<T> && sizeof(T) >= sizeof(Index) && x > T(PTRDIFF_MAX) ? PTRDIFF_MAX : Index(x);
}

template <Number T>
constexpr Native<type_of<T>> to_native(T x) {
  if constexpr (std::unsigned_integral<T> && sizeof(T) >= sizeof(Index)) {
    if (x > T(PTRDIFF_MAX))
      fail<IndexError>("operand", "the integer %llu is beyond 2^63 - 1; compute with it in plain C++ or pb::opaque",
                       static_cast<unsigned long long>(x));
  }
  return static_cast<Native<type_of<T>>>(x);
}

constexpr void check_range(Index x, Index least, Index most) {
  if (x < least || x > most)
    fail<LimitError>("integer", "%td is outside its type's range of %td to %td, and nothing wraps; use std::int64_t", x,
                     least, most);
}

// T, but only once `Until` is known. Without it, a compiler instantiates a container of T as soon as it reads the
// header.
template <class T, class Until>
using Delayed = std::conditional_t<std::is_void_v<Until>, void, T>;

// False, but only once instantiated: for a static_assert that refuses a mistake.
template <class...>
inline constexpr bool refused = false;

}  // namespace pullback::detail
