// Delivers a call's results. Outputs are touched only once no check can fail. Where it is safe, the last steps write
// straight into them; an output that overlaps an input is written after all reading is done.
#pragma once

#include "pullback/call/arguments.hpp"
#include "pullback/primitives/small.hpp"
#include "pullback/trace/record.hpp"

namespace pullback::detail {

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
  bool overlaps(const AddressRange& other) const { return begin < other.end && other.begin < end; }
};

template <class T, int Rank>
PULLBACK_INLINE AddressRange addresses_of(const View<T, Rank>& x) {
  if (x.size() == 0) return {0, 0};
  const auto first = reinterpret_cast<std::uintptr_t>(x.data);
  AddressRange range{first, first + sizeof(T)};
  for (int k = 0; k < Rank; ++k)
    (x.stride[k] < 0 ? range.begin : range.end) += std::uintptr_t((x.extent[k] - 1) * x.stride[k]) * sizeof(T);
  return range;
}

struct AddressesOf {
  PULLBACK_INLINE static AddressRange run(const auto& x) { return addresses_of(x); }
};

// Whether one of the ranges from `first_output` on overlaps an earlier one.
struct AnyOverlap {
  PULLBACK_INLINE static bool run(const AddressRange* ranges, int first_output, int count) {
    bool some = false;
    for (int k = first_output; k < count; ++k)
      for (int i = 0; i < k; ++i) some |= ranges[k].overlaps(ranges[i]);
    return some;
  }
};

struct Keeping {
  template <class T, int Rank>
  [[gnu::noinline]] static void run(View<T, Rank>& y, Memory& memory) {
    y = kept_copy(y, memory.arena());
  }
};

template <class T>
[[gnu::noinline]] void resize_output(T& x, const Index* extent, Index size) {
  allocate_or_fail("result", size, [&] { Plain<T>::resize(x, extent); });
}

template <class T>
constexpr Index extent_of_output(T& x, int axis) {
  if constexpr (requires { Plain<T>::by_element; }) return Plain<T>::Form::extents[axis];
  else return Plain<T>::target(x).extent[axis];
}

template <class T>
concept Resizable = requires(T& x, const Index* extent) { Plain<T>::resize(x, extent); };

// Gives output number `position` that shape, or throws.
struct FittingSize {
  template <class T, class E, int Rank>
  PULLBACK_INLINE static constexpr void run(T& x, const View<E, Rank>& shape, [[maybe_unused]] const Memory& memory,
                                            int position) {
    for (int axis = 0; axis < Rank; ++axis) {
      if (extent_of_output(x, axis) == shape.extent[axis]) continue;
      if constexpr (Resizable<T>) resize_output(x, shape.extent, memory.checked_size(shape, "result"));
      if (extent_of_output(x, axis) != shape.extent[axis])
        fail<ShapeError>("into", "output %d has size %td on axis %d, where the result has %td", position,
                         extent_of_output(x, axis), axis, shape.extent[axis]);
    }
  }
};

// Copies a result to its output, unless it was written there.
struct Delivering {
  template <class T>
  PULLBACK_INLINE static constexpr void run(T& x, const auto& y) {
    const auto target = Plain<T>::target(x);
    if (std::is_constant_evaluated() || y.data != target.data) copy_array(target, y);
  }
};

// Result number `position`, of the form `Form`, on its way to a T.
template <class Machine, int position, class Form, class T>
struct Output {
  static constexpr int id = Machine::input(Machine::program.outputs, position);
  using To = typename Plain<T>::Form;
  static_assert(
      stored_type(To::type) == stored_type(Form::type) || (Number<T> && is_integer(To::type) && is_integer(Form::type)),
      "pullback: an output of .into has another element type than its result; give it the same, such as double.");
  static_assert(To::rank == Form::rank || (EigenForm<To> && To::rank == 2 && Form::rank == 1),
                "pullback: an output of .into has another rank than its result; give a scalar for a scalar and a "
                "matrix for a matrix.");
  static_assert(To::rank != Form::rank || To::rank == 0 ||
                    (sizes_fit(To::extents[0], Form::extents[0]) &&
                     sizes_fit(To::extents[To::rank > 1], Form::extents[To::rank > 1])),
                "pullback: an output of .into has another fixed size than its result; give it the result's size.");
  static constexpr bool is_listed = Form::rank == 0 || Machine::program.has(id, kind::element_list);
  static constexpr bool by_element = requires { Plain<T>::by_element; };
  static constexpr bool resizable = Resizable<T>;
  static constexpr bool is_assembled = requires { Plain<T>::assembles; };
  static constexpr bool is_offered = !is_listed && Machine::plan.places[id].output == position;

  // A vector may go into a matrix of one column or row.
  template <class E>
  static constexpr View<E, To::rank> as_target(const View<E, Form::rank>& x) {
    if constexpr (To::rank == Form::rank) return x;
    else if constexpr (RowForm<Form>) return {x.data, {1, x.extent[0]}, {0, x.stride[0]}};
    else return {x.data, {x.extent[0], 1}, {x.stride[0], 0}};
  }

  PULLBACK_INLINE static constexpr void fit_size(Machine& m, T& x) {
    if constexpr (To::rank > 0 && !is_assembled)
      Machine::template For<0, FittingSize>::run(x, as_target(m.template shape<id>()), m.memory, position);
  }

  // Only a type that is narrower than the program's own can fail.
  PULLBACK_INLINE static constexpr void check_fit([[maybe_unused]] Machine& m, [[maybe_unused]] T& x) {
    if constexpr (is_integer(To::type) && !by_element && !is_assembled) {
      using E = std::remove_reference_t<decltype(element(x, 0))>;
      const auto check = [](Index y) {
        check_range(y, std::numeric_limits<E>::min(), to_index(std::numeric_limits<E>::max()));
      };
      if constexpr (Form::rank == 0) check(m.template get<id>());
      else if constexpr (is_listed)
        [&]<int... y>(std::integer_sequence<int, y...>) {
          (check(m.template get<y>()), ...);
        }(typename Machine::template Inputs<id>{});
    }
  }

  PULLBACK_INLINE static constexpr auto& element(T& x, Index k) {
    if constexpr (Number<T>) return x;
    else if constexpr (by_element) return Plain<T>::element(x, k);
    else if constexpr (To::rank == 0) return *Plain<T>::target(x).data;
    else if constexpr (To::rank == 1) return Plain<T>::target(x)(k);
    else return Plain<T>::target(x)(k / extent_of_output(x, 1), k % extent_of_output(x, 1));
  }

  PULLBACK_INLINE static constexpr void write(Machine& m, T& x) {
    if constexpr (is_assembled) {
      [&]<int... k>(std::integer_sequence<int, k...>) {
        if constexpr (sizeof...(k) > 0)
          Plain<T>::assemble(x, m.memory.arena(),
                             m.template get<Machine::input(Machine::program.outputs, position + k)>()...);
      }(UpTo<Plain<T>::assembles>{});
    } else if constexpr (Form::rank == 0) {
      element(x, 0) = static_cast<std::remove_reference_t<decltype(element(x, 0))>>(m.template get<id>());
    } else if constexpr (is_listed) {
      [&]<int... y>(std::integer_sequence<int, y...>) PULLBACK_INLINE_LAMBDA {
        Index k = 0;
        [[maybe_unused]] const char done[] = {(element(x, k++) = m.template get<y>(), char{})...};
      }(typename Machine::template Inputs<id>{});
    } else if constexpr (by_element) {
      const auto y = m.template get<id>();
      for (Index k = 0; k < To::rows * To::cols; ++k)
        element(x, k) = y.data[Form::rank == 1 ? k * y.stride[0]
                                               : k / To::cols * y.stride[0] + k % To::cols * y.stride[Form::rank - 1]];
    } else {
      Machine::template For<0, Delivering>::run(x, as_target(m.template get<id>()));
    }
  }
};

// `Results` is the traced function's result type, and `Targets` a structure with as many plain leaves.
template <class Machine, class Results, class Targets>
class Outputs {
 public:
  PULLBACK_INLINE constexpr Outputs(Machine& m, Targets& targets) : m_(m), targets_(targets) {}

  PULLBACK_INLINE constexpr void commit() {
    if (!std::is_constant_evaluated()) find_overlap();
    each([&]<class Out>(auto& x) PULLBACK_INLINE_LAMBDA {
      if constexpr (!Out::resizable) Out::fit_size(m_, x);
    });
    each([&]<class Out>(auto& x) PULLBACK_INLINE_LAMBDA {
      if constexpr (Out::resizable && !Out::is_listed) {
        if (!overlap_) Out::fit_size(m_, x);
      }
      if constexpr (Out::is_offered) {
        auto& offer = m_.template result<first_writer(Out::id)>() = {};
        if constexpr (!Out::by_element && !Out::is_assembled &&
                      Out::To::rank == std::remove_reference_t<decltype(offer)>::rank) {
          if (!overlap_ && !std::is_constant_evaluated())
            offer = Plain<std::remove_reference_t<decltype(x)>>::target(x);
        }
      }
    });
  }

  PULLBACK_INLINE constexpr void finish() {
    each([&]<class Out>(auto& x) PULLBACK_INLINE_LAMBDA {
      Out::check_fit(m_, x);
      if constexpr (!Out::is_listed) {
        if (overlap_) Keeping::run(m_.template result<Out::id>(), m_.memory);
      }
    });
    for_each_index(UpTo<2>{}, [&]<int listed>() PULLBACK_INLINE_LAMBDA {
      each([&]<class Out>(auto& x) PULLBACK_INLINE_LAMBDA {
        if constexpr (Out::is_listed == (listed == 1)) {
          if (Out::resizable && (Out::is_listed || overlap_)) Out::fit_size(m_, x);
          Out::write(m_, x);
        }
      });
    });
  }

 private:
  PULLBACK_INLINE constexpr void each(const auto& visit) {
    for_each_leaf(targets_, [&]<int k, class T>(Position<k>, T& x) PULLBACK_INLINE_LAMBDA {
      static_assert(PlainOperand<T> && !std::is_const_v<T>,
                    "pullback: an output of .into must be a number or an array that can be written to.");
      visit.template operator()<Output<Machine, k, FormOf<LeafOf<Results, k>>, T>>(x);
    });
  }

  static constexpr int first_writer(int id) {
    return Machine::plan.places[id].inherits ? first_writer(Machine::input(id, 1)) : id;
  }

  template <class Op>
  PULLBACK_INLINE void note_inputs([[maybe_unused]] AddressRange*& next) {
    for_each_index(UpTo<steps_of<Machine, Op>.count>{}, [&]<int k>() PULLBACK_INLINE_LAMBDA {
      constexpr int id = steps_of<Machine, Op>.at[k];
      if constexpr (Machine::program.steps[id].rank > 0)
        *next++ = Machine::template For<0, AddressesOf>::run(m_.template get<id>());
    });
  }

  PULLBACK_INLINE void find_overlap() {
    constexpr int most = steps_of<Machine, Argument>.count + steps_of<Machine, Captured>.count + leaf_count<Targets>();
    AddressRange ranges[unsigned(most + 1)];
    AddressRange* next = ranges;
    note_inputs<Argument>(next), note_inputs<Captured>(next);
    const auto inputs = int(next - ranges);
    each([&]<class Out, class T>([[maybe_unused]] T& x) PULLBACK_INLINE_LAMBDA {
      if constexpr (!Out::is_listed && Out::by_element) *next++ = addresses_of(View<T, 1>{&x, {1}, {1}});
      else if constexpr (!Out::is_listed) *next++ = Machine::template For<0, AddressesOf>::run(Plain<T>::target(x));
    });
    overlap_ = Machine::template For<0, AnyOverlap>::run(+ranges, inputs, int(next - ranges));
  }

  Machine& m_;
  Targets& targets_;
  bool overlap_ = false;
};

}  // namespace pullback::detail
