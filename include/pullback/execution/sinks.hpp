// A fused loop's sinks. A float total stops growing after 2^24 equal terms, and is off by a percent long before. So a
// sink that adds many floats into one element adds them in double, and rounds once.
#pragma once

#include "pullback/execution/context.hpp"
#include "pullback/kernels/strided.hpp"
#include "pullback/program/op_kinds.hpp"

namespace pullback::detail {

template <class D>
struct Beginning {
  PULLBACK_INLINE static constexpr void run(auto context, const auto& y) { D::begin(context, y); }
};

template <class D, class T>
concept SumsInDouble = D::long_sums != LongSums::never && !std::same_as<T, Doubled<T>>;

// The sums of y in double, laid out as y is. Room for one block of terms follows them.
template <class T, int Rank>
View<Doubled<T>, Rank> wide_sums(void* sums, const View<T, Rank>& y) {
  View<Doubled<T>, Rank> wide{static_cast<Doubled<T>*>(sums), {}, {}};
  for (int axis = 0; axis < Rank; ++axis) wide.extent[axis] = y.extent[axis], wide.stride[axis] = y.stride[axis];
  return wide;
}

inline constexpr Index most_float_terms = 1024;
inline constexpr int largest_block = 1024;

// Gives such sums, in the workspace's buffer `slot`, or null where floats will do. `longest_sum` estimates the most
// terms that go into one element.
template <class D>
struct OpeningSums {
  template <class T, int Rank>
  [[gnu::noinline]] static void* run(auto context, int slot, const auto& all, const View<T, Rank>& y,
                                     const auto&... x) {
    if (y.size() == 0 || D::longest_sum(context, all, y, x...) <= most_float_terms) return nullptr;
    void* sums = context.memory->template buffer<Doubled<T>>(slot, y.size() + largest_block, context.label);
    fill_array(wide_sums(sums, y), {});
    return sums;
  }
};

template <class T, int Rank>
[[gnu::noinline]] void close_sums(void* sums, const View<T, Rank>& y) {
  const Doubled<T>* wide = wide_sums(sums, y).data;
  for (Index i = 0, size = y.size(); i < size; ++i) y.data[i] = T(Doubled<T>(y.data[i]) + wide[i]);
}

// Moves what one block has added to y into the sums.
template <class T, int Rank>
[[gnu::noinline]] void carry_sums(void* sums, const View<T, Rank>& y) {
  Doubled<T>* wide = wide_sums(sums, y).data;
  for (Index i = 0, size = y.size(); i < size; ++i) wide[i] += std::exchange(y.data[i], {});
}

// Hands one block to the sink D.
template <class D>
struct Consuming {
  template <class T>
  PULLBACK_INLINE static constexpr void run(auto context, [[maybe_unused]] void* sums, const auto& block, const auto& y,
                                            T* values, const auto&... x) {
    if constexpr (SumsInDouble<D, T>) {
      if (sums != nullptr) return in_double(context, sums, block, y, values, x...);
    }
    D::consume(context, block, y, values, x...);
  }

 private:
  template <class T>
  [[gnu::noinline]] static void in_double(auto context, void* sums, const auto& block, const auto& y, T* values,
                                          const auto&... x) {
    if constexpr (D::long_sums == LongSums::by_blocks) {
      D::consume(context, block, y, values, x...);
      carry_sums(sums, y);
    } else {
      const auto wide = wide_sums(sums, y);
      Doubled<T>* terms = wide.data + y.size();
      for (Index i = 0; i < block.count; ++i) terms[i] = values[i];
      D::consume(context, block, wide, terms, x...);
    }
  }
};

}  // namespace pullback::detail
