// Padded row-major matrices, on which all the blocked factorisations and solves work, and operations on their rows.
#pragma once

#include "pullback/kernels/linalg/lanes.hpp"
#include "pullback/kernels/reduce.hpp"

namespace pullback::detail::linalg {

// A strip is as many neighbours in a row as fill a pack; complex ones lie in pairs of lanes.
template <class T>
using Strip = Widest<RealPart<T>>;
template <class T>
inline constexpr Index strip_width = pack_bytes / Index(sizeof(T));

// A factorisation recurses down to this many columns.
template <class T>
inline constexpr Index panel_width = strip_width<T> > 8 ? strip_width<T> : 8;

constexpr Index rounded_up(Index n, Index unit) { return (n + unit - 1) / unit * unit; }
constexpr Index least(Index a, Index b) { return a < b ? a : b; }

// The distance between rows of n numbers: whole cache lines, and never so even that rows would share cache sets.
constexpr Index padded(Index n, Index bytes) {
  const Index length = rounded_up(n, 64 / bytes);
  return length > 0 && length * bytes % 256 == 0 ? length + 64 / bytes : length;
}

template <class T>
constexpr Matrix<T> padded_matrix(T* data, Index rows, Index columns) {
  return {data, {rows, columns}, {padded(columns, sizeof(T)), 1}};
}

template <class T>
PULLBACK_INLINE Strip<T> load_strip(const T* from) {
  return load<Strip<T>>(reinterpret_cast<const RealPart<T>*>(from));
}
template <class T>
PULLBACK_INLINE void store_strip(T* to, Strip<T> v) {
  store(reinterpret_cast<RealPart<T>*>(to), v);
}

template <Packed V, int... lane>
PULLBACK_INLINE V times_i(V v, std::integer_sequence<int, lane...> /*lanes*/) {
  return shuffled<(lane ^ 1)...>(v, v) * V{ElementOf<V>(lane % 2 * 2 - 1)...};
}

// c - s v
template <class T>
PULLBACK_INLINE Strip<T> minus_multiple(Strip<T> c, T s, Strip<T> v) {
  if constexpr (Complex<T>) return (c - s.real() * v) - s.imag() * times_i(v, LaneIndices<Strip<T>>{});
  else return c - s * v;
}

template <class T>
PULLBACK_INLINE Strip<T> divided(Strip<T> v, T pivot) {
  if constexpr (Complex<T>) {
    T each[unsigned(strip_width<T>)];
    store_strip(each, v);
    for (T& x : each) x = x == T(0) ? x : quotient(x, pivot);
    return load_strip(each);
  } else {
    return v / pivot;
  }
}

template <Packed V>
PULLBACK_INLINE ElementOf<V> lane_max(V v) {
  if constexpr (lanes<V> == 2) return v[0] > v[1] ? v[0] : v[1];
  else return lane_max(math::at_least(half_of<0>(v), half_of<1>(v)));
}

// A transposing copy finishes this many rows at a time, so that it writes to few pages at once.
inline constexpr Index copy_band = 8;

// Copies any matrix into a padded one, and zeroes the padding.
template <class T>
[[gnu::noinline]] void copy_padded(const Matrix<T>& to, const Matrix<T>& from) {
  const Index rows = to.extent[0];
  const Index columns = to.extent[1];
  const Index step = to.stride[0];
  if constexpr (Real<T>) {
    if (from.stride[1] == 1) {
      const auto left = int(columns % strip_width<T>);
      for (Index i = 0; i < rows; ++i) {
        Index j = 0;
        for (; j < columns - left; j += strip_width<T>) store_strip(&to(i, j), load_strip(&from(i, j)));
        if (left > 0)
          store_strip(&to(i, j),
                      select(first_lanes<Strip<T>>(left), load_first<Strip<T>>(&from(i, j), left), Strip<T>{}));
      }
      return;
    }
  }
  for (Index i = 0; i < rows && columns % strip_width<T> != 0; ++i)
    store_strip(&to(i, columns - columns % strip_width<T>), Strip<T>{});
  Index done = 0;  // Columns of the first `rows_done` rows.
  Index rows_done = 0;
  if constexpr (Real<T>) {
    if (from.stride[0] == 1) {
      done = columns - columns % strip_width<T>;
      rows_done = rows - rows % 4;
      for (Index band = 0; band < rows_done; band += copy_band) {
        for (Index j = 0; j < done; j += strip_width<T>) {
          for (Index i = band; i < least(band + copy_band, rows_done); i += 4) {
            Strip<T> v[4];
            read_across(&from(i, j), from.stride[1], v);
            PULLBACK_UNROLL
            for (int e = 0; e < 4; ++e) store(to.data + (i + e) * step + j, v[e]);
          }
        }
      }
    }
  }
  for (Index i = 0; i < rows; ++i) {
    const Index j = i < rows_done ? done : 0;
    for (Index k = j; k < columns; ++k) to.data[i * step + k] = from(i, k);
  }
}

// The sum of a[i] b[i], over neighbours.
template <class T>
PULLBACK_INLINE T dot_run(const T* a, const T* b, Index count) {
  Index i = 0;
  T sum{};
  if constexpr (Real<T>) {
    Strip<T> sums{};
    for (; i + strip_width<T> <= count; i += strip_width<T>) sums += load_strip(a + i) * load_strip(b + i);
    sum = lane_sum(sums);
  }
  for (; i < count; ++i) sum += times(a[i], b[i]);
  return sum;
}

// x -= s a, over neighbours.
template <class T>
PULLBACK_INLINE void subtract_run(T* x, T s, const T* a, Index count) {
  Index i = 0;
  for (; i + strip_width<T> <= count; i += strip_width<T>)
    store_strip(x + i, minus_multiple(load_strip(x + i), s, load_strip(a + i)));
  for (; i < count; ++i) x[i] = minus_times(x[i], s, a[i]);
}

}  // namespace pullback::detail::linalg
