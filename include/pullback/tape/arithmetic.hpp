// Operators on Vars. Each takes its slopes from slopes.hpp, and chains them to the leaves of its operands.
//
// Tangents are computed throughout, but only a Var's slow way of recording reads them, so the compiler moves them
// there.
#pragma once

#include <compare>

#include "pullback/ops/operators.hpp"
#include "pullback/tape/slopes.hpp"
#include "pullback/tape/var.hpp"

namespace pullback {
namespace detail {

// A longer statement is recorded in parts.
inline constexpr int max_leaves = 12;

// The element-wise `Recipe` at one point. Bit i of `active` tells whether operand i is a Var.
template <class Recipe, class T, int arity, unsigned active>
struct Linearised {
  using Rule = Slopes<Recipe, T, arity>;
  static constexpr const SlopeListing& listing = Rule::listing;
  static constexpr bool is_polynomial = listing.is_polynomial;

  static constexpr bool varies(int i) { return (active >> i & 1) != 0 && listing.slope[i] != SlopeListing::absent; }
  static constexpr bool bends(int i, int j) {
    return varies(i) && varies(j) && listing.curvature[i][j] != SlopeListing::absent;
  }
  static constexpr unsigned lines_of(int order) {
    unsigned bits = order == 1 ? SlopeListing::for_value : 0;
    for (int i = 0; i < arity; ++i)
      for (int j = 0; j < arity; ++j) {
        if (order == 1 && varies(i)) bits |= SlopeListing::for_slope(i);
        if (order == 2 && bends(i, j)) bits |= SlopeListing::for_curvature(i, j);
      }
    return bits;
  }

  PULLBACK_INLINE static T times(T a, T b) {
    if constexpr (is_polynomial) return a * b;
    else return guarded_product(a, b);
  }

  T lines[unsigned(listing.size)];
  T tangents[unsigned(arity)];

  template <int i>
  PULLBACK_INLINE T slope() const {
    constexpr int line = listing.slope[i];
    if constexpr (varies(i)) return lines[line];
    else return 0;
  }
  template <int i, int j = 0>
  PULLBACK_INLINE T slope_tangent() const {
    if constexpr (j == arity) {
      return -T{};  // Adding this zero is free.
    } else if constexpr (bends(i, j)) {
      constexpr int line = listing.curvature[i][j];
      return times(lines[line], tangents[j]) + slope_tangent<i, j + 1>();
    } else {
      return slope_tangent<i, j + 1>();
    }
  }
};

// The chain rule for one operand, whose leaves go to `y` from `first` on.
template <class Local, class T, int N, class X>
PULLBACK_INLINE void chain([[maybe_unused]] Leaves<T, N>& y, [[maybe_unused]] int first, [[maybe_unused]] T slope,
                           [[maybe_unused]] const X& x) {
  if constexpr (Pending<X>) {
#pragma GCC unroll 16
    for (int k = 0; k < leaves_in<X>; ++k) {
      y.slope[first + k] = Local::times(slope, x.leaves_.slope[k]);
      y.operand[first + k] = x.leaves_.operand[k];
    }
  } else if constexpr (VarLike<X>) {
    y.slope[first] = slope, y.operand[first] = x.statement_;
  }
}

// The tangent of the same.
template <class Local, class T, int N, class X>
PULLBACK_INLINE void chain_tangents([[maybe_unused]] VarExpr<T, N>& y, [[maybe_unused]] int first,
                                    [[maybe_unused]] T slope, [[maybe_unused]] T slope_tangent,
                                    [[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) y.tangent_ += Local::times(slope, x.tangent_);
  if constexpr (Pending<X>) {
#pragma GCC unroll 16
    for (int k = 0; k < leaves_in<X>; ++k)
      y.leaves_.slope_tangent[first + k] =
          Local::times(slope, x.leaves_.slope_tangent[k]) + Local::times(slope_tangent, x.leaves_.slope[k]);
  } else if constexpr (VarLike<X>) {
    y.leaves_.slope_tangent[first] = slope_tangent;
  }
}

template <class T, class X>
PULLBACK_INLINE T tangent_in([[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) return x.tangent_;
  else return 0;
}
template <class T, class X>
PULLBACK_INLINE TapeHead<T>* head_in([[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) return x.tape_.get();
  else return nullptr;
}
// A temporary passes its hold on, which saves counting twice. Gives the number of holds taken.
template <class X>
PULLBACK_INLINE int take_hold([[maybe_unused]] X&& x) {
  if constexpr (Pending<X> && !std::is_reference_v<X>) return int(x.release_() != nullptr);
  else return 0;
}

// How an operand travels, so that operands that differ in no way that matters share their code.
template <class T, class X>
using Passed = std::conditional_t<
    !VarLike<X>, T,
    std::conditional_t<Pending<X> && std::same_as<X, std::remove_cvref_t<X>>, X&&, const std::remove_cvref_t<X>&>>;

template <class T, int count, class Local, int... i, class... X>
PULLBACK_INLINE VarExpr<T, count> chained(Local& local, std::integer_sequence<int, i...> /*positions*/, X&&... x) {
  constexpr int value = Local::listing.value;
  TapeHead<T>* head = nullptr;
  ((head = joint_head(head, head_in<T>(x))), ...);
  VarExpr<T, count> y;
  y.value_ = local.lines[value];
  int first = 0;
  ((chain<Local>(y.leaves_, first, local.template slope<i>(), x), first += leaves_in<X>), ...);
  if (Local::is_polynomial || (head != nullptr && head->has_tangents)) {
    Local::Rule::template run<Local::lines_of(2), Local::lines_of(1)>(local.lines);
    first = 0;
    ((chain_tangents<Local>(y, first, local.template slope<i>(), local.template slope_tangent<i>(), x),
      first += leaves_in<X>),
     ...);
  }
  const int taken = (take_hold(static_cast<X&&>(x)) + ...);
  if (head != nullptr && taken != 1) head->holders += std::size_t(1 - taken);
  y.tape_.exchange(head);
  return y;
}

// One element-wise op on numbers and Vars.
template <class Recipe, class T, int... i, class... X>
PULLBACK_INLINE auto operate(std::integer_sequence<int, i...> positions, X&&... x) {
  constexpr int count = (leaves_in<X> + ...);
  if constexpr (count > max_leaves) {
    return operate<Recipe, T>(positions, std::conditional_t<(leaves_in<X> > 1), Var<T>, X&&>(static_cast<X&&>(x))...);
  } else {
    using Local = Linearised<Recipe, T, sizeof...(X), ((unsigned(VarLike<X>) << i) | ...)>;
    constexpr int value = Local::listing.value;
    Local local{{number_in<T>(x)...}, {tangent_in<T>(x)...}};
    Local::Rule::template run<Local::lines_of(1)>(local.lines);
    if constexpr (Local::listing.lines[value].type == Type::boolean) {
      return local.lines[value] != 0;
    } else if constexpr (!(Local::varies(i) || ...)) {
      return Var<T>(local.lines[value]);
    } else {
      return chained<T, count>(local, positions, static_cast<X&&>(x)...);
    }
  }
}

template <class Rule, class T, int masks = 0>
using ScalarRecipe = Elementwise<Rule, type_of<T>, form::Scalar<type_of<T>>, masks>;

}  // namespace detail

#define PULLBACK_VAR_OPERATOR(op, Rule)                                                                 \
  template <class A, class B>                                                                           \
    requires detail::VarOperands<A, B>                                                                  \
  PULLBACK_INLINE auto operator op(A&& a, B&& b) {                                                      \
    using T = detail::RealIn<A, B>;                                                                     \
    return detail::operate<detail::ScalarRecipe<detail::Rule, T>, T>(                                   \
        detail::UpTo<2>{}, static_cast<detail::Passed<T, A>>(a), static_cast<detail::Passed<T, B>>(b)); \
  }
PULLBACK_VAR_OPERATOR(+, Add)
PULLBACK_VAR_OPERATOR(-, Sub)
PULLBACK_VAR_OPERATOR(*, Times)
PULLBACK_VAR_OPERATOR(/, Over)
#undef PULLBACK_VAR_OPERATOR

template <detail::VarLike X>
PULLBACK_INLINE auto operator-(X&& x) {
  using T = detail::RealIn<X>;
  return detail::operate<detail::ScalarRecipe<detail::Negate, T>, T>(detail::UpTo<1>{},
                                                                     static_cast<detail::Passed<T, X>>(x));
}
template <detail::VarLike X>
PULLBACK_INLINE X operator+(const X& x) {
  return x;
}

// Comparisons see values alone, and as C++ would: a Var<float> meets a double as a double.
#define PULLBACK_VAR_COMPARISON(op)                                                                      \
  template <class A, class B>                                                                            \
    requires detail::VarOperands<A, B>                                                                   \
  PULLBACK_INLINE constexpr auto operator op(const A& a, const B& b) {                                   \
    using T = decltype(detail::RealIn<A, B>{} + std::conditional_t<std::floating_point<A>, A, float>{} + \
                       std::conditional_t<std::floating_point<B>, B, float>{});                          \
    return detail::number_in<T>(a) op detail::number_in<T>(b);                                           \
  }
PULLBACK_VAR_COMPARISON(==)
PULLBACK_VAR_COMPARISON(!=)
PULLBACK_VAR_COMPARISON(<)
PULLBACK_VAR_COMPARISON(<=)
PULLBACK_VAR_COMPARISON(>)
PULLBACK_VAR_COMPARISON(>=)
PULLBACK_VAR_COMPARISON(<=>)
#undef PULLBACK_VAR_COMPARISON

}  // namespace pullback
