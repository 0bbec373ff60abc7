// The segment reductions that are not linear. Data has one row per id, and a negative id drops its row.
#pragma once

#include "pullback/kernels/math.hpp"
#include "pullback/kernels/parallel_ids.hpp"

namespace pullback::detail {

// y[id] = combine(y[id], x[k])
template <class T>
PULLBACK_INLINE constexpr void combine_row(const View<T, 2>& y, Index id, const View<T, 2>& x, Index k, auto combine) {
  if (id < 0) return;
  if (y.extent[1] == 1) y(id, 0) = combine(y(id, 0), x(k, 0));
  else combine_run(&y(id, 0), y.stride[1], &x(k, 0), x.stride[1], y.extent[1], combine);
}

// Factors are never regrouped: a zero could then meet a partial product that has overflowed.
template <class T, Id Int>
constexpr void product_of_segments(auto& context, const View<T, 2>& y, const View<T, 2>& x, const View<Int, 1>& ids) {
  if (y.size() == 0) return;
  fill_array(y, T(1));
  const Index work = y.extent[1] >= 8 ? 4 * x.size() : 0;
  for_each_entry_in_order(context, ids, y.extent[0], work, false, [=](Index k) PULLBACK_INLINE_LAMBDA {
    combine_row(y, ids(k), x, k, [](auto a, auto b) { return math::mul(a, b); });
  });
}

// A NaN wins. A segment without rows gets the last finite number.
template <bool greatest, class T, Id Int>
constexpr void extreme_of_segments(auto& context, const View<T, 2>& y, const View<T, 2>& x, const View<Int, 1>& ids) {
  if (y.size() == 0) return;
  using Limits = std::numeric_limits<T>;
  constexpr T empty = greatest ? Limits::lowest() : Limits::max();
  constexpr T worst = !Limits::has_infinity ? empty : greatest ? -Limits::infinity() : Limits::infinity();
  bool* seen = context.template scratch<bool>(y.extent[0]);
  const auto better = [](auto best, auto next) {
    return select(next != next, next, select(greatest ? next > best : next < best, next, best));
  };
  reduce_by_id(context, y, ids, 4 * x.size() + 8 * ids.size(), worst, better,
               [=](View<T, 2> to, Index first, Index last) {
                 for (Index k = first; k < last; ++k) combine_row(to, ids(k), x, k, better);
               });
  bool may_be_empty = false;
  for (Index s = 0; s < y.extent[0]; ++s) seen[s] = y(s, 0) != worst, may_be_empty = may_be_empty || !seen[s];
  if (!may_be_empty) return;
  for (Index k = 0; k < ids.extent[0]; ++k)
    if (ids(k) >= 0) seen[ids(k)] = true;
  for (Index s = 0; s < y.extent[0]; ++s)
    for (Index j = 0; !seen[s] && j < y.extent[1]; ++j) y(s, j) = empty;
}

// Each segment has a state, which begins at `start`. Row k records it in y[k], and then makes it a[k] * state + b[k].
// With `keep_zeros`, a state of zero stays zero against any factor.
template <class T, Id Int>
constexpr void recur_in_segments(auto& context, const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b,
                                 const View<Int, 1>& ids, const View<T, 2>& states, T start, bool backwards,
                                 bool keep_zeros) {
  if (y.size() == 0) return;
  fill_array(states, start);
  // Threads that write short rows, or the rows of a column-major array, contend for cache lines.
  const Index work = y.stride[1] == 1 && y.extent[1] * Index(sizeof(T)) >= 256 ? 4 * y.size() : 0;
  for_each_entry_in_order(context, ids, states.extent[0], work, backwards, [=](Index k) PULLBACK_INLINE_LAMBDA {
    const Index id = ids(k);
    Index j = 0;
    if constexpr (Real<T>) {
      using V = Widest<T>;
      const bool by_packs = id >= 0 && y.stride[1] == 1 && a.stride[1] == 1 && (b.stride[1] == 0 || b.stride[1] == 1);
      for (; by_packs && !std::is_constant_evaluated() && j + lanes<V> <= y.extent[1]; j += lanes<V>) {
        const V state = load<V>(&states(id, j));
        const V offset = b.stride[1] == 0 ? splat<V>(b(k, 0)) : load<V>(&b(k, j));
        const V next = load<V>(&a(k, j)) * state + offset;
        store(&y(k, j), state);
        store(&states(id, j), keep_zeros ? select(state == V{}, offset, next) : next);
      }
    }
    for (; j < y.extent[1]; ++j) {
      const T state = id < 0 ? T(0) : states(id, j);
      y(k, j) = state;
      if (id >= 0) states(id, j) = keep_zeros && state == T(0) ? b(k, j) : a(k, j) * state + b(k, j);
    }
  });
}

}  // namespace pullback::detail
