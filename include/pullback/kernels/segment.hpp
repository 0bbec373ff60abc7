// The segment reductions that are not linear. Data has one row per id, and a negative id drops its row.
#pragma once

#include "pullback/kernels/ids.hpp"

namespace pullback::detail {

// y[s] starts at `identity` and is combined with each row of id s in turn.
template <class T, Id I>
constexpr void reduce_segments(const View<T, 2>& y, const View<T, 2>& x, const View<I, 1>& ids, T identity,
                               auto combine) {
  if (y.size() == 0) return;
  fill_array(y, identity);
  const Index width = y.extent[1];
  for (Index k = 0; k < ids.extent[0]; ++k) {
    const Index id = ids(k);
    if (id < 0) continue;
    if (width == 1) y(id, 0) = combine(y(id, 0), x(k, 0));
    else combine_run(&y(id, 0), y.stride[1], &x(k, 0), x.stride[1], width, combine);
  }
}

// A NaN wins. A segment without rows gets the last finite number; `seen` has room for a flag per segment.
template <bool greatest, class T, Id I>
constexpr void extreme_of_segments(const View<T, 2>& y, const View<T, 2>& x, const View<I, 1>& ids, bool* seen) {
  if (y.size() == 0) return;
  using Limits = std::numeric_limits<T>;
  constexpr T empty = greatest ? Limits::lowest() : Limits::max();
  constexpr T worst = !Limits::has_infinity ? empty : greatest ? -Limits::infinity() : Limits::infinity();
  reduce_segments(y, x, ids, worst, [](auto best, auto next) {
    return select(next != next, next, select(greatest ? next > best : next < best, next, best));
  });
  std::fill_n(seen, y.extent[0], false);
  for (Index k = 0; k < ids.extent[0]; ++k)
    if (ids(k) >= 0) seen[ids(k)] = true;
  for (Index s = 0; s < y.extent[0]; ++s)
    for (Index j = 0; !seen[s] && j < y.extent[1]; ++j) y(s, j) = empty;
}

// Each segment has a state, which begins at `start`. Row k records it in y[k], and then makes it a[k] * state + b[k].
// With `keep_zeros`, a state of zero stays zero against any factor.
template <class T, Id I>
constexpr void recur_in_segments(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b, const View<I, 1>& ids,
                                 const View<T, 2>& states, T start, bool backwards, bool keep_zeros) {
  if (y.size() == 0) return;
  fill_array(states, start);
  const Index count = ids.extent[0];
  for (Index i = 0; i < count; ++i) {
    const Index k = backwards ? count - 1 - i : i;
    const Index id = ids(k);
    for (Index j = 0; j < y.extent[1]; ++j) {
      const T state = id < 0 ? T(0) : states(id, j);
      y(k, j) = state;
      if (id >= 0) states(id, j) = keep_zeros && state == T(0) ? b(k, j) : a(k, j) * state + b(k, j);
    }
  }
}

}  // namespace pullback::detail
