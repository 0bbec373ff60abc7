// The memory that calls share. It only grows, so a call that repeats an earlier one allocates nothing.
#pragma once

#include <cstring>
#include <new>
#include <utility>

#include "pullback/core/error.hpp"
#include "pullback/core/recorder.hpp"
#include "pullback/kernels/parallel.hpp"

namespace pullback {

// Passing a limit throws pb::LimitError.
struct Limits {
  std::size_t bytes = std::size_t(1) << (sizeof(std::size_t) > 4 ? 36 : 31);  // that a workspace holds
  std::int64_t iterations = 100'000'000;                                      // of one `while_loop`
};

namespace detail {

class Memory;

struct Buffer {
  void* data;
  std::size_t bytes;
};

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

// Numbered buffers.
struct Pool {
  Buffer* buffers = nullptr;
  int count = 0;

  void release() {
    for (int k = 0; k < count; ++k) ::operator delete(buffers[k].data, std::align_val_t{64});
    delete[] buffers;
  }
};

// An object that lives as long as its workspace. The address of `key_of<T>` tells its type.
struct Attachment {
  const void* key;
  void* object;
  void (*destroy)(void*);
  Attachment* next;
};
template <class T>
inline char key_of;

// What one call uses. A call made while another runs on the same workspace takes the next store.
struct Store {
  Pool values;
  Pool kept;
  bool busy = false;
  Store* next = nullptr;
  Attachment* attachments = nullptr;

  template <class T>
  T& attached() {
    for (const Attachment* one = attachments; one != nullptr; one = one->next)
      if (one->key == &key_of<T>) return *static_cast<T*>(one->object);
    attachments = new Attachment{&key_of<T>, new T(), [](void* x) { delete static_cast<T*>(x); }, attachments};
    return *static_cast<T*>(attachments->object);
  }
};

}  // namespace detail

// One thread at a time may use a workspace, for any number of functions. A copy starts empty, with the same settings.
class Workspace {
 public:
  Limits limits;
  int threads = 1;  // for large arrays, if the program is built with OpenMP

  constexpr Workspace() = default;
  constexpr explicit Workspace(Limits settings) : limits(settings) {}
  constexpr Workspace(const Workspace& other) : limits(other.limits), threads(other.threads) {}
  constexpr Workspace(Workspace&& other) noexcept : limits(other.limits), threads(other.threads) { swap_memory(other); }
  constexpr Workspace& operator=(Workspace other) noexcept {
    limits = other.limits, threads = other.threads;
    swap_memory(other);
    return *this;
  }
  constexpr ~Workspace() {
    if (stores_ != nullptr) release(stores_);
  }

  // How much memory it holds.
  constexpr std::size_t bytes() const { return bytes_; }

  // For optional headers: this workspace's one T, made at first use, such as a sparsity pattern.
  template <class T>
  T& attached() {
    if (stores_ == nullptr) stores_ = new detail::Store;
    return stores_->attached<T>();
  }

 private:
  friend detail::Memory;

  constexpr void swap_memory(Workspace& other) {
    std::swap(stores_, other.stores_);
    std::swap(bytes_, other.bytes_);
  }
  [[gnu::noinline]] static void release(detail::Store* store) {
    while (store != nullptr) {
      store->values.release();
      store->kept.release();
      for (detail::Attachment* one = store->attachments; one != nullptr; delete std::exchange(one, one->next))
        one->destroy(one->object);
      delete std::exchange(store, store->next);
    }
  }

  detail::Store* stores_ = nullptr;
  std::size_t bytes_ = 0;
  bool locked_ = false;
};

namespace detail {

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

  constexpr Keeper keeper() { return {this, &keep, &destroy_later}; }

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

// Temporary memory for a kernel. What it returns lasts until the kernel does.
struct Scratchpad {
  Memory* memory;
  const char* label;  // the op that the user wrote, for messages
  int next;

  template <class T>
  constexpr T* scratch(Index count) {
    return memory->buffer<T>(next++, count, label);
  }
  constexpr Scratchpad scratchpad() const { return *this; }
  constexpr int threads() const { return memory->workspace().threads; }

  // Calls `run(first, last, scratchpad)` on ranges that cover `count` items and start at multiples of `unit`, on
  // several threads if the `work` of all the items is worth it.
  constexpr void for_each_range(Index count, [[maybe_unused]] Index unit, [[maybe_unused]] Index work,
                                const auto& run) const {
    if constexpr (has_threads) {
      if (const int parts = parts_for(memory->workspace().threads, work); parts > 1) {
        return run_parts(threads(), parts, [&](int part) {
          Memory own(memory->workspace(), Memory::Shared{});
          run(part_start(part, parts, count, unit), part_start(part + 1, parts, count, unit),
              Scratchpad{&own, label, 0});
        });
      }
    }
    run(Index(0), count, *this);
  }
};

// What an op's kernel is told of its step. Kernels that take a `Scratchpad` instead are compiled once for all steps.
template <std::int64_t Attribute>
struct Context : Scratchpad {
  static constexpr std::int64_t attribute = Attribute;
};

}  // namespace detail
}  // namespace pullback
