// Operators on Vars. Each takes its slopes from slopes.hpp, and chains them to the leaves of its operands.
//
// A call that needs tangents or curvatures takes each op out of line as well, so the inline code has neither.
#pragma once

#include <compare>

#include "pullback/ops/operators.hpp"
#include "pullback/ops/piecewise.hpp"
#include "pullback/ops/power.hpp"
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
  static constexpr const auto& listing = Rule::listing;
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

  T lines[unsigned(listing.size)];

  template <int i>
  PULLBACK_INLINE constexpr T slope() const {
    if constexpr (varies(i)) return lines[listing.slope[i]];
    else return 0;
  }
  template <int i, int j>
  PULLBACK_INLINE constexpr T curvature() const {
    if constexpr (bends(i, j)) return lines[listing.curvature[i][j]];
    else return 0;
  }
};

template <class Rule, class Recipe>
inline constexpr bool applies = false;
template <class Rule, Type type, class Joint>
inline constexpr bool applies<Rule, Elementwise<Rule, type, Joint>> = true;

template <class T, int>
using Each = T;

template <class T>
struct Stamp {
  VarKey key;
  T tangent;
};

// Gives an op its tangent, or its own statement. To the compiler it has no effect but its result, so that the code
// around the call stays as it would be without. That holds: a statement that is left out or shared is never missed.
template <class Recipe, class T, unsigned active, int... i>
struct OutOfLineOp {
  [[gnu::const, gnu::noinline]] static Stamp<T> take(Each<T, i>... values, Each<T, i>... tangents,
                                                     Each<VarKey, i>... keys) noexcept {
    constexpr int arity = sizeof...(i);
    using Local = Linearised<Recipe, T, arity, active>;
    const VarKey joint = (keys | ...);
    Tape<T>* const tape = key::is_of_one_call(joint) && (joint & key::ended) == 0 ? Tape<T>::find(joint) : nullptr;
    if (tape == nullptr) return {joint | key::ended, 0};
    Local local{{values...}};
    Local::Rule::template run<Local::lines_of(1)>(local.lines);
    if (!tape->pass().curvatures) return {joint, (guarded_product(local.template slope<i>(), tangents) + ...)};

    Local::Rule::template run<Local::lines_of(2), Local::lines_of(1)>(local.lines);
    LocalOp<T> op{LocalOp<T>::smooth, arity, {{local.template slope<i>(), Statement(keys)}...}, {}};
    for_each_index(UpTo<arity * arity>{}, [&]<int k>() {
      op.curvatures[k / arity][k % arity] = local.template curvature<k / arity, k % arity>();
    });
    if constexpr (applies<Sqrt, Recipe> || applies<Abs, Recipe> || applies<Hypot, Recipe>) {
      if (local.lines[Local::listing.value] == 0) op.shape = applies<Sqrt, Recipe> ? op.root : op.cone;
    }
    return {tape->add_op(op), 0};
  }
};

// Neither zero, nor infinite, nor NaN, in one comparison.
template <class T>
PULLBACK_INLINE constexpr bool is_ordinary(T x) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  return (std::bit_cast<Bits>(x) << 1) - 1 < (std::bit_cast<Bits>(std::numeric_limits<T>::infinity()) << 1) - 1;
}

// The chain rule for one operand, whose leaves go to `y` from `first` on.
template <class Local, class T, int N, class X>
PULLBACK_INLINE constexpr void chain([[maybe_unused]] Leaves<T, N>& y, [[maybe_unused]] int first,
                                     [[maybe_unused]] T slope, [[maybe_unused]] const X& x) {
  if constexpr (Pending<X>) {
#pragma GCC unroll 16
    for (int k = 0; k < leaves_in<X>; ++k)
      y.slope[first + k] = slope * x.leaves_.slope[k], y.operand[first + k] = x.leaves_.operand[k];
    // A zero beats an infinity, whichever of the two factors it is.
    if (!Local::is_polynomial && !PULLBACK_NEARLY_ALWAYS(is_ordinary(slope))) {
#pragma GCC unroll 16
      for (int k = 0; k < leaves_in<X>; ++k)
        y.slope[first + k] = slope == 0 || x.leaves_.slope[k] == 0 ? 0 : y.slope[first + k];
    }
  } else if constexpr (VarLike<X>) {
    y.slope[first] = slope, y.operand[first] = Statement(x.key_);
  }
}

template <class X>
PULLBACK_INLINE constexpr VarKey key_in([[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) return x.key_;
  else return 0;
}
template <class T, class X>
PULLBACK_INLINE constexpr T tangent_in([[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) return x.tangent_;
  else return 0;
}

// How an operand travels, so that operands that differ in no way that matters share their code.
template <class T, class X>
using Passed = std::conditional_t<VarLike<X>, const X&, T>;

// One element-wise op on numbers and Vars.
template <class Recipe, class T, int... i, class... X>
PULLBACK_INLINE constexpr auto operate([[maybe_unused]] std::integer_sequence<int, i...> positions, const X&... x) {
  constexpr int count = (leaves_in<X> + ...);
  if constexpr (count > max_leaves) {
    return operate<Recipe, T>(positions, std::conditional_t<(leaves_in<X> > 1), Var<T>, const X&>(x)...);
  } else {
    constexpr unsigned active = ((unsigned(VarLike<X>) << i) | ...);
    using Local = Linearised<Recipe, T, sizeof...(X), active>;
    constexpr int value = Local::listing.value;
    Local local{{number_in<T>(x)...}};
    Local::Rule::template run<Local::lines_of(1)>(local.lines);
    if constexpr (Local::listing.lines[value].type == Type::boolean) {
      return local.lines[value] != 0;
    } else if constexpr (!(Local::varies(i) || ...)) {
      return Var<T>(local.lines[value]);
    } else {
      VarExpr<T, count> y;
      y.value_ = local.lines[value];
      int first = 0;
      ((chain<Local>(y.leaves_, first, local.template slope<i>(), x), first += leaves_in<X>), ...);
      y.key_ = (key_in(x) | ...);
      if (!PULLBACK_NEARLY_ALWAYS((y.key_ & key::op_by_op) == 0)) {
        const Stamp<T> stamp =
            OutOfLineOp<Recipe, T, active, i...>::take(number_in<T>(x)..., tangent_in<T>(x)..., key_in(x)...);
        y.key_ = stamp.key, y.tangent_ = stamp.tangent;
      }
      return y;
    }
  }
}

template <class Rule, class T, int masks = 0>
using ScalarRecipe = Elementwise<Rule, type_of<T>, form::Scalar<type_of<T>>, masks>;

}  // namespace detail

namespace on_tape {

#define PULLBACK_VAR_OPERATOR(op, Rule)                                                                 \
  template <class A, class B>                                                                           \
    requires detail::VarOperands<A, B>                                                                  \
  PULLBACK_INLINE constexpr auto operator op(const A& a, const B& b) {                                  \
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
PULLBACK_INLINE constexpr auto operator-(const X& x) {
  using T = detail::RealIn<X>;
  return detail::operate<detail::ScalarRecipe<detail::Negate, T>, T>(detail::UpTo<1>{}, x);
}
template <detail::VarLike X>
PULLBACK_INLINE constexpr X operator+(const X& x) {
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

}  // namespace on_tape
}  // namespace pullback
