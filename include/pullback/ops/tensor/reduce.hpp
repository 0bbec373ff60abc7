// Reductions over chosen axes, which the result lacks, and the softmax over chosen axes.
#pragma once

#include "pullback/ops/reduction.hpp"
#include "pullback/ops/tensor/axes.hpp"

namespace pullback {
namespace detail {

template <class Reduction, Type type, bool keeps_shape>
struct OverAxes {
  static constexpr const char* name = Reduction::name;
  template <Handle V>
  static constexpr Value lower(V given, Handle auto... axis) {
    const V x = converted(given, type);
    const Values named = indices_of(axis...);
    if (const std::int64_t set = known_axes(named, x.rank()); set >= 0) return Reduction::of(x, set);
    const Values order = leading(x, named, x.rank());
    if (named.size() == x.rank()) return Reduction::of(x, all_axes(x.rank()));
    const V y = Reduction::of(V(rearranged(x, order)), all_axes(named.size()));
    return keeps_shape ? rearranged(y, inverse_order(x, order), x.shape()) : y;
  }
};

template <class Reduction, bool keeps_shape = false, Operand X, class... Axis>
constexpr auto over_axes(const X& x, const Axes<Axis...>& named) {
  using F = FormOf<X>;
  constexpr int rank = F::rank - int(sizeof...(Axis));
  static_assert(rank >= 0, "pullback: there are more axes than the operand has; name each of its axes at most once.");
  constexpr Type type = reduced_type<Reduction, F>();
  using Form = std::conditional_t<keeps_shape, Retyped<F, type>, AtRank<F, (rank > 0 ? rank : 0), type>>;
  using Recipe = OverAxes<Reduction, operand_type<Reduction::domain, F>(), keeps_shape>;
  return std::apply([&](const auto&... axis) { return record<Recipe, Form>(x, axis...); }, named.each);
}

}  // namespace detail

#define PULLBACK_OVER_AXES(name, ...)                                              \
  template <class... Axis>                                                         \
  constexpr auto name(const detail::Operand auto& x, const Axes<Axis...>& named) { \
    return detail::over_axes<__VA_ARGS__>(x, named);                               \
  }
PULLBACK_OVER_AXES(sum, detail::SumOf)
PULLBACK_OVER_AXES(mean, detail::MeanOf)
PULLBACK_OVER_AXES(prod, detail::Product)
PULLBACK_OVER_AXES(max, detail::Extreme<true>)
PULLBACK_OVER_AXES(min, detail::Extreme<false>)
PULLBACK_OVER_AXES(norm, detail::Norm)
PULLBACK_OVER_AXES(logsumexp, detail::LogSumExpOf)
PULLBACK_OVER_AXES(softmax, detail::SoftmaxOf, true)
PULLBACK_OVER_AXES(log_softmax, detail::LogSoftmaxOf, true)
#undef PULLBACK_OVER_AXES

constexpr auto cumsum(const detail::Operand auto& x, const detail::OneAxis auto& axis) {
  return detail::over_axes<detail::CumsumOf, true>(x, axes(detail::axis_in(axis)));
}
constexpr auto cumprod(const detail::Operand auto& x, const detail::OneAxis auto& axis) {
  return detail::over_axes<detail::CumprodOf, true>(x, axes(detail::axis_in(axis)));
}

}  // namespace pullback
