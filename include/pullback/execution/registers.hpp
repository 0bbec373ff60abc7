// Numbered local variables of each element type, and the element-wise instructions that work on them. There is one
// instantiation for each op and signature, not for each step; once inlined, the numbers are constants.
#pragma once

#include "pullback/kernels/pack.hpp"
#include "pullback/passes/instructions.hpp"
#include "pullback/program/leaves.hpp"

namespace pullback::detail {

template <Type type, class T, int count>
struct Bank {
  T at[unsigned(count)];
};
template <Type type, class T>
struct Bank<type, T, 0> {};

struct Counts {
  int of[type_count];
};
constexpr Counts counts_from(const int* counts) {
  Counts copy{};
  for (int k = 1; k < type_count; ++k) copy.of[k] = counts[k];
  return copy;
}

// Programs with the same counts share their instructions' code.
constexpr Counts rounded_counts(const int* counts) {
  int most = 32;
  for (int k = 1; k < type_count; ++k)
    while (most < counts[k]) most *= 4;
  Counts rounded{};
  for (int k = 1; k < type_count; ++k) rounded.of[k] = counts[k] == 0 ? 0 : counts[k] <= 32 ? 32 : most;
  return rounded;
}

template <class Cells, Type type, int count>
struct BankFor {
  using Result = Bank<type, typename Cells::template Of<type>, count>;
};
template <class Cells, Type type>
struct BankFor<Cells, type, 0> {
  using Result = Bank<type, Nothing, 0>;
};

// `Cells::Of<type>` is what one register of that type holds.
template <class Cells, Counts counts, class Types = std::integer_sequence<int, 1, 2, 3, 4, 5, 6, 7>>
struct Banks;
template <class Cells, Counts counts, int... type>
struct Banks<Cells, counts, std::integer_sequence<int, type...>>
    : BankFor<Cells, Type(type), counts.of[type]>::Result... {};

template <Type type, class T, int count>
PULLBACK_INLINE constexpr T& cell(Bank<type, T, count>& bank, int k) {
  return bank.at[k];
}

struct Scalars {
  template <Type type>
  using Of = Native<type>;
};

// A comparison's mask has the width of what was compared.
template <class To, class From>
PULLBACK_INLINE constexpr To fit(From x) {
  if constexpr (std::same_as<To, From> || !Packed<To>) return static_cast<To>(x);
  else return __builtin_convertvector(x, To);
}

template <class D>
struct OutOfLine {
  static constexpr int arity = 1;
  template <class V>
  [[gnu::noinline, gnu::const]] static constexpr V apply(V x) {
    return D::apply(x);
  }
};

template <Name op, std::uint32_t types>
using AppliedAs = std::conditional_t<(types & out_of_line) != 0, OutOfLine<DefinitionOf<op>>, DefinitionOf<op>>;

// One `Instruction`.
template <Name op, std::uint32_t types, class Registers>
PULLBACK_INLINE constexpr void execute(Registers& r, std::uint64_t registers) {
  using D = AppliedAs<op, types>;
  auto& y = cell<Type(types & 15)>(r, int(registers & 0xffff));
  using Y = std::remove_reference_t<decltype(y)>;
  const auto a = cell<Type(types >> 4 & 15)>(r, int(registers >> 16 & 0xffff));
  if constexpr (D::arity == 1) {
    y = fit<Y>(D::apply(a));
  } else {
    const auto b = cell<Type(types >> 8 & 15)>(r, int(registers >> 32 & 0xffff));
    if constexpr (D::arity == 2) y = fit<Y>(D::apply(a, b));
    else y = fit<Y>(D::apply(a, b, cell<Type(types >> 12 & 15)>(r, int(registers >> 48))));
  }
}

template <int count>
using UpTo = std::make_integer_sequence<int, count>;

// Calls `visit.operator()<k>()` for each k.
template <int... k>
PULLBACK_INLINE constexpr void for_each_index(std::integer_sequence<int, k...> /*all*/,
                                              [[maybe_unused]] const auto& visit) {
  [[maybe_unused]] const char done[] = { 0, (visit.template operator()<k>(), char{})... };
}

}  // namespace pullback::detail

// Evaluates an expression in `k` for each k below `count`. Unlike `for_each_index`, it instantiates nothing for each k.
#define PULLBACK_DETAIL_EACH_K(count, ...)                                              \
  if constexpr ((count) > 0)                                                            \
  [&]<int... k>(std::integer_sequence<int, k...>) PULLBACK_INLINE_LAMBDA {              \
    [[maybe_unused]] const char done[] = {(static_cast<void>(__VA_ARGS__), char{})...}; \
  }(::pullback::detail::UpTo<(count)>{})
