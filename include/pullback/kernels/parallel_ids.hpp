// Threads for kernels in which entry k updates row ids[k], so that two entries may meet in a row. A negative id has no
// row. `context` gives `threads()` and scratch memory.
#pragma once

#include "pullback/kernels/ids.hpp"
#include "pullback/kernels/parallel.hpp"

namespace pullback::detail {

// Whether no id in a range is less than the one before it. It tests a stretch at a time, which vectorises and still
// leaves unsorted ids early.
template <Id Int>
bool ascends(const Int* ids, Index first, Index last) {
  for (first = std::max<Index>(first, 1); first < last; first += 512) {
    Int descents = 0;
    for (Index k = first; k < std::min(first + 512, last); ++k) descents |= Int(ids[k] < ids[k - 1]);
    if (descents != 0) return false;
  }
  return true;
}

template <Id Int>
bool is_sorted_run(auto& context, int parts, const View<Int, 1>& ids) {
  const Index count = ids.extent[0];
  if (ids.stride[0] != 1 || !ascends(ids.data, 0, std::min<Index>(count, 512))) return false;
  bool sorted[max_parts];
  run_parts(context.threads(), parts, [&](int k) {
    sorted[k] = ascends(ids.data, part_start(k, parts, count, 1), part_start(k + 1, parts, count, 1));
  });
  return std::count(sorted, sorted + parts, false) == 0;
}

// Sorted entries are cut between rows.
template <class T, Id Int>
void reduce_sorted_in_parts(auto& context, int parts, const View<T, 2>& y, const View<Int, 1>& ids, T identity,
                            const auto& run) {
  const Index count = ids.extent[0];
  const auto first_row = [&](int k) {
    return k == 0 ? 0 : k == parts ? y.extent[0] : std::max<Index>(ids(part_start(k, parts, count, 1)), 0);
  };
  const auto first_entry = [&](Index row) { return std::lower_bound(ids.data, ids.data + count, row) - ids.data; };
  run_parts(context.threads(), parts, [&](int k) {
    const Index low = first_row(k);
    const Index high = first_row(k + 1);
    fill_array(View<T, 2>{&y(low, 0), {high - low, y.extent[1]}, {y.stride[0], y.stride[1]}}, identity);
    run(y, first_entry(low), first_entry(high));
  });
}

// Every part but the first has a result of its own. They are merged in order.
template <class T>
void reduce_copies_in_parts(auto& context, int parts, const View<T, 2>& y, Index count, T identity, const auto& combine,
                            const auto& run) {
  T* spare = context.template scratch<T>((parts - 1) * y.size());
  const auto share = [&](int k) {
    return k == 0 ? y : dense_view(spare + (k - 1) * y.size(), Order::row_major, y.extent[0], y.extent[1]);
  };
  run_parts(context.threads(), parts, [&](int k) {
    fill_array(share(k), identity);
    run(share(k), part_start(k, parts, count, 1), part_start(k + 1, parts, count, 1));
  });
  for (int k = 1; k < parts; ++k)
    zip_runs(y, share(k), [&](T* a, Index a_stride, const T* b, Index b_stride, Index length) {
      combine_run(a, a_stride, b, b_stride, length, combine);
    });
}

// Fills y with `identity`, and calls `run(to, first, last)` to reduce ranges of entries into y or into an array like
// it, which `combine` then merges. So the reduction must allow regrouping.
template <class T, Id Int>
constexpr void reduce_by_id([[maybe_unused]] auto& context, const View<T, 2>& y, const View<Int, 1>& ids,
                            [[maybe_unused]] Index work, T identity, [[maybe_unused]] const auto& combine,
                            const auto& run) {
  if (y.size() == 0) return;
  const Index count = ids.extent[0];
  if constexpr (has_threads) {
    if (int parts = parts_for(context.threads(), work); parts > 1) {
      if (is_sorted_run(context, parts, ids)) return reduce_sorted_in_parts(context, parts, y, ids, identity, run);
      // A copy costs about as much to fill and merge as two entries for each of its rows.
      parts = int(std::min<Index>(parts, count / (4 * y.extent[0])));
      if (parts > 1) return reduce_copies_in_parts(context, parts, y, count, identity, combine, run);
    }
  }
  fill_array(y, identity);
  run(y, Index(0), count);
}

// Calls `visit(k)` on each entry whose id is below `high` and, if `low` is positive, not below that. They are picked
// out first, because a branch on each would be a coin toss.
template <Id Int>
void visit_own_entries(const View<Int, 1>& ids, Index low, Index high, bool backwards, const auto& visit) {
  const Index count = ids.extent[0];
  const Index least = low > 0 ? low : std::numeric_limits<Index>::min();
  const Index start = backwards ? count - 1 : 0;
  const Index step = backwards ? -1 : 1;
  for (Index first = 0; first < count; first += 64) {
    std::uint64_t own = 0;
    for (Index i = std::min(first + 64, count) - 1; i >= first; --i) {
      const Index id = ids(start + i * step);
      own = 2 * own + (std::uint64_t(id >= least) & std::uint64_t(id < high));
    }
    for (; own != 0; own &= own - 1) visit(start + (first + __builtin_ctzll(own)) * step);
  }
}

// Calls `visit(k)` on every entry, and on those of one row in order. Each thread owns some rows and reads all the ids,
// so threads change no bit, but pay only for long rows.
template <Id Int>
constexpr void for_each_entry_in_order([[maybe_unused]] auto& context, const View<Int, 1>& ids,
                                       [[maybe_unused]] Index rows, [[maybe_unused]] Index work, bool backwards,
                                       const auto& visit) {
  const Index count = ids.extent[0];
  if constexpr (has_threads) {
    if (const int parts = int(std::min<Index>(parts_for(context.threads(), work), rows)); parts > 1) {
      return run_parts(context.threads(), parts, [&](int k) {
        visit_own_entries(ids, part_start(k, parts, rows, 1), part_start(k + 1, parts, rows, 1), backwards, visit);
      });
    }
  }
  for (Index i = 0; i < count; ++i) visit(backwards ? count - 1 - i : i);
}

}  // namespace pullback::detail
