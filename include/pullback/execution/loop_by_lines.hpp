// A fused loop's way through a block of a matrix with broadcast rows or columns. The body takes one line at a time, in
// the order of memory, and so reads each broadcast in place: as that line itself, or as one pack again and again.
#pragma once

#include "pullback/execution/loop_body.hpp"

namespace pullback::detail {

template <class Loop, class Machine, int width>
struct ByLines {
  static constexpr const auto& code = Loop::code;
  using Body = LoopBody<Loop, width>;

  // Shorter lines are copied for less than the body's start and end would cost.
  PULLBACK_INLINE static bool suits(Machine& m, const Block<2>& block) {
    const int inner = inner_axis(block);
    bool fits = block.extent[inner] >= 12 * width;
    PULLBACK_DETAIL_EACH_K(code.repeats.count,
                           fits &= std::size_t(m.template get<code.repeats[k].step>().stride[inner]) <= 1);
    bool repeats = false;  // Sizes that are known only at run time may all turn out equal.
    PULLBACK_DETAIL_EACH_K(code.repeats.count,
                           repeats |= !m.template get<code.repeats[k].step>().is_dense(block.order));
    return fits && repeats;
  }

  // Without `by_lines` the whole block is one piece, so that the body is compiled once for both ways.
  PULLBACK_INLINE static void run(Machine& m, const Block<2>& block, bool by_lines, typename Body::Registers& uniforms,
                                  typename Body::Addresses& at, typename Body::Totals& totals) {
    const int inner = inner_axis(block);
    const Index length = by_lines ? block.extent[inner] : block.count;
    Index line = by_lines ? block.start / length : 0;
    Index skipped = by_lines ? block.start - line * length : 0;
    for (Index i = 0, count = 0; i < block.count; i += count, ++line, skipped = 0) {
      count = math::min(length - skipped, block.count - i);
      typename Body::Addresses here;
      Index masks[unsigned(code.repeats.count)];
      PULLBACK_DETAIL_EACH_K(code.stored.count, cell<code.stored[k].type>(here, code.stored.at[k].cell) =
                                                    cell<code.stored[k].type>(at, code.stored.at[k].cell) + i);
      PULLBACK_DETAIL_EACH_K(code.staged.count, cell<code.staged[k].type>(here, code.staged.at[k].cell) =
                                                    cell<code.staged[k].type>(at, code.staged.at[k].cell) + i);
      PULLBACK_DETAIL_EACH_K(
          code.repeats.count,
          masks[k] = !by_lines ? -1
                               : point_at_line(cell<code.repeats[k].type>(here, code.repeats.at[k].cell), i,
                                               m.template get<code.repeats[k].step>(), inner, line, skipped));
      Body::run(uniforms, here, totals, count, masks);
    }
  }

 private:
  PULLBACK_INLINE static int inner_axis(const Block<2>& block) { return block.order == Order::row_major ? 1 : 0; }

  // `address` is element i of a stage. Gives the mask of the positions at which the body reads it.
  template <class T>
  PULLBACK_INLINE static Index point_at_line(T*& address, Index i, const View<T, 2>& x, int inner, Index line,
                                             Index skipped) {
    T* first = x.data + line * x.stride[1 - inner];
    if (x.stride[inner] == 1) return address = first + skipped, -1;
    store(address -= i, splat<Pack<T, width>>(*first));
    return 0;
  }
};

}  // namespace pullback::detail
