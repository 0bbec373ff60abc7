// Sorting along the first axis of an array.
#pragma once

#include <algorithm>

#include "pullback/support/view.hpp"

namespace pullback::detail {

// Line number n of those along the first axis.
template <class T, int Rank>
constexpr View<T, 1> line_of(const View<T, Rank>& x, Index n) {
  View<T, 1> line{x.data, {x.extent[0]}, {x.stride[0]}};
  for (int k = Rank - 1; k > 0; n /= x.extent[k--]) line.data += n % x.extent[k] * x.stride[k];
  return line;
}

template <class T, int Rank>
constexpr Index line_count(const View<T, Rank>& x) {
  return x.size() == 0 ? 0 : x.size() / x.extent[0];
}

template <class T>
struct RankedItem {
  T value;
  Index place;
};

// Whether a comes before b. NaN counts as the largest number, and `nan_first` puts it first even so.
template <bool descending, bool nan_first, class T>
constexpr bool is_ranked_before(const RankedItem<T>& a, const RankedItem<T>& b) {
  if (a.value < b.value) return !descending;
  if (b.value < a.value) return descending;
  const bool is_nan = a.value != a.value;
  return is_nan == (b.value != b.value) ? a.place < b.place : is_nan == nan_first;
}

// The places of x's first elements in sorted order, as many as `places` holds. Ties keep their order.
template <bool descending, bool nan_first, class T>
constexpr void rank_line(const View<Index, 1>& places, const View<T, 1>& x, RankedItem<T>* items) {
  const auto before = [](const auto& a, const auto& b) { return is_ranked_before<descending, nan_first>(a, b); };
  const Index size = x.extent[0];
  const Index count = places.extent[0];
  if (count == 1) {
    RankedItem<T> best{x(0), 0};
    for (Index i = 1; i < size; ++i)
      if (const RankedItem<T> next{x(i), i}; before(next, best)) best = next;
    places(0) = best.place;
    return;
  }
  for (Index i = 0; i < size; ++i) items[i] = {x(i), i};
  if (count < size) std::nth_element(items, items + count, items + size, before);
  std::sort(items, items + count, before);
  for (Index i = 0; i < count; ++i) places(i) = items[i].place;
}

}  // namespace pullback::detail
