// Runs a function on plain arguments.
#pragma once

#include "pullback/call/outputs.hpp"
#include "pullback/call/program_for.hpp"
#include "pullback/execution/actions.hpp"
#include "pullback/operands/tensor.hpp"
#include "pullback/support/host_only.hpp"

namespace pullback::detail {

template <class T>
using IsStdArray = std::bool_constant<requires { Plain<T>::literal; }>;

template <class F, class Targets, Operands... A>
PULLBACK_INLINE constexpr void evaluate_into(const F& f, Workspace& work, Targets& targets, const A&... arguments) {
  PULLBACK_DETAIL_HOST_ONLY;
  Memory memory(work);
  const auto run = [&]<class Source, class Results>(const Recorder* recorder,
                                                    const int* handles) PULLBACK_INLINE_LAMBDA {
    static_assert(leaf_count<Results>() == leaf_count<Targets>(),
                  "pullback: .into takes a workspace and then one output for each result.");
    if constexpr (Planned<Source>::fits && leaf_count<Results>() == leaf_count<Targets>()) {
      using M = Machine<Planned<Source>, !(any_leaf<IsRunTimeOnly, A>() || ...)>;
      typename M::Stack stack;
      M m(memory, stack);
      const Group<const A&...> all{{{arguments}...}};
      for_each_leaf(all, [&]<int k>(Position<k>, const auto& x) PULLBACK_INLINE_LAMBDA { give_argument<k>(m, x); });
      if constexpr (steps_of<M, Captured>.count > 0) give_captured(m, *recorder, handles);
      Outputs<M, Results, Targets> outputs(m, targets);
      constexpr int end = M::plan.places[0].action_count;
      constexpr int commit = M::plan.totals.arrays == 0 ? end : M::plan.totals.commit;
      Actions<M, 0, 0, commit>::run(m);
      outputs.commit();
      Actions<M, 0, commit, end>::run(m);
      outputs.finish();
    }
  };
  with_program<SignatureOf<A...>>(f, memory.arena(), run);
}

// Not constexpr, so a frozen trace that comes here gives up. Code that comes here at run time has no trace around it,
// which only the code generator can tell.
[[gnu::error(
    "pullback: pb::scalar and arithmetic on made values alone need a frozen function, but this one captures something; "
    "pass that as an argument, or use plain numbers.")]] void
refuse_unless_in_a_trace();

// The trace that f's captures belong to, found by calling it on placeholders for A. In a frozen trace that call would
// leave steps behind, so the function around it is then not frozen.
template <class... A, class F>
constexpr auto* captured_trace(const F& f) {
  Workspace work;
  Memory memory(work);
  Recorder recorder(memory.arena());
  recorder.is_probe = true;
  auto* trace = probe<SignatureOf<A...>>(f, &recorder).trace_;
  if constexpr (std::same_as<decltype(trace), FrozenTrace*>) refuse_unless_in_a_trace();
  return trace;
}

template <class Form, bool as_std_array>
constexpr auto* owned_form() {
  using T = Native<Form::type>;
  if constexpr (Form::kind == Kind::scalar) return static_cast<T*>(nullptr);
  else if constexpr (Form::kind == Kind::tensor)
    return static_cast<typename OwnedTensor<Form::type, Form::rank>::type*>(nullptr);
  else if constexpr (!as_std_array || Form::rows == dynamic || Form::cols == dynamic)
    return static_cast<std::conditional_t<Form::kind == Kind::array, Eigen::Array<T, Form::rows, Form::cols>,
                                          Eigen::Matrix<T, Form::rows, Form::cols>>*>(nullptr);
  else if constexpr (Form::rank == 1) return static_cast<std::array<T, std::size_t(Form::extents[0])>*>(nullptr);
  else return static_cast<std::array<std::array<T, std::size_t(Form::cols)>, std::size_t(Form::rows)>*>(nullptr);
}

// The plain type that holds a T: by its form if it is traced, and otherwise one of its own kind.
template <class T, bool as_std_array = false, class Parts = void>
struct Owning {
  using type = typename Plain<T>::Owned;
};
template <Traced T, bool as_std_array>
struct Owning<T, as_std_array> {
  using type = std::remove_pointer_t<decltype(owned_form<FormOf<T>, as_std_array>())>;
};
template <Composite T, bool as_std_array>
struct Owning<T, as_std_array, void> : Owning<T, as_std_array, PartsOf<T>> {};
template <class T, bool as_std_array, int... k>
struct Owning<T, as_std_array, std::integer_sequence<int, k...>> {
  using type = typename Structure<T>::template Owned<typename Owning<PartOf<T, k>, as_std_array>::type...>;
};
template <class T>
using OwnedOf = typename Owning<T>::type;

template <class F, class Signature>
constexpr auto* traced_result() {
  using Make = std::conditional_t<Frozen<F, Signature>, FrozenArguments, NamedArguments<F>>;
  return static_cast<decltype(call_on<Signature>(std::declval<const F&>(), Make{}, PartsOf<Signature>{}))*>(nullptr);
}

// Arguments that can be constants give results that can be, and any others give Eigen's types.
template <class F, class... A>
using PlainResult = typename Owning<std::remove_pointer_t<decltype(traced_result<F, SignatureOf<A...>>())>,
                                    (any_leaf<IsStdArray, A>() || ...) && !(any_leaf<IsRunTimeOnly, A>() || ...)>::type;

template <class Result, class F, Operands... A>
constexpr Result evaluate(const F& f, const A&... arguments) {
  Workspace work;
  Result result{};
  evaluate_into(f, work, result, arguments...);
  return result;
}

}  // namespace pullback::detail
