// A growable array for constant evaluation, where std::vector takes several times as many steps.
// GCC 12 frees one twice if it is the result of `?:` in a constant expression, so choose between lists with `if`.
#pragma once

#include <initializer_list>

namespace pullback::detail {

template <class T>
class List {
 public:
  constexpr List() = default;
  constexpr explicit List(int size) : items_(size > 0 ? new T[unsigned(size)]() : nullptr), size_(size), room_(size) {}
  constexpr List(const T* first, int size) : List(size) {
    for (int i = 0; i < size; ++i) items_[i] = first[i];
  }
  constexpr List(std::initializer_list<T> items) : List(items.begin(), int(items.size())) {}
  constexpr List(const List& other) : List(other.items_, other.size_) {}
  constexpr List(List&& other) noexcept { swap(other); }
  constexpr List& operator=(List other) noexcept {
    swap(other);
#ifdef __NVCC__  // In a constant expression, it does not destroy a parameter that was made from braces.
    List().swap(other);
#endif
    return *this;
  }
  constexpr ~List() { delete[] items_; }

  constexpr int size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T& operator[](int i) { return items_[i]; }
  constexpr const T& operator[](int i) const { return items_[i]; }
  constexpr T& back() { return items_[size_ - 1]; }
  constexpr const T& back() const { return items_[size_ - 1]; }
  constexpr T* begin() { return items_; }
  constexpr T* end() { return items_ + size_; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }

  constexpr void push(T item) {
    if (size_ == room_) {
      room_ = 2 * room_ + 4;
      T* larger = new T[unsigned(room_)]();
      for (int i = 0; i < size_; ++i) larger[i] = static_cast<T&&>(items_[i]);
      delete[] items_;
      items_ = larger;
    }
    items_[size_++] = static_cast<T&&>(item);
  }
  constexpr void pop() { --size_; }
  constexpr void append(const List& more) {
    for (const T& item : more) push(item);
  }
  constexpr List slice(int first, int count) const { return List(items_ + first, count); }
  constexpr List from(int first) const { return slice(first, size_ - first); }
  constexpr int find(const T& item) const {
    for (int i = 0; i < size_; ++i)
      if (items_[i] == item) return i;
    return -1;
  }

 private:
  constexpr void swap(List& other) {
    T* items = items_;
    const int size = size_;
    const int room = room_;
    items_ = other.items_, size_ = other.size_, room_ = other.room_;
    other.items_ = items, other.size_ = size, other.room_ = room;
  }

  T* items_ = nullptr;
  int size_ = 0;
  int room_ = 0;
};

}  // namespace pullback::detail
