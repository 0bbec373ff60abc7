// Eigen's homogeneous coordinates.
#pragma once

#include "pullback/ops/block.hpp"
#include "pullback/ops/operators.hpp"

namespace pullback::detail::form {

template <VectorForm F, Name Tree>
constexpr auto homogeneous(const Expr<F, Tree>& x) {
  return pullback::concat(x, fixed_integer<1>(x.live_trace_()));
}

template <VectorForm F, Name Tree>
constexpr auto hnormalized(const Expr<F, Tree>& x) {
  const auto last = x.size() - fixed_integer<1>(x.live_trace_());
  if constexpr (F::extents[0] == dynamic) return x.head(last) / x(last);
  else return pullback::head<F::extents[0] - 1>(x) / x(last);
}

}  // namespace pullback::detail::form
