// The product of two real matrices with any strides, block by block in cache and tile by tile in registers. Each entry
// adds its terms in order, so neither the blocks nor a split among threads change a bit.
#pragma once

#include "pullback/kernels/linalg/tiles.hpp"

namespace pullback::detail::linalg {

template <Real T>
class TiledProduct {
 public:
  TiledProduct(Index rows, Index depth) : height_(least(rows, max_height)), depth_(least(depth, max_depth)) {}

  Index scratch_size() const { return panel_size() + edge_size() + height_ * padded(depth_, sizeof(T)); }

  // c = a b, where c has dense rows and the depth is not 0.
  [[gnu::noinline]] void run(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, T* scratch) const {
    const Index columns = c.extent[1];
    for (Index i = 0; i < c.extent[0]; i += height_) {
      const Index rows = least(height_, c.extent[0] - i);
      for (Index k = 0; k < a.extent[1]; k += depth_) {
        const Index depth = least(depth_, a.extent[1] - k);
        Matrix<T> left = part(a, i, k, rows, depth);
        if (left.stride[1] * Index(sizeof(T)) > 512 && columns > 4 * tile_width<T>) {
          const Matrix<T> near = padded_matrix(scratch + panel_size() + edge_size(), rows, depth);
          copy_padded(near, left);
          left = near;
        }
        for (Index j = 0, width = 0; j < columns; j += width) {
          width = least(next_strips<T>(columns - j) * strip_width<T>, columns - j);
          add_panel(part(c, i, j, rows, width), left, part(b, k, j, depth, width), k == 0, k + depth == a.extent[1],
                    scratch);
        }
      }
    }
  }

 private:
  // A panel of b stays in the first cache, and a block of a in the second.
  static constexpr Index max_depth = 18432 / (3 * pack_bytes);
  static constexpr Index max_height = 192;

  Index panel_size() const { return rounded_up(depth_ * tile_width<T>, 16); }
  Index edge_size() const { return rounded_up(height_ * tile_width<T>, 16); }

  // The columns of one tile. If they end within a strip, their sums are kept aside until the `last` block of terms.
  void add_panel(const Matrix<T>& c, const Matrix<T>& a, Matrix<T> b, bool first, bool last, T* scratch) const {
    const Index width = rounded_up(c.extent[1], strip_width<T>);
    const bool is_ragged = width != c.extent[1];
    if (is_ragged || b.stride[1] != 1 || c.extent[0] > 4 * tile_rows) {
      const Matrix<T> panel{scratch, {b.extent[0], b.extent[1]}, {width, 1}};
      copy_padded(panel, b);
      b = panel;
    }
    const Matrix<T> edge{scratch + panel_size(), {c.extent[0], c.extent[1]}, {width, 1}};
    const Update<T> update{is_ragged ? edge : c, a, b, Diagonal::none, first};
    const auto tile = tile_of<T, true>(int(width / strip_width<T>));
    for (Index i = 0; i < c.extent[0]; i += tile_rows) tile(update, i, 0, b.data, b.stride[0]);
    if (is_ragged && last) copy_matrix(c, edge);
  }

  Index height_;
  Index depth_;
};

}  // namespace pullback::detail::linalg
