// The memory that calls share. It only grows, so a call that repeats an earlier one allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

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
    // GCC 12 cannot read a workspace that is a mutable member in a constant expression, where it holds nothing.
    if (!std::is_constant_evaluated() && stores_ != nullptr) release(stores_);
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

}  // namespace pullback
