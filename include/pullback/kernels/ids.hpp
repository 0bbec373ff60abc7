// Index plans: checks on vectors of ids, and the orders and offsets that group equal ids.
//
// Only the checks take any ids. The other kernels count on ids that have passed them.
#pragma once

#include <algorithm>
#include <limits>

#include "pullback/kernels/strided.hpp"
#include "pullback/support/error.hpp"

namespace pullback::detail {

template <class Int>
concept Id = std::same_as<Int, std::int32_t> || std::same_as<Int, Index>;

struct IdRange {
  Index least = std::numeric_limits<Index>::max();
  Index greatest = -1;
};

template <Id Int>
constexpr IdRange range_of(const View<Int, 1>& ids) {
  IdRange range;
  const auto include = [&range](Index low, Index high) {
    range = {low < range.least ? low : range.least, high > range.greatest ? high : range.greatest};
  };
  using V = Widest<Int>;
  Index k = 0;
  if (!std::is_constant_evaluated() && ids.stride[0] == 1 && ids.extent[0] >= 4 * lanes<V>) {
    V low = load<V>(ids.data);
    V high = low;
    for (; k + lanes<V> <= ids.extent[0]; k += lanes<V>) {
      const V next = load<V>(ids.data + k);
      low = next < low ? next : low;
      high = next > high ? next : high;
    }
    for (int lane = 0; lane < lanes<V>; ++lane) include(low[lane], high[lane]);
  }
  for (; k < ids.extent[0]; ++k) include(ids(k), ids(k));
  return range;
}

// Requires every id to lie below `end`, and at or above 0 unless `may_drop`.
template <Id Int>
constexpr void check_ids(const char* op, const char* what, const View<Int, 1>& ids, Index end, bool may_drop) {
  if (end < 0) fail<ShapeError>(op, "the count is %td, which is negative", end);
  const IdRange range = range_of(ids);
  if (range.greatest < end && (may_drop || range.least >= 0)) return;
  for (Index k = 0; k < ids.extent[0]; ++k)
    if (const Index id = ids(k); id >= end || (id < 0 && !may_drop))
      fail<IndexError>(op, "%s[%td] is %td, outside [0, %td)", what, k, id, end);
}

// One more than the greatest id. Requires ids that are not negative and, if `sorted`, never decrease.
template <Id Int>
constexpr Index id_count(const char* op, const char* what, const View<Int, 1>& ids, bool sorted) {
  const IdRange range = range_of(ids);
  if (range.least < 0 || sorted) {
    for (Index k = 0; k < ids.extent[0]; ++k) {
      const Index id = ids(k);
      if (id < 0) fail<IndexError>(op, "%s[%td] is %td, which is negative", what, k, id);
      if (sorted && k > 0 && id < ids(k - 1))
        fail<IndexError>(op, "%s[%td] is %td after %td, but they must not decrease", what, k, id, Index(ids(k - 1)));
    }
  }
  if (range.greatest == std::numeric_limits<Index>::max())
    fail<LimitError>(op, "%s holds %td, so the number of rows overflows", what, range.greatest);
  return range.greatest + 1;
}

// flat[k] is the row-major position of indices(k, :) among the extents, whose product must not overflow.
template <Id Int>
constexpr void flatten_ids(const char* op, const View<Index, 1>& flat, const View<Int, 2>& indices,
                           const Index* extent) {
  for (Index k = 0; k < flat.extent[0]; ++k) {
    Index position = 0;
    for (Index axis = 0; axis < indices.extent[1]; ++axis) {
      const Index i = indices(k, axis);
      if (i < 0 || i >= extent[axis])
        fail<IndexError>(op, "indices[%td, %td] is %td, outside [0, %td)", k, axis, i, extent[axis]);
      position = Index(std::size_t(position) * std::size_t(extent[axis]) + std::size_t(i));
    }
    flat(k) = position;
  }
}

// counts[s] is how often s occurs.
template <Id Int>
constexpr void count_ids(const View<Index, 1>& counts, const View<Int, 1>& ids) {
  for (Index s = 0; s < counts.extent[0]; ++s) counts(s) = 0;
  for (Index k = 0; k < ids.extent[0]; ++k)
    if (const Index id = ids(k); id >= 0) ++counts(id);
}

// last[s] is the last position that holds s, or -1.
template <Id Int>
constexpr void find_last(const View<Index, 1>& last, const View<Int, 1>& ids) {
  for (Index s = 0; s < last.extent[0]; ++s) last(s) = -1;
  for (Index k = 0; k < ids.extent[0]; ++k) last(ids(k)) = k;
}

// A stable counting sort of `item(0)`, ..., `item(size - 1)` by `bucket(item)`. Bucket s ends up between offsets[s]
// and offsets[s + 1].
constexpr void counting_sort(Index* __restrict sorted, Index* __restrict offsets, Index buckets, Index size, auto item,
                             auto bucket) {
  for (Index s = 0; s <= buckets; ++s) offsets[s] = 0;
  Index* next = offsets + 1;
  for (Index k = 0; k < size; ++k) ++next[bucket(item(k))];
  for (Index s = 0, start = 0; s < buckets; ++s) {
    const Index count = next[s];
    next[s] = start;
    start += count;
  }
  for (Index k = 0; k < size; ++k) sorted[next[bucket(item(k))]++] = item(k);
}

// The positions of the ids 0, 1, ..., count - 1 in turn. `offsets` has count + 1 elements.
template <Id Int>
constexpr void group_by_id(Index* order, Index* offsets, Index count, const View<Int, 1>& ids) {
#ifdef PULLBACK_AVX512
  // With few groups, a counting sort mostly waits for its own counters. A vector pass for each group is faster.
  if (!std::is_constant_evaluated() && count <= 12 && ids.stride[0] == 1) {
    using Wide = Pack<Index, 8>;
    const Index size = ids.extent[0];
    Index next = offsets[0] = 0;
    for (Index id = 0; id < count; offsets[++id] = next) {
      Index k = 0;
      for (Wide at{0, 1, 2, 3, 4, 5, 6, 7}; k + 8 <= size; k += 8, at += 8) {
        const Wide eight = __builtin_convertvector(load<Pack<Int, 8>>(ids.data + k), Wide);
        const __mmask8 hits = _mm512_cmpeq_epi64_mask(__m512i(eight), __m512i(splat<Wide>(id)));
        const int found = __builtin_popcount(hits);
        _mm512_mask_storeu_epi64(order + next, __mmask8((1 << found) - 1),
                                 _mm512_maskz_compress_epi64(hits, __m512i(at)));
        next += found;
      }
      for (; k < size; ++k)
        if (ids.data[k] == id) order[next++] = k;
    }
    return;
  }
#endif
  counting_sort(
      order, offsets, count, ids.extent[0], [](Index k) { return k; },
      [data = ids.data, stride = ids.stride[0]](Index k) { return data[k * stride]; });
}

// Reorders the positions in `order` stably by their keys, which are not negative. The time is linear in their number,
// however large they are. `spare` is as long as `order`.
template <Id Int>
constexpr void sort_by_key(Index* order, Index* spare, const View<Int, 1>& keys) {
  const Index size = keys.extent[0];
  if (std::is_sorted(order, order + size, [&keys](Index a, Index b) { return keys(a) < keys(b); })) return;
  constexpr int bits = 10;
  constexpr Index buckets = 1 << bits;
  Index offsets[buckets + 1];
  const Index greatest = range_of(keys).greatest;
  for (int shift = 0; shift < 63 && (greatest >> shift) != 0; shift += bits) {
    counting_sort(
        spare, offsets, buckets, size, [order](Index k) { return order[k]; },
        [&keys, shift](Index k) { return Index(keys(k)) >> shift & (buckets - 1); });
    std::copy_n(spare, size, order);
  }
}

// The positions of the keys in ascending order.
template <Id Int>
constexpr void sort_order(Index* order, Index* spare, const View<Int, 1>& keys) {
  for (Index k = 0; k < keys.extent[0]; ++k) order[k] = k;
  sort_by_key(order, spare, keys);
}

// Numbers the distinct keys 0, 1, ... in ascending order, given their `sort_order`.
template <Id Int>
constexpr void rank_keys(const View<Index, 1>& ranks, const View<Int, 1>& keys, const View<Index, 1>& order) {
  for (Index k = 0, rank = 0; k < keys.extent[0]; ++k) {
    if (k > 0 && keys(order(k)) != keys(order(k - 1))) ++rank;
    ranks(order(k)) = rank;
  }
}

// Calls `visit(k, first, last)` where left[k] equals sorted[first], ..., sorted[last - 1].
template <Id Int, Id J>
constexpr void for_each_match(const View<Int, 1>& left, const View<J, 1>& sorted, auto visit) {
  const auto first_above = [&sorted](Index key, Index low) {
    for (Index high = sorted.extent[0]; low < high;) {
      const Index middle = low + (high - low) / 2;
      if (sorted(middle) <= key) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  Index first = 0;
  Index last = 0;
  for (Index k = 0; k < left.extent[0]; ++k) {
    if (k == 0 || left(k) != left(k - 1)) {
      first = first_above(Index(left(k)) - 1, 0);
      last = first_above(left(k), first);
    }
    visit(k, first, last);
  }
}

}  // namespace pullback::detail
