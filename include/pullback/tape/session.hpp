// The run-time side of one call of a taped function: runs it, sweeps its tape, and moves numbers in and out.
//
// Every step gets all the inputs, so the tape is only a cache. A step that finds another run's tape records again.
#pragma once

#include <array>
#include <span>

#include "pullback/core/frame.hpp"
#include "pullback/tape/var.hpp"

namespace pullback::detail {

// An input or a result of a step, without its type. A scalar or a vector is a matrix of one column.
struct Port {
  void* data;
  Index extent[2];
  Index stride[2];
  const void* original;  // the number or the view

  template <class T>
  void for_each(const auto& visit) const {
    for (Index i = 0; i < extent[0]; ++i)
      for (Index j = 0; j < extent[1]; ++j) visit(static_cast<T*>(data)[i * stride[0] + j * stride[1]]);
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

// For y = f(x), with cotangents g and tangents t and u.
enum class Job : std::uint8_t {
  value,      // y
  pull,       // g' dy/dx
  push,       // dy/dx t
  pull_push,  // g' d2y/dx2 t
  push_push,  // u' d2y/dx2 t, for each element of y
};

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
  // Runs the function for the first time on these inputs, and gives the ticket.
  Index start(TapeInputs in, bool records) {
    in.ticket = ++tickets_;
    run(in, {records, false}, {});
    return in.ticket;
  }

  // Two for each result.
  const Index* extents() const { return extents_; }

  // `seeds` are g, then t, then u, as far as the job has them.
  [[gnu::noinline]] void perform(Job job, const TapeInputs& in, Ports seeds, Ports out) {
    const std::size_t inputs = in.active.size();
    if (job == Job::value) {
      if (ticket_ != in.ticket) run(in, {}, {});
      write_results(out, &Outcome::value);
    } else if (job == Job::push) {
      run(in, {false, true}, seeds);
      write_results(out, &Outcome::tangent);
    } else if (job == Job::pull) {
      if (ticket_ != in.ticket || !tape_.pass().records) run(in, {true, false}, {});
      write_inputs(out, swept<false>(seeds));
    } else if (job == Job::pull_push) {
      run(in, {true, true}, seeds.last(inputs));
      write_inputs(out, swept<true>(seeds.first(seeds.size() - inputs)) + tape_.size());
    } else {
      run(in, {true, true}, seeds.first(inputs));
      push_twice(seeds.last(inputs), out);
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
    Statement statement = tape_.add_values(x.extent[0] * x.extent[1]);
    const auto at = [](const Port& port, Index i, Index j) {
      return static_cast<const T*>(port.data)[i * port.stride[0] + j * port.stride[1]];
    };
    TapeHead<T>* const head = tape_.head();
    for (Index i = 0; i < x.extent[0]; ++i)
      for (Index j = 0; j < x.extent[1]; ++j) {
        Var<T>& var = vars[i * row_stride + j * col_stride];
        var.value_ = at(x, i, j), var.tangent_ = tangent != nullptr ? at(*tangent, i, j) : 0;
        var.statement_ = statement++;
        var.tape_.exchange(head);
      }
    head->holders += std::size_t(x.extent[0] * x.extent[1]);
  }

  // Takes back their holds on the tape.
  void unload(Var<T>* vars, Index count) {
    std::size_t holds = 0;
    for (Index i = 0; i < count; ++i) holds += std::size_t(vars[i].tape_.exchange(nullptr) != nullptr);
    tape_.head()->holders -= holds;
  }

  // Announces result k, whose elements then come row by row.
  void begin_result(int k, std::array<Index, 2> extent) {
    extents_[2 * k] = extent[0], extents_[2 * k + 1] = extent[1];
    outcomes_ = memory().buffer(Tape<T>::results, outcome_count_ + extent[0] * extent[1], tape_label, outcomes_,
                                outcome_count_);
  }
  void add_result(const Var<T>& y) {
    joint_head(tape_.head(), y.tape_.get());
    outcomes_[outcome_count_++] = {y.value_, y.tangent_, y.statement_};
  }

 private:
  struct Outcome {
    T value;
    T tangent;
    Statement statement;
  };

  void run(const TapeInputs& in, Pass pass, Ports tangents) {
    struct Closing {
      Tape<T>& tape;
      ~Closing() { tape.close(); }
    };
    ticket_ = 0, outcome_count_ = 0;
    tape_.open(in.work, pass);
    const Closing closing{tape_};
    Frame::run([&] { call(in.active, in.passive, tangents); });
    ticket_ = in.ticket;
  }

  void check_results(Ports results) const {
    for (std::size_t k = 0; k < results.size(); ++k)
      for (std::size_t axis = 0; axis < 2; ++axis)
        if (results[k].extent[axis] != extents_[2 * k + axis])
          fail<ShapeError>(tape_label, "result %zu has size %td on axis %zu, but had %td on the same arguments", k,
                           extents_[2 * k + axis], axis, results[k].extent[axis]);
  }

  void write_results(Ports results, T Outcome::* part) const {
    check_results(results);
    const Outcome* next = outcomes_;
    for (const Port& port : results) port.for_each<T>([&](T& y) { y = (next++)->*part; });
  }

  // The arguments are the first statements.
  static void write_inputs(Ports out, const T* adjoints) {
    for (const Port& port : out) port.for_each<T>([&](T& g) { g = *++adjoints; });
  }

  template <bool with_tangents>
  const T* swept(Ports cotangents) {
    check_results(cotangents);
    T* adjoints = tape_.fresh_adjoints(with_tangents);
    const Outcome* next = outcomes_;
    for (const Port& port : cotangents) port.for_each<T>([&](T g) { adjoints[(next++)->statement] += g; });
    tape_.template sweep<with_tangents>(adjoints);
    return adjoints;
  }

  // One sweep for each element of the results.
  void push_twice(Ports directions, Ports results) {
    check_results(results);
    const Outcome* next = outcomes_;
    for (const Port& result : results)
      result.for_each<T>([&](T& y) {
        T* adjoints = tape_.fresh_adjoints(true);
        adjoints[(next++)->statement] = 1;
        tape_.template sweep<true>(adjoints);
        const T* tangent = adjoints + tape_.size();
        y = 0;
        for (const Port& direction : directions)
          direction.for_each<T>([&](T u) { y += guarded_product(u, *++tangent); });
      });
  }

  Tape<T> tape_;
  Index* extents_;
  Outcome* outcomes_ = nullptr;
  Index outcome_count_ = 0;
  Index ticket_ = 0;  // of the run that the tape holds
  Index tickets_ = 0;
};

}  // namespace pullback::detail
