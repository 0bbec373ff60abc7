// Products and substitutions in tiles that stay in registers. Nearly all the work of a large matrix is done here.
//
// Every entry has its products subtracted one by one, in order. So blocking changes no bit of a factorisation, and a
// repeated row leaves an exactly zero pivot at any size.
#pragma once

#include "pullback/kernels/linalg/rows.hpp"

namespace pullback::detail::linalg {

enum class Diagonal : std::uint8_t { none, unit, stored };

// As many rows and strips as fit in registers.
inline constexpr int tile_rows = pack_bytes == 64 ? 8 : 4;
template <class T>
inline constexpr int tile_strips = Real<T> ? 3 : 2;
template <class T>
inline constexpr Index tile_width = tile_strips<T> * strip_width<T>;

// c -= a b, where a has any strides and b and c have whole strips.
template <class T>
struct Update {
  Matrix<T> c;
  Matrix<T> a;
  Matrix<T> b;
  // With a diagonal, b is c itself and a is a lower triangle, by which c is divided.
  Diagonal diagonal = Diagonal::none;
  bool from_zero = false;  // c is not read
};

// The tile of c from row i and column j on, whose columns of b start at `b`. Missing rows repeat the last. With `adds`,
// it is c += a b, and there is no diagonal.
template <int strips, bool adds, class T>
[[gnu::noinline]] void update_tile(const Update<T>& u, Index i, Index j, const T* b, Index b_step) {
  const Index rows = u.c.extent[0] - i;
  const Index depth = u.diagonal == Diagonal::none ? u.a.extent[1] : i;
  const Index a_step = u.a.stride[1];
  const Index c_step = u.c.stride[0];
  const Diagonal diagonal = adds ? Diagonal::none : u.diagonal;
  static constexpr T zeros[unsigned(tile_width<T>)]{};
  T* c = &u.c(i, j);
  const T* start = u.from_zero ? zeros : c;
  const Index start_step = u.from_zero ? 0 : c_step;
  const T* a = u.a.data + i * u.a.stride[0];
  const T* row[unsigned(tile_rows)];
  Strip<T> sum[unsigned(tile_rows)][unsigned(strips)];
  PULLBACK_UNROLL
  for (int r = 0; r < tile_rows; ++r) {
    const Index own = least(r, rows - 1);
    row[r] = a + own * u.a.stride[0];
    PULLBACK_UNROLL
    for (int s = 0; s < strips; ++s) sum[r][s] = load_strip(start + own * start_step + s * strip_width<T>);
  }
  for (Index k = 0; k < depth; ++k) {
    Strip<T> known[unsigned(strips)];
    PULLBACK_UNROLL
    for (int s = 0; s < strips; ++s) known[s] = in_register(load_strip(b + k * b_step + s * strip_width<T>));
    PULLBACK_UNROLL
    for (int r = 0; r < tile_rows; ++r) {
      PULLBACK_UNROLL
      for (int s = 0; s < strips; ++s) {
        if constexpr (adds) sum[r][s] += row[r][k * a_step] * known[s];
        else sum[r][s] = minus_multiple(sum[r][s], row[r][k * a_step], known[s]);
      }
    }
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

// How many strips the next tile takes, of the columns that are left. A lone strip is slow, so four make two pairs.
template <class T>
constexpr int next_strips(Index columns) {
  const Index strips = (columns + strip_width<T> - 1) / strip_width<T>;
  return strips == 4 ? 2 : int(least(strips, tile_strips<T>));
}

template <class T, bool adds = false>
constexpr auto tile_of(int strips) {
  return strips == 1   ? update_tile<1, adds, T>
         : strips == 2 ? update_tile<2, adds, T>
                       : update_tile<tile_strips<T>, adds, T>;
}

// A tile's columns of b stay in the first cache at this depth, and this many rows of a in the second.
inline constexpr Index block_depth = 80;
inline constexpr Index block_height = 256;

// Row by row, in the order in which c lies in memory.
template <class T>
[[gnu::noinline]] void update_across(const Update<T>& u) {
  for (Index i = 0; i < u.c.extent[0]; i += tile_rows) {
    for (Index j = 0; j < u.c.extent[1];) {
      const int strips = next_strips<T>(u.c.extent[1] - j);
      // Overwriting is all stores, which would wait for their cache lines one by one.
      for (Index r = i + tile_rows; u.from_zero && r < least(i + 2 * tile_rows, u.c.extent[0]); ++r)
        for (Index e = 0; e < strips * strip_width<T>; e += 64 / Index(sizeof(T)))
          __builtin_prefetch(&u.c(r, j + e), 1);
      tile_of<T>(strips)(u, i, j, u.b.data + j, u.b.stride[0]);
      j += strips * strip_width<T>;
    }
  }
}

// Column by column, each with a dense copy of its part of b, whose rows would otherwise lie on as many pages.
template <class T>
[[gnu::noinline]] void update_down(const Update<T>& u) {
  Strip<T> dense[unsigned(block_depth * tile_strips<T>)];
  for (Index j = 0; j < u.c.extent[1];) {
    const int strips = next_strips<T>(u.c.extent[1] - j);
    for (Index k = 0; k < u.a.extent[1]; ++k)
      for (int s = 0; s < strips; ++s) dense[k * strips + s] = load_strip(&u.b(k, j + s * strip_width<T>));
    for (Index i = 0; i < u.c.extent[0]; i += tile_rows) {
      tile_of<T>(strips)(u, i, j, reinterpret_cast<const T*>(dense), strips * strip_width<T>);
    }
    j += strips * strip_width<T>;
  }
}

// c -= a b, or c = -a b `from_zero`.
template <class T>
[[gnu::noinline]] void subtract_product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                                        bool from_zero = false) {
  const Index columns = c.extent[1];
  const bool copy_pays = a.extent[1] > 24 && c.extent[0] > 2 * tile_rows && b.stride[0] > 2 * tile_width<T>;
  if (!copy_pays) return update_across<T>({c, a, b, Diagonal::none, from_zero});
  for (Index k = 0; k < a.extent[1]; k += block_depth) {
    const Index depth = least(block_depth, a.extent[1] - k);
    for (Index i = 0; i < c.extent[0]; i += block_height) {
      const Index rows = least(block_height, c.extent[0] - i);
      update_down<T>({part(c, i, 0, rows, columns), part(a, i, k, rows, depth), part(b, k, 0, depth, columns),
                      Diagonal::none, from_zero && k == 0});
    }
  }
}

// x = a^-1 x, for a's lower triangle and padded rows of x.
template <class T>
void substitute_rows(const Matrix<T>& x, const Matrix<T>& a, Diagonal diagonal) {  // NOLINT(misc-no-recursion)
  const Index n = x.extent[0];
  if (n <= 128) return update_across<T>({x, a, x, diagonal});
  const Index half = rounded_up(n / 2, tile_rows);
  const Matrix<T> top = part(x, 0, 0, half, x.extent[1]);
  const Matrix<T> bottom = part(x, half, 0, n - half, x.extent[1]);
  substitute_rows(top, a, diagonal);
  subtract_product(bottom, part(a, half, 0, n - half, half), top);
  substitute_rows(bottom, part(a, half, half, n - half, n - half), diagonal);
}

}  // namespace pullback::detail::linalg
