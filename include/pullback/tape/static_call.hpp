// The library's ops and static functions, called on Vars. An element-wise op on scalars joins its statement. Anything
// else runs as a program on the values, and leaves a node.
#pragma once

#include "pullback/ops/cast.hpp"
#include "pullback/tape/node.hpp"
#include "pullback/tape/operand.hpp"

namespace pullback::detail {

template <class X>
Stored<FormOf<X>> shaped_like(const X& x) {
  Stored<FormOf<X>> stored{};
  if constexpr (OnTape<X>) std::copy_n(two_extents(x).begin(), FormOf<X>::rank, stored.elements.extent);
  stored.elements.make_dense(Order::row_major);
  return stored;
}

// What a node keeps of an operand. The operand itself may change or die before the sweep.
template <class X>
auto kept_operand(const X& x, [[maybe_unused]] const Arena& arena) {
  if constexpr (OnTape<X>) {
    return shaped_like(x);
  } else if constexpr (Number<X> || (requires { Plain<X>::literal; } && !Scattered<X>)) {
    return x;
  } else if constexpr (FormOf<X>::rank == 0) {
    return *Plain<X>::view(x, arena).data;
  } else {
    auto view = Plain<X>::view(x, arena);
    if constexpr (!requires { Plain<X>::borrows; }) view = kept_copy(view, arena);
    return Stored<FormOf<X>>{view};
  }
}

// The flat tuple of a structure's leaves, or of those that have a derivative.
template <bool differentiable_only, class X, int... k>
constexpr auto leaves_of(const X& x, std::integer_sequence<int, k...> /*parts*/ = {}) {
  if constexpr (!Composite<X>) {
    if constexpr (differentiable_only && !is_differentiable(FormOf<X>::type)) return std::tuple<>{};
    else return std::tuple<X>{x};
  } else if constexpr (sizeof...(k) != Structure<X>::size) {
    return leaves_of<differentiable_only>(x, PartsOf<X>{});
  } else {
    return std::tuple_cat(leaves_of<differentiable_only>(Structure<X>::template get<k>(x))...);
  }
}

template <class Tuple>
struct LeavesFrom {
  Tuple all;
  template <int k, class Leaf>
  constexpr auto leaf() const {
    return std::move(std::get<std::size_t(k)>(all));
  }
};

// f, from the leaves of its arguments to those of its result.
template <class F, class Signature, bool differentiable_only>
struct OnLeaves {
  [[no_unique_address]] F f;
  template <class... X>
  constexpr auto operator()(const X&... leaf) const {
    const auto result = call_on<Signature>(f, LeavesFrom<std::tuple<const X&...>>{{leaf...}}, PartsOf<Signature>{});
    return leaves_of<differentiable_only>(traced(trace_of(leaf...), result));
  }
};

// The positions of the leaves that hold Vars.
template <class Arguments, int next = 0, int... Which>
constexpr auto leaves_on_tape() {
  if constexpr (next == leaf_count<Arguments>()) return Chosen<Which...>{};
  else if constexpr (OnTape<LeafOf<Arguments, next>>) return leaves_on_tape<Arguments, next + 1, Which..., next>();
  else return leaves_on_tape<Arguments, next + 1, Which...>();
}

// A result as constant Vars, unless it is of integers.
template <class T, class X>
auto as_vars(const X& x) {
  if constexpr (!is_differentiable(FormOf<X>::type)) {
    return x;
  } else if constexpr (Number<X>) {
    return VarsOf<FormOf<X>, T>(x);
  } else {
    VarsOf<FormOf<X>, T> vars;
    const auto values = Plain<X>::view(x, {});
    constexpr int rank = FormOf<X>::rank;
    set_extents(vars, values.extent);
    const Index cols = rank == 2 ? values.extent[rank - 1] : 1;
    Index k = 0;
    for_each_element(vars, [&](Var<T>& y) {
      if constexpr (rank == 0) y = *values.data;
      else y = values.data[k / cols * values.stride[0] + k % cols * values.stride[rank - 1]];
      ++k;
    });
    return vars;
  }
}

// The shapes of the arrays of Vars in a tuple.
template <class... X>
auto shapes_on_tape(const std::tuple<X...>& all) {
  const auto shape = []<class Leaf>(const Leaf& x) {
    if constexpr (OnTape<Leaf>) return std::tuple{shaped_like(x)};
    else return std::tuple<>{};
  };
  return std::apply([&](const X&... x) { return std::tuple_cat(shape(x)...); }, all);
}

// Calls `visit` on each Var in a structure.
void for_each_var(auto&& all, const auto& visit) {
  for_each_leaf(all, [&]<class X>(auto /*position*/, X&& x) {
    if constexpr (OnTape<std::remove_cvref_t<X>>) for_each_element(x, visit);
  });
}

// An Eigen expression of Vars is computed once, here, and a pending statement recorded.
template <class X>
decltype(auto) settled(const X& x) {
  if constexpr (Pending<X>) {
    return Var<RealIn<X>>(x);
  } else if constexpr (EigenOfVars<X>) {
    if constexpr (!InMemory<X>) return typename X::PlainObject(x);
    else return x;
  } else {
    return x;
  }
}

template <class F, int... k, class... A>
auto call_as_node(const F& f, std::integer_sequence<int, k...> /*leaves*/, const A&... arguments) {
  using Arguments = std::tuple<A...>;
  using Signature = SignatureOf<A...>;
  using T = RealOnTape<Arguments>;
  const auto all = std::tie(arguments...);

  VarKey joint = 0;
  Index count = 0;
  for_each_var(all, [&](const auto& x) { joint |= x.key_, ++count; });
  Tape<T>* const tape = Tape<T>::of(joint);
  const Pass pass = tape != nullptr ? tape->pass() : Pass{};
  Workspace own;
  Workspace& work = tape != nullptr ? tape->memory().workspace() : own;
  Memory passing(work);
  const Arena arena = (pass.records ? tape->memory() : passing).arena();

  T* const values = arena.array<T>(pass.tangents ? 2 * count : count);
  auto* const inputs = arena.array<Statement>(count);
  std::tuple<decltype(kept_operand(std::declval<const LeafOf<Arguments, k>&>(), arena))...> operands;
  Index next = 0;
  for_each_leaf(all, [&]<int position, class X>(Position<position>, const X& x) {
    auto& kept = std::get<position>(operands) = kept_operand(x, arena);
    if constexpr (OnTape<X>) {
      kept.elements.data = values + next;
      for_each_element(x, [&](const Var<T>& element) {
        if (pass.tangents) values[count + next] = element.tangent_;
        values[next] = element.value_, inputs[next] = Statement(element.key_), ++next;
      });
    }
  });

  using Whole = OnLeaves<F, Signature, false>;
  PlainResult<Whole, std::tuple_element_t<k, decltype(operands)>...> plain{};
  evaluate_into(Whole{f}, work, plain, std::get<k>(operands)...);
  auto results = std::apply([](const auto&... y) { return std::tuple{as_vars<T>(y)...}; }, plain);

  if constexpr (AnyOnTape<decltype(results)>) {
    VarKey first = joint == 0 ? 0 : tape != nullptr ? joint >> 32 << 32 : key::code_in(joint) | key::ended;
    T* tangents = nullptr;
    if (pass.records || pass.tangents) {
      using Node = StaticNode<T, OnLeaves<F, Signature, true>, decltype(operands), decltype(shapes_on_tape(results)),
                              decltype(leaves_on_tape<Arguments>())>;
      static_assert(std::is_trivially_destructible_v<Node>);
      Node& node = *new (arena.array<Node>(1)) Node({f}, operands, shapes_on_tape(results), pass, arena);
      for_each_var(results, [&](const auto& /*y*/) { ++node.result_count; });
      node.input_count = count, node.inputs = inputs;
      if (pass.tangents) {
        tangents = passing.kept<T>(2 * node.result_count + count, tape_label);
        T* const no_seeds = tangents + node.result_count;
        std::fill_n(no_seeds, node.result_count, T{});
        node.push(work, no_seeds, values + count, tangents, no_seeds + node.result_count);
      }
      if (pass.records) first = tape->add_node(node);
    }
    const bool is_recorded = tape != nullptr && tape->pass().records;
    for_each_var(results, [&](Var<T>& y) {
      y = {y.value_, tangents != nullptr ? *tangents++ : 0, is_recorded ? first++ : first};
    });
  }
  using Answer = std::remove_pointer_t<decltype(traced_result<F, Signature>())>;
  return rebuild<Answer>(LeavesFrom<decltype(results)&>{results});
}

// The recipe by which F joins a statement, if it can.
template <class F, class T>
struct InStatement {};
template <class Rule, Type type, class Joint, int masks, class Form, class T>
  requires(type == type_of<T> && Form::rank == 0 && !is_complex(Form::type))
struct InStatement<Recording<Elementwise<Rule, type, Joint, masks>, Form>, T> {
  using Recipe = ScalarRecipe<Rule, T, masks>;
};
template <class Form, class T>
struct InStatement<Recording<Stopped, Form>, T> {
  using Recipe = Stopped;
};

template <class F, class... A>
  requires(!AnyTraced<A...> && AnyOnTape<A...>)
struct Interception<F, A...> {
  static constexpr bool applies = true;
  PULLBACK_INLINE static auto call(const F& f, const A&... arguments) {
    if constexpr (requires {
                    requires VarOperands<A...>;
                    typename InStatement<F, RealIn<A...>>::Recipe;
                  }) {
      using T = RealIn<A...>;
      return operate<typename InStatement<F, T>::Recipe, T>(UpTo<sizeof...(A)>{},
                                                            static_cast<Passed<T, A>>(arguments)...);
    } else {
      return call_as_node(f, UpTo<leaf_count<std::tuple<A...>>()>{}, settled(arguments)...);
    }
  }
  static void into(const auto&... /*call*/) {
    static_assert(refused<F>, "pullback: .into does not take Vars; call the function itself on them.");
  }
};

}  // namespace pullback::detail
