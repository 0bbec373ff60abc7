// Determinants and cofactors up to order 4, expanded by minors beside a cheap bound on the rounding error. An expansion
// returns the mask of its doubtful lanes: those where the bound is worse than pivoting's, or the range is at risk.
#pragma once

#include "pullback/kernels/linalg/lanes.hpp"

namespace pullback::detail::linalg {

// The 2 by 2 minors of two rows of four, for the columns 01, 02, 03, 12, 13 and 23.
inline constexpr int first_column[] = {0, 0, 0, 1, 1, 2};
inline constexpr int second_column[] = {1, 2, 3, 2, 3, 3};

// The two ways to run an expansion: signed, for the value; or on magnitudes, for a bound on its terms.
struct Signed {
  template <class V>
  PULLBACK_INLINE static constexpr V start(V a, V b) {
    return times(a, b);
  }
  template <class V>
  PULLBACK_INLINE static constexpr V minus(V sum, V a, V b) {
    return minus_times(sum, a, b);
  }
};
// The floor stands for underflow, and grows with whatever multiplies it later.
struct Unsigned {
  template <class V>
  PULLBACK_INLINE static constexpr V start(V a, V b) {
    return a * b + two_to<ElementOf<V>, -max_exponent<ElementOf<V>> / 4 * 3>;
  }
  template <class V>
  PULLBACK_INLINE static constexpr V minus(V sum, V a, V b) {
    return sum + a * b;
  }
};

template <class Sign, class V>
PULLBACK_INLINE constexpr V minor_of(const V* r, const V* s, int i, int j) {
  return Sign::minus(Sign::start(r[i], s[j]), r[j], s[i]);
}

template <class Sign, class V>
PULLBACK_INLINE constexpr void minors_of(V* m, const V* r, const V* s) {
  PULLBACK_UNROLL
  for (int e = 0; e < 6; ++e) m[e] = minor_of<Sign>(r, s, first_column[e], second_column[e]);
}

template <class V>
PULLBACK_INLINE constexpr V plus_times(V sum, V a, V b) {
  return minus_times(sum, -a, b);
}

// The vector c with dot(c, u) = det(u; r; the two rows whose minors are m).
template <class Sign, class V>
PULLBACK_INLINE constexpr void cross_of(V* c, const V* r, const V* m) {
  c[0] = Sign::minus(plus_times(Sign::start(r[1], m[5]), r[3], m[3]), r[2], m[4]);
  c[1] = Sign::minus(Sign::minus(Sign::start(r[2], m[2]), r[0], m[5]), r[3], m[1]);
  c[2] = Sign::minus(plus_times(Sign::start(r[0], m[4]), r[3], m[0]), r[1], m[2]);
  c[3] = Sign::minus(Sign::minus(Sign::start(r[1], m[1]), r[0], m[3]), r[2], m[0]);
}

// The cofactors of the first row.
template <int N, class Sign, class V>
PULLBACK_INLINE constexpr void first_cofactors(V* c, const V* a) {
  if constexpr (N == 1) {
    c[0] = splat<V>(1);
  } else if constexpr (N == 2) {
    c[0] = a[3];
    c[1] = std::same_as<Sign, Signed> ? -a[2] : a[2];
  } else if constexpr (N == 3) {
    PULLBACK_UNROLL
    for (int j = 0; j < 3; ++j) c[j] = minor_of<Sign>(a + 3, a + 6, (j + 1) % 3, (j + 2) % 3);
  } else {
    V m[6];
    minors_of<Sign>(m, a + 8, a + 12);
    cross_of<Sign>(c, a + 4, m);
  }
}

// How many times its inputs' own rounding an expansion may lose.
inline constexpr int tolerated_loss = 64;

// The expansion errs by a few roundings of the permanent of |A|, and rounding the first row alone moves the determinant
// by one of `terms`. So if those two are alike, the result is exact for a matrix close to A in every entry, however
// rows and columns are scaled. A result that may be only rounding error is doubtful too, since pivoting may find it 0.
template <int N, class V>
PULLBACK_INLINE constexpr auto expand_determinant(V& det, const V* a) {
  using R = RealPart<V>;
  R size[unsigned(N * N)];
  PULLBACK_UNROLL
  for (int e = 0; e < N * N; ++e) size[e] = magnitude(a[e]);
  V c[unsigned(N)];
  R bound[unsigned(N)];
  first_cofactors<N, Signed>(c, a);
  first_cofactors<N, Unsigned>(bound, size);
  det = times(a[0], c[0]);
  R terms = size[0] * magnitude(c[0]);
  R permanent = Unsigned::start(size[0], bound[0]);
  PULLBACK_UNROLL
  for (int j = 1; j < N; ++j) {
    det = plus_times(det, a[j], c[j]);
    terms += size[j] * magnitude(c[j]);
    permanent += size[j] * bound[j];
  }
  const R clear = select(det == V{}, terms, magnitude(det) * (1 / (8 * tolerated_loss * epsilon<ElementOf<V>>)));
  return not_below(permanent, select(clear < terms, clear, terms) * tolerated_loss);
}

// Two rows that are nearly parallel lose digits in their minors. Nothing else does: the cofactors are then exact for a
// matrix close to A. Large entries are doubtful too, as they would magnify a minor that underflowed.
template <int N, class V>
PULLBACK_INLINE constexpr auto expand_cofactors(V* c, const V* a) {
  using R = RealPart<V>;
  using T = ElementOf<V>;
  const auto square = [](V x) { return Complex<V> ? magnitude(x) * magnitude(x) : real_part(x * x); };
  R entries[2] = {};
  PULLBACK_UNROLL
  for (int e = 0; e < N * N; ++e) entries[e % 2] += square(a[e]);
  auto doubtful = not_below(entries[0] + entries[1], splat<R>(two_to<T, max_exponent<T> / 16 + 32>));
  if constexpr (N <= 2) {
    first_cofactors<N, Signed>(c, a);
    if constexpr (N == 2) c[2] = -a[1], c[3] = a[0];
  } else if constexpr (N == 3) {
    PULLBACK_UNROLL
    for (int e = 0; e < 9; ++e)
      c[e] = minor_of<Signed>(a + (e / 3 + 1) % 3 * 3, a + (e / 3 + 2) % 3 * 3, (e + 1) % 3, (e + 2) % 3);
  } else {
    PULLBACK_UNROLL
    for (int half = 0; half < 16; half += 8) {
      const V* other = a + (8 - half);
      V m[6];
      minors_of<Signed>(m, other, other + 4);
      R minors{};
      R products = splat<R>(two_to<T, -max_exponent<T> / 4 * 3>);
      PULLBACK_UNROLL
      for (int e = 0; e < 6; ++e) {
        minors += square(m[e]);
        products += square(times(other[first_column[e]], other[4 + second_column[e]]));
      }
      doubtful |= not_below(products, minors * (tolerated_loss * tolerated_loss));
      cross_of<Signed>(c + half, a + half + 4, m);
      cross_of<Signed>(c + half + 4, a + half, m);
      PULLBACK_UNROLL
      for (int j = 0; j < 4; ++j) c[half + 4 + j] = -c[half + 4 + j];
    }
  }
  return doubtful;
}

// A constant expression may not overflow even on the way to a test, so there the range is looked at first.
template <int N, class V>
PULLBACK_INLINE constexpr bool may_expand([[maybe_unused]] const V* a) {
  if constexpr (!Packed<V>)
    for (int e = 0; e < N * N && std::is_constant_evaluated(); ++e)
      if (!is_finite(a[e]) || magnitude(a[e]) > two_to<V, max_exponent<V> / 8>) return false;
  return true;
}

}  // namespace pullback::detail::linalg
