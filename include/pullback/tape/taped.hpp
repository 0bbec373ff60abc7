// `pb::taped`: decides which arguments a function gets as Vars, and records its call in the trace.
#pragma once

#include <functional>

#include "pullback/tape/call.hpp"
#include "pullback/tape/steps.hpp"
#include "pullback/trace/borrowed.hpp"
#include "pullback/transforms/transform.hpp"

namespace pullback {
namespace detail {

// Whether a tree reads an argument of an inner function, as all that is differentiated does.
constexpr bool reads_bound(const TreeInfo* root) {
  List<const TreeInfo*> pending{root};
  List<List<Name>> seen(256);
  while (!pending.empty()) {
    const TreeInfo* node = pending.back();
    pending.pop();
    if (node->role == TreeInfo::bound) return true;
    List<Name>& bucket = seen[int(node->name >> 56)];
    if (bucket.find(node->name) >= 0) continue;
    bucket.push(node->name);
    for (int k = 0; k < node->count; ++k) pending.push(node->children[k]);
  }
  return false;
}

template <class X>
struct MayVary : std::false_type {};
template <class Form, Name tree>
  requires(is_differentiable(Form::type))
struct MayVary<Expr<Form, tree>> {
  static constexpr bool value = [] {
    if constexpr (tree == unnamed || tree == foreign) return true;
    else return reads_bound(&Defined<tree>::info);
  }();
};

// A function that is not generic says itself where it wants Vars.
template <class F>
concept HasOneSignature = requires(const F& f) { std::function(f); };
template <class Signature>
struct ParametersIn;
template <class R, class... P>
struct ParametersIn<std::function<R(P...)>> {
  using type = std::tuple<std::remove_cvref_t<P>...>;
};
template <class F>
using ParametersOf = typename ParametersIn<decltype(std::function(std::declval<const F&>()))>::type;

template <class A, bool as_vars>
using ComputedFor = Computed<decltype(rebuild<A>(
    HeldLeaves<
        std::conditional_t<!as_vars, void, std::conditional_t<any_leaf<IsSinglePrecision, A>(), float, double>>>{}))>;

template <class F, class... A>
constexpr bool takes_plain() {
  const auto plain = []<class X>(std::type_identity<X>) {
    if constexpr (AnyTraced<X>) return static_cast<typename ComputedFor<X, false>::Held*>(nullptr);
    else return static_cast<X*>(nullptr);
  };
  return std::is_invocable_v<const F&, const std::remove_pointer_t<decltype(plain(std::type_identity<A>{}))>&...>;
}

// Whether f gets argument k as Vars.
template <class Trace, class F, int k, class... A>
constexpr bool gets_vars() {
  using X = Nth<k, A...>;
  if constexpr (!AnyTraced<X>) {
    return false;
  } else if constexpr (HasOneSignature<F>) {
    if constexpr (k < std::tuple_size_v<ParametersOf<F>>) return AnyOnTape<std::tuple_element_t<k, ParametersOf<F>>>;
    else return false;
  } else if constexpr (std::same_as<Trace, FrozenTrace> && (0 + ... + int(any_leaf<MayVary, A>())) > 1) {
    // A trace that only asks whether its function is frozen cannot tell what varies. It needs no more than the forms
    // of the results, and plain numbers are what generic code is surest to take.
    return any_leaf<MayVary, X>() && !takes_plain<F, A...>();
  } else {
    return any_leaf<MayVary, X>();
  }
}

// The caller's own arguments, where a transform was called on plain values.
template <class... Original>
using Originals = std::tuple<const Original*...>;

// What stands in the trace for an argument that no program can take.
template <class X>
decltype(auto) operand_for(const X& x) {
  if constexpr (Operands<X>) return x;
  else return 0;
}

template <class X>
struct IsComputed : std::true_type {};
template <class Form, Name tree>
  requires(tree != unnamed && tree != foreign)
struct IsComputed<Expr<Form, tree>> : std::bool_constant<Defined<tree>::info.role != TreeInfo::argument> {};

template <class X>
auto untraced_source(const X& x) {
  if constexpr (EigenDense<X>) return Copied<typename X::PlainObject>{x};
  else return Copied<std::decay_t<const X&>>{x};
}
template <class X>
auto untraced_source(const Borrowed<X>& x) {
  if (x.is_local)
    fail<Error>(tape_label, "pb::ref of a local variable is gone by the time it is read; pass the variable");
  return Lent<X>{x.object};
}
template <class X>
auto untraced_source(const Shared<X>& x) {
  return CoOwned<X>{x.object};
}
template <class Object>
auto untraced_source(const BorrowedDense<Object>& x) {
  return Copied<BorrowedDense<Object>>{x};  // It is a map, so its elements stay where they are.
}

template <bool as_vars, int k, class X, class... Original>
auto source_of([[maybe_unused]] const X& x, [[maybe_unused]] const Originals<Original...>& originals) {
  if constexpr (!AnyTraced<X>) return untraced_source(x);
  else if constexpr (!as_vars && k < sizeof...(Original) && !any_leaf<IsComputed, X>())
    return Lent<Nth<k, Original...>>{std::get<k>(originals)};
  else return ComputedFor<X, as_vars>{};
}

// The part of an argument that the steps take as inputs.
template <class Source, class X>
auto step_inputs([[maybe_unused]] const X& x) {
  if constexpr (std::same_as<typename Source::Held, Nothing>) return std::tuple<>{};
  else return x;
}

template <class Source>
using HeldInputs =
    std::conditional_t<std::same_as<typename Source::Held, Nothing>, std::tuple<>, typename Source::Held>;

template <class T, class All>
struct TapedResults {
  const All& all;
  template <int k, class Leaf>
  auto leaf() const {
    return record_traced<Unbundling<k>, Retyped<FormOf<Leaf>, type_of<T>>>(all);
  }
};

template <class Leaf>
using IsUnfitResult = std::bool_constant<!requires {
  requires Operand<Leaf> && !Traced<Leaf> && FormOf<Leaf>::kind != Kind::tensor && !is_complex(FormOf<Leaf>::type);
}>;

// Not constexpr, so a function that comes here is not frozen.
template <class Trace, class Function, class Inputs, class... Source>
auto record_call(Trace* trace, const Function& f, const Inputs& inputs, const Source&... source) {
  using F = std::remove_cvref_t<decltype(f.get({}))>;
  constexpr bool callable = requires { typename TapedResult<F, Source...>; };
  static_assert(callable,
                "pullback: the taped function cannot be called with these arguments; it gets the differentiated ones "
                "as const pb::Var or Eigen objects of pb::Var, and the others as they are.");
  if constexpr (callable) {
    using Answer = TapedResult<F, Source...>;
    using Held = std::tuple<HeldInputs<Source>...>;
    static_assert(!any_leaf<IsUnfitResult, Answer>(),
                  "pullback: a taped function returns real scalars, Eigen objects or vectors, or a tuple of such.");
    using T = std::conditional_t<AnyOnTape<Held> || !any_leaf<IsSinglePrecision, Answer>(),
                                 RealOnTape<std::tuple<Held, Answer>>, float>;
    const auto all = [&]<int... leaf, int... k>(std::integer_sequence<int, leaf...>, std::integer_sequence<int, k...>) {
      if constexpr (std::same_as<Trace, FrozenTrace>) {
        return needs_run_time<form::Bundle>(trace);
      } else {
        using Call = TapedCall<T, Function, Source...>;
        const Arena& arena = trace->arena();
        static_assert(alignof(Call) <= 64);
        void* room = arena.array<Call>(1);
        auto* call = new (room) Call(f, source...);
        arena.at_end(arena.owner, call, [](void* object) { static_cast<Call*>(object)->~Call(); });
        if (!trace->is_probe) Frame::refuse_references_in(call->function(), tape_label);
        const auto address = std::int64_t(std::bit_cast<std::intptr_t>(static_cast<Session<T>*>(call)));
        using Recipe = Taping<T, distinct_name<F>(), std::integer_sequence<bool, OnTape<LeafOf<Held, leaf>>...>,
                              Retyped<FormOf<LeafOf<Answer, k>>, type_of<T>>...>;
        return record_traced<Recipe, form::Bundle>(lift(trace, address), bundle_of(trace, inputs));
      }
    }(UpTo<leaf_count<Held>()>{}, UpTo<leaf_count<Answer>()>{});
    return rebuild<Answer>(TapedResults<T, std::remove_const_t<decltype(all)>>{all});
  } else {
    return 0.0;
  }
}

template <class Function, class... Original, int... k, class... A>
auto trace_taped(const Function& f, const Originals<Original...>& originals, std::integer_sequence<int, k...> /*all*/,
                 const A&... arguments) {
  using F = std::remove_cvref_t<decltype(f.get({}))>;
  auto* trace = trace_of(arguments...);
  using Trace = std::remove_pointer_t<decltype(trace)>;
  return [&]<class... Source>(const Source&... source) {
    return record_call(trace, f,
                       std::tuple<decltype(step_inputs<Source>(arguments))...>{step_inputs<Source>(arguments)...},
                       source...);
  }(source_of<gets_vars<Trace, F, k, A...>(), k>(arguments, originals)...);
}

template <class F>
class Taped {
 public:
  // The tag keeps a copy from asking whether this converts to F, which for a std::function would call it.
  constexpr Taped(std::in_place_t /*tag*/, F f) : f_{std::move(f)} {}

  template <class... A>
  auto operator()(const A&... arguments) const {
    if constexpr (AnyTraced<A...>) return trace_taped(f_, Originals<>{}, UpTo<sizeof...(A)>{}, arguments...);
    else if constexpr (AnyOnTape<A...> || AnySymbolic<A...> || sizeof...(A) == 0) return function()(arguments...);
    else return pullback::eval(*this)(arguments...);
  }

  constexpr const F& function() const { return f_.copy; }

 private:
  // Never empty, so that a transform of it does not try to freeze it.
  Copied<F> f_;
};

// The same during one call on plain values, when neither the function nor its arguments need be copied.
template <class F, class... Original>
struct TapedInPlace {
  Lent<F> f;
  Originals<Original...> originals;

  auto operator()(const auto&... arguments) const {
    return trace_taped(f, originals, UpTo<sizeof...(arguments)>{}, arguments...);
  }
};

// A transform traces its function once, so no program is needed for the case of several sessions.
template <class F, class... Original>
inline constexpr bool captures_once<TapedInPlace<F, Original...>> = true;
template <class Rule, class F>
inline constexpr bool captures_once<Transform<Rule, F>> = captures_once<F>;

template <class F, class... A>
auto in_place(const Taped<F>& f, const A&... arguments) {
  return TapedInPlace<F, A...>{{&f.function()}, {&arguments...}};
}
template <class Rule, class F, class... A>
auto in_place(const Transform<Rule, F>& f, const A&... arguments) {
  const auto inner = in_place(f.function(), arguments...);
  return Transform<Rule, std::remove_const_t<decltype(inner)>>(inner);
}

template <class F>
inline constexpr bool is_taped = false;
template <class F>
inline constexpr bool is_taped<Taped<F>> = true;
template <class Rule, class F>
inline constexpr bool is_taped<Transform<Rule, F>> = is_taped<F>;

struct Unchanged {
  constexpr auto operator()(const auto& x) const { return x; }
};

template <class Leaf>
using IsNoPlainDouble = std::bool_constant<!requires { requires !OnTape<Leaf> && FormOf<Leaf>::type == Type::f64; }>;
template <class Leaf>
using IsNoPlainFloat = std::bool_constant<!requires { requires !OnTape<Leaf> && FormOf<Leaf>::type == Type::f32; }>;
template <class Answer>
concept OfOnePrecision =
    !any_leaf<IsUnfitResult, Answer>() && (!any_leaf<IsNoPlainDouble, Answer>() || !any_leaf<IsNoPlainFloat, Answer>());

// The value alone of a function that takes the plain arguments, for which nothing need be set up.
template <class Function, class... A>
inline constexpr bool is_plain_call = false;
template <class F, class... A>
inline constexpr bool is_plain_call<Transform<Evaluation, Taped<F>>, A...> =
    requires { requires OfOnePrecision<std::remove_cvref_t<std::invoke_result_t<const F&, const A&...>>>; };

template <class Function, class... A>
  requires(is_taped<Function> && !AnyTraced<A...> && !AnyOnTape<A...> && !AnySymbolic<A...>)
struct Interception<Function, A...> {
  static constexpr bool applies = true;
  static auto call(const Function& f, const A&... arguments) {
    using Answer = decltype(in_place(f, arguments...)(operand_for(arguments)...));
    if constexpr (is_plain_call<Function, A...>)
      return evaluate<Answer>(Unchanged{}, f.function().function()(arguments...));
    else return in_place(f, arguments...)(operand_for(arguments)...);
  }
  static void into(const Function& f, Workspace& work, auto& targets, const A&... arguments) {
    if constexpr (is_plain_call<Function, A...>)
      evaluate_into(Unchanged{}, work, targets, f.function().function()(arguments...));
    else evaluate_into(in_place(f, arguments...), work, targets, operand_for(arguments)...);
  }
};

}  // namespace detail

// Makes an op of a function in ordinary C++. It gets its differentiated arguments as Vars, and the others as they are.
template <class F>
constexpr auto taped(F f) {
  return detail::Taped<F>(std::in_place, std::move(f));
}

}  // namespace pullback
