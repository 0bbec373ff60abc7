// Gather and scatter-add along one axis, a block of a fused loop at a time.
//
// Both relate a `table` to a `list`, which has one slice per id: list[p..., k, q...] belongs to table[p..., ids[k],
// q...]. A negative id has no slice in the table. The block is a flat range of the list.
#pragma once

#include <bit>
#include <utility>

#include "pullback/kernels/ids.hpp"
#include "pullback/kernels/math.hpp"

namespace pullback::detail {

// Moves elements one way between table and list. Each takes numbers and packs.
struct Gathering {
  template <class V>
  PULLBACK_INLINE static constexpr void move(const ElementOf<V>* table, ElementOf<V>* list) {
    store(list, load<V>(table));
  }
  template <class V>
  PULLBACK_INLINE static constexpr void drop(ElementOf<V>* list) {
    store(list, V{});
  }
};
struct Scattering {
  template <class V>
  PULLBACK_INLINE static constexpr void move(ElementOf<V>* table, const ElementOf<V>* list) {
    store(table, V(math::add(load<V>(table), load<V>(list))));
  }
  template <class V>
  PULLBACK_INLINE static constexpr void drop(const ElementOf<V>* /*list*/) {}
};

// Rows of one element.
template <class Way, class T, class L, Id Int>
[[gnu::noinline]] constexpr void move_elements(T* table, Index stride, const Int* ids, Index id_stride, L* list,
                                               Index count) {
  const auto move = [table](Index offset, Index id, L* element) {
    if (id >= 0) [[likely]]
      Way::template move<T>(table + offset, element);
    else Way::template drop<T>(element);
  };
  if (stride == 1 && id_stride == 1) {
#pragma GCC unroll 8
    for (Index k = 0; k < count; ++k) move(ids[k], ids[k], list + k);
  } else {
    for (Index k = 0; k < count; ++k) move(ids[k * id_stride] * stride, ids[k * id_stride], list + k);
  }
}

// By address, because it may lie outside any array, where a prefetch is harmless and a pointer may not point.
PULLBACK_INLINE void prefetch(const void* base, Index bytes) {
  __builtin_prefetch(std::bit_cast<const void*>(std::bit_cast<std::uintptr_t>(base) + std::uintptr_t(bytes)));
}

// Rows of elements that lie side by side: `Lines` cache lines of them, or else `any_width`. The first `known` ids can
// be read, so that rows are fetched well before their turn.
template <class Way, int Lines, class T, class L, Id Int>
[[gnu::noinline]] void move_rows(T* table, Index stride, Index any_width, const Int* ids, Index id_stride, Index known,
                                 L* list, Index count) {
  using V = Widest<T>;
  constexpr Index bytes = sizeof(T);
  constexpr Index ahead = 32;
  const Index width = Lines == 0 ? any_width : Lines * 64 / bytes;
  const Index whole = width - width % lanes<V>;
  for (Index k = 0; k < count; ++k, list += width) {
    if (k + ahead < known) {
      const Index later = std::max<Index>(ids[(k + ahead) * id_stride], 0) * stride;
      for (int line = 0; line < std::max(Lines, 1); ++line) {
        prefetch(table, later * bytes + 64 * line);
        prefetch(list, ahead * width * bytes + 64 * line);
      }
    }
    if (const Index id = ids[k * id_stride]; id >= 0) [[likely]] {
      T* row = table + id * stride;
#pragma GCC unroll 2
      for (Index j = 0; j < whole; j += lanes<V>) Way::template move<V>(row + j, list + j);
      for (Index j = whole; j < width; ++j) Way::template move<T>(row + j, list + j);
    } else {
      for (Index j = 0; j < whole; j += lanes<V>) Way::template drop<V>(list + j);
      for (Index j = whole; j < width; ++j) Way::template drop<T>(list + j);
    }
  }
}

// Rows of two to four elements that lie side by side, such as points.
template <class Way, class T, class L, Id Int>
[[gnu::noinline]] void move_short_rows(T* table, Index stride, Index width, const Int* ids, Index id_stride,
                                       Index known, L* list, Index count) {
  constexpr Index ahead = 32;
  for (Index k = 0; k < count; ++k, list += width) {
    if (k + ahead < known)
      prefetch(table, std::max<Index>(ids[(k + ahead) * id_stride], 0) * stride * Index(sizeof(T)));
    if (const Index id = ids[k * id_stride]; id >= 0) [[likely]] {
      T* row = table + id * stride;
      Way::template move<T>(row, list), Way::template move<T>(row + 1, list + 1);
      if (width > 2) Way::template move<T>(row + 2, list + 2);
      if (width > 3) Way::template move<T>(row + 3, list + 3);
    } else {
      for (Index j = 0; j < width; ++j) Way::template drop<T>(list + j);
    }
  }
}

// A 64-bit division can take as long as moving a dozen rows.
constexpr Index quotient(Index a, Index b) {
  return std::in_range<std::uint32_t>(a | b) ? Index(std::uint32_t(a) / std::uint32_t(b)) : a / b;
}

template <class Way, class T, int Rank, class L, Id Int>
constexpr void move_slices(const View<T, Rank>& given, int axis, const View<Int, 1>& ids, const Block<Rank>& block,
                           L* list) {
  if (block.count == 0) return;
  if constexpr (Rank == 1) {
    move_elements<Way>(given.data, given.stride[0], &ids(block.start), ids.stride[0], list, block.count);
  } else {
    const bool flip = block.order == Order::column_major;
    View<T, Rank> slice = flip ? given.flipped() : given;
    if (flip) axis = Rank - 1 - axis;
    if (slice.extent[axis] == 0) {
      for (Index i = 0; i < block.count; ++i) Way::template drop<T>(list + i);
      return;
    }
    Index width = 1;
    bool side_by_side = !std::is_constant_evaluated();
    for (int k = Rank - 1; k > axis; width *= slice.extent[k--])
      side_by_side = side_by_side && (slice.extent[k] == 1 || slice.stride[k] == width);
    const Index stride = slice.stride[axis];
    const Index length = ids.extent[0];
    slice.extent[axis] = 1;

    for (Index at = block.start, left = block.count; left > 0;) {
      const Index row = quotient(at, width);
      const Index column = at - row * width;
      const Index outer = row < length ? 0 : row / length;
      const Index k = row - outer * length;
      Index moved = 0;
      if (column == 0 && left >= width && (side_by_side || width == 1)) {
        T* table = given.data;
        for (Index a = axis - 1, rest = outer; rest != 0; rest /= slice.extent[a--])
          table += rest % slice.extent[a] * slice.stride[a];
        const Index rows = std::min(quotient(left, width), length - k);
        const Index bytes = width * Index(sizeof(T));
        if (width == 1) move_elements<Way>(table, stride, &ids(k), ids.stride[0], list, rows);
        else
          (width <= 4    ? move_short_rows<Way, T, L, Int>
           : bytes == 64 ? move_rows<Way, 1, T, L, Int>
           : bytes == 128
               ? move_rows<Way, 2, T, L, Int>
               : move_rows<Way, 0, T, L, Int>)(table, stride, width, &ids(k), ids.stride[0], length - k, list, rows);
        moved = rows * width;
      } else {
        // Part of a row, or a row with gaps.
        moved = std::min(width - column, left);
        if (ids(k) < 0) {
          for (Index i = 0; i < moved; ++i) Way::template drop<T>(list + i);
        } else {
          slice.data = given.data + ids(k) * stride;
          for_each_run(slice, Block<Rank>{{}, Order::row_major, outer * width + column, moved},
                       [list](T* first, Index step, Index position, Index count) {
                         for (Index i = 0; i < count; ++i) Way::template move<T>(first + i * step, list + position + i);
                       });
        }
      }
      at += moved, list += moved, left -= moved;
    }
  }
}

template <class T, int Rank, Id Int>
constexpr void gather_block(const View<T, Rank>& table, int axis, const View<Int, 1>& ids, const Block<Rank>& block,
                            T* list) {
  move_slices<Gathering>(table, axis, ids, block, list);
}

template <class T, int Rank, Id Int>
constexpr void scatter_add_block(const View<T, Rank>& table, int axis, const View<Int, 1>& ids,
                                 const Block<Rank>& block, const T* list) {
  move_slices<Scattering>(table, axis, ids, block, list);
}

// About how often the commonest of these ids comes, from a sample. One that comes less than 1,000 times may count as 0.
template <Id Int>
Index most_repeats(auto& context, const View<Int, 1>& ids, Index count) {
  constexpr Index spacing = 256;
  if (ids.extent[0] < 4 * spacing) return 0;
  const Index bins = std::min(count, ids.extent[0] / 16);  // Ids that share a bin can only make the estimate larger.
  auto* seen = context.template scratch<Index>(bins);
  std::fill_n(seen, bins, 0);
  Index most = 0;
  for (Index k = 0; k + spacing <= ids.extent[0]; k += spacing) {
    const Index id = ids(k + Index(std::uint64_t(k) * 0x9e3779b97f4a7c15 >> 56));  // Ids may have a period.
    if (id >= 0) most = std::max(most, ++seen[id % bins]);
  }
  return most * spacing;
}

// One pack of a list of single elements. It is put together in registers: stored one by one, it would stall its reader.
template <int width, bool drops, Real T, Id Int>
PULLBACK_INLINE void gather_pack(const T* table, const Int* ids, T* list) {
  [&]<int... k>(std::integer_sequence<int, k...>) __attribute__((always_inline)) {
    store(list, Pack<T, width>{(drops && ids[k] < 0 ? T(0) : table[ids[k]])...});
  }(std::make_integer_sequence<int, width>{});
}

template <int width, bool drops, Real T, Id Int>
PULLBACK_INLINE void scatter_add_pack(T* table, const Int* ids, const T* list) {
  const auto values = load<Pack<T, width>>(list);
#pragma GCC unroll 16
  for (int k = 0; k < width; ++k)
    if (!drops || ids[k] >= 0) table[ids[k]] += values[k];
}

// One pack of row `id`, whose elements lie side by side. `table` points at that pack of row 0.
template <class Way, class V, bool drops, Real T>
PULLBACK_INLINE void move_row_piece(T* table, Index stride, Index id, T* list) {
  if (!drops || id >= 0) [[likely]]
    Way::template move<V>(table + id * stride, list);
  else Way::template drop<V>(list);
}

// Calls `visit(i, element)` on the elements of the table at (ids[0][k], ids[1][k], ...), for k = block.start + i.
template <class T, int Rank, Id... Int>
[[gnu::noinline]] constexpr void for_each_point(View<T, Rank> table, Block<1> block, auto visit, View<Int, 1>... ids) {
  if (Rank == 1 && table.stride[0] == 1 && ((ids.stride[0] == 1) && ...)) {
#pragma GCC unroll 8
    for (Index i = 0; i < block.count; ++i) visit(i, table.data[(Index(0) + ... + ids.data[block.start + i])]);
  } else {
    for (Index i = 0; i < block.count; ++i) visit(i, table(ids(block.start + i)...));
  }
}

}  // namespace pullback::detail
