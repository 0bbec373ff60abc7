// Refuses compilers older than those that are tested, which would give pages of errors.
#pragma once

// Apple's Clang 17 is LLVM's 19. A missing file is the one error after which every compiler stops.
#if __cplusplus < 202002L || (defined(__apple_build_version__) ? __clang_major__ < 17 \
                              : defined(__clang__)             ? __clang_major__ < 19 \
                                                               : defined(__GNUC__) && __GNUC__ < 12)
#include "pullback needs C++20 (-std=c++20) and GCC 12 or Clang 19, or newer."
#endif
