// The two products of a matrix in coordinate form, whose entry k lies at (row[k], column[k]):
//
//   sparse times dense   y[row[k], :] += values[k] * x[column[k], :]
//   sampled product      y[k] = sum(a[row[k], :] * b[column[k], :])
//
// Entries may come in any order. The fast forms take the dense rows a panel of columns at a time, held in registers.
#pragma once

#include "pullback/kernels/parallel_ids.hpp"

namespace pullback::detail {

// In a guarded product, a zero stays zero against an infinity or a NaN.
template <class T>
constexpr T entry_product(T a, T b, bool guarded) {
  return guarded && (a == T(0) || b == T(0)) ? T(0) : a * b;
}

// For any number type and any strides.
template <class T, Id Int>
constexpr void plain_sparse_times_dense(const View<T, 2>& y, const View<T, 1>& values, const View<T, 2>& x,
                                        const View<Int, 1>& row, const View<Int, 1>& column, bool guarded) {
  fill_array(y, T(0));
  for (Index k = 0; k < values.extent[0]; ++k)
    for (Index j = 0; j < y.extent[1]; ++j) y(row(k), j) += entry_product(values(k), x(column(k), j), guarded);
}

template <class T, Id Int>
constexpr void plain_sampled_product(const View<T, 1>& y, const View<T, 2>& a, const View<T, 2>& b,
                                     const View<Int, 1>& row, const View<Int, 1>& column, bool guarded) {
  for (Index k = 0; k < y.extent[0]; ++k) {
    T sum(0);
    for (Index j = 0; j < a.extent[1]; ++j) sum += entry_product(a(row(k), j), b(column(k), j), guarded);
    y(k) = sum;
  }
}

// `Width` neighbouring elements of a row.
template <Real T, int Width>
struct Panel {
  static constexpr int step = std::min(Width, lanes<Widest<T>>);
  static constexpr int packs = Width / step;
  using V = std::conditional_t<step == 1, T, Pack<T, step == 1 ? 2 : step>>;
};

// Covers the columns from `first` on with panels of two cache lines, and then with ever narrower ones.
template <Real T, int Width = 128 / int(sizeof(T))>
void for_each_panel(Index first, Index columns, const auto& visit) {
  for (; first + Width <= columns; first += Width) visit(Panel<T, Width>{}, first);
  if constexpr (Width > 1) for_each_panel<T, Width / 2>(first, columns, visit);
}

// A row of y stays in registers for as long as the entries stay in that row.
template <class P, class T, Id Int>
[[gnu::noinline]] void sparse_times_panel(T* y, Index y_stride, const T* values, const T* x, Index x_stride,
                                          const Int* row, const Int* column, Index count) {
  using V = typename P::V;
  for (Index k = 0; k < count;) {
    const Int current = row[k];
    T* to = y + current * y_stride;
    V sum[P::packs];
#pragma GCC unroll 8
    for (int p = 0; p < P::packs; ++p) sum[p] = load<V>(to + p * P::step);
    do {
      const T* from = x + column[k] * x_stride;
#pragma GCC unroll 8
      for (int p = 0; p < P::packs; ++p) sum[p] += values[k] * load<V>(from + p * P::step);
    } while (++k < count && row[k] == current);
#pragma GCC unroll 8
    for (int p = 0; p < P::packs; ++p) store(to + p * P::step, sum[p]);
  }
}

template <class P, class T, Id Int>
[[gnu::noinline]] void sample_panel(T* y, bool add, const T* a, Index a_stride, const T* b, Index b_stride,
                                    const Int* row, const Int* column, Index count) {
  using V = typename P::V;
  for (Index k = 0; k < count; ++k) {
    const T* left = a + row[k] * a_stride;
    const T* right = b + column[k] * b_stride;
    V sum = load<V>(left) * load<V>(right);
#pragma GCC unroll 8
    for (int p = 1; p < P::packs; ++p) sum += load<V>(left + p * P::step) * load<V>(right + p * P::step);
    y[k] = add ? y[k] + lane_sum(sum) : lane_sum(sum);
  }
}

// x itself if its last axis has no gaps, or else room for it in scratch memory.
template <class T, int Rank>
View<T, Rank> room_for_rows(auto& context, View<T, Rank> x) {
  if (x.stride[Rank - 1] == 1 || x.extent[Rank - 1] <= 1) return x;
  x.data = context.template scratch<T>(x.size());
  x.make_dense(Order::row_major);
  return x;
}
template <class T, int Rank>
View<T, Rank> packed_rows(auto& context, const View<T, Rank>& x) {
  const View<T, Rank> packed = room_for_rows(context, x);
  if (packed.data != x.data) copy_array(packed, x);
  return packed;
}

// For `parts_for`: finding an entry's two rows costs about as much as the arithmetic on eight columns.
constexpr Index entry_work(Index entries, Index columns) { return entries * 2 * (columns + 8); }

// Guards matter only where the unguarded result is NaN.
template <Real T, int Rank>
bool holds_nan(const View<T, Rank>& y) {
  bool any_nan = false;
  zip_runs(y, y, [&any_nan](const T* first, Index stride, const T* /*same*/, Index /*stride*/, Index count) {
    for (Index i = 0; i < count; ++i) any_nan |= first[i * stride] != first[i * stride];
  });
  return any_nan;
}

template <class T, Id Int>
constexpr void sparse_times_dense(auto& context, const View<T, 2>& y, const View<T, 1>& values, const View<T, 2>& x,
                                  const View<Int, 1>& row, const View<Int, 1>& column, bool guarded) {
  if constexpr (Real<T>) {
    if (!std::is_constant_evaluated() && values.size() > 0) {
      const View<T, 2> to = room_for_rows(context, y);
      const View<T, 2> from = packed_rows(context, x);
      const T* factors = packed_rows(context, values).data;
      const View<Int, 1> rows = packed_rows(context, row);
      const Int* columns = packed_rows(context, column).data;
      const auto add_entries = [&](const View<T, 2>& sums, Index first, Index last) {
        for_each_panel<T>(0, y.extent[1], [&]<class P>(P /*panel*/, Index j) {
          sparse_times_panel<P>(sums.data + j, sums.stride[0], factors + first, from.data + j, from.stride[0],
                                rows.data + first, columns + first, last - first);
        });
      };
      const auto plus = [](auto a, auto b) { return a + b; };
      reduce_by_id(context, to, rows, entry_work(values.size(), y.extent[1]), T(0), plus, add_entries);
      if (to.data != y.data) copy_array(y, to);
      if (!guarded || !holds_nan(y)) return;
    }
  }
  plain_sparse_times_dense(y, values, x, row, column, guarded);
}

template <class T, Id Int>
constexpr void sampled_product(auto& context, const View<T, 1>& y, const View<T, 2>& a, const View<T, 2>& b,
                               const View<Int, 1>& row, const View<Int, 1>& column, bool guarded) {
  if constexpr (Real<T>) {
    if (!std::is_constant_evaluated() && y.size() > 0 && a.extent[1] > 0) {
      const View<T, 1> to = room_for_rows(context, y);
      const View<T, 2> left = packed_rows(context, a);
      const View<T, 2> right = packed_rows(context, b);
      const Int* rows = packed_rows(context, row).data;
      const Int* columns = packed_rows(context, column).data;
      const auto sample_entries = [&](Index first, Index last, auto /*scratchpad*/) {
        for_each_panel<T>(0, a.extent[1], [&]<class P>(P /*panel*/, Index j) {
          sample_panel<P>(to.data + first, j > 0, left.data + j, left.stride[0], right.data + j, right.stride[0],
                          rows + first, columns + first, last - first);
        });
      };
      context.for_each_range(y.size(), 16, entry_work(y.size(), a.extent[1]), sample_entries);
      if (to.data != y.data) copy_array(y, to);
      if (!guarded || !holds_nan(y)) return;
    }
  }
  plain_sampled_product(y, a, b, row, column, guarded);
}

}  // namespace pullback::detail
