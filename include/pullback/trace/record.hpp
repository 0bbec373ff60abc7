// How ops and plain values enter a trace, of either front end. A `Recipe` is a type with a `name` and
// `lower(Value...)`, which adds steps.
#pragma once

#include "pullback/operands/structure.hpp"
#include "pullback/primitives/convert.hpp"
#include "pullback/trace/frozen/record.hpp"
#include "pullback/trace/replayed/record.hpp"

namespace pullback::detail {

// A value that was made from plain numbers, which a trace of either kind can take.
template <class T>
concept Unattached = requires { typename T::Factor; };

template <class T>
constexpr decltype(auto) attached([[maybe_unused]] Recorder* recorder, const T& x) {
  if constexpr (Unattached<T>) return x.recorded_in(recorder);
  else return x;
}

// The trace of the first traced leaf that has one.
template <class First, class... Rest>
constexpr auto* trace_of(const First& first, const Rest&... rest) {
  if constexpr (!AnyTraced<First> || (Unattached<First> && AnyTraced<Rest...>)) return trace_of(rest...);
  else if constexpr (Traced<First>) return first.live_trace_();
  else
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return trace_of(Structure<First>::template get<k>(first)...);
    }(PartsOf<First>{});
}

template <class Recipe, class Form, template <class, Name...> class Tree = tree::Node, Traced... X>
constexpr auto record_traced(const X&... x) {
  if constexpr ((tree_of<X> | ...) == unnamed)
    return record_frozen<Recipe, Form>(std::make_integer_sequence<int, sizeof...(X)>{}, x...);
  else if constexpr (((tree_of<X> != unnamed) && ...) || !((tree_of<X> != unnamed || Unattached<X>) && ...))
    return record_for_replay<Recipe, Form, Tree>(x...);
  else return record_for_replay<Recipe, Form, Tree>(attached(trace_of(x...), x)...);
}

template <int n, Type type = Type::i64>
struct FixedNumber {
  static constexpr const char* name = "constant";
  static constexpr Value lower(Value any) { return constant(any.builder, type, n); }
};

// Changes only how the front end sees a value.
struct Identity : ViewRecipe {
  static constexpr const char* name = "identity";
  static constexpr Value lower(Value x) { return x; }
};

struct FromParts {
  static constexpr const char* name = "complex";
  static constexpr Value lower(Handle auto re, Handle auto im) { return map<MakeComplex>(re, im); }
};

template <class Form>
struct FromElements {
  static constexpr const char* name = "elements";
  static constexpr Value lower(Handle auto anchor, Handle auto... x) {
    Values shape;
    for (int axis = 0; axis < Form::rank; ++axis) shape.push(integer(anchor.builder, Form::extents[axis]));
    if constexpr (sizeof...(x) == 0) return fill(decltype(anchor)(constant(anchor.builder, Form::type, 0)), shape);
    else return add_step<Elements>(anchor.builder, Form::type, {converted(x, Form::type)...}, shape);
  }
};

// The integer n as part of the tree's type, so that it is a constant in every kind of trace.
template <int n, class Trace>
constexpr auto fixed_integer(Trace* trace) {
  return record_traced<FixedNumber<n>, form::Literal<Type::i64>>(anchor(trace));
}

// x as an expression of this trace.
template <class Trace, Operand T>
constexpr auto lift(Trace* trace, const T& x) {
  using Form = FormOf<T>;
  if constexpr (Traced<T>) {
    return x;
  } else if constexpr (Complex<T>) {
    return record_traced<FromParts, Form>(lift(trace, x.real()), lift(trace, x.imag()));
  } else if constexpr (Real<T>) {
    return record_number<Form>(trace, __builtin_bit_cast(std::int64_t, double(x)));
  } else if constexpr (Number<T>) {
    return record_number<Form>(trace, std::int64_t(to_native(x)));
  } else if constexpr (requires { Plain<T>::literal; } && Form::rows >= 0 && Form::rows * Form::cols <= 64 &&
                       !is_complex(Form::type)) {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      const auto element = [&](std::size_t k) {
        if constexpr (requires { Plain<T>::by_element; }) return Plain<T>::element(x, Index(k));
        else return x.data()[k];
      };
      return record_traced<FromElements<Form>, Form>(anchor(trace), lift(trace, element(i))...);
    }(std::make_index_sequence<std::size_t(Form::rows * Form::cols)>{});
  } else if constexpr (std::same_as<Trace, FrozenTrace>) {
    return needs_run_time<Form>(trace);
  } else if constexpr (Form::rank == 0) {
    return record_traced<Identity, Form>(lift(trace, *Plain<T>::view(x, trace->arena()).data));
  } else if constexpr (requires { Plain<T>::by_element; }) {
    using Element = Native<Form::type>;
    using Rows = Eigen::Matrix<Element, Form::rows, Form::cols, Form::cols == 1 ? Eigen::ColMajor : Eigen::RowMajor>;
    return lift(trace, Eigen::Map<const Rows>(x.front().data()));
  } else {
    auto view = Plain<T>::view(x, trace->arena());
    if constexpr (!requires { Plain<T>::borrows; }) view = kept_copy(view, trace->arena());
    return CapturedExpr<Form>(trace, trace->add_view(view));
  }
}

template <Type type>
struct Converting {
  static constexpr const char* name = "convert";
  static constexpr Value lower(Handle auto x) { return converted(x, type); }
};

namespace form {
// What `Expr(number)` is.
template <class Form, Name Tree>
constexpr Expr<Form, Tree> constant_like(const Expr<Form, Tree>* /*type*/, [[maybe_unused]] auto number) {
  if constexpr (demand<Tree == unnamed, Mistake::made_unfrozen, void>()) {
    const Island island;
    return record_traced<Converting<Form::type>, Form>(lift(island.trace, number));
  } else {
    return {nullptr, -1};
  }
}
}  // namespace form

}  // namespace pullback::detail
