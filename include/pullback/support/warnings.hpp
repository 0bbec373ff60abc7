// GCC reports a template's parameter as shadowing any global that the user declares later, and its own AVX-512
// intrinsics as reading unset values. So the headers that users include put the library's code between these two.
// Clang, and GCC on an inner header alone, still give both warnings.
#pragma once

#include "pullback/support/compilers.hpp"

// nvcc's front end remarks on GCC's pragmas, on friend injection and on comparisons that templates make idle.
#if defined(__NVCC__)
#define PULLBACK_DETAIL_BEGIN_QUIET \
  _Pragma("nv_diagnostic push") _Pragma("nv_diag_suppress 128, 177, 186, 550, 940, 1301, 1675, 3056")
#define PULLBACK_DETAIL_END_QUIET _Pragma("nv_diagnostic pop")
#elif defined(__GNUC__) && !defined(__clang__)
#define PULLBACK_DETAIL_BEGIN_QUIET                                             \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") \
      _Pragma("GCC diagnostic ignored \"-Wuninitialized\"")                     \
          _Pragma("GCC diagnostic ignored \"-Wmaybe-uninitialized\"")
#define PULLBACK_DETAIL_END_QUIET _Pragma("GCC diagnostic pop")
#else
#define PULLBACK_DETAIL_BEGIN_QUIET
#define PULLBACK_DETAIL_END_QUIET
#endif
