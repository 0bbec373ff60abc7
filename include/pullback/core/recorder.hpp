// The run-time trace of a function that is not frozen. The tree's type gives the program, so only what the type cannot
// hold is recorded: literals, captured data, and the forks on the way to them.
#pragma once

#include <bit>
#include <new>

#include "pullback/core/list.hpp"
#include "pullback/core/view.hpp"

namespace pullback::detail {

// Memory that lasts until the call ends, for values that a function owns and may destroy before its program runs.
struct Keeper {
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

// A handle is a position among the words. There lies a leaf's value, or the handles of a fork's children.
class Recorder {
 public:
  bool is_probe = false;  // It only looks for a trace around the call.

  constexpr explicit Recorder(Keeper keeper) : keeper_(keeper) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  constexpr ~Recorder() = default;

  constexpr const Keeper& keeper() const { return keeper_; }
  constexpr std::int64_t operator[](int position) const { return words_[position]; }

  template <std::integral... Word>
  constexpr int add(Word... word) {
    constexpr int count = sizeof...(Word);
    if (size_ + count > room_) grow(count);
    const int handle = size_;
    ((words_[size_++] = word), ...);
    return handle;
  }

  template <class T, int Rank>
  int add_view(const View<T, Rank>& view) {
    const int handle = add(reinterpret_cast<std::intptr_t>(view.data));
    for (int axis = 0; axis < Rank; ++axis) add(view.extent[axis], view.stride[axis]);
    return handle;
  }
  template <class T, int Rank>
  View<T, Rank> view_at(int handle) const {
    View<T, Rank> view{std::bit_cast<T*>(std::intptr_t(words_[handle])), {}, {}};
    for (int axis = 0; axis < Rank; ++axis)
      view.extent[axis] = words_[handle + 1 + 2 * axis], view.stride[axis] = words_[handle + 2 + 2 * axis];
    return view;
  }

 private:
  constexpr void grow(int count) {
    room_ = 2 * room_ + count;
    if (std::is_constant_evaluated()) {
      List<std::int64_t> larger(room_);
      for (int i = 0; i < size_; ++i) larger[i] = words_[i];
      constant_words_ = static_cast<List<std::int64_t>&&>(larger);
      words_ = constant_words_.begin();
    } else {
      auto* larger = keeper_.array<std::int64_t>(room_);
      for (int i = 0; i < size_; ++i) larger[i] = words_[i];
      words_ = larger;
    }
  }

  static constexpr int first_room = 128;
  Keeper keeper_;
  std::int64_t first_words_[first_room];
  List<std::int64_t> constant_words_;
  std::int64_t* words_ = first_words_;
  int size_ = 0;
  int room_ = first_room;
};

}  // namespace pullback::detail
