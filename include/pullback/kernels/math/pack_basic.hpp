// Arithmetic on packs that one or a few instructions give: signs, comparisons, rounding, roots and polynomials.
#pragma once

#include <cstdint>
#include <type_traits>

#include "pullback/kernels/math/scalar.hpp"

namespace pullback::detail::math {

// The bits of a pack, unsigned so that shifts are logical and sums wrap.
template <RealPack V>
using BitsOf = Pack<std::conditional_t<is_double<V>, std::uint64_t, std::uint32_t>, lanes<V>>;

template <class V>
inline constexpr int fraction_bits = is_double<V> ? 52 : 23;
template <class V>
inline constexpr int exponent_bias = is_double<V> ? 1023 : 127;
template <class V>
inline constexpr double smallest_normal = is_double<V> ? 0x1p-1022 : 0x1p-126;

// Adding this to a small number rounds it to an integer, which the low bits of the sum then hold.
template <class V>
inline constexpr double integer_shifter = is_double<V> ? 0x1.8p52 : 0x1.8p23;

// Whether V holds T and fills a register of that many bytes.
template <class V, class T, int Bytes>
inline constexpr bool fills = std::is_same_v<ElementOf<V>, T> && sizeof(V) == Bytes;

// A constant with one value for double and another for float.
template <RealPack V>
PULLBACK_INLINE V by_type(double for_double, double for_float) {
  return splat<V>(is_double<V> ? for_double : for_float);
}

// Two floats fill no register, so they go through the instructions for four.
template <RealPack V>
PULLBACK_INLINE auto doubled(V v) {
  return __builtin_shufflevector(v, v, 0, 1, 0, 1);
}

// a * b + c, for packs rounded once if `has_fma`.
template <RealPack V>
PULLBACK_INLINE V mul_add(V a, V b, V c) {
  if constexpr (!has_fma) return a * b + c;
#ifdef PULLBACK_AVX512
  else if constexpr (fills<V, double, 64>) return _mm512_fmadd_pd(a, b, c);
  else if constexpr (fills<V, float, 64>) return _mm512_fmadd_ps(a, b, c);
#endif
#ifdef __FMA__
  else if constexpr (fills<V, double, 32>) return _mm256_fmadd_pd(a, b, c);
  else if constexpr (fills<V, float, 32>) return _mm256_fmadd_ps(a, b, c);
  else if constexpr (fills<V, double, 16>) return _mm_fmadd_pd(a, b, c);
  else if constexpr (fills<V, float, 16>) return _mm_fmadd_ps(a, b, c);
#endif
  else if constexpr (sizeof(V) == 8) return half_of<0>(mul_add(doubled(a), doubled(b), doubled(c)));
  else if constexpr (is_double<V>)
    return lanewise([](double x, double y, double z) { return __builtin_fma(x, y, z); }, a, b, c);
  else return lanewise([](float x, float y, float z) { return __builtin_fmaf(x, y, z); }, a, b, c);
}

template <RealScalar T>
PULLBACK_INLINE constexpr T mul_add(T a, T b, T c) {
  return a * b + c;
}

// A list of constants in two precisions. The polynomials among them are weighted least-squares fits on Chebyshev
// nodes, with the lowest power first.
template <int ForDouble, int ForFloat>
struct Constants {
  double for_double[ForDouble];
  float for_float[ForFloat];
};

template <Real V, int ForDouble, int ForFloat>
PULLBACK_INLINE constexpr const auto& list_for(const Constants<ForDouble, ForFloat>& constants) {
  if constexpr (is_double<V>) return constants.for_double;
  else return constants.for_float;
}

// Estrin's scheme: its dependency chains are short, so the processor overlaps successive packs.
template <int Count, Real V>
PULLBACK_INLINE constexpr V estrin(V x, const ElementOf<V>* c) {
  if constexpr (Count == 1) {
    return splat<V>(c[0]);
  } else {
    constexpr int half = Count > 16 ? 16 : Count > 8 ? 8 : Count > 4 ? 4 : Count > 2 ? 2 : 1;
    V power = x;
    if constexpr (half > 1) power *= power;
    if constexpr (half > 2) power *= power;
    if constexpr (half > 4) power *= power;
    if constexpr (half > 8) power *= power;
    return mul_add(estrin<Count - half>(x, c + half), power, estrin<half>(x, c));
  }
}

template <Real V, int ForDouble, int ForFloat>
PULLBACK_INLINE constexpr V polynomial(V x, const Constants<ForDouble, ForFloat>& coefficients) {
  return estrin<(is_double<V> ? ForDouble : ForFloat)>(x, list_for<V>(coefficients));
}

// Only the sign bits.
template <RealPack V>
PULLBACK_INLINE BitsOf<V> sign_bits(V x) {
  return BitsOf<V>(x) & BitsOf<V>(splat<V>(-0.0));
}

template <RealPack V>
PULLBACK_INLINE V flip_sign(V x, BitsOf<V> signs) {
  return V(BitsOf<V>(x) ^ signs);
}

template <RealPack V>
PULLBACK_INLINE V abs(V x) {
  return V(BitsOf<V>(x) & ~BitsOf<V>(splat<V>(-0.0)));
}

template <RealPack V>
PULLBACK_INLINE V copysign(V x, V sign) {
  return V(BitsOf<V>(math::abs(x)) | sign_bits(sign));
}

template <RealPack V>
PULLBACK_INLINE MaskOf<V> is_nan(V x) {
  return x != x;
}

template <RealPack V>
PULLBACK_INLINE MaskOf<V> is_finite(V x) {
  return math::abs(x) < splat<V>(infinity);
}

template <RealPack V>
PULLBACK_INLINE V sign(V x) {
  return select(math::abs(x) > 0, math::copysign(splat<V>(1), x), x);
}

// The lesser of the two, or x if either is NaN: the order of x86's instruction.
template <RealPack V>
PULLBACK_INLINE V at_most(V limit, V x) {
  if constexpr (sizeof(V) == 8) return half_of<0>(at_most(doubled(limit), doubled(x)));
#ifdef PULLBACK_AVX512
  else if constexpr (fills<V, double, 64>) return _mm512_maskz_min_pd(0xff, limit, x);
  else if constexpr (fills<V, float, 64>) return _mm512_maskz_min_ps(0xffff, limit, x);
#endif
#ifdef __AVX__
  else if constexpr (fills<V, double, 32>) return _mm256_min_pd(limit, x);
  else if constexpr (fills<V, float, 32>) return _mm256_min_ps(limit, x);
#endif
#ifdef __SSE2__
  else if constexpr (fills<V, double, 16>) return _mm_min_pd(limit, x);
  else if constexpr (fills<V, float, 16>) return _mm_min_ps(limit, x);
#endif
  else return select(limit < x, limit, x);
}

template <RealPack V>
PULLBACK_INLINE V at_least(V limit, V x) {
  if constexpr (sizeof(V) == 8) return half_of<0>(at_least(doubled(limit), doubled(x)));
#ifdef PULLBACK_AVX512
  else if constexpr (fills<V, double, 64>) return _mm512_maskz_max_pd(0xff, limit, x);
  else if constexpr (fills<V, float, 64>) return _mm512_maskz_max_ps(0xffff, limit, x);
#endif
#ifdef __AVX__
  else if constexpr (fills<V, double, 32>) return _mm256_max_pd(limit, x);
  else if constexpr (fills<V, float, 32>) return _mm256_max_ps(limit, x);
#endif
#ifdef __SSE2__
  else if constexpr (fills<V, double, 16>) return _mm_max_pd(limit, x);
  else if constexpr (fills<V, float, 16>) return _mm_max_ps(limit, x);
#endif
  else return select(limit > x, limit, x);
}

template <RealPack V>
PULLBACK_INLINE V min(V a, V b) {
  return select(a != a, a, at_most(a, b));
}

template <RealPack V>
PULLBACK_INLINE V max(V a, V b) {
  return select(a != a, a, at_least(a, b));
}

template <RealPack V>
PULLBACK_INLINE V sqrt(V x) {
  if constexpr (sizeof(V) == 8) return half_of<0>(math::sqrt(doubled(x)));
#ifdef PULLBACK_AVX512
  else if constexpr (fills<V, double, 64>) return _mm512_maskz_sqrt_pd(0xff, x);
  else if constexpr (fills<V, float, 64>) return _mm512_maskz_sqrt_ps(0xffff, x);
#endif
#ifdef __AVX__
  else if constexpr (fills<V, double, 32>) return _mm256_sqrt_pd(x);
  else if constexpr (fills<V, float, 32>) return _mm256_sqrt_ps(x);
#endif
#ifdef __SSE2__
  else if constexpr (fills<V, double, 16>) return _mm_sqrt_pd(x);
  else if constexpr (fills<V, float, 16>) return _mm_sqrt_ps(x);
#endif
  else return lanewise([](auto lane) { return math::sqrt(lane); }, x);
}

template <RealPack V>
PULLBACK_INLINE V rsqrt(V x) {
  return 1 / math::sqrt(x);
}

// The values are x86's rounding modes, with the inexact flag suppressed.
enum Rounding : std::uint8_t { downward = 9, upward = 10, toward_zero = 11 };

template <Rounding Mode, RealPack V>
PULLBACK_INLINE V to_whole(V x) {
  if constexpr (sizeof(V) == 8) return half_of<0>(to_whole<Mode>(doubled(x)));
#ifdef PULLBACK_AVX512
  else if constexpr (fills<V, double, 64>) return _mm512_maskz_roundscale_pd(0xff, x, Mode);
  else if constexpr (fills<V, float, 64>) return _mm512_maskz_roundscale_ps(0xffff, x, Mode);
#endif
#ifdef __AVX__
  else if constexpr (fills<V, double, 32>) return _mm256_round_pd(x, Mode);
  else if constexpr (fills<V, float, 32>) return _mm256_round_ps(x, Mode);
#endif
#ifdef __SSE4_1__
  else if constexpr (fills<V, double, 16>) return _mm_round_pd(x, Mode);
  else if constexpr (fills<V, float, 16>) return _mm_round_ps(x, Mode);
#endif
  else {
    const V all_whole = by_type<V>(0x1p52, 0x1p23);
    const V a = math::abs(x);
    const V nearest = select(a < all_whole, (a + all_whole) - all_whole, a);
    const V signed_nearest = math::copysign(nearest, x);
    const V one = splat<V>(1);
    if constexpr (Mode == downward) return signed_nearest - select(signed_nearest > x, one, V{});
    else if constexpr (Mode == upward) return math::copysign(signed_nearest + select(signed_nearest < x, one, V{}), x);
    else return math::copysign(nearest - select(nearest > a, one, V{}), x);
  }
}

template <RealPack V>
PULLBACK_INLINE V floor(V x) {
  return to_whole<downward>(x);
}

template <RealPack V>
PULLBACK_INLINE V ceil(V x) {
  return to_whole<upward>(x);
}

template <RealPack V>
PULLBACK_INLINE V trunc(V x) {
  return to_whole<toward_zero>(x);
}

// Adding exactly 1/2 would carry the number just below 1/2 up to 1.
template <RealPack V>
PULLBACK_INLINE V round(V x) {
  return math::trunc(x + math::copysign(by_type<V>(0x1.fffffffffffffp-2, 0x1.fffffep-2), x));
}

// x / divisor, given inverse = 1 / divisor: a product, corrected by its exact remainder (Markstein, 1990).
template <RealPack V>
PULLBACK_INLINE V divide_by(V x, ElementOf<V> divisor, ElementOf<V> inverse) {
  if (!has_fma || !__builtin_isnormal(inverse)) [[unlikely]]
    return x / divisor;
  const V estimate = x * inverse;
  const V excess = mul_add(estimate, splat<V>(divisor), -x);
  // Without an excess the estimate is right, also in the sign of a zero. An infinite one has no finite excess.
  const V corrected = mul_add(excess, splat<V>(-inverse), estimate);
  return select(math::abs(corrected) > 0, corrected, estimate);
}

}  // namespace pullback::detail::math
