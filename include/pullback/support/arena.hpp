// Memory that lasts until a call ends, for values that a function owns and may destroy before its program runs.
#pragma once

#include <new>

#include "pullback/support/type.hpp"

namespace pullback::detail {

struct Arena {
  void* owner;
  void* (*allocate)(void* owner, std::size_t bytes);
  void (*at_end)(void* owner, void* object, void (*destroy)(void*));

  template <class T>
  T* array(Index count) const {
    return static_cast<T*>(allocate(owner, std::size_t(count) * sizeof(T)));
  }
  template <class T>
  const T* copy(const T& object) const {
    static_assert(alignof(T) <= 64);
    T* kept = new (allocate(owner, sizeof(T))) T(object);
    if constexpr (!std::is_trivially_destructible_v<T>) at_end(owner, kept, [](void* p) { static_cast<T*>(p)->~T(); });
    return kept;
  }
};

}  // namespace pullback::detail
