// A static function's call as one entry of the tape. Its derivatives are programs, which run during the sweep.
#pragma once

#include "pullback/tape/recording.hpp"
#include "pullback/tape/steps.hpp"
#include "pullback/transforms/jvp.hpp"

namespace pullback::detail {

// An operand or an output in memory that the tape holds.
template <class Form>
struct Stored {
  View<Native<Form::type>, Form::rank> elements;
};
template <class Shape>
struct Plain<Stored<Shape>> {
  using Form = Shape;
  using Owned = typename Owning<Expr<Form, unnamed>>::type;
  static auto view(const Stored<Form>& x, const Arena& /*arena*/) { return x.elements; }
  static auto target(const Stored<Form>& x) { return x.elements; }
};

// Arrays shaped like these, laid end to end in `flat`.
template <class T, class... Form>
std::tuple<Stored<Form>...> laid_over(T* flat, std::tuple<Stored<Form>...> arrays) {
  for_each_leaf(arrays, [&](auto /*position*/, auto& x) { x.elements.data = flat, flat += x.elements.size(); });
  return arrays;
}

struct PullingNode : Pulling<true> {
  template <Handle V>
  static constexpr Value close(V variables, V results, V cotangents) {
    const Value all = Pulling<true>::close(variables, results, cotangents);
    add_step<NodeSwept>(variables.builder, Type::none, {});
    return all;
  }
};

// From operands and seeds to the results and the cotangents. A zero seed belongs to a result that was not used.
template <class F, class Choice>
struct NodePull {
  [[no_unique_address]] F f;
  template <class... A>
  constexpr auto operator()(const A&... arguments) const {
    constexpr int count = int(sizeof...(A)) - 1;
    const auto opened = Choice::template open_variables<F>(arguments...);
    const auto value = Choice::call(f, opened, UpTo<count>{}, arguments...);
    const auto all =
        close<PullingNode>(opened, bundle_of(opened.trace_, value), bundle_of(opened.trace_, nth<count>(arguments...)));
    return unbundle<std::tuple<std::remove_const_t<decltype(value)>, typename Choice::template Pack<A...>>>(all);
  }
};

template <class F>
struct SecondOf {
  [[no_unique_address]] F f;
  constexpr auto operator()(const auto&... arguments) const { return std::get<1>(f(arguments...)); }
};

// A function that is traced now and run during the sweep, when what it captured may be gone.
template <class F, class Signature>
class Snapshot {
 public:
  Snapshot(const F& f, const Arena& arena) : Snapshot(f, Recorder(arena)) {}

  auto operator()(const auto&... arguments) const {
    Recorder* recorder = trace_of(arguments...);
    for (int k = 0; k < size_; ++k) recorder->add(entries_[k]);
    Results results = results_;
    for_each_leaf(results,
                  [&](auto /*position*/, auto& leaf) { leaf.trace_ = recorder, leaf.scope_ = recorder->scope; });
    return results;
  }

 private:
  using Results =
      decltype(call_on<Signature>(std::declval<const F&>(), NamedArguments<Snapshot>{}, PartsOf<Signature>{}));

  Snapshot(const F& f, Recorder&& recorder)
      : results_(call_on<Signature>(f, NamedArguments<Snapshot>{&recorder}, PartsOf<Signature>{})),
        size_(recorder.add()),
        entries_(recorder.arena().array<std::int64_t>(size_)) {
    for (int k = 0; k < size_; ++k) entries_[k] = recorder[k];
  }

  Results results_;
  int size_;
  std::int64_t* entries_;
};
template <class F, class Signature>
  requires Frozen<F, Signature>
class Snapshot<F, Signature> : public F {
 public:
  constexpr Snapshot() = default;
  Snapshot(const F& /*f*/, const Arena& /*arena*/) {}
};

// F takes the operands, of which those numbered Which are Vars, and gives the results.
template <class T, class F, class Leaves, class Results, class Choice>
class StaticNode;
template <class T, class F, class... X, class Results, int... Which>
class StaticNode<T, F, std::tuple<X...>, Results, Chosen<Which...>> final : public TapeNode<T> {
 public:
  StaticNode(const F& f, const std::tuple<X...>& operands, const Results& results, Pass pass, const Arena& arena)
      : operands_(operands), results_(results), pull_(Pull{{f}}, arena) {
    if (pass.goes_forward) push_.emplace(Push{pullback::jvp<Which...>(Both{f})}, arena);
  }

  void pull(Workspace& work, T* seeds, T* cotangents) const override {
    Inputs targets = inputs_over(cotangents);
    std::apply([&](const X&... x) { evaluate_into(pull_, work, targets, x..., laid_over(seeds, results_)); },
               operands_);
  }
  bool push(Workspace& work, T* seeds, T* tangents, T* result_tangents, T* cotangent_tangents) const override {
    bool& is_third_order = work.attached<ThirdOrder>().was_met = false;
    std::tuple<Results, Inputs> targets{laid_over(result_tangents, results_), inputs_over(cotangent_tangents)};
    std::apply(
        [&](const X&... x) {
          evaluate_into(*push_, work, targets, x..., laid_over(seeds, results_), inputs_over(tangents));
        },
        operands_);
    return !is_third_order;
  }

 private:
  using Inputs = std::tuple<Nth<Which, X...>...>;
  using Both = NodePull<F, Chosen<Which...>>;
  using Pull = SecondOf<Both>;
  using Push = SecondOf<decltype(pullback::jvp<Which...>(std::declval<Both>()))>;

  Inputs inputs_over(T* flat) const { return laid_over(flat, Inputs{std::get<std::size_t(Which)>(operands_)...}); }

  std::tuple<X...> operands_;
  Results results_;
  Snapshot<Pull, SignatureOf<X..., Results>> pull_;
  std::optional<Snapshot<Push, SignatureOf<X..., Results, Inputs>>> push_;
};

}  // namespace pullback::detail
