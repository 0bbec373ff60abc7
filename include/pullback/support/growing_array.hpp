// Storage that grows without ending the life of what it held, so that a reference to an element outlasts any growth.
#pragma once

#include "pullback/support/list.hpp"

namespace pullback::detail {

// The owner keeps the pointer and the size, since each indirection counts in a constant expression. After a growth, an
// old reference still shows the element as it was then.
template <class T>
class GrowingArray {
 public:
  constexpr GrowingArray() = default;
  GrowingArray(const GrowingArray&) = delete;
  GrowingArray& operator=(const GrowingArray&) = delete;
  constexpr ~GrowingArray() {
    for (T* generation : generations_) delete[] generation;
  }

  // Room for `capacity` elements, of which the first `used` are copied and the others unset.
  constexpr T* grow(int capacity, int used) {
    T* larger = new T[unsigned(capacity)];
    const T* old = used > 0 ? generations_.back() : nullptr;
    for (int i = 0; i < used; ++i) larger[i] = old[i];
    generations_.push(larger);
    return larger;
  }

 private:
  List<T*> generations_;
};

}  // namespace pullback::detail
