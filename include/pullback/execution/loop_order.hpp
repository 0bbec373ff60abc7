// The order in which a fused loop walks its arrays, and the size of its blocks.
#pragma once

#include "pullback/execution/memory.hpp"
#include "pullback/kernels/strided.hpp"

namespace pullback::detail {

// Makes `whole` the block of all the elements of that shape.
struct Covering {
  template <class T, int Rank>
  PULLBACK_INLINE static constexpr void run(Block<Rank>& whole, const View<T, Rank>& shape, const Memory& memory,
                                            const char* label) {
    whole = {{}, Order::row_major, 0, memory.checked_size(shape, label)};
    for (int axis = 0; axis < Rank; ++axis) whole.extent[axis] = shape.extent[axis];
  }
};

// 1 if an array is best walked by row, -1 if by column, and otherwise 0.
struct Voting {
  template <class T, int Rank>
  PULLBACK_INLINE static constexpr int run(const View<T, Rank>& x) {
    if (x.data == nullptr || x.stride[0] == 0 || x.stride[Rank - 1] == 0) return 0;
    return x.order() == Order::row_major ? 1 : -1;
  }
};

// Finds the order in which most arrays can be read or written in place.
struct OrderVote {
  int votes = 0;

  template <int Rank>
  constexpr Order winner(const Block<Rank>& block) const {
    const bool rows_are_long = Rank > 2 || block.extent[Rank - 1] >= block.extent[0];
    return votes > 0 || (votes == 0 && rows_are_long) ? Order::row_major : Order::column_major;
  }
};

struct IsDense {
  PULLBACK_INLINE static constexpr bool run(const auto& x, Order order) { return x.is_dense(order); }
};

// At most `size` elements: whole rows where they are short, and whole packs where possible.
struct BlockStride {
  template <int Rank>
  PULLBACK_INLINE static constexpr Index run(const Block<Rank>& block, Index size, int width) {
    const Index row = Rank == 1 ? 0 : block.extent[block.order == Order::row_major ? Rank - 1 : 0];
    return row == 0 || row > size ? size : size - size % (row * width <= size ? row * width : row);
  }
};

// Where a block of x is: in place, or else copied to `stage`. What repeats in each block is copied for the first only.
template <class T, int Rank>
[[gnu::noinline]] constexpr T* staged_block(const View<T, Rank>& x, const Block<Rank>& block, T* stage, bool first) {
  if (x.is_dense(block.order)) return x.data + block.start;
  // Blocks are whole rows, unless a row is longer.
  const int inner = block.order == Order::row_major ? Rank - 1 : 0;
  bool repeats = !first;
  for (int k = 0; k < Rank; ++k)
    repeats = repeats && (x.stride[k] == 0 || (Rank > 1 && k == inner && x.extent[k] <= block.count));
  if (!repeats) read_block(x, block, stage);
  return stage;
}

template <class T, int Rank>
PULLBACK_INLINE constexpr void point_at_stream(T*& address, const View<T, Rank>& x, const Block<Rank>& block,
                                               bool first) {
  address = Rank == 1 && x.stride[0] == 1 ? x.data + block.start : staged_block(x, Block<Rank>(block), address, first);
}

}  // namespace pullback::detail
