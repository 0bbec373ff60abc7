// Counts the heap allocations that a callable makes, on any thread:
//
//   CHECK(count_allocations([&] { step.into(work, value, gradient)(x); }) == 0);
//
// Eigen calls malloc directly, so replacing operator new would miss it. A sanitizer owns malloc and reports each call
// through a hook; otherwise the definitions below stand in front of glibc's. Elsewhere the count is skipped.
#pragma once

#if __has_include(<mm_malloc.h>) && defined(__SSE__)
#include <mm_malloc.h>  // Clang's declares posix_memalign in a way that must come before the definition below.
#endif

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define PULLBACK_TEST_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define PULLBACK_TEST_SANITIZED
#endif
#endif

namespace allocations {
inline std::atomic<long> total{0};
inline void note() { total.fetch_add(1, std::memory_order_relaxed); }
}  // namespace allocations

// NOLINTBEGIN: the names and signatures are the C library's and the sanitizers'.
#if defined(PULLBACK_TEST_SANITIZED)
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, std::size_t),
                                                         void (*)(const volatile void*));
namespace allocations {
inline const bool counted = __sanitizer_install_malloc_and_free_hooks([](const volatile void*, std::size_t) { note(); },
                                                                      [](const volatile void*) {}) != 0;
}  // namespace allocations
#elif defined(__GLIBC__)
extern "C" {
void* __libc_malloc(std::size_t) noexcept;
void* __libc_calloc(std::size_t, std::size_t) noexcept;
void* __libc_realloc(void*, std::size_t) noexcept;
void* __libc_memalign(std::size_t, std::size_t) noexcept;

// Weak, so that several files of one program may include this header.
[[gnu::weak]] void* malloc(std::size_t size) noexcept { return allocations::note(), __libc_malloc(size); }
[[gnu::weak]] void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocations::note(), __libc_calloc(count, size);
}
[[gnu::weak]] void* realloc(void* old, std::size_t size) noexcept {
  return allocations::note(), __libc_realloc(old, size);
}
[[gnu::weak]] void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allocations::note(), __libc_memalign(alignment, size);
}
[[gnu::weak]] int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  *result = aligned_alloc(alignment, size);
  return *result ? 0 : ENOMEM;
}
}
namespace allocations {
inline const bool counted = true;
}
#else
namespace allocations {
inline const bool counted = false;
}
#endif
// NOLINTEND

template <class Callable>
long count_allocations(Callable&& callable) {
  if (!allocations::counted) std::puts("Skipped: allocations cannot be counted on this platform");
  const long before = allocations::total.load();
  callable();
  return allocations::total.load() - before;
}
