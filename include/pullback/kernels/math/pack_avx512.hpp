// The AVX-512 instructions that give full-width packs shorter kernels: a table of 16 entries held in registers, and
// exponent handling that is right for subnormals, zeros and infinities.
//
// The zero-masking forms compile to the same instructions as the plain ones, on which GCC 12 warns falsely.
#pragma once

#include "pullback/kernels/math/pack_basic.hpp"

namespace pullback::detail::math::avx512 {

#ifdef PULLBACK_AVX512
template <class V>
inline constexpr bool serves = sizeof(V) == 64;

// The entries chosen by the four lowest bits of each lane.
template <RealPack V>
PULLBACK_INLINE V look_up(const Constants<16, 16>& table, V index) {
  if constexpr (is_double<V>)
    return _mm512_permutex2var_pd(load<V>(table.for_double), __m512i(index), load<V>(table.for_double + 8));
  else return _mm512_maskz_permutexvar_ps(0xffff, __m512i(index), load<V>(table.for_float));
}

// x * 2^floor(exponent).
template <RealPack V>
PULLBACK_INLINE V scale(V x, V exponent) {
  if constexpr (is_double<V>) return _mm512_maskz_scalef_pd(0xff, x, exponent);
  else return _mm512_maskz_scalef_ps(0xffff, x, exponent);
}

// floor(log2 |x|), infinite for zero and infinity.
template <RealPack V>
PULLBACK_INLINE V exponent(V x) {
  if constexpr (is_double<V>) return _mm512_maskz_getexp_pd(0xff, x);
  else return _mm512_maskz_getexp_ps(0xffff, x);
}

// In [1, 2). It is 1 for either zero and for infinity, and NaN for a negative x.
template <RealPack V>
PULLBACK_INLINE V significand(V x) {
  constexpr auto signs = static_cast<_MM_MANTISSA_SIGN_ENUM>(_MM_MANT_SIGN_zero + _MM_MANT_SIGN_nan);
  if constexpr (is_double<V>) return _mm512_maskz_getmant_pd(0xff, x, _MM_MANT_NORM_1_2, signs);
  else return _mm512_maskz_getmant_ps(0xffff, x, _MM_MANT_NORM_1_2, signs);
}
#else
template <class V>
inline constexpr bool serves = false;

// Named only in branches that `serves` discards.
template <RealPack V>
V look_up(const Constants<16, 16>& table, V index);
template <RealPack V>
V scale(V x, V exponent);
template <RealPack V>
V exponent(V x);
template <RealPack V>
V significand(V x);
#endif

}  // namespace pullback::detail::math::avx512
