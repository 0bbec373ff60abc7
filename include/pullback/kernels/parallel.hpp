// Work split into parts for OpenMP's threads. The split depends on the number of parts alone, so results do too.
#pragma once

#include <exception>

#include "pullback/core/type.hpp"

namespace pullback::detail {

#ifdef _OPENMP
inline constexpr bool has_threads = true;
#else
inline constexpr bool has_threads = false;
#endif

inline constexpr int max_parts = 64;

// `work` counts arithmetic operations on single numbers. A part must have enough to repay waking its thread.
constexpr int parts_for(int threads, Index work) {
  if (!has_threads || std::is_constant_evaluated()) return 1;
  const Index most = work / 100'000 < max_parts ? work / 100'000 : max_parts;
  return threads < 2 || most < 2 ? 1 : threads < most ? threads : int(most);
}

// Where part k of `count` items starts, at a multiple of `unit`.
constexpr Index part_start(int k, int parts, Index count, Index unit) {
  return k == parts ? count : count / unit * k / parts * unit;
}

// Calls `run(k)` for each part. The first part's failure, if any fails, reaches the caller once all have ended.
template <class Run>
void run_parts(int parts, const Run& run) {
#ifdef __cpp_exceptions
  std::exception_ptr failures[max_parts];
#endif
#ifdef _OPENMP
#pragma omp parallel for num_threads(parts) schedule(static)
#endif
  for (int k = 0; k < parts; ++k) {
#ifdef __cpp_exceptions
    try {
      run(k);
    } catch (...) {
      failures[k] = std::current_exception();
    }
#else
    run(k);
#endif
  }
#ifdef __cpp_exceptions
  for (int k = 0; k < parts; ++k)
    if (failures[k]) std::rethrow_exception(failures[k]);
#endif
}

}  // namespace pullback::detail
