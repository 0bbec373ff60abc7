// `cond`, `select_case` and `checkpoint`.
#pragma once

#include "pullback/control/leafwise.hpp"
#include "pullback/control/variables.hpp"
#include "pullback/scopes/loop_rules.hpp"
#include "pullback/transforms/transform.hpp"

namespace pullback {
namespace detail {

// One branch, whose results take the element types of the forms `To`. The variables that branches assign to follow.
template <class... To>
struct Branching {
  static constexpr const char* name = "cond";
  template <Handle V>
  static constexpr Value open(V operands) {
    Values opened{enter<Branch>(operands, {})};
    opened.append(operands.inputs());
    return bundle(operands.builder, opened);
  }
  // Gives the branch, its results, and the pieces of those that are small.
  template <Handle V>
  static constexpr Value close(V opened, V results) {
    Values closed{opened.input(0)};
    int k = 0;
    (closed.push(in_pieces(V(converted(V(results.input(k++)), To::type)))), ...);
    for (const V x : results.inputs().from(k)) closed.push(in_pieces(x));
    leave(closed[0]);
    return bundle(opened.builder, closed);
  }
};

struct Choosing {
  static constexpr const char* name = "cond";
  template <Handle V>
  static constexpr Value lower(V index, Handle auto... branch) {
    const Values branches{branch...};
    const int count = branches[0].step().count - 1;
    const auto result = [&](int k, int n) { return branches[k].input(n + 1); };
    List<bool> unrolled(count);
    for (int n = 0; n < count; ++n) {
      unrolled[n] = true;
      for (int k = 0; k < branches.size(); ++k)
        unrolled[n] =
            unrolled[n] && result(k, n).template is<Elements>() && has_shape(result(k, n), result(0, n).shape());
    }
    Choice<V> choice(index);
    for (int k = 0; k < branches.size(); ++k) {
      Values results;
      for (int n = 0; n < count; ++n) {
        if (unrolled[n]) results.append(result(k, n).inputs());
        else results.push(result(k, n));
      }
      choice.add(branches[k].input(0), results);
    }
    choice.close();
    export_residuals(V(choice.closer()));
    Values merged;
    for (int n = 0, next = 0; n < count; ++n) {
      Values pieces(unrolled[n] ? result(0, n).step().count : 1);
      for (Value& piece : pieces) piece = choice.merged(next++);
      merged.push(unrolled[n] ? from_elements(V(pieces[0]), pieces, result(0, n).shape()) : pieces[0]);
    }
    return bundle(index.builder, merged);
  }
};

struct SameRank {
  template <class A, class B>
  static constexpr bool of =
      A::rank == B::rank && (A::rank != 1 || RowForm<A> == RowForm<B> || !EigenForm<A> || !EigenForm<B>);
};

// The forms that fit the results of every branch. A size is fixed only if it is the same in all.
template <class First, class... R>
struct MergedForms {
  template <int k>
  static constexpr auto form() {
    using F = FormOf<LeafOf<First, k>>;
    constexpr Type type = common_type<F, FormOf<LeafOf<R, k>>...>();
    constexpr int rows = ((FormOf<LeafOf<R, k>>::rows == F::rows) && ...) ? F::rows : dynamic;
    constexpr int cols = ((FormOf<LeafOf<R, k>>::cols == F::cols) && ...) ? F::cols : dynamic;
    if constexpr (!EigenForm<F>) return Retyped<F, type>{};
    else if constexpr (F::rank == 1)
      return Retyped<
          VectorLike<F, ((FormOf<LeafOf<R, k>>::extents[0] == F::extents[0]) && ...) ? F::extents[0] : dynamic>,
          type>{};
    else return form::Dense<type, F::kind, rows, cols>{};
  }
  template <int k, class /*Form*/ = void>
  using Of = decltype(form<k>());
  template <template <class...> class Recipe, int... k>
  static constexpr auto recipe(std::integer_sequence<int, k...> /*leaves*/) -> Recipe<Of<k>...>;
};

template <int position, class Fn>
struct NthBranch {};

template <class... A, int... k>
constexpr auto call_branch(const auto& fn, const auto& opened, std::integer_sequence<int, k...> /*all*/) {
  return result_of(fn, unbundle<A, 1 + leaf_count<std::tuple<A...>, k>()>(bound(opened))...);
}

template <class Recipe, class Body, class... A>
constexpr auto trace_branch(const auto& fn, const auto& operands, auto& variables) {
  const auto opened = open<Branching<>, Body>(operands);
  auto result = call_branch<A...>(fn, opened, UpTo<sizeof...(A)>{});
  if constexpr (std::is_void_v<Recipe>) {
    return result;
  } else {
    auto closed = close<Recipe>(opened, bundle_of(operands.trace_, result, variables.values()));
    variables.end_branch(opened, closed);
    return closed;
  }
}

// A branch's results, converted as `Branching` does.
template <class... To>
struct ConvertingAll {
  static constexpr const char* name = "cond";
  template <Handle V>
  static constexpr Value lower(V results) {
    [[maybe_unused]] int k = 0;
    return bundle(results.builder, {converted(V(results.input(k++)), To::type)...});
  }
};

template <class Trace, class Fns, int... n, class... A>
constexpr auto trace_switch(Trace* trace, const auto& index, const Fns& fns,
                            std::integer_sequence<int, n...> /*branches*/, const A&... operand) {
  const auto chooser = lift(trace, index);
  const auto operands = bundle_of(trace, operand...);
  Variables variables(trace);
  using Results =
      std::tuple<decltype(trace_branch<void, NthBranch<n, Fns>, A...>(std::get<n>(fns), operands, variables))...>;
  using First = std::tuple_element_t<0, Results>;
  constexpr bool agree = (leaves_agree<SameRank, First, std::tuple_element_t<n, Results>>() && ...);
  static_assert(agree,
                "pullback: the branches give different kinds of result; make each a scalar, a column or a matrix as "
                "the first is.");
  if constexpr (agree) {
    using Forms = MergedForms<std::tuple_element_t<n, Results>...>;
    using Recipe = decltype(Forms::template recipe<Branching>(UpTo<leaf_count<First>()>{}));
    if constexpr (std::same_as<Trace, FrozenTrace>) {
      // A choice among constants is made now, since a scope on an island could not see the function's variables.
      bundle_of(trace, chooser);
      if (const Value choice = chooser.value_();
          trace->whole()->owners != 0 && choice.id != ghost && choice.is_constant()) {
        using Converted = decltype(Forms::template recipe<ConvertingAll>(UpTo<leaf_count<First>()>{}));
        const Index k = choice.type() == Type::boolean ? 1 - choice.attribute() : choice.attribute();
        const Index taken = k >= 0 && k < Index(sizeof...(n)) ? k : Index(sizeof...(n)) - 1;
        auto results = anchor(trace);
        const auto opened = bundle_of(trace, 0, operands);
        ((n == taken
              ? void(results = bundle_of(trace, call_branch<A...>(std::get<n>(fns), opened, UpTo<sizeof...(A)>{})))
              : void()),
         ...);
        return unbundle_as<First, Forms>(record_traced<Converted, form::Bundle>(results));
      }
    }
    // Apart, since nvcc cannot expand two packs around one lambda.
    const auto rehearse = [&]<class Fn>(const Fn& fn) {
      variables.template rehearse<Fn>(
          [&]([[maybe_unused]] auto* any) { return result_of(fn, ghosts_like<A>(any)...); });
    };
    (rehearse(std::get<n>(fns)), ...);
    // Braces fix the order.
    const std::tuple closed{chooser,
                            trace_branch<Recipe, NthBranch<n, Fns>, A...>(std::get<n>(fns), operands, variables)...};
    const auto merged = record_traced<Choosing, form::Bundle>(chooser, std::get<n + 1>(closed)...);
    variables.take_last_of(merged);
    return unbundle_as<First, Forms>(merged);
  } else {
    return trace_branch<void, NthBranch<0, Fns>, A...>(std::get<0>(fns), operands, variables);
  }
}

// With plain operands, only the branches' results tell whether a trace is under way.
template <int n, class Fns, class... A>
constexpr auto in_trace_of_branches(const Fns& fns, const auto& use, const A&... operand) {
  if constexpr (!AnyTraced<decltype(result_of(std::get<n>(fns), operand...))>)
    return in_trace_of_branches<n + 1>(fns, use, operand...);
  else if constexpr (std::same_as<decltype(trace_of(std::get<n>(fns)(operand...))), FrozenTrace*>)
    return use(Island().trace);
  else return use(trace_of(std::get<n>(fns)(operand...)));
}

template <class Result, int n, class Fns>
constexpr Result run_branch(Index index, const Fns& fns, const auto&... operand) {
  if constexpr (n + 1 < std::tuple_size_v<Fns>) {
    if (index != n) return run_branch<Result, n + 1>(index, fns, operand...);
  }
  return materialized<Result>(result_of(std::get<n>(fns), operand...));
}

template <class Int, class... Fn, class... A>
constexpr auto switch_on(const Int& index, const std::tuple<Fn...>& fns, const A&... operand) {
  constexpr UpTo<sizeof...(Fn)> branches;
  if constexpr (AnyTraced<Int, A...>) {
    return trace_switch(trace_of(index, operand...), index, fns, branches, operand...);
  } else if constexpr (AnyTraced<decltype(result_of(std::declval<Fn>(), operand...))...>) {
    return in_trace_of_branches<0>(
        fns, [&](auto* trace) { return trace_switch(trace, index, fns, branches, operand...); }, operand...);
  } else {
    using First = decltype(result_of(std::get<0>(fns), operand...));
    const Index k = std::same_as<Int, bool> ? Index(!index) : Index(index);
    if constexpr (Number<First>)
      return run_branch<std::common_type_t<std::invoke_result_t<Fn, A...>...>, 0>(k, fns, operand...);
    else return run_branch<OwnedOf<First>, 0>(k, fns, operand...);
  }
}

struct Checkpointing {
  template <class Default, class... A>
  using Result = Default;
  static constexpr auto trace(const auto& f, const auto&... arguments) {
    return switch_on(fixed_integer<0>(trace_of(arguments...)), std::tie(f), arguments...);
  }
};

}  // namespace detail

// `then_fn(operands...)` if the test holds, and `else_fn(operands...)` otherwise. Only that one runs, backward too.
template <detail::Operand Test, class Then, class Else, detail::Operands... A>
constexpr auto cond(const Test& test, const Then& then_fn, const Else& else_fn, const A&... operands) {
  using Form = detail::FormOf<Test>;
  static_assert(Form::rank == 0 && Form::type == detail::Type::boolean,
                "pullback: cond takes one truth value; write a comparison with .any() or .all(), or pb::where to "
                "choose element by element.");
  return detail::switch_on(test, std::tie(then_fn, else_fn), operands...);
}

// `then_fn()` if the test holds, for the variables that it assigns to.
template <detail::Operand Test, class Then>
constexpr void cond(const Test& test, const Then& then_fn) {
  pullback::cond(test, [&] { then_fn(); }, [] {});
}

// Function number `index` on the operands. An index out of range takes the last.
template <detail::IntegerOperand Int, class First, class... Fn, detail::Operands... A>
constexpr auto select_case(const Int& index, const std::tuple<First, Fn...>& fns, const A&... operands) {
  return detail::switch_on(index, fns, operands...);
}

// f, whose intermediate values are not kept for the backward pass but computed again there.
template <class F>
constexpr auto checkpoint(const F& f) {
  return detail::Transform<detail::Checkpointing, F>(f);
}

}  // namespace pullback
