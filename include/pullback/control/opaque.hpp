// Calls ordinary run-time code from a program. The function travels as captured data, and its results wait in the
// call's memory, so the steps here know no type of the user's.
#pragma once

#include "pullback/call/owned.hpp"
#include "pullback/transforms/transform.hpp"

namespace pullback::detail {

// One number or array that outside code has returned.
struct Returned {
  const void* data;
  Index extent[max_rank];
  Index stride[max_rank];
};

// `operands` point to the scalars and views of the program.
struct Callee {
  const Returned* (*call)(const void* function, const void* const* operands, const Arena& arena);
  const void* function;
};

template <class T>
const T* pointer_from(Index address) {
  return std::bit_cast<const T*>(std::intptr_t(address));
}

// Input 0 is the address of a `Callee`, and its result that of the `Returned`s.
struct OutsideCall
    : KernelOp<trait::costly | trait::pinned | trait::serial | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "opaque";
  static void run(auto& context, Index& y, Index address, const auto&... x) {
    const Callee& callee = *pointer_from<Callee>(address);
    const void* const operands[] = {&x...};
    y = reinterpret_cast<std::intptr_t>(callee.call(callee.function, operands, context.memory->arena()));
  }
};
struct ReturnedExtent : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "returned_extent";
  static void run(auto& context, Index& y, Index address) {
    y = pointer_from<Returned>(address)[context.attribute / max_rank].extent[context.attribute % max_rank];
  }
};
struct ReturnedValue : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "returned";
  template <class Y>
  static void run(auto& context, Y& y, Index address) {
    const Returned& x = pointer_from<Returned>(address)[context.attribute];
    if constexpr (is_view<Y>) {
      Y from = y;
      from.data = static_cast<typename Y::Element*>(const_cast<void*>(x.data));
      for (int axis = 0; axis < Y::rank; ++axis) from.stride[axis] = x.stride[axis];
      copy_array(y, from);
    } else {
      y = *static_cast<const Y*>(x.data);
    }
  }
};

// The derivative of outside code. It stops the build only if some result needs it.
struct Unknown : KernelOp<trait::has_push> {
  static constexpr const char* name = "unknown";
  template <class Context>
  static void run(Context& /*context*/, const auto&... /*x*/) {
    refuse<Mistake::opaque_derivative, Context>();
  }
  static constexpr Value like(Handle auto x, const Values& inputs) {
    return is_differentiable(x.type()) ? add_step<Unknown>(x.builder, x.type(), inputs, x.shape()) : Value{};
  }
  template <Handle V>
  static constexpr Values pull(V g, V y, const Site& in) {
    Values pulled;
    for (const V x : in.from(0)) pulled.push(like(x, {g, y}));
    return pulled;
  }
  template <Handle V>
  static constexpr Value push(const V* tangents, V y, const Site& in) {
    Values inputs{y};
    for (int k = 0; k < in.count; ++k)
      if (tangents[k]) inputs.push(tangents[k]);
    return like(y, inputs);
  }
};

// `function` only tells calls apart in a replayed tree.
template <Name function, class... Form>
struct CallingOutside {
  static constexpr const char* name = "opaque";
  template <Handle V>
  static constexpr Value lower(V callee, V operands) {
    Builder* builder = callee.builder;
    Values inputs{callee};
    inputs.append(operands.inputs());
    const Value call = add_step<OutsideCall>(callee.builder, Type::i64, inputs);
    Values results;
    const auto fetch = [&](Type type, int rank, const int* extents) {
      const int k = results.size();
      Values shape;
      for (int axis = 0; axis < rank; ++axis)
        shape.push(extents[axis] != dynamic
                       ? integer(builder, extents[axis])
                       : add_step<ReturnedExtent>(callee.builder, Type::i64, {call}, {}, k * max_rank + axis));
      const V y = add_step<ReturnedValue>(callee.builder, type, {call}, shape, k);
      results.push(is_differentiable(type) ? surrogate(y, Unknown::like(y, operands.inputs())) : y);
    };
    (fetch(Form::type, Form::rank, Form::extents), ...);
    return bundle(builder, results);
  }
};

// What outside code gets for a traced T, and what its result is kept as: numbers, Eigen's types and tensors.
template <class T>
using Outside = OwnedOf<PartOf<SignatureOf<T>, 0>>;

template <class T, int first>
T received(const void* const* operands) {
  if constexpr (Composite<T>) {
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return T{received<PartOf<T, k>, first + leaf_count<T, k>()>(operands)...};
    }(PartsOf<T>{});
  } else if constexpr (Number<T>) {
    return T(*static_cast<const Native<FormOf<T>::type>*>(operands[first]));
  } else if constexpr (FormOf<T>::rank == 0) {
    return owned_from<T>(as_view(*static_cast<const Native<FormOf<T>::type>*>(operands[first])));
  } else {
    const auto& view = *static_cast<const View<Native<FormOf<T>::type>, FormOf<T>::rank>*>(operands[first]);
    return owned_from<T>(view);
  }
}

template <class Fn, class... A>
struct Bridge {
  using Result = Outside<std::remove_cvref_t<std::invoke_result_t<const Fn&, const A&...>>>;

  static Result invoke(const Fn& fn, const A&... x) { return owned_as<Result>(fn(x...)); }

  static const Returned* call(const void* function, const void* const* operands, const Arena& arena) {
    const auto arguments = received<std::tuple<A...>, 0>(operands);
    const Result result =
        std::apply([&](const A&... x) { return invoke(*static_cast<const Fn*>(function), x...); }, arguments);
    auto* all = arena.array<Returned>(leaf_count<Result>());
    for_each_leaf(result, [&]<int k, class T>(Position<k>, const T& y) {
      if constexpr (Number<T>) {
        all[k].data = arena.copy(Native<FormOf<T>::type>(to_native(y)));
      } else {
        const auto view = kept_copy(Plain<T>::view(y, arena), arena);
        all[k].data = view.data;
        for (int axis = 0; axis < view.rank; ++axis)
          all[k].extent[axis] = view.extent[axis], all[k].stride[axis] = view.stride[axis];
      }
    });
    return all;
  }

  template <int... k>
  static auto recipe(std::integer_sequence<int, k...>)
      -> CallingOutside<distinct_name<Fn>(), FormOf<LeafOf<Result, k>>...>;
};

// The address of a copy of `fn`, as a `Callee` unless `Call` is void. Not constexpr, so a function that reaches it is
// not frozen.
template <class Call, class Trace, class Fn>
auto keep_callee(Trace* trace, const Fn& fn, [[maybe_unused]] const char* op = "opaque") {
  Index address = 0;
  if constexpr (std::same_as<Trace, Recorder>) {
    const Fn* kept = trace->arena().copy(fn);
    if (!trace->is_probe) Frame::refuse_references_in(*kept, op);
    if constexpr (std::is_void_v<Call>) address = reinterpret_cast<std::intptr_t>(kept);
    else address = reinterpret_cast<std::intptr_t>(trace->arena().copy(Callee{&Call::call, kept}));
  }
  return lift(trace, address);
}

struct CallingOpaque {
  template <class Default, class... A>
  using Result = Default;

  template <class Fn, class... X>
  static auto trace(const Fn& fn, const X&... x) {
    using Call = Bridge<Fn, Outside<X>...>;
    using Recipe = decltype(Call::recipe(UpTo<leaf_count<typename Call::Result>()>{}));
    const auto operands = bundle_of(trace_of(x...), x...);
    return unbundle<typename Call::Result>(
        record_traced<Recipe, form::Bundle>(keep_callee<Call>(operands.trace_, fn), operands));
  }
};

template <class Fn>
using Opaque = Transform<CallingOpaque, Fn>;

}  // namespace pullback::detail
