// The stack frames that end before a program runs: those of the function being traced or taped, and all below it.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "pullback/support/error.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define PULLBACK_DETAIL_MOVED_LOCALS
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PULLBACK_DETAIL_MOVED_LOCALS
#endif
#endif
#ifdef PULLBACK_DETAIL_MOVED_LOCALS
extern "C" void* __asan_get_current_fake_stack();
extern "C" void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address, void** begin, void** end);
#endif

namespace pullback::detail {

class Frame {
 public:
  // Out of line, so that the locals of `call` lie apart from those of its caller.
  [[gnu::noinline]] static auto run(const auto& call) {
    const Frame frame(__builtin_dwarf_cfa());
    return call();
  }

  // Whether this is the address of a local variable of the innermost `run`.
  [[gnu::noinline]] static bool holds(const void* address) {
    if (innermost_ == nullptr) return false;
#ifdef PULLBACK_DETAIL_MOVED_LOCALS
    // The address sanitizer moves locals off the stack, and tells where their frames lie.
    const auto on_stack = [](const void* x) {
      return number(__asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(), const_cast<void*>(x), {}, {}));
    };
    if (on_stack(address) != 0) return on_stack(address) <= on_stack(innermost_);
#endif
    return number(address) >= number(__builtin_frame_address(0)) && number(address) < innermost_->top_;
  }

  // For a function that runs later than it is made. A capture by reference is a pointer among its bytes.
  template <class F>
  static void refuse_references_in(const F& f, const char* op) {
    if constexpr (!std::is_function_v<F>) {
      for (std::size_t at = 0; alignof(F) >= alignof(void*) && at < sizeof(F); at += sizeof(void*)) {
        const void* word = nullptr;
        std::memcpy(static_cast<void*>(&word), reinterpret_cast<const char*>(&f) + at, sizeof word);
        if (holds(word))
          fail<Error>(op, "the function refers to a local variable that is gone by the time it runs; capture by value");
      }
    }
  }

  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { innermost_ = outer_; }

 private:
  explicit Frame(const void* top) : top_(number(top)), outer_(innermost_) { innermost_ = this; }
  static std::uintptr_t number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

  static inline thread_local const Frame* innermost_ = nullptr;
  std::uintptr_t top_;
  const Frame* outer_;
};

}  // namespace pullback::detail

#undef PULLBACK_DETAIL_MOVED_LOCALS
