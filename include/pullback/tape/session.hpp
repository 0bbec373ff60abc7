// The run-time side of one call of a taped function: runs it, sweeps its tape, and moves numbers in and out.
//
// Every step gets all the inputs, so the tape is only a cache. A step that finds another run's tape records again.
#pragma once

#include <array>
#include <span>

#include "pullback/tape/derivatives.hpp"
#include "pullback/tape/var.hpp"
#include "pullback/trace/replayed/frame.hpp"

namespace pullback::detail {

// An input or a result of a step, without its type. A scalar or a vector is a matrix of one column.
struct Port {
  void* data;
  Index extent[2];
  Index stride[2];
  const void* original;  // the number or the view

  template <class T>
  void for_each(const auto& visit) const {
    for_each_position(*this, [&](Index i, Index j) { visit(static_cast<T*>(data)[i * stride[0] + j * stride[1]]); });
  }
  // Row by row.
  friend void for_each_position(const Port& port, const auto& visit) {
    const Index rows = port.extent[0];
    const Index cols = port.extent[1];
    if (cols == 1)
      for (Index i = 0; i < rows; ++i) visit(i, 0);
    else
      for (Index i = 0; i < rows; ++i)
        for (Index j = 0; j < cols; ++j) visit(i, j);
  }
};
using Ports = std::span<const Port>;

template <Number T>
Port port_of(const T& x) {
  return {const_cast<T*>(&x), {1, 1}, {}, &x};
}
template <class T, int Rank>
Port port_of(const View<T, Rank>& x) {
  return {x.data, {x.extent[0], Rank > 1 ? x.extent[Rank - 1] : 1}, {x.stride[0], x.stride[Rank - 1]}, &x};
}

// What the steps of a program will ask of one run, as bits.
namespace need {
inline constexpr int backward = 1;
inline constexpr int forward = 2;
inline constexpr int second_order = 4;
inline constexpr int many = 8;  // one direction after another
}  // namespace need

// The inputs that every step has. The ticket names a run of the function on them.
struct TapeInputs {
  Workspace& work;
  Index ticket;
  Ports active;
  Ports passive;
};

template <class T>
class Session {
 public:
  // Runs the function for the first time on these inputs, and gives the ticket. `caller` is the program's memory.
  Index start(TapeInputs in, int needs, Memory& caller) {
    if (!is_lent_) {
      const Arena arena = caller.arena();
      arena.at_end(arena.owner, this, [](void* self) { static_cast<Session*>(self)->release(); });
      is_lent_ = true;
    }
    in.ticket = ++tickets_;
    run(in, pass_for(needs), {});
    return in.ticket;
  }

  // Two for each result.
  const Index* extents() const { return extents_; }

  // `seeds` are g, then t, then u, as far as the job has them.
  template <Job job, bool many>
  [[gnu::noinline]] void perform(const TapeInputs& in, Ports seeds, Ports out) {
    const std::size_t inputs = in.active.size();
    const Pass& held = tape_.pass();
    const bool is_recorded = ticket_ == in.ticket && held.records;
    if constexpr (job == Job::value) {
      if (ticket_ != in.ticket) run(in, {}, {});
      write_results(out, &Outcome<T>::value);
    } else if constexpr (job == Job::push) {
      if (!is_recorded || !held.goes_forward) {
        run(in, {.goes_forward = true, .tangents = true}, seeds);
        return write_results(out, &Outcome<T>::tangent);
      }
      check_results(out);
      apply<job, many>(seeds, out);
    } else if constexpr (job == Job::pull) {
      if (!is_recorded) run(in, pass_for(need::backward), {});
      check_results(seeds);
      apply<job, many>(seeds, out);
    } else {
      if (!is_recorded || !held.curvatures) run(in, pass_for(need::second_order), {});
      if constexpr (job == Job::push_push) return push_twice(seeds.first(inputs), seeds.last(inputs), out);
      check_results(seeds.first(seeds.size() - inputs));
      derivatives_.weigh(flattened(seeds.first(seeds.size() - inputs), seed_slot));
      apply<Job::pull_push, many>(seeds.last(inputs), out);
    }
  }

 protected:
  explicit Session(Index* extents) : extents_(extents) {}
  ~Session() = default;

  // Calls the function, with the help of the members below.
  virtual void call(Ports active, Ports passive, Ports tangents) = 0;

  Memory& memory() { return tape_.memory(); }

  // Makes the Vars of one argument, which lie at these strides.
  void load(Var<T>* vars, Index row_stride, Index col_stride, const Port& x, const Port* tangent) {
    VarKey next = tape_.add_values(x.extent[0] * x.extent[1]);
    const VarKey step = tape_.pass().records ? 1 : 0;
    const auto at = [](const Port& port, Index i, Index j) {
      return static_cast<const T*>(port.data)[i * port.stride[0] + j * port.stride[1]];
    };
    for_each_position(x, [&](Index i, Index j) {
      vars[i * row_stride + j * col_stride] = {at(x, i, j), tangent != nullptr ? at(*tangent, i, j) : 0, next};
      next += step;
    });
  }
  void end_arguments() { tape_.end_arguments(); }

  // Announces result k, whose elements then come row by row.
  void begin_result(int k, std::array<Index, 2> extent) {
    extents_[2 * k] = extent[0], extents_[2 * k + 1] = extent[1];
    outcomes_ =
        memory().buffer(result_slot, outcome_count_ + extent[0] * extent[1], tape_label, outcomes_, outcome_count_);
  }
  void add_result(const Var<T>& y) {
    if (y.key_ != 0 && Tape<T>::of(y.key_) != &tape_) refuse_other_tape();
    outcomes_[outcome_count_++] = {y.value_, y.tangent_, Statement(y.key_)};
  }

 private:
  enum Slot : std::uint8_t { result_slot = Derivatives<T>::first_free, seed_slot, answer_slot, other_slot };

  // Forward mode needs no tape, but with one the function need not run again.
  static Pass pass_for(int needs) {
    const bool must_record = (needs & (need::backward | need::second_order)) != 0;
    return {.records = needs != 0,
            .goes_forward = (needs & (need::forward | need::second_order)) != 0,
            .curvatures = (needs & need::second_order) != 0,
            .budget = must_record ? 0 : std::size_t(1) << ((needs & need::many) != 0 ? 28 : 18)};
  }

  void run(const TapeInputs& in, Pass pass, Ports tangents) {
    struct Closing {
      Tape<T>& tape;
      ~Closing() { tape.close(); }
    };
    ticket_ = 0, outcome_count_ = 0;
    tape_.open(in.work, pass);
    const Closing closing{tape_};
    Frame::run([&] { call(in.active, in.passive, tangents); });
    derivatives_.reset(tape_, {outcomes_, std::size_t(outcome_count_)});
    ticket_ = in.ticket;
  }

  // A session in a node outlives the program that ran it, and a tape may have many.
  void release() { tape_.release(), ticket_ = 0, is_lent_ = false; }

  void check_results(Ports results) const {
    for (std::size_t k = 0; k < results.size(); ++k)
      for (std::size_t axis = 0; axis < 2; ++axis)
        if (results[k].extent[axis] != extents_[2 * k + axis])
          fail<ShapeError>(tape_label, "result %zu has size %td on axis %zu, but had %td on the same arguments", k,
                           extents_[2 * k + axis], axis, results[k].extent[axis]);
  }

  void write_results(Ports results, T Outcome<T>::* part) const {
    check_results(results);
    const Outcome<T>* next = outcomes_;
    for (const Port& port : results) port.for_each<T>([&](T& y) { y = (next++)->*part; });
  }

  T* room_for(Ports ports, int slot) {
    Index size = 0;
    for (const Port& port : ports) size += port.extent[0] * port.extent[1];
    return memory().template buffer<T>(slot, size, tape_label);
  }
  T* flattened(Ports ports, int slot) {
    T* const flat = room_for(ports, slot);
    T* next = flat;
    for (const Port& port : ports) port.for_each<T>([&](T x) { *next++ = x; });
    return flat;
  }

  template <Job job, bool many>
  void apply(Ports seeds, Ports out) {
    T* answer = room_for(out, answer_slot);
    derivatives_.template apply<job, many>(flattened(seeds, seed_slot), answer);
    for (const Port& port : out) port.for_each<T>([&](T& y) { y = *answer++; });
  }

  // One sweep for each element of the results.
  void push_twice(Ports first, Ports second, Ports results) {
    check_results(results);
    T* const unit = room_for(results, other_slot);
    T* const bent = room_for(first, answer_slot);
    const T* const t = flattened(first, seed_slot);
    Index k = 0;
    for (const Port& result : results)
      result.for_each<T>([&](T& y) {
        std::fill_n(unit, outcome_count_, T{});
        unit[k++] = 1;
        derivatives_.weigh(unit);
        derivatives_.template apply<Job::pull_push, false>(t, bent);
        const T* next = bent;
        y = 0;
        for (const Port& direction : second) direction.for_each<T>([&](T u) { y += guarded_product(u, *next++); });
      });
  }

  Tape<T> tape_;
  Derivatives<T> derivatives_;
  Index* extents_;
  Outcome<T>* outcomes_ = nullptr;
  Index outcome_count_ = 0;
  Index ticket_ = 0;  // of the run that the tape holds
  Index tickets_ = 0;
  bool is_lent_ = false;  // A program's end will release the tape.
};

}  // namespace pullback::detail
