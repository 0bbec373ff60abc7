// Row operations on padded row-major matrices, which all the blocked factorisations and solves come down to.
//
// Every entry has its products subtracted one by one, in order. So blocking changes no bit of a factorisation, and a
// repeated row leaves an exactly zero pivot at any size.
#pragma once

#include "pullback/kernels/linalg/lanes.hpp"
#include "pullback/kernels/reduce.hpp"

namespace pullback::detail::linalg {

// A strip is as many neighbours in a row as fill a pack; complex ones lie in pairs of lanes.
template <class T>
using Strip = Widest<RealPart<T>>;
template <class T>
inline constexpr Index strip_width = pack_bytes / Index(sizeof(T));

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
  return __builtin_shufflevector(v, v, (lane ^ 1)...) * V{ElementOf<V>(lane % 2 * 2 - 1)...};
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
      for (Index j = 0; j < done; j += strip_width<T>) {
        for (Index i = 0; i < rows_done; i += 4) {
          Strip<T> v[4];
          read_across(&from(i, j), from.stride[1], v);
          PULLBACK_UNROLL
          for (int e = 0; e < 4; ++e) store(to.data + (i + e) * step + j, v[e]);
        }
      }
    }
  }
  for (Index i = 0; i < rows; ++i) {
    const Index j = i < rows_done ? done : 0;
    for (Index k = j; k < columns; ++k) to.data[i * step + k] = from(i, k);
  }
}

enum class Diagonal : std::uint8_t { none, unit, stored };

// As many rows as keep the multipliers busy and still fit in registers.
inline constexpr int tile_rows = pack_bytes == 64 ? 8 : 4;

// c -= a b on one tile, with a's first `depth` columns. With a diagonal, a's next columns hold a lower triangle, by
// which the tile is then divided. Missing rows repeat the last.
template <int strips, class T>
[[gnu::noinline]] void update_tile(T* c, Index c_step, const Matrix<T>& a, Index depth, const T* b, Index b_step,
                                   Diagonal diagonal) {
  const Index rows = a.extent[0];
  const Index a_step = a.stride[1];
  const T* row[unsigned(tile_rows)];
  Strip<T> sum[unsigned(tile_rows)][unsigned(strips)];
  PULLBACK_UNROLL
  for (int r = 0; r < tile_rows; ++r) {
    const Index i = least(r, rows - 1);
    row[r] = a.data + i * a.stride[0];
    for (int s = 0; s < strips; ++s) sum[r][s] = load_strip(c + i * c_step + s * strip_width<T>);
  }
  for (Index k = 0; k < depth; ++k) {
    Strip<T> known[unsigned(strips)];
    for (int s = 0; s < strips; ++s) known[s] = load_strip(b + k * b_step + s * strip_width<T>);
    PULLBACK_UNROLL
    for (int r = 0; r < tile_rows; ++r)
      for (int s = 0; s < strips; ++s) sum[r][s] = minus_multiple(sum[r][s], row[r][k * a_step], known[s]);
  }
  PULLBACK_UNROLL
  for (int r = 0; r < tile_rows; ++r) {
    if (r >= rows) break;
    if (diagonal != Diagonal::none) {
      const T* triangle = row[r] + depth * a_step;
      PULLBACK_UNROLL
      for (int q = 0; q < r; ++q)
        for (int s = 0; s < strips; ++s) sum[r][s] = minus_multiple(sum[r][s], triangle[q * a_step], sum[q][s]);
      if (diagonal == Diagonal::stored)
        for (int s = 0; s < strips; ++s) sum[r][s] = divided(sum[r][s], triangle[r * a_step]);
    }
    for (int s = 0; s < strips; ++s) store_strip(c + r * c_step + s * strip_width<T>, sum[r][s]);
  }
}

// Runs the tiles of c. With a diagonal, b is c itself and a is its lower triangle.
template <class T>
[[gnu::noinline]] void update_tiles(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, Diagonal diagonal) {
  for (Index j = 0; j < c.extent[1]; j += 2 * strip_width<T>) {
    const auto update = c.extent[1] - j > strip_width<T> ? update_tile<2, T> : update_tile<1, T>;
    for (Index i = 0; i < c.extent[0]; i += tile_rows)
      update(&c(i, j), c.stride[0], part(a, i, 0, least(tile_rows, c.extent[0] - i), a.extent[1]),
             diagonal == Diagonal::none ? a.extent[1] : i, b.data + j, b.stride[0], diagonal);
  }
}

// Two strips of this many rows stay in the first cache, and a square of this side in the second.
inline constexpr Index cache_block = 128;

// c -= a b. The rows of b and c are padded; a has any strides.
template <class T>
void subtract_product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b) {
  const Index columns = c.extent[1];
  for (Index k = 0; k < a.extent[1] && columns > 0; k += cache_block) {
    const Index depth = least(cache_block, a.extent[1] - k);
    for (Index i = 0; i < c.extent[0]; i += cache_block) {
      const Index rows = least(cache_block, c.extent[0] - i);
      update_tiles(part(c, i, 0, rows, columns), part(a, i, k, rows, depth), part(b, k, 0, depth, columns),
                   Diagonal::none);
    }
  }
}

// x = a^-1 x, for a's lower triangle and padded rows of x.
template <class T>
void substitute_rows(const Matrix<T>& x, const Matrix<T>& a, Diagonal diagonal) {
  const Index columns = x.extent[1];
  for (Index i = 0; i < x.extent[0]; i += cache_block) {
    const Index rows = least(cache_block, x.extent[0] - i);
    const Matrix<T> block = part(x, i, 0, rows, columns);
    subtract_product(block, part(a, i, 0, rows, i), x);
    update_tiles(block, part(a, i, i, rows, rows), block, diagonal);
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
