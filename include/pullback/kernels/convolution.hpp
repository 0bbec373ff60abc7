// The cross-correlation of images x[n, c, h, w] with filters f[o, c, i, j], and its two transposes.
//
// A *tap* is one (c, i, j), and a *position* one place in an output image. With several filters, the taps of a band of
// positions are copied into a matrix that stays in cache, and a matrix product does the rest. With few, the copy would
// cost as much as the work, so each tap runs along the image itself.
#pragma once

#include <algorithm>

#include "pullback/kernels/product.hpp"

namespace pullback::detail {

// Which of the three arrays is computed from the other two.
enum class Convolved : std::uint8_t { output, images, filters };

// All three arrays are dense and row-major.
template <Real T>
struct Convolution {
  View<T, 4> y, x, f;
  Index down, across;  // the strides

  // With `guarded`, zeros win against infinities and NaNs.
  template <Convolved wanted, bool guarded>
  void run(auto& context) const {
    const View<T, 4>& result = wanted == Convolved::output ? y : wanted == Convolved::images ? x : f;
    if (y.size() == 0 || f.size() == 0) return fill_array(result, T{});
    T* const patches = context.template scratch<T>(taps() * band());
    T* const sums = context.template scratch<T>(2 * f.size());
    if (f.extent[0] < 4) fill_array(result, T{}), by_taps<wanted>();
    else by_products<wanted>(patches, sums, [&](const auto&... m) { multiply(m..., context.scratchpad()); });
    if constexpr (guarded) {
      if (!all_finite(result.data, result.size()))
        by_products<wanted>(patches, sums, [](const auto&... m) { multiply_plainly<true>(m...); });
    }
  }

 private:
  Index taps() const { return f.size() / f.extent[0]; }
  Index positions() const { return y.extent[2] * y.extent[3]; }
  Index band() const { return linalg::least(positions(), std::clamp<Index>(16384 / taps() / 48, 1, 20) * 48); }

  // Calls `visit(tap, pixel, offset, count)` for each tap and each row of the `size` positions from `first` on. The
  // pixels of a row lie `across` apart, and `offset` counts positions from `first`.
  void for_each_row(Index n, Index first, Index size, const auto& visit) const {
    for (Index offset = 0, count = 0; offset < size; offset += count) {
      const Index row = (first + offset) / y.extent[3];
      const Index column = (first + offset) % y.extent[3];
      count = linalg::least(size - offset, y.extent[3] - column);
      // Neighbours in a row come far apart, since a load would wait for a store that it partly overlaps.
      for (Index j = 0; j < f.extent[3]; ++j)
        for (Index c = 0, tap = j; c < f.extent[1]; ++c)
          for (Index i = 0; i < f.extent[2]; ++i, tap += f.extent[3])
            visit(tap, &x(n, c, row * down + i, column * across + j), offset, count);
    }
  }

  template <Convolved wanted>
  void by_taps() const {
    const Index each = taps();
    for (Index n = 0; n < y.extent[0]; ++n) {
      for (Index o = 0; o < f.extent[0]; ++o) {
        for (Index first = 0; first < positions(); first += 1024) {
          const auto visit = [&](Index tap, T* pixel, Index offset, Index count) {
            T* const out = &y(n, o, 0, 0) + first + offset;
            T& weight = f.data[o * each + tap];
            const auto add = [w = weight](auto sum, auto term) { return sum + w * term; };
            if constexpr (wanted == Convolved::output) combine_run(out, 1, pixel, across, count, add);
            else if constexpr (wanted == Convolved::images) combine_run(pixel, across, out, 1, count, add);
            else if (const Index j = tap % f.extent[3]; j >= f.extent[3] / 4 * 4)
              add_dots<1>(&weight, out, pixel, count);
            else if (j % 4 == 0) add_dots<4>(&weight, out, pixel, count);
          };
          for_each_row(n, first, linalg::least(1024, positions() - first), visit);
        }
      }
    }
  }

  // For `width` neighbouring taps, which share the loads of `out`. Each has two sums, so that fewer wait on each other.
  template <int width>
  void add_dots(T* weights, const T* out, const T* pixel, Index count) const {
    using V = Widest<T>;
    V sums[unsigned(2 * width)]{};
    Index done = 0;
    for (; across == 1 && done + 2 * lanes<V> <= count; done += 2 * lanes<V>) {
      PULLBACK_UNROLL
      for (int k = 0; k < 2 * width; ++k) {
        const Index i = done + k % 2 * lanes<V>;
        sums[k] += load<V>(out + i) * load<V>(pixel + i + k / 2);
      }
    }
    for (int j = 0; j < width; ++j) {
      T sum = lane_sum(sums[2 * j] + sums[2 * j + 1]);
      for (Index i = done; i < count; ++i) sum += out[i] * pixel[i * across + j];
      weights[j] += sum;
    }
  }

  template <Convolved wanted>
  void by_products(T* patches, T* sums, const auto& product) const {
    const View<T, 2> weights = dense_view(f.data, Order::row_major, f.extent[0], taps());
    // The transposes work on the filters column by column, so that no band has to turn them or its patches around.
    const View<T, 2> turned = dense_view(sums, Order::column_major, f.extent[0], taps());
    const View<T, 2> part = dense_view(sums + f.size(), Order::column_major, f.extent[0], taps());
    if constexpr (wanted == Convolved::images) fill_array(x, T{}), copy_array(turned, weights);
    if constexpr (wanted == Convolved::filters) fill_array(turned, T{});
    for (Index n = 0; n < y.extent[0]; ++n) {
      for (Index first = 0; first < positions(); first += band()) {
        const Index size = linalg::least(band(), positions() - first);
        const View<T, 2> patch = dense_view(patches, Order::row_major, taps(), size);
        const View<T, 2> out{&y(n, 0, 0, 0) + first, {f.extent[0], size}, {positions(), 1}};
        if constexpr (wanted == Convolved::images) product(patch, turned.flipped(), out);
        for_each_row(n, first, size, [&](Index tap, T* pixel, Index offset, Index count) {
          T* const copy = patches + tap * size + offset;
          if constexpr (wanted != Convolved::images) copy_run(copy, 1, pixel, across, count);
          else combine_run(pixel, across, copy, 1, count, [](auto sum, auto term) { return sum + term; });
        });
        if constexpr (wanted == Convolved::output) product(out, weights, patch);
        if constexpr (wanted == Convolved::filters) product(part, out, patch.flipped()), add_array(turned, part);
      }
    }
    if constexpr (wanted == Convolved::filters) copy_array(weights, turned);
  }
};

}  // namespace pullback::detail
