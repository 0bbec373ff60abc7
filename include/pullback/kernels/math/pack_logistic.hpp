// The logistic family on packs.
//
// Each is written in the same e = e^-|x| and the same 1 / (1 + e), without branches, so that a loop which uses several
// on one argument pays for those once.
#pragma once

#include "pullback/kernels/math/pack_exp.hpp"
#include "pullback/kernels/math/pack_log.hpp"

namespace pullback::detail::math {

template <RealPack V>
PULLBACK_INLINE V exp_minus_abs(V x) {
  return decay<false>(minus_abs(x)).value;
}

template <RealPack V>
PULLBACK_INLINE V sigmoid(V x) {
  const V e = exp_minus_abs(x);
  const V inverse = 1 / (1 + e);
  return select(x < 0, e * inverse, inverse);
}

template <RealPack V>
PULLBACK_INLINE V sigmoid_slope(V x) {
  const V e = exp_minus_abs(x);
  const V inverse = 1 / (1 + e);
  return e * inverse * inverse;
}

template <RealPack V>
PULLBACK_INLINE V softplus(V x) {
  return at_least(V{}, x) + log1p_of_fraction(exp_minus_abs(x));
}

template <RealPack V>
PULLBACK_INLINE V logaddexp(V x, V y) {
  const V gap = select(x == y, V{}, x - y);  // Equal infinities have no difference.
  return at_least(x, y) + log1p_of_fraction(exp_minus_abs(gap));
}

}  // namespace pullback::detail::math
