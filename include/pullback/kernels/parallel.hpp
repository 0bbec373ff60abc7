// Work split into parts for OpenMP's threads. The split depends on the number of parts alone, so results do too.
#pragma once

#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "pullback/support/type.hpp"

namespace pullback::detail {

#ifdef _OPENMP
inline constexpr bool has_threads = true;
#else
inline constexpr bool has_threads = false;
#endif

inline constexpr int max_parts = 64;

// The least work of a part, in arithmetic operations on single numbers. Two threads were measured to break even at
// 150,000 to 600,000 in all, the cheapest loops last.
inline constexpr Index part_work = 200'000;

constexpr int parts_for(int threads, Index work) {
  if (!has_threads || std::is_constant_evaluated()) return 1;
  const Index most = work / part_work < max_parts ? work / part_work : max_parts;
  return threads < 2 || most < 2 ? 1 : threads < most ? threads : int(most);
}

// Where part k of `count` items starts, at a multiple of `unit`.
constexpr Index part_start(int k, int parts, Index count, Index unit) {
  return k == parts ? count : count / unit * k / parts * unit;
}

// The team has all the threads, however few the parts: GCC's OpenMP ends and starts threads when its size changes.
inline void run_on_team([[maybe_unused]] int threads, int parts, const void* state, void (*run)(const void*, int)) {
#ifdef __cpp_exceptions
  std::exception_ptr failures[max_parts];
#endif
#ifdef _OPENMP
// Parts are dealt by hand, because LLVM's OpenMP allocates in each `omp for`.
#pragma omp parallel num_threads(threads < max_parts ? threads : max_parts)
  for (int k = omp_get_thread_num(); k < parts; k += omp_get_num_threads()) {
#else
  for (int k = 0; k < parts; ++k) {
#endif
#ifdef __cpp_exceptions
    try {
      run(state, k);
    } catch (...) {
      failures[k] = std::current_exception();
    }
#else
    run(state, k);
#endif
  }
#ifdef __cpp_exceptions
  for (int k = 0; k < parts; ++k)
    if (failures[k]) std::rethrow_exception(failures[k]);
#endif
}

// Calls `run(k)` for each of the parts that `parts_for` gave. The first part's failure, if any fails, reaches the
// caller once all have ended.
template <class Run>
void run_parts([[maybe_unused]] int threads, [[maybe_unused]] int parts, const Run& run) {
  if constexpr (has_threads) {
    if (parts > 1)
      return run_on_team(threads, parts, &run, [](const void* f, int k) { (*static_cast<const Run*>(f))(k); });
  }
  run(0);
}

}  // namespace pullback::detail
