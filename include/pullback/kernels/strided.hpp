// Walks over strided arrays: whole, or one block of a fused loop at a time.
#pragma once

#include "pullback/kernels/pack.hpp"
#include "pullback/support/arena.hpp"
#include "pullback/support/view.hpp"

namespace pullback::detail {

// `count` elements from the `start`th on, of an array with these extents laid out in that order.
template <int Rank>
struct Block {
  Index extent[unsigned(Rank)];
  Order order;
  Index start;
  Index count;
};

// Calls `visit(first, stride, position, count)` on each evenly spaced run of x that lies in the block. `position`
// counts from the block's start.
template <class T, int Rank>
PULLBACK_INLINE constexpr void for_each_run(const View<T, Rank>& view, const Block<Rank>& block, auto visit) {
  if (block.count == 0) return;
  if constexpr (Rank == 1) {
    visit(view.data + block.start * view.stride[0], view.stride[0], Index(0), block.count);
  } else {
    const View<T, Rank> x = block.order == Order::row_major ? view : view.flipped();
    int outer = Rank - 1;
    Index length = x.extent[outer];
    Index stride = x.stride[outer];
    for (; outer > 0; length *= x.extent[--outer]) {
      if (length == 1) stride = x.stride[outer - 1];
      else if (x.extent[outer - 1] != 1 && x.stride[outer - 1] != stride * length) break;
    }
    Index index[unsigned(Rank)]{};
    Index offset = 0;
    Index rest = block.start / length;
    Index skipped = block.start - rest * length;
    for (int k = outer - 1; k >= 0 && rest != 0; --k) {
      index[k] = rest % x.extent[k];
      rest /= x.extent[k];
      offset += index[k] * x.stride[k];
    }
    for (Index position = 0; position < block.count; skipped = 0) {
      const Index count = length - skipped < block.count - position ? length - skipped : block.count - position;
      visit(x.data + (offset + skipped * stride), stride, position, count);
      position += count;
      for (int k = outer - 1; k >= 0; --k) {
        offset += x.stride[k];
        if (++index[k] < x.extent[k]) break;
        offset -= index[k] * x.stride[k];
        index[k] = 0;
      }
    }
  }
}

// The widest pack of T within that many bytes, or T itself where there is none.
template <class T, int bytes>
constexpr auto widest_sample() {
  if constexpr (Real<T> || std::same_as<T, std::int32_t> || std::same_as<T, Index>)
    return Pack<T, (bytes < pack_bytes ? bytes : pack_bytes) / int(sizeof(T))>{};
  else return T{};
}
template <class T, int bytes = pack_bytes>
using Widest = decltype(widest_sample<T, bytes>());

// to[i] = combine(to[i], from[i]) along two runs. `combine` takes numbers and packs.
template <int bytes = pack_bytes, class T>
PULLBACK_INLINE constexpr void combine_run(T* to, Index to_stride, const T* from, Index from_stride, Index count,
                                           auto combine) {
  using V = Widest<T, bytes>;
  if constexpr (Packed<V>) {
    if (!std::is_constant_evaluated() && to_stride == 1 && (from_stride == 0 || from_stride == 1) && count > 0) {
      Index i = 0;
      V next = splat<V>(*from);
      for (; i + lanes<V> <= count; i += lanes<V>) {
        if (from_stride == 1) next = load<V>(from + i);
        store(to + i, combine(load<V>(to + i), next));
      }
      if (const int left = int(count - i); left > 0) {
        if (from_stride == 1) next = load_first<V>(from + i, left);
        store_first(to + i, combine(load_first<V>(to + i, left), next), left);
      }
      return;
    }
  }
  for (Index i = 0; i < count; ++i) to[i * to_stride] = combine(to[i * to_stride], from[i * from_stride]);
}

template <class T>
PULLBACK_INLINE bool is_zero_bits(const T& x) {
  const T zero{};
  return __builtin_memcmp(&x, &zero, sizeof(T)) == 0;
}

template <int bytes = pack_bytes, class T>
PULLBACK_INLINE constexpr void copy_run(T* to, Index to_stride, const T* from, Index from_stride, Index count) {
  // The old value may be uninitialised, which a constant expression may not even pass on.
  if (std::is_constant_evaluated() || !Packed<Widest<T>>) {
    for (Index i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
  } else if (count >= 4096 && to_stride == 1 && from_stride == 0 && is_zero_bits(*from)) {
    __builtin_memset(static_cast<void*>(to), 0,
                     std::size_t(count) * sizeof(T));  // It need not read what it overwrites.
  } else {
    combine_run<bytes>(to, to_stride, from, from_stride, count, [](const auto& /*old*/, auto x) { return x; });
  }
}

// Like `for_each_run`, for a block of whole rows of two to four elements, such as points, whose length is then a
// constant. Does nothing and gives false for any other block.
template <class T, int Rank>
PULLBACK_INLINE constexpr bool visit_short_rows([[maybe_unused]] const View<T, Rank>& view,
                                                [[maybe_unused]] const Block<Rank>& block,
                                                [[maybe_unused]] auto visit) {
  if constexpr (Rank == 2 && Real<T>) {
    const int inner = block.order == Order::row_major ? 1 : 0;
    const Index length = view.extent[inner];
    if (length < 2 || length > 4 || block.count == 0 || block.start % length != 0 || block.count % length != 0)
      return false;
    const Index step = view.stride[inner];
    const Index row_step = view.stride[1 - inner];
    T* first = view.data + block.start / length * row_step;
    const auto rows = [&](auto n) PULLBACK_INLINE_LAMBDA {
      for (Index position = 0, offset = 0; position < block.count; position += n, offset += row_step)
        visit(first + offset, step, position, n);
    };
    if (length == 2) rows(std::integral_constant<Index, 2>{});
    else if (length == 3) rows(std::integral_constant<Index, 3>{});
    else rows(std::integral_constant<Index, 4>{});
    return true;
  }
  return false;
}

template <class T, int Rank>
[[gnu::noinline]] constexpr void read_block(const View<T, Rank>& x, const Block<Rank>& block, T* to) {
  const auto read_row = [to](const T* __restrict first, Index stride, Index position, Index count)
                            PULLBACK_INLINE_LAMBDA {
#pragma GCC unroll 4
                              for (Index i = 0; i < count; ++i) to[position + i] = first[i * stride];
                            };
  if (visit_short_rows(x, block, read_row)) return;
  for_each_run(x, block, [to](const T* first, Index stride, Index position, Index count) {
    copy_run(to + position, 1, first, stride, count);
  });
}

template <class T, int Rank>
[[gnu::noinline]] constexpr void add_block(const View<T, Rank>& to, const Block<Rank>& block, const T* from) {
  for_each_run(to, block, [from](T* first, Index stride, Index position, Index count) {
    combine_run(first, stride, from + position, 1, count, [](auto x, auto y) { return decltype(x)(x + y); });
  });
}

// Calls `visit(a_first, a_stride, b_first, b_stride, count)` on matching runs of two arrays of one shape.
template <int axis = 0, class T, class U, int Rank>
constexpr void zip_runs(const View<T, Rank>& a, const View<U, Rank>& b, const auto& visit) {
  if constexpr (axis == 0) {
    if (a.size() == 0) return;
    if constexpr (Rank > 1) {
      const Order order = a.order();
      if (a.is_dense(order) && b.is_dense(order)) return visit(a.data, 1, b.data, 1, a.size());
      bool filled = a.is_dense(order);
      for (int k = 0; k < Rank; ++k) filled = filled && b.stride[k] == 0;
      if (filled) return visit(a.data, 1, b.data, 0, a.size());
      return order == Order::row_major ? zip_runs<1>(a, b, visit) : zip_runs<1>(a.flipped(), b.flipped(), visit);
    }
  }
  if constexpr (Rank == 0) {
    visit(a.data, 1, b.data, 1, 1);
  } else if constexpr (Rank == 1 || axis == Rank) {
    visit(a.data, a.stride[Rank - 1], b.data, b.stride[Rank - 1], a.extent[Rank - 1]);
  } else if constexpr (axis > 0) {
    View<T, Rank> a_part = a;
    View<U, Rank> b_part = b;
    for (Index i = 0; i < a.extent[axis - 1]; ++i) {
      a_part.data = a.data + i * a.stride[axis - 1];
      b_part.data = b.data + i * b.stride[axis - 1];
      zip_runs<axis + 1>(a_part, b_part, visit);
    }
  }
}

// In packs of at most 32 bytes. On Intel's servers one wider instruction, even a mispredicted one, lowers the clock for
// a loop of narrow packs that follows.
template <class T, int Rank>
[[gnu::noinline]] constexpr void copy_array(const View<T, Rank>& to, const View<T, Rank>& from) {
  zip_runs(to, from, [](T* a, Index a_stride, const T* b, Index b_stride, Index count) {
    copy_run<32>(a, a_stride, b, b_stride, count);
  });
}

// The same for a dense `to` of `size` elements, which may be `dynamic`. A few moves copy a small array of its layout.
template <Index size, class T, int Rank>
PULLBACK_INLINE constexpr void copy_sized(const View<T, Rank>& to, const View<T, Rank>& from) {
  if constexpr (size > 0 && size <= 256) {
    bool alike = !std::is_constant_evaluated();
    for (int k = 0; k < Rank; ++k) alike = alike && to.stride[k] == from.stride[k];
    if (alike) return void(__builtin_memcpy(static_cast<void*>(to.data), from.data, size * sizeof(T)));
  }
  copy_array(to, from);
}

template <class T, int Rank>
[[gnu::noinline]] constexpr void add_array(const View<T, Rank>& to, const View<T, Rank>& from) {
  zip_runs(to, from, [](T* a, Index a_stride, const T* b, Index b_stride, Index count) {
    combine_run(a, a_stride, b, b_stride, count, [](auto x, auto y) { return decltype(x)(x + y); });
  });
}

// A dense copy that lasts until the call ends.
template <class T, int Rank>
View<T, Rank> kept_copy(const View<T, Rank>& x, const Arena& arena) {
  View<T, Rank> kept = x;
  kept.data = arena.array<T>(x.size());
  kept.make_dense(x.order());
  copy_array(kept, x);
  return kept;
}

// `value` at every position of an array shaped like x.
template <class T, class U, int Rank>
constexpr View<T, Rank> repeated(T& value, const View<U, Rank>& x) {
  View<T, Rank> all{&value, {}, {}};
  for (int k = 0; k < Rank; ++k) all.extent[k] = x.extent[k];
  return all;
}

template <class T, int Rank>
constexpr void fill_array(const View<T, Rank>& to, std::type_identity_t<T> value) {
  copy_array(to, repeated(value, to));
}

// Lets a kernel treat a scalar as an array of rank 0.
template <class T>
constexpr auto as_view(T& x) {
  if constexpr (is_view<std::remove_const_t<T>>) return x;
  else return View<T, 0>{&x, {}, {}};
}

// x at the given extents. It repeats along the axes in the bit set `added`, which it lacks, and along its axes of
// size 1.
template <int Rank, class T, int From>
constexpr View<T, Rank> stretched(const View<T, From>& x, const Index* extent, std::int64_t added) {
  View<T, Rank> wide{x.data, {}, {}};
  for (int k = 0, own = 0; k < Rank; ++k) {
    wide.extent[k] = extent[k];
    if ((added >> k & 1) != 0) continue;
    wide.stride[k] = x.extent[own] == 1 ? 0 : x.stride[own];
    ++own;
  }
  return wide;
}

}  // namespace pullback::detail
