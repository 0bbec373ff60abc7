// How every array looks at run time: a pointer with extents and strides. A stride of 0 repeats an element.
#pragma once

#include "pullback/support/type.hpp"

namespace pullback::detail {

enum class Order : std::uint8_t { row_major, column_major };

template <class T, int Rank>
struct View {
  using Element = T;
  static constexpr int rank = Rank;

  T* data;
  Index extent[unsigned(Rank > 0 ? Rank : 1)];
  Index stride[unsigned(Rank > 0 ? Rank : 1)];

  constexpr Index size() const {
    for (int k = 0; k < Rank; ++k)
      if (extent[k] == 0) return 0;  // The other extents' product may overflow.
    Index size = 1;
    for (int k = 0; k < Rank; ++k) size *= extent[k];
    return size;
  }

  // Whether the elements lie side by side in that order. Vectors lie so in both.
  constexpr bool is_dense(Order order) const {
    Index expected = 1;
    for (int i = 0; i < Rank; ++i) {
      const int k = order == Order::column_major ? i : Rank - 1 - i;
      if (extent[k] != 1 && stride[k] != expected) return size() == 0;
      if (__builtin_mul_overflow(expected, extent[k], &expected)) return size() == 0;
    }
    return true;
  }

  constexpr void make_dense(Order order) {
    Index next = size() == 0 ? 0 : 1;
    for (int i = 0; i < Rank; ++i) {
      const int k = order == Order::column_major ? i : Rank - 1 - i;
      stride[k] = next;
      next *= extent[k];
    }
  }

  // The order that walks memory with the shorter steps.
  constexpr Order order() const {
    if constexpr (Rank < 2) return Order::row_major;
    else return stride[0] >= stride[Rank - 1] || is_dense(Order::row_major) ? Order::row_major : Order::column_major;
  }

  // The same elements with the axes in reverse: a matrix's transpose.
  constexpr View flipped() const {
    View other{data, {}, {}};
    for (int k = 0; k < Rank; ++k) other.extent[k] = extent[Rank - 1 - k], other.stride[k] = stride[Rank - 1 - k];
    return other;
  }

  template <std::integral... Int>
  constexpr T& operator()(Int... index) const {
    Index offset = 0;
    [[maybe_unused]] int k = 0;
    ((offset += Index(index) * stride[k++]), ...);
    return data[offset];
  }
};

template <class T>
inline constexpr bool is_view = false;
template <class T, int Rank>
inline constexpr bool is_view<View<T, Rank>> = true;

// A view of `data` with the given extents, dense in that order.
template <class T, std::integral... Extent>
constexpr View<T, int(sizeof...(Extent))> dense_view(T* data, Order order, Extent... extent) {
  View<T, int(sizeof...(Extent))> view{data, {Index(extent)...}, {}};
  view.make_dense(order);
  return view;
}

}  // namespace pullback::detail
