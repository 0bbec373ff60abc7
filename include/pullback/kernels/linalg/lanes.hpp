// Moves small matrices between memory and packs, one matrix per lane, so that unrolled scalar code serves a batch.
#pragma once

#include <utility>

#include "pullback/kernels/linalg/batch.hpp"
#include "pullback/kernels/linalg/numbers.hpp"
#include "pullback/kernels/strided.hpp"

namespace pullback::detail::linalg {

template <class V>
using LaneIndices = std::make_integer_sequence<int, lanes<V>>;

// Transposes the 4 by 4 block that each group of four lanes forms across the four packs.
template <Packed V, int... i>
PULLBACK_INLINE void transpose_fours(V* v, std::integer_sequence<int, i...> /*lanes*/) {
  constexpr int n = lanes<V>;
  const V a = shuffled<(i % 2 == 0 ? i : n + i - 1)...>(v[0], v[1]);
  const V b = shuffled<(i % 2 == 0 ? i + 1 : n + i)...>(v[0], v[1]);
  const V c = shuffled<(i % 2 == 0 ? i : n + i - 1)...>(v[2], v[3]);
  const V d = shuffled<(i % 2 == 0 ? i + 1 : n + i)...>(v[2], v[3]);
  v[0] = shuffled<(i % 4 < 2 ? i : n + i - 2)...>(a, c);
  v[1] = shuffled<(i % 4 < 2 ? i : n + i - 2)...>(b, d);
  v[2] = shuffled<(i % 4 < 2 ? i + 2 : n + i)...>(a, c);
  v[3] = shuffled<(i % 4 < 2 ? i + 2 : n + i)...>(b, d);
}

// Groups of four elements that lie `step` apart.
template <Packed V, int... i>
PULLBACK_INLINE V load_fours(const ElementOf<V>* from, Index step, std::integer_sequence<int, i...> /*lanes*/) {
  if constexpr (lanes<V> == 4) {
    return load<V>(from);
  } else {
    using Half = Pack<ElementOf<V>, lanes<V> / 2>;
    const Half low = load_fours<Half>(from, step, LaneIndices<Half>{});
    const Half high = load_fours<Half>(from + lanes<V> / 8 * step, step, LaneIndices<Half>{});
#ifdef PULLBACK_AVX512
    // GCC would spend a full shuffle where an insertion from memory does.
    if constexpr (sizeof(V) == 64)
      return V(_mm512_maskz_insertf64x4(0xff, _mm512_castpd256_pd512(__m256d(low)), __m256d(high), 1));
#endif
    return shuffled<i...>(low, high);
  }
}

template <Packed V>
PULLBACK_INLINE void store_fours(ElementOf<V>* to, Index step, V v) {
  if constexpr (lanes<V> == 4) {
    store(to, v);
  } else {
    store_fours(to, step, half_of<0>(v));
    store_fours(to + lanes<V> / 8 * step, step, half_of<1>(v));
  }
}

// v[e][lane] = from[lane * step + e], for four values of e.
template <Packed V>
PULLBACK_INLINE void read_across(const ElementOf<V>* from, Index step, V* v) {
  PULLBACK_UNROLL
  for (int e = 0; e < 4; ++e) {
    if constexpr (lanes<V> == 2) v[e] = V{from[e], from[step + e]};
    else v[e] = load_fours<V>(from + e * step, 4 * step, LaneIndices<V>{});
  }
  if constexpr (lanes<V> > 2) transpose_fours(v, LaneIndices<V>{});
}

template <Packed V>
PULLBACK_INLINE void write_across(ElementOf<V>* to, Index step, const V* from) {
  V v[] = {from[0], from[1], from[2], from[3]};
  if constexpr (lanes<V> > 2) transpose_fours(v, LaneIndices<V>{});
  PULLBACK_UNROLL
  for (int e = 0; e < 4; ++e) {
    if constexpr (lanes<V> == 2) store(to + e % 2 * step + e / 2 * 2, V{v[e / 2 * 2][e % 2], v[e / 2 * 2 + 1][e % 2]});
    else store_fours(to + e * step, 4 * step, v[e]);
  }
}

template <class V>
PULLBACK_INLINE constexpr auto lane_of(V v, [[maybe_unused]] int lane) {
  if constexpr (Packed<V>) return v[lane];
  else return v;
}

// How many lanes of V the matrices from the kth on fill. The other lanes repeat the last matrix.
template <class V, class T>
PULLBACK_INLINE constexpr int lanes_at(const Stack<T>& x, Index k) {
  return x.extent[0] - k < lanes<V> ? int(x.extent[0] - k) : lanes<V>;
}

template <Packed V, class T, int... lane>
[[gnu::noinline]] void gather(const Stack<T> x, Index k, V* v, std::integer_sequence<int, lane...> /*lanes*/) {
  const int last = lanes_at<V>(x, k) - 1;
  const bool side_by_side = x.stride[0] == 1 && last + 1 == lanes<V>;
  const Index offset[] = {(lane < last ? lane : last) * x.stride[0]...};
  for (Index i = 0; i < x.extent[1]; ++i) {
    for (Index j = 0; j < x.extent[2]; ++j) {
      const T* first = &x(k, i, j);
      *v++ = side_by_side ? load<V>(first) : V{first[offset[lane]]...};
    }
  }
}

template <Packed V, class T>
[[gnu::noinline]] void scatter(const Stack<T> x, Index k, const V* v) {
  const int count = lanes_at<V>(x, k);
  const Index step = x.stride[0];
  for (Index i = 0; i < x.extent[1]; ++i) {
    for (Index j = 0; j < x.extent[2]; ++j, ++v) {
      T* first = &x(k, i, j);
      PULLBACK_UNROLL
      for (int lane = 0; lane < lanes<V>; ++lane)
        if (lane < count) first[lane * step] = (*v)[lane];
    }
  }
}

// A stack of small matrices, read and written as row-major arrays of V. Callers that know the extents
// repeat them, and get unrolled code.
template <class V>
class Lanes {
  using T = ElementOf<V>;

 public:
  PULLBACK_INLINE explicit constexpr Lanes(const Stack<T>& x) : x_(x) {
    const bool dense = (x.extent[2] == 1 || x.stride[2] == 1) && (x.extent[1] == 1 || x.stride[1] == x.extent[2]);
    const bool numbers = x.extent[1] * x.extent[2] == 1 && x.stride[0] == 1;
    if (numbers || (dense && x.extent[1] * x.extent[2] >= 4)) last_fast_ = x.extent[0] - lanes<V>;
  }

  template <int rows, int columns>
  PULLBACK_INLINE constexpr void read(Index k, V* v) const {
    constexpr int size = rows * columns;
    if constexpr (!Packed<V>) {
      PULLBACK_UNROLL
      for (int e = 0; e < size; ++e) v[e] = x_(k, e / columns, e % columns);
    } else if (k > last_fast_ || size == 2 || size == 3) {
      V gathered[unsigned(size)];  // Keeps the address of v from escaping.
      gather(x_, k, gathered, LaneIndices<V>{});
      PULLBACK_UNROLL
      for (int e = 0; e < size; ++e) v[e] = gathered[e];
    } else if constexpr (size < 4) {
      v[0] = load<V>(x_.data + k);
    } else {
      PULLBACK_UNROLL
      for (int e = 0; e < size; e += 4) read_four(k, v, e + 4 > size ? size - 4 : e);
      prefetch<size>(k);
    }
  }

  template <int rows, int columns>
  PULLBACK_INLINE constexpr void write(Index k, const V* v) const {
    constexpr int size = rows * columns;
    if constexpr (!Packed<V>) {
      PULLBACK_UNROLL
      for (int e = 0; e < size; ++e) x_(k, e / columns, e % columns) = v[e];
    } else if (k > last_fast_ || size == 2 || size == 3) {
      V copied[unsigned(size)];
      PULLBACK_UNROLL
      for (int e = 0; e < size; ++e) copied[e] = v[e];
      scatter(x_, k, copied);
    } else if constexpr (size < 4) {
      store(x_.data + k, v[0]);
    } else {
      PULLBACK_UNROLL
      for (int e = 0; e < size; e += 4) write_four(k, v, e + 4 > size ? size - 4 : e);
      prefetch<size>(k);
    }
  }

  [[gnu::noinline]] void read_any(Index k, V* v) const {
    const Index size = x_.extent[1] * x_.extent[2];
    if (k > last_fast_ || size < 4) gather(x_, k, v, LaneIndices<V>{});
    else
      for (Index e = 0; e < size; e += 4) read_four(k, v, e + 4 > size ? size - 4 : e);
  }

  [[gnu::noinline]] void write_any(Index k, V* v) const {
    const Index size = x_.extent[1] * x_.extent[2];
    if (k > last_fast_ || size < 4) scatter(x_, k, v);
    else
      for (Index e = 0; e < size; e += 4) write_four(k, v, e + 4 > size ? size - 4 : e);
  }

 private:
  // Loads come in bursts between long chains of arithmetic, during which memory would be idle.
  template <int size>
  PULLBACK_INLINE void prefetch(Index k) const {
    if (k + 16 > last_fast_ || x_.stride[0] != size) return;
    PULLBACK_UNROLL
    for (int e = 0; e < size * lanes<V>; e += 64 / int(sizeof(T)))
      __builtin_prefetch(x_.data + ((k + 16) * x_.stride[0] + e));
  }
  PULLBACK_INLINE void read_four(Index k, V* v, Index first) const {
    read_across(x_.data + (k * x_.stride[0] + first), x_.stride[0], v + first);
  }
  PULLBACK_INLINE void write_four(Index k, const V* v, Index first) const {
    write_across(x_.data + (k * x_.stride[0] + first), x_.stride[0], v + first);
  }

  Stack<T> x_;
  Index last_fast_ = -1;
};

// What a batch of T is worked with: packs, or single numbers where there is only one matrix.
template <class T, bool batched>
using LanesOf = std::conditional_t<batched, Widest<T>, T>;

// The mask of the lanes in which a < b does not hold, NaN included.
template <class V>
PULLBACK_INLINE constexpr auto not_below(V a, V b) {
  if constexpr (Packed<V>) return opaque_mask(~(a < b));
  else return !(a < b);
}

}  // namespace pullback::detail::linalg
