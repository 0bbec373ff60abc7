// Packs: the compiler's own vector types, with the few operations that their operators lack.
//
// Every function here also takes a plain scalar, as a pack of one lane, so that one loop body serves both.
#pragma once

#include <cstdint>
#include <type_traits>

#if defined(__AVX__)
#include <immintrin.h>
#elif defined(__SSE4_1__)
#include <smmintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

// Forced inlining without optimization would only lengthen the build.
#ifdef __OPTIMIZE__
#define PULLBACK_INLINE [[gnu::always_inline]] inline
#define PULLBACK_INLINE_LAMBDA __attribute__((always_inline))
#else
#define PULLBACK_INLINE inline
#define PULLBACK_INLINE_LAMBDA
#endif

#if defined(__AVX512F__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && defined(__AVX512BW__)
#define PULLBACK_AVX512 1
#endif

namespace pullback::detail {

#if defined(PULLBACK_AVX512)
inline constexpr int pack_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int pack_bytes = 32;
#else
inline constexpr int pack_bytes = 16;
#endif

// GCC honours these attributes on a dependent type only in a typedef.
template <class T, int N>
struct PackTypes {
  typedef T Aligned __attribute__((vector_size(N * sizeof(T))));                         // NOLINT(modernize-use-using)
  typedef T Unaligned __attribute__((vector_size(N * sizeof(T)), aligned(alignof(T))));  // NOLINT(modernize-use-using)
};

template <class T, int N>
using Pack = typename PackTypes<T, N>::Aligned;

// A vector type is the only kind with a subscript that is no class, pointer or array.
template <class V>
concept Packed = !std::is_scalar_v<V> && !std::is_class_v<V> && !std::is_array_v<V> && !std::is_reference_v<V> &&
                 requires(V v) { v[0]; };

template <class V>
struct Element {
  using Type = V;
};
template <Packed V>
struct Element<V> {
  using Type = std::remove_cvref_t<decltype(V{}[0])>;
};

template <class V>
using ElementOf = typename Element<V>::Type;

template <class V>
inline constexpr int lanes = 1;
template <Packed V>
inline constexpr int lanes<V> = static_cast<int>(sizeof(V) / sizeof(ElementOf<V>));

// The lanes i of a and b laid end to end.
template <int... i, Packed V>
PULLBACK_INLINE Pack<ElementOf<V>, sizeof...(i)> shuffled(V a, V b) {
#ifdef __NVCC__  // It loses the dots of a builtin's arguments.
  return Pack<ElementOf<V>, sizeof...(i)>{(i < lanes<V> ? a : b)[i % lanes<V>]...};
#else
  return __builtin_shufflevector(a, b, i...);
#endif
}

// What comparing two values of V gives: bool, or an integer pack whose lanes are 0 or -1.
template <class V>
using MaskOf = decltype(V{} == V{});

template <class V, class T>
PULLBACK_INLINE constexpr V splat(T x) {
  if constexpr (Packed<V>) {
    return static_cast<ElementOf<V>>(x) - V{};  // Adding zero would lose the sign of -0.0.
  } else {
    return static_cast<V>(x);
  }
}

template <class V>
PULLBACK_INLINE constexpr V load(const ElementOf<V>* from) {
  if constexpr (Packed<V>) {
    return *reinterpret_cast<const typename PackTypes<ElementOf<V>, lanes<V>>::Unaligned*>(from);
  } else {
    return *from;
  }
}

template <class V>
PULLBACK_INLINE constexpr void store(ElementOf<V>* to, V v) {
  if constexpr (Packed<V>) {
    *reinterpret_cast<typename PackTypes<ElementOf<V>, lanes<V>>::Unaligned*>(to) = v;
  } else {
    *to = v;
  }
}

// Reads `count` elements, 1 <= count <= lanes. The other lanes repeat the first, so they hold a valid argument.
template <class V>
PULLBACK_INLINE constexpr V load_first(const ElementOf<V>* from, [[maybe_unused]] int count) {
  V v = splat<V>(*from);
#ifdef PULLBACK_AVX512
  if constexpr (lanes<V> >= 4 && sizeof(V) >= 32 && sizeof(*from) >= 4) {
    const auto wanted = static_cast<std::conditional_t<lanes<V> == 16, __mmask16, __mmask8>>((1U << count) - 1);
    if constexpr (sizeof(V) == 64 && sizeof(*from) == 8) return V(_mm512_mask_loadu_epi64(__m512i(v), wanted, from));
    if constexpr (sizeof(V) == 64 && sizeof(*from) == 4) return V(_mm512_mask_loadu_epi32(__m512i(v), wanted, from));
    if constexpr (sizeof(V) == 32 && sizeof(*from) == 8) return V(_mm256_mask_loadu_epi64(__m256i(v), wanted, from));
    if constexpr (sizeof(V) == 32 && sizeof(*from) == 4) return V(_mm256_mask_loadu_epi32(__m256i(v), wanted, from));
  }
#elif defined(__AVX2__)
  if constexpr (Packed<V> && sizeof(V) == 32 && sizeof(*from) >= 4) {
    const auto wanted = Pack<int, 8>{0, 1, 2, 3, 4, 5, 6, 7} < count * int(sizeof(*from) / 4);
    const __m256i read = _mm256_maskload_epi32(reinterpret_cast<const int*>(from), __m256i(wanted));
    return V(_mm256_blendv_epi8(__m256i(v), read, __m256i(wanted)));
  }
#endif
  if constexpr (Packed<V>) {
#pragma GCC unroll 16
    for (int i = 1; i < lanes<V>; ++i) v[i] = from[i < count ? i : 0];
  }
  return v;
}

template <class V>
PULLBACK_INLINE constexpr void store_first(ElementOf<V>* to, V v, [[maybe_unused]] int count) {
#ifdef PULLBACK_AVX512
  if constexpr (lanes<V> >= 4 && sizeof(V) >= 32 && sizeof(*to) >= 4) {
    const auto wanted = static_cast<std::conditional_t<lanes<V> == 16, __mmask16, __mmask8>>((1U << count) - 1);
    if constexpr (sizeof(V) == 64 && sizeof(*to) == 8) _mm512_mask_storeu_epi64(to, wanted, __m512i(v));
    if constexpr (sizeof(V) == 64 && sizeof(*to) == 4) _mm512_mask_storeu_epi32(to, wanted, __m512i(v));
    if constexpr (sizeof(V) == 32 && sizeof(*to) == 8) _mm256_mask_storeu_epi64(to, wanted, __m256i(v));
    if constexpr (sizeof(V) == 32 && sizeof(*to) == 4) _mm256_mask_storeu_epi32(to, wanted, __m256i(v));
    return;
  }
#endif
  if constexpr (Packed<V>) {
#pragma GCC unroll 16
    for (int i = 0; i < lanes<V>; ++i) {
      if (i < count) to[i] = v[i];
    }
  } else {
    *to = v;
  }
}

// Hides from GCC that a mask came from a comparison. Before SSE4.2 it has no selection on 64-bit integer lanes, and
// would rewrite bit operations on such a mask as one, and then take that apart lane by lane. Masks
// that are to be combined with & or | should pass through here first.
template <class M>
PULLBACK_INLINE constexpr M opaque_mask(M mask) {
#if defined(__SSE2__) && !defined(__SSE4_2__) && !defined(__clang__)
  if constexpr (Packed<M> && sizeof(M) == 16) __asm__("" : "+x"(mask));
#endif
  return mask;
}

// Where registers are few, GCC would load v again for each use, and loads would set the pace.
template <class V>
PULLBACK_INLINE V in_register(V v) {
#if defined(__AVX2__) && !defined(__clang__)
  if constexpr (Packed<V> && sizeof(V) == 32) __asm__("" : "+x"(v));
#endif
  return v;
}

// `mask` is the result of a comparison with as many lanes as V, of any width.
template <class M, class V>
PULLBACK_INLINE constexpr V select(M mask, V a, V b) {
  if constexpr (Packed<M>) {
    const auto fitted = __builtin_convertvector(mask, MaskOf<V>);
#if defined(__SSE2__) && !defined(__SSE4_2__)
    const auto bits = opaque_mask(fitted);
    return V((bits & MaskOf<V>(a)) | (~bits & MaskOf<V>(b)));
#else
    return fitted ? a : b;
#endif
  } else {
    return mask ? a : b;
  }
}

// The lower (0) or upper (1) half of a pack of four lanes or more.
template <int Which, Packed V>
PULLBACK_INLINE auto half_of(V v) {
  constexpr int o = Which * lanes<V> / 2;
  if constexpr (lanes<V> == 4) {
    return __builtin_shufflevector(v, v, o, o + 1);
  } else if constexpr (lanes<V> == 8) {
    return __builtin_shufflevector(v, v, o, o + 1, o + 2, o + 3);
  } else if constexpr (lanes<V> == 16) {
    return __builtin_shufflevector(v, v, o, o + 1, o + 2, o + 3, o + 4, o + 5, o + 6, o + 7);
  } else {
    Pack<ElementOf<V>, lanes<V> / 2> half{};
    for (int i = 0; i < lanes<V> / 2; ++i) half[i] = v[o + i];
    return half;
  }
}

template <class M>
PULLBACK_INLINE constexpr bool any(M mask) {
  if constexpr (!Packed<M>) {
    return static_cast<bool>(mask);
#ifdef PULLBACK_AVX512
  } else if constexpr (sizeof(M) == 64 && lanes<M> == 8) {
    return _mm512_movepi64_mask(__m512i(mask)) != 0;
  } else if constexpr (sizeof(M) == 64 && lanes<M> == 16) {
    return _mm512_movepi32_mask(__m512i(mask)) != 0;
#endif
#ifdef __AVX2__
  } else if constexpr (sizeof(M) == 32) {
    return _mm256_movemask_epi8(__m256i(mask)) != 0;
#endif
#ifdef __SSE2__
  } else if constexpr (sizeof(M) == 16) {
    return _mm_movemask_epi8(__m128i(opaque_mask(mask))) != 0;
#endif
  } else if constexpr (lanes<M> == 2) {
    return (mask[0] | mask[1]) != 0;
  } else {
    return detail::any(half_of<0>(mask) | half_of<1>(mask));
  }
}

template <class V>
PULLBACK_INLINE constexpr ElementOf<V> lane_sum(V v) {
  if constexpr (!Packed<V>) {
    return v;
  } else if constexpr (lanes<V> == 2) {
    return static_cast<ElementOf<V>>(v[0] + v[1]);
  } else {
    return detail::lane_sum(half_of<0>(v) + half_of<1>(v));
  }
}

// Applies a scalar function to each lane of packs with equal lane counts.
template <class F, class V, class... Rest>
PULLBACK_INLINE constexpr auto lanewise(F f, V first, Rest... rest) {
  if constexpr (Packed<V>) {
    Pack<std::remove_cvref_t<decltype(f(first[0], rest[0]...))>, lanes<V>> result{};
    for (int i = 0; i < lanes<V>; ++i) result[i] = f(first[i], rest[i]...);
    return result;
  } else {
    return f(first, rest...);
  }
}

}  // namespace pullback::detail
