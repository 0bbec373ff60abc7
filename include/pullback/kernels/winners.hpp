// Where the rows of a matrix reach their extremes. As in the reduction, a NaN wins.
#pragma once

#include "pullback/kernels/strided.hpp"

namespace pullback::detail {

// Calls `visit(i, j)` on each element of x that equals `top(i)` or is NaN. Those are rare, so packs skip the rest.
template <Real T>
constexpr void for_each_winner(const View<T, 2>& x, const View<T, 1>& top, const auto& visit) {
  using V = Widest<T>;
  const bool by_rows = x.stride[0] != 1 || top.stride[0] != 1 || (x.stride[1] == 1 && x.extent[1] > x.extent[0]);
  const View<T, 2> lines = by_rows ? x : x.flipped();
  const auto look = [&](Index line, Index first, Index last) {
    for (Index k = first; k < last; ++k) {
      const Index i = by_rows ? line : k;
      if (const T one = lines(line, k); one == top(i) || one != one) visit(i, by_rows ? k : line);
    }
  };
  for (Index line = 0; line < lines.extent[0]; ++line) {
    Index k = 0;
    if (!std::is_constant_evaluated() && lines.stride[1] == 1) {
      for (; k + lanes<V> <= lines.extent[1]; k += lanes<V>) {
        const V some = load<V>(&lines(line, k));
        const V tops = by_rows ? splat<V>(top(line)) : load<V>(top.data + k);
        if (any(opaque_mask(some == tops) | opaque_mask(some != some))) look(line, k, k + lanes<V>);
      }
    }
    look(line, k, lines.extent[1]);
  }
}

// How many winners each row has, and the column of one of them.
template <Real T>
[[gnu::noinline]] constexpr void count_winners(View<Index, 1> counts, View<Index, 1> column, View<T, 2> x,
                                               View<T, 1> top) {
  fill_array(counts, 0), fill_array(column, 0);
  for_each_winner(x, top, [&](Index i, Index j) { ++counts(i), column(i) = j; });
}

// The positions of all winners. Without ties, `column` has them already.
template <Real T>
[[gnu::noinline]] constexpr void list_winners(View<Index, 1> rows, View<Index, 1> columns, View<Index, 1> column,
                                              View<T, 2> x, View<T, 1> top) {
  Index next = 0;
  const auto add = [&](Index i, Index j) { rows(next) = i, columns(next++) = j; };
  if (rows.size() != column.size()) return for_each_winner(x, top, add);
  for (Index i = 0; i < column.size(); ++i) add(i, column(i));
}

}  // namespace pullback::detail
