// How one call takes memory from a workspace, within its limits.
#pragma once

#include <cstring>

#include "pullback/execution/workspace.hpp"
#include "pullback/support/arena.hpp"
#include "pullback/support/error.hpp"
#include "pullback/support/view.hpp"

namespace pullback::detail {

// Does nothing without a flag. It is held only to look up a buffer, so waiting is rare and short.
class SpinLock {
 public:
  explicit SpinLock(bool* flag) : flag_(flag) {
    while (flag_ != nullptr && __atomic_test_and_set(flag_, __ATOMIC_ACQUIRE)) {
    }
  }
  SpinLock(const SpinLock&) = delete;
  SpinLock& operator=(const SpinLock&) = delete;
  ~SpinLock() {
    if (flag_ != nullptr) __atomic_clear(flag_, __ATOMIC_RELEASE);
  }

 private:
  bool* flag_;
};

// One call's hold on a workspace. It starts at the first request, so a call that needs no memory never touches it.
class Memory {
 public:
  constexpr explicit Memory(Workspace& work) : work_(work) {}
  // For one of several threads that use the workspace at once. Each must end before the call's own memory is used
  // again.
  struct Shared {};
  constexpr Memory(Workspace& work, Shared /*tag*/) : work_(work), shared_(true) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  constexpr ~Memory() {
    if (std::is_constant_evaluated()) delete constants_;
    else if (store_ != nullptr) finish(store_, cleanups_, shared_ ? &work_.locked_ : nullptr);
  }

  constexpr Workspace& workspace() const { return work_; }
  // A thread starts no others.
  constexpr int threads() const { return shared_ ? 1 : work_.threads; }

  // Room for `count` elements in a numbered buffer. Its first `kept` elements, now at `old`, stay.
  template <class T>
  constexpr T* buffer(int slot, Index count, const char* op, const T* old = nullptr, Index kept = 0) {
    if (std::is_constant_evaluated()) {
      auto* array = new ConstantArray<T>(count, constants_);
      constants_ = array;
      for (Index i = 0; i < kept; ++i) array->data[i] = old[i];
      return array->data;
    }
    return static_cast<T*>(reserve(false, slot, std::size_t(count), sizeof(T), op, std::size_t(kept)));
  }

  // Room that lasts until the call ends.
  template <class T>
  constexpr T* kept(Index count, const char* op) {
    if (std::is_constant_evaluated()) return buffer<T>(0, count, op);
    return static_cast<T*>(reserve(true, kept_++, std::size_t(count), sizeof(T), op, 0));
  }

  constexpr Arena arena() { return {this, &keep, &destroy_later}; }

  // The bytes that a numbered buffer has already, and those that the limit leaves.
  std::size_t capacity(int slot) { return slot < store().values.count ? store_->values.buffers[slot].bytes : 0; }
  std::size_t spare() const { return work_.limits.bytes > work_.bytes_ ? work_.limits.bytes - work_.bytes_ : 0; }

  // This call's T, as an earlier call left it.
  template <class T>
  T& resident() {
    return store().attached<T>();
  }

  // Counts memory that a resident is about to allocate for itself. `held` is what it has been charged so far.
  void charge(std::size_t& held, std::size_t bytes, const char* op) {
    if (bytes > held) check_limit(held, bytes, op);
    work_.bytes_ += bytes - std::exchange(held, bytes);
  }

  // The number of elements of an array, once it is known to be within reason. Loops over more would not end.
  template <class T, int Rank>
  constexpr Index checked_size(const View<T, Rank>& x, const char* op) const {
    Index size = 1;
    bool overflows = false;
    for (int k = 0; k < Rank; ++k) {
      if (x.extent[k] == 0) return 0;
      overflows = overflows || __builtin_mul_overflow(size, x.extent[k], &size);
    }
    if (overflows ||
        (std::size_t(size) > Limits{}.bytes / sizeof(T) && std::size_t(size) > work_.limits.bytes / sizeof(T)))
      fail<LimitError>(op, "an array with %td as its first size is over the limit of %zu bytes", x.extent[0],
                       work_.limits.bytes);
    return size;
  }

 private:
  struct Cleanup {
    void* object;
    void (*destroy)(void*);
    Cleanup* next;
  };
  // A constant expression has no untyped memory.
  struct Constant {
    Constant* next;
    constexpr explicit Constant(Constant* earlier) : next(earlier) {}
    constexpr virtual ~Constant() {  // A loop, since recursion would pass the compiler's depth limit.
      while (next != nullptr) delete std::exchange(next, std::exchange(next->next, nullptr));
    }
  };
  template <class T>
  struct ConstantArray : Constant {
    T* data;
    constexpr ConstantArray(Index count, Constant* earlier)
        : Constant(earlier), data(new T[std::size_t(count) + 1]()) {}
    constexpr ~ConstantArray() override { delete[] data; }
  };

  static void* keep(void* self, std::size_t bytes) {
    return static_cast<Memory*>(self)->kept<char>(Index(bytes), "copy");
  }
  static void destroy_later(void* self, void* object, void (*destroy)(void*)) {
    auto& memory = *static_cast<Memory*>(self);
    memory.cleanups_ = new (keep(self, sizeof(Cleanup))) Cleanup{object, destroy, memory.cleanups_};
  }
  static void finish(Store* store, const Cleanup* cleanup, bool* lock) {
    const SpinLock hold(lock);
    for (; cleanup != nullptr; cleanup = cleanup->next) cleanup->destroy(cleanup->object);
    store->busy = false;
  }

  Store& store() {
    if (store_ == nullptr) {
      Store** link = &work_.stores_;
      while (*link != nullptr && (*link)->busy) link = &(*link)->next;
      if (*link == nullptr) *link = new Store;
      store_ = *link;
      store_->busy = true;
    }
    return *store_;
  }

  void check_limit(std::size_t held, std::size_t bytes, const char* op) const {
    if (bytes > work_.limits.bytes || work_.bytes_ - held > work_.limits.bytes - bytes)
      fail<LimitError>(op, "%zu bytes more would pass the workspace's limit of %zu", bytes - held, work_.limits.bytes);
  }

  [[gnu::noinline]] void* reserve(bool lasting, int slot, std::size_t count, std::size_t each, const char* op,
                                  std::size_t kept) {
    const SpinLock hold(shared_ ? &work_.locked_ : nullptr);
    Pool& pool = lasting ? store().kept : store().values;
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(count, each, &bytes)) bytes = SIZE_MAX;
    if (slot >= pool.count || bytes > pool.buffers[slot].bytes) grow(pool, slot, bytes, op, kept * each);
    return pool.buffers[slot].data;
  }

  [[gnu::noinline, gnu::cold]] void grow(Pool& pool, int slot, std::size_t bytes, const char* op, std::size_t kept) {
    if (slot >= pool.count) {
      auto* buffers = new Buffer[2 * std::size_t(slot) + 8]();
      for (int k = 0; k < pool.count; ++k) buffers[k] = pool.buffers[k];
      delete[] std::exchange(pool.buffers, buffers);
      pool.count = 2 * slot + 8;
    }
    Buffer& old = pool.buffers[slot];
    if (bytes == 0) return;
    const std::size_t others = work_.bytes_ - old.bytes;
    check_limit(old.bytes, bytes, op);
    void* data = ::operator new(bytes, std::align_val_t{64}, std::nothrow);
    if (data == nullptr) fail<LimitError>(op, "the system refused %zu bytes", bytes);
    if (kept > 0) std::memcpy(data, old.data, kept);
    ::operator delete(old.data, std::align_val_t{64});
    old = {data, bytes};
    work_.bytes_ = others + bytes;
  }

  Workspace& work_;
  bool shared_ = false;
  Store* store_ = nullptr;
  int kept_ = 0;
  Cleanup* cleanups_ = nullptr;
  Constant* constants_ = nullptr;
};

}  // namespace pullback::detail
