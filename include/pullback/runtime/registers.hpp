// Numbered local variables of each element type, and the element-wise instructions that work on them. There is one
// instantiation for each op and signature, not for each step; once inlined, the numbers are constants.
#pragma once

#include "pullback/core/leaves.hpp"
#include "pullback/kernels/pack.hpp"
#include "pullback/program/instructions.hpp"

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

// D on the first `count` of four scalars at once. Each argument has an input's register and, above it, the result's.
template <class D, Type type, int count, class Registers>
PULLBACK_INLINE constexpr void execute_together(Registers& r, int a, int b, int c, int d) {
  using T = Native<type>;
  const T x[] = {cell<type>(r, a & 0xffff), cell<type>(r, b & 0xffff), cell<type>(r, c & 0xffff),
                 cell<type>(r, d & 0xffff)};
  const auto set = [&](T first, T second, T third, T fourth) PULLBACK_INLINE_LAMBDA {
    cell<type>(r, a >> 16) = first, cell<type>(r, b >> 16) = second, cell<type>(r, c >> 16) = third;
    if constexpr (count == 4) cell<type>(r, d >> 16) = fourth;
  };
  if (std::is_constant_evaluated()) return set(D::apply(x[0]), D::apply(x[1]), D::apply(x[2]), D::apply(x[3]));
  if constexpr (4 * sizeof(T) <= pack_bytes) {
    const auto y = D::apply(Pack<T, 4>{x[0], x[1], x[2], x[3]});
    set(y[0], y[1], y[2], y[3]);
  } else {
    const auto low = D::apply(Pack<T, 2>{x[0], x[1]});
    const auto high = D::apply(Pack<T, 2>{x[2], x[3]});
    set(low[0], low[1], high[0], high[1]);
  }
}

template <Name op, std::uint32_t types, class Registers>
PULLBACK_INLINE constexpr void execute(Registers& r, int y, [[maybe_unused]] int a, [[maybe_unused]] int b,
                                       [[maybe_unused]] int c, [[maybe_unused]] int d) {
  using D = std::conditional_t<(types & out_of_line) != 0, OutOfLine<DefinitionOf<op>>, DefinitionOf<op>>;
  constexpr auto type = [](int k) { return Type(types >> 4 * k & 15); };
  auto& result = cell<type(0)>(r, y);
  using Y = std::remove_reference_t<decltype(result)>;
  if constexpr (std::same_as<D, Constant>) result = constant_value<Y>(std::int64_t(b) << 32 | std::uint32_t(a));
  else if constexpr (types >> together_shift != 0)
    execute_together<D, type(0), int(types >> together_shift)>(r, a, b, c, d);
  else if constexpr (D::arity == 1) result = fit<Y>(D::apply(cell<type(1)>(r, a)));
  else if constexpr (D::arity == 2) result = fit<Y>(D::apply(cell<type(1)>(r, a), cell<type(2)>(r, b)));
  else result = fit<Y>(D::apply(cell<type(1)>(r, a), cell<type(2)>(r, b), cell<type(3)>(r, c)));
}

// Runs `Listing::code.at[k]` for each k. A braced list has no limit on its length, as a fold has.
template <class Listing, class Registers, int... k>
PULLBACK_INLINE constexpr void execute_all([[maybe_unused]] Registers& r, std::integer_sequence<int, k...> /*all*/) {
  [[maybe_unused]] const char done[] = {
      0, (execute<Listing::code.at[k].op, Listing::code.at[k].types>(r, Listing::code.at[k].y, Listing::code.at[k].x[0],
                                                                     Listing::code.at[k].x[1], Listing::code.at[k].x[2],
                                                                     Listing::code.at[k].x[3]),
          char{})...};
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
