// Long sums of floats in a fused loop's sinks. A float total stops growing after 2^24 equal terms, and is off by a
// percent long before. So a sink that adds many terms into one element adds them in double, and rounds once.
#pragma once

#include "pullback/kernels/strided.hpp"
#include "pullback/runtime/memory.hpp"
#include "pullback/runtime/registers.hpp"

namespace pullback::detail {

// A sink that `adds` has `longest_sum(scratchpad, block, y, inputs...)`, an estimate of the most terms in one element.
// With `in_floats`, it cannot take doubles, and its float sums are moved over after each block.
template <class Loop, class Machine>
class LongSums {
  static constexpr const auto& code = Loop::code;
  template <int k>
  using Sink = typename Machine::template Definition<code.sinks[k].step>;
  template <int k>
  static constexpr bool is_single = real_of(code.sinks[k].type) == Type::f32 && requires { Sink<k>::adds; };

 public:
  constexpr LongSums(Machine& m, const Block<Loop::rank>& all)
      : m_(m), memory_(m.memory.workspace(), Memory::Shared{}) {
    if (!std::is_constant_evaluated() && all.count > most_terms) PULLBACK_DETAIL_EACH_K(code.sinks.count, open<k>(all));
  }

  constexpr bool any() const { return any_; }

  // Tells whether it has taken the block.
  template <int k>
  constexpr bool consume(const Block<Loop::rank>& block, auto* values) {
    if constexpr (is_single<k>) {
      if (sums_[k] != nullptr) return add<k>(block, values), true;
    }
    return false;
  }

  constexpr void finish() { PULLBACK_DETAIL_EACH_K(code.sinks.count, close<k>()); }

 private:
  static constexpr Index most_terms = 1024;

  template <int k>
  using Wide = Doubled<Native<code.sinks[k].type>>;

  template <int k>
  void with_rest(const auto& call) {
    constexpr int step = code.sinks[k].step;
    m_.template with_inputs<step, Machine::program.has(step, trait::updates) ? 0b11 : 0b1>(call);
  }

  // The sums, laid out as the result is. A result is dense.
  template <int k>
  auto sums() {
    const auto y = m_.template get<code.sinks[k].step>();
    View<Wide<k>, y.rank> wide{static_cast<Wide<k>*>(sums_[k]), {}, {}};
    for (int axis = 0; axis < y.rank; ++axis) wide.extent[axis] = y.extent[axis], wide.stride[axis] = y.stride[axis];
    return wide;
  }

  template <int k>
  void open([[maybe_unused]] const Block<Loop::rank>& all) {
    if constexpr (is_single<k>) {
      const auto y = m_.template get<code.sinks[k].step>();
      auto context = m_.template context<code.sinks[k].step>();
      context.memory = &memory_;
      Index terms = 0;
      if (y.size() > 0) with_rest<k>([&](const auto&... x) { terms = Sink<k>::longest_sum(context, all, y, x...); });
      if (terms <= most_terms) return;
      sums_[k] = memory_.kept<Wide<k>>(y.size() + Loop::capacity, context.label);
      fill_array(sums<k>(), {});
      any_ = true;
    }
  }

  template <int k>
  [[gnu::noinline]] void add(const Block<Loop::rank>& block, auto* values) {
    auto context = m_.template context<code.sinks[k].step>();
    const auto y = m_.template get<code.sinks[k].step>();
    const auto wide = sums<k>();
    with_rest<k>([&](const auto&... x) {
      if constexpr (requires { Sink<k>::in_floats; }) {
        Sink<k>::consume(context, block, y, values, x...);
        for (Index i = 0, size = y.size(); i < size; ++i) wide.data[i] += std::exchange(y.data[i], {});
      } else {
        Wide<k>* terms = wide.data + y.size();
        for (Index i = 0; i < block.count; ++i) terms[i] = values[i];
        Sink<k>::consume(context, block, wide, terms, x...);
      }
    });
  }

  template <int k>
  constexpr void close() {
    if constexpr (is_single<k>) {
      if (sums_[k] == nullptr) return;
      const auto y = m_.template get<code.sinks[k].step>();
      const Wide<k>* wide = sums<k>().data;
      for (Index i = 0, size = y.size(); i < size; ++i)
        y.data[i] = Native<code.sinks[k].type>(Wide<k>(y.data[i]) + wide[i]);
    }
  }

  Machine& m_;
  Memory memory_;
  void* sums_[unsigned(code.sinks.count)]{};
  bool any_ = false;
};

struct NoLongSums {
  constexpr NoLongSums(const auto& /*m*/, const auto& /*all*/) {}
  static constexpr bool any() { return false; }
  template <int k>
  static constexpr bool consume(const auto& /*block*/, auto* /*values*/) {
    return false;
  }
  static constexpr void finish() {}
};

}  // namespace pullback::detail
