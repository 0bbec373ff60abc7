// Indexing by `seq`, `seqN` and `last`: our own, which are constexpr and take traced numbers, and Eigen's.
#pragma once

#include "pullback/ops/making.hpp"

namespace pullback {

// `size` indices from `first` on, `step` apart. Each is an integer, or a position relative to `last`.
template <class First, class Size, class Step>
struct Sequence {
  First first;
  Size size;
  Step step;
};

namespace detail {

// A position that depends on the last index of its axis, by `of(last)`.
template <class Of>
struct Relative {
  Of of;
};
template <class T>
inline constexpr bool is_relative = false;
template <class Of>
inline constexpr bool is_relative<Relative<Of>> = true;

template <class T>
concept EigenSymbolic = std::is_base_of_v<Eigen::symbolic::BaseExpr<T>, T>;
template <class T>
concept FixedInteger =
    requires { requires std::same_as<T, Eigen::internal::FixedInt<T::value>> || std::same_as<T, Position<T::value>>; };
template <class T>
concept Positional = is_relative<T> || EigenSymbolic<T> || IntegerOperand<T> || FixedInteger<T>;

// Eigen's symbolic expressions keep their operands protected.
template <class T>
struct SymbolicParts : T {
  static constexpr const auto& first(const T& x) { return x.*&SymbolicParts::m_arg0; }
  static constexpr const auto& second(const T& x) { return x.*&SymbolicParts::m_arg1; }
};
template <class T, template <class...> class Node>
inline constexpr bool is_node = false;
template <class... A, template <class...> class Node>
inline constexpr bool is_node<Node<A...>, Node> = true;

// x as an integer operand, on an axis whose last index is `last`.
template <class T>
constexpr auto position_of(const T& x, [[maybe_unused]] const auto& last) {
  namespace symbolic = Eigen::symbolic;
  using Last = symbolic::SymbolExpr<Eigen::internal::symbolic_last_tag>;
  using Parts = SymbolicParts<T>;
  if constexpr (IntegerOperand<T>) return x;
  else if constexpr (FixedInteger<T>) return fixed_integer<T::value>(last.live_trace_());
  else if constexpr (is_relative<T>) return x.of(last);
  else if constexpr (std::same_as<T, Last>) return last;
  else if constexpr (is_node<T, symbolic::NegateExpr>) return -position_of(Parts::first(x), last);
  else if constexpr (is_node<T, symbolic::AddExpr>)
    return position_of(Parts::first(x), last) + position_of(Parts::second(x), last);
  else if constexpr (is_node<T, symbolic::ProductExpr>)
    return position_of(Parts::first(x), last) * position_of(Parts::second(x), last);
  else if constexpr (is_node<T, symbolic::QuotientExpr>)
    return position_of(Parts::first(x), last) / position_of(Parts::second(x), last);
  else return Index(x.eval_impl(Last{} = Index(0)));
}

template <class T>
inline constexpr bool is_sequence = is_node<T, Sequence> || is_node<T, Eigen::ArithmeticSequence>;
template <class T>
concept AxisKey = is_sequence<T> || Positional<T> || EigenAll<T>;
// What the plain subscripts do not take.
template <class T>
concept SequenceKey = AxisKey<T> && !IntegerOperand<T> && !EigenAll<T>;

template <class Key>
constexpr auto as_sequence(const Key& key, const auto& last) {
  const auto one = fixed_integer<1>(last.live_trace_());
  if constexpr (EigenAll<Key>) return std::tuple{one - one, last + one, one};
  else if constexpr (Positional<Key>) return std::tuple{position_of(key, last), one, one};
  else if constexpr (is_node<Key, Sequence>)
    return std::tuple{position_of(key.first, last), position_of(key.size, last), position_of(key.step, last)};
  else
    return std::tuple{position_of(key.firstObject(), last), position_of(key.sizeObject(), last),
                      position_of(key.incrObject(), last)};
}

// The operands after x are a first index, a size and a step for each of its axes.
template <class From, class To>
struct Sequencing : ViewRecipe {
  static constexpr const char* name = "seq";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... given) {
    const Values numbers = indices_of(given...);
    if constexpr (sizeof...(given) == 6) x = as_matrix<From>(x);
    for (int axis = 0; axis < x.rank(); ++axis) {
      const V first = numbers[3 * axis];
      const V size = checked_count(V(numbers[3 * axis + 1]));
      const V step = numbers[3 * axis + 2];
      Values counts = x.shape();
      counts[axis] = size;
      x = step.equals(1) ? slice(x, starts_at(first, axis, x.rank()), counts)
                         : gather_along(x, V(V(iota(size, Type::i64)) * step + first), axis);
    }
    if constexpr (sizeof...(given) == 6) return from_matrix<To>(x);
    else return x;
  }
};

namespace form {

template <EigenForm F, Name Tree, SequenceKey Key>
constexpr auto subscript(const Expr<F, Tree>& x, const Key& key) {
  static_assert(VectorForm<F>, "pullback: one sequence indexes a vector; write X(rows, cols) for a matrix.");
  const auto last = x.size() - fixed_integer<1>(x.live_trace_());
  using To = VectorLike<F, dynamic>;
  if constexpr (Positional<Key>) return subscript(x, position_of(key, last));
  else
    return std::apply([&](const auto&... n) { return record<Sequencing<F, To>, To>(x, n...); }, as_sequence(key, last));
}

template <EigenForm F, Name Tree, AxisKey Down, AxisKey Across>
  requires(SequenceKey<Down> || SequenceKey<Across>)
constexpr auto subscript(const Expr<F, Tree>& x, const Down& down, const Across& across) {
  const auto one = fixed_integer<1>(x.live_trace_());
  const auto last_row = x.rows() - one;
  const auto last_col = x.cols() - one;
  using To = Resized<F,
                     Positional<Down> ? 1
                     : EigenAll<Down> ? F::rows
                                      : dynamic,
                     Positional<Across> ? 1
                     : EigenAll<Across> ? F::cols
                                        : dynamic>;
  if constexpr (Positional<Down> && Positional<Across>)
    return subscript(x, position_of(down, last_row), position_of(across, last_col));
  else
    return std::apply([&](const auto&... n) { return record<Sequencing<F, To>, To>(x, n...); },
                      std::tuple_cat(as_sequence(down, last_row), as_sequence(across, last_col)));
}

}  // namespace form

#define PULLBACK_RELATIVE(op)                                                                          \
  template <Positional A, Positional B>                                                                \
    requires(is_relative<A> || is_relative<B>)                                                         \
  constexpr auto operator op(const A& a, const B& b) {                                                 \
    const auto of = [a, b](const auto& last) { return position_of(a, last) op position_of(b, last); }; \
    return Relative<decltype(of)>{of};                                                                 \
  }
PULLBACK_RELATIVE(+)
PULLBACK_RELATIVE(-)
PULLBACK_RELATIVE(*)
PULLBACK_RELATIVE(/)
#undef PULLBACK_RELATIVE

struct Itself {
  constexpr auto operator()(const auto& last) const { return last; }
};

}  // namespace detail

// The last index of the axis that it is used on, as in `x(pb::last - 1)`.
inline constexpr detail::Relative<detail::Itself> last{};

template <detail::Positional First, detail::Positional Size, detail::Positional Step = detail::Position<1>>
constexpr Sequence<First, Size, Step> seqN(const First& first, const Size& size, const Step& step = {}) {
  return {first, size, step};
}

// From `first` up to and including `final`.
template <detail::Positional First, detail::Positional Final, detail::Positional Step = detail::Position<1>>
constexpr auto seq(const First& first, const Final& final, const Step& step = {}) {
  const auto size = [first, final, step](const auto& end) {
    using detail::position_of;
    const auto stride = position_of(step, end);
    return pullback::max((0 * end + position_of(final, end) - position_of(first, end) + stride) / stride, 0);
  };
  return pullback::seqN(first, detail::Relative<decltype(size)>{size}, step);
}

}  // namespace pullback
