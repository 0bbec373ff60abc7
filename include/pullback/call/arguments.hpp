// Hands a call's arguments and captured data to the machine. Arrays are read in place.
#pragma once

#include "pullback/execution/machine.hpp"
#include "pullback/operands/structure.hpp"
#include "pullback/trace/replayed/recorder.hpp"
#include "pullback/trace/replayed/replay.hpp"

namespace pullback::detail {

// The steps of one op, in order.
template <unsigned N>
struct StepsOf {
  int at[N]{};
  int count = 0;

  constexpr StepsOf(const Program& program, Name op) {
    for (int id = 1; id < program.size; ++id)
      if (program.steps[id].op->id == op) at[count++] = id;
  }
};
template <class Machine, class Op>
inline constexpr StepsOf<unsigned(Machine::program.size)> steps_of{Machine::program, hash_of<Op>()};

template <int id, class Machine, class T, int Rank>
PULLBACK_INLINE constexpr void give_array(Machine& m, const View<T, Rank>& x) {
  m.template result<id>() = x;
  for_each_index(UpTo<Rank>{}, [&]<int axis>() PULLBACK_INLINE_LAMBDA {
    constexpr int extent = Machine::program.extent(id, axis);
    if constexpr (Machine::program.has(extent, kind::given)) m.template result<extent>() = x.extent[axis];
  });
}

template <int position, class Machine, PlainOperand T>
PULLBACK_INLINE constexpr void give_argument(Machine& m, const T& x) {
  constexpr int id = steps_of<Machine, Argument>.at[position];
  using Form = typename Plain<T>::Form;
  if constexpr (Number<T>) {
    m.template result<id>() = to_native(x);
  } else if constexpr (requires { Plain<T>::by_element; }) {
    constexpr Index size = Form::rows * Form::cols;
    auto view = m.template shape<id>();
    view.make_dense(Order::row_major);
    if (std::is_constant_evaluated()) {
      view.data = m.memory.template kept<Native<Form::type>>(size, "argument");
      for (Index i = 0; i < size; ++i) view.data[i] = Plain<T>::element(x, i);
    } else {
      view.data = const_cast<Native<Form::type>*>(reinterpret_cast<const Native<Form::type>*>(&x));
    }
    give_array<id>(m, view);
  } else if constexpr (Scattered<T>) {
    give_array<id>(m, Plain<T>::pack(x, [&](Index count) {
                     return m.memory.template kept<Native<Form::type>>(count, "argument");
                   }));
  } else if constexpr (Form::rank == 0) {
    m.template result<id>() = *Plain<T>::view(x, m.memory.arena()).data;
  } else {
    give_array<id>(m, Plain<T>::view(x, m.memory.arena()));
  }
}

// `handles` has the handle at the end of each path.
template <class Machine>
PULLBACK_INLINE constexpr void give_captured(Machine& m, const Recorder& recorder, const int* handles) {
  for_each_index(UpTo<steps_of<Machine, Captured>.count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
    constexpr int id = steps_of<Machine, Captured>.at[k];
    constexpr Step step = Machine::program.steps[id];
    const int handle = handles[step.attribute];
    if constexpr (step.rank == 0) m.template result<id>() = constant_value<Native<step.type>>(recorder[handle]);
    else give_array<id>(m, recorder.template view_at<Native<step.type>, step.rank>(handle));
  });
}

}  // namespace pullback::detail
