// The run-time trace of a function that is not frozen. The tree's type gives the program, so only what the type cannot
// hold is recorded: literals, captured data, and the forks on the way to them.
#pragma once

#include <bit>
#include <new>
#include <utility>

#include "pullback/core/error.hpp"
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

  int scope = 0;  // Tells this call from earlier ones, whose recorders may have lain at the same address.

  constexpr explicit Recorder(Keeper keeper) : keeper_(keeper) {
    if (std::is_constant_evaluated()) return;
    scope = int(++calls_);
    outer_ = std::exchange(innermost_, this);
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  constexpr ~Recorder() {
    if (!std::is_constant_evaluated()) innermost_ = outer_;
  }

  // Throws unless that call is still under way. `recorder` may dangle, so it is only compared.
  [[gnu::always_inline]] static constexpr void check_open(const Recorder* recorder, int scope) {
    if (!std::is_constant_evaluated() && (recorder != innermost_ || innermost_->scope != scope))
      check_outer(recorder, scope);
  }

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
  [[gnu::noinline]] static void check_outer(const Recorder* recorder, int scope) {
    for (const Recorder* open = innermost_; open != nullptr; open = open->outer_)
      if (open == recorder && open->scope == scope) return;
    fail<Error>("trace",
                "a traced value has outlived the call that made it; do not keep one in a static or outer variable");
  }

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
  static inline thread_local const Recorder* innermost_ = nullptr;
  static inline thread_local unsigned calls_ = 0;
  const Recorder* outer_ = nullptr;
  Keeper keeper_;
  std::int64_t first_words_[first_room];
  List<std::int64_t> constant_words_;
  std::int64_t* words_ = first_words_;
  int size_ = 0;
  int room_ = first_room;
};

}  // namespace pullback::detail
