// The run-time trace of a function that is not frozen. The tree's type gives the program, so only what the type cannot
// hold is recorded: literals, captured data, and the way to them from the result.
#pragma once

#include <bit>
#include <utility>

#include "pullback/support/arena.hpp"
#include "pullback/support/error.hpp"
#include "pullback/support/list.hpp"
#include "pullback/support/view.hpp"

namespace pullback::detail {

// A growing array of integers. An expression's handle is the index of its first entry: for a literal or a captured
// array, the entries are its value or its view, and for an op they are the handles of those operands that hold data.
class Recorder {
 public:
  bool is_probe = false;  // It only looks for a trace around the call.

  int scope = 0;  // Tells this call from earlier ones, whose recorders may have lain at the same address.

  constexpr explicit Recorder(Arena arena) : arena_(arena) {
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

  constexpr const Arena& arena() const { return arena_; }
  constexpr std::int64_t operator[](int position) const { return entries_[position]; }

  template <std::integral... Entry>
  constexpr int add(Entry... entry) {
    constexpr int count = sizeof...(Entry);
    if (size_ + count > room_) grow(count);
    const int handle = size_;
    ((entries_[size_++] = entry), ...);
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
    View<T, Rank> view{std::bit_cast<T*>(std::intptr_t(entries_[handle])), {}, {}};
    for (int axis = 0; axis < Rank; ++axis)
      view.extent[axis] = entries_[handle + 1 + 2 * axis], view.stride[axis] = entries_[handle + 2 + 2 * axis];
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
      for (int i = 0; i < size_; ++i) larger[i] = entries_[i];
      constant_entries_ = static_cast<List<std::int64_t>&&>(larger);
      entries_ = constant_entries_.begin();
    } else {
      auto* larger = arena_.array<std::int64_t>(room_);
      for (int i = 0; i < size_; ++i) larger[i] = entries_[i];
      entries_ = larger;
    }
  }

  static constexpr int first_room = 128;
  static inline thread_local const Recorder* innermost_ = nullptr;
  static inline thread_local unsigned calls_ = 0;
  const Recorder* outer_ = nullptr;
  Arena arena_;
  std::int64_t first_entries_[first_room];
  List<std::int64_t> constant_entries_;
  std::int64_t* entries_ = first_entries_;
  int size_ = 0;
  int room_ = first_room;
};

}  // namespace pullback::detail
