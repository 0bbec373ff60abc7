// A kernel's run over a batch, split among threads. Each matrix is worked as it would be by one thread, so the number
// of threads changes no bit.
#pragma once

#include "pullback/kernels/linalg/batch.hpp"
#include "pullback/kernels/parallel.hpp"

namespace pullback::detail::linalg {

// Scratch memory for each part.
template <class T>
struct Shares {
  T* first;
  Index each;

  constexpr T* operator[](int part) const { return first + part * each; }
};

// `Context` gives `label`, for messages, `scratch<T>(count)` and `threads()`.
template <bool batched, class Context>
class Job {
 public:
  // For `count` matrices of about `work` operations each.
  constexpr Job(Context& context, Index count, double work)
      : context_(context), count_(count), work_(work < 1e12 ? work : 1e12) {}

  template <class T>
  constexpr Shares<T> scratch(Index each) const {
    if (count_ == 0) each = 0;
    return {context_.template scratch<T>(each * parts(count_)), each};
  }

  // Calls `kernel(part, stacks...)`, which may return a `Refusal`. The first operand is a result; a sum into it is
  // serial.
  constexpr void run(const auto& kernel, const auto&... x) const {
    const auto run_part = [&](int part, const auto&... stack) {
      if constexpr (std::is_void_v<decltype(kernel(part, stack...))>) return kernel(part, stack...), Refusal{};
      else return kernel(part, stack...);
    };
    const auto run_stack = [&](const auto& result, const auto&... stack) {
      if constexpr (batched && has_threads) {
        if (const int count = parts(result.extent[0]); count > 1 && result.stride[0] != 0)
          return in_parts(count, result.extent[0], run_part, result, stack...);
      }
      return run_part(0, result, stack...);
    };
    for_each_stack(context_.label, run_stack, x...);
  }

 private:
  constexpr int parts([[maybe_unused]] Index count) const {
    if constexpr (batched && has_threads) {
      const double total = double(count) * work_;
      return parts_for(context_.threads(), Index(total < 1e9 ? total : 1e9));
    }
    return 1;
  }

  Refusal in_parts(int parts, Index count, const auto& run_part, const auto&... stack) const {
    const Index unit = count >= 16 * parts ? 16 : 1;  // Whole packs, where there are enough matrices.
    Refusal refusals[max_parts];
    run_parts(context_.threads(), parts, [&](int k) {
      const Index first = part_start(k, parts, count, unit);
      const Index size = part_start(k + 1, parts, count, unit) - first;
      if (size > 0) refusals[k] = run_part(k, stack_at(stack, first * stack.stride[0], size, stack.stride[0])...);
      refusals[k].item += first;
    });
    for (int k = 0; k < parts; ++k)
      if (refusals[k]) return refusals[k];
    return {};
  }

  Context& context_;
  Index count_;
  double work_;
};

// The job whose result is x, with `depth` operations for each of its elements.
template <class Context, class T, int Rank>
constexpr Job<(Rank > 2), Context> job_for(Context& context, const View<T, Rank>& x, Index depth) {
  const Index rows = x.extent[Rank - 2];
  const Index columns = x.extent[Rank - 1];
  View<T, Rank> batch = x;
  batch.extent[Rank - 2] = batch.extent[Rank - 1] = 1;
  return {context, batch.size(), double(rows) * double(columns) * double(depth)};
}

}  // namespace pullback::detail::linalg
