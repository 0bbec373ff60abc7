// erfc, lgamma and digamma on packs. All work in double, and the last two follow the formulas of gamma.hpp.
#pragma once

#include "pullback/kernels/math/gamma.hpp"
#include "pullback/kernels/math/pack_log.hpp"

namespace pullback::detail::math {

// `f` on the lanes of x as doubles, a register at a time.
template <RealPack V>
PULLBACK_INLINE V in_doubles(V x, auto f) {
  if constexpr (is_double<V>) {
    return f(x);
  } else if constexpr (2 * sizeof(V) <= pack_bytes) {
    return __builtin_convertvector(f(__builtin_convertvector(x, Pack<double, lanes<V>>)), V);
  } else {
    return [&]<int... k>(std::integer_sequence<int, k...>) PULLBACK_INLINE_LAMBDA {
      return shuffled<k...>(in_doubles(half_of<0>(x), f), in_doubles(half_of<1>(x), f));
    }(std::make_integer_sequence<int, lanes<V>>{});
  }
}

// The Chebyshev interpolant of (1 + 2 x) e^(x^2) erfc(x) for 0 <= x <= 27.3, in powers of (x - 4) / (x + 4). That
// function stays near 1 (Shepherd and Laframboise, 1981).
inline constexpr double scaled_erfc_fit[] = {
    1.2329951186255526,     -0.13962111684056286,    0.015379652102621091,    0.0680970542547336,
    -0.10103906603637362,   0.09373283499690535,     -0.0663303658110103,     0.03716751556105671,
    -0.016197734065502876,  0.005031969765051122,    -0.0007577732963739462,  -0.00019925553476007838,
    0.0001506220523230599,  -2.4403160497192634e-05, -1.1224293594679385e-05, 5.718067004785881e-06,
    3.006053020270926e-07,  -8.356886054802244e-07,  6.326381936013846e-08,   1.1597564919712835e-07,
    -7.796210935750394e-09, -1.3952812123042384e-08, -1.907388627007971e-09};

template <RealPack V>
V erfc(V given) {
  return in_doubles(given, []<class W>(W x) {
    const W a = at_most(splat<W>(27.3), math::abs(x));
    const W t = (a - 4) / (a + 4);
    const W scaled = mul_add(t, estrin<22>(t, scaled_erfc_fit + 1), splat<W>(scaled_erfc_fit[0])) / (1 + 2 * a);
    // a^2 is head^2, which is exact, and a small rest.
    const W head = W(BitsOf<W>(a) >> 27 << 27);
    const W rest = (a - head) * (a + head);
    const W correction = rest * mul_add(rest, mul_add(rest, splat<W>(-1.0 / 6), splat<W>(0.5)), splat<W>(-1));
    const W tail = math::exp(-head * head) * mul_add(scaled, correction, scaled);
    const W near_zero = 1 - mul_add(x, polynomial(a * a, erf_fit), x);
    return select(a < 0.5, near_zero, select(x < 0, 2 - tail, tail));
  });
}

// From here on the asymptotic series hold.
inline constexpr double gamma_series_start = 10;

template <RealPack V>
PULLBACK_INLINE bool all_positive_and_finite(V x) {
  return !any(~(opaque_mask(x > 0) & opaque_mask(x < splat<V>(infinity))));
}

template <RealPack V>
V lgamma(V given) {
  if (!all_positive_and_finite(given)) return lanewise([](auto lane) { return math::lgamma(lane); }, given);
  return in_doubles(given, []<class W>(W x) {
    const W one = splat<W>(1);
    const auto large = x >= gamma_series_start;
    W y = select(large, one, x);
    W product = one;
    for (auto more = y >= 2; any(more); more = y >= 2) {
      y = select(more, y - 1, y);
      product = select(more, product * y, product);
    }
    const W logarithm = math::log(select(large, x, select(x < 1, x, product)));
    const W fitted = estrin<22>(select(x < 1, x - 0.5, y - 1.5), constant::lgamma_fit);
    const W near = select(x < 1, x * (x - 1) * fitted - logarithm, (y - 1) * (y - 2) * fitted + logarithm);
    if (!any(large)) return near;
    const W inverse = 1 / x;
    W series{};
    for (int k = 8; k > 0; --k)
      series = mul_add(series, inverse * inverse, splat<W>(constant::bernoulli[k - 1] / (2 * k * (2 * k - 1))));
    return select(large, (x - 0.5) * (logarithm - 1) + (constant::stirling_offset + series * inverse), near);
  });
}

template <RealPack V>
V digamma(V given) {
  if (!all_positive_and_finite(given)) return lanewise([](auto lane) { return math::digamma(lane); }, given);
  return in_doubles(given, []<class W>(W x) {
    const W one = splat<W>(1);
    const auto large = x >= gamma_series_start;
    // The recurrence's reciprocals, summed as one fraction.
    W y = select(large, one, select(x < 1, x + 1, x));
    W above = select(x < 1, -one, W{});
    W below = select(x < 1, x, one);
    for (auto more = y > 2; any(more); more = y > 2) {
      y = select(more, y - 1, y);
      above = select(more, mul_add(above, y, below), above);
      below = select(more, below * y, below);
    }
    const W inverse = 1 / select(large, x, y);
    const W from_root = (y - constant::digamma_root.high) - constant::digamma_root.low;
    const W near = above / below + from_root * estrin<17>(y - 1.5, constant::digamma_fit) * inverse;
    if (!any(large)) return near;
    W series{};
    for (int k = 8; k > 0; --k) series = (series + constant::bernoulli[k - 1] / (2 * k)) * (inverse * inverse);
    return select(large, math::log(x) - (inverse / 2 + series), near);
  });
}

}  // namespace pullback::detail::math
