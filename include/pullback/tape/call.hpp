// Calls a taped function: makes its arguments from a step's inputs, and hands its results to the session.
#pragma once

#include <memory>

#include "pullback/call/evaluate.hpp"
#include "pullback/tape/operand.hpp"
#include "pullback/tape/session.hpp"

namespace pullback::detail {

// An argument that is not traced: a copy of it, or its address if it outlives the call.
template <class X>
struct Copied {
  using Held = Nothing;
  X copy;
  const X& get(const Held& /*held*/) const { return copy; }
};
template <class X>
struct Lent {
  using Held = Nothing;
  const X* address;
  const X& get(const Held& /*held*/) const { return *address; }
};

template <class X>
struct CoOwned {
  using Held = Nothing;
  std::shared_ptr<const X> address;
  const X& get(const Held& /*held*/) const { return *address; }
};

// Makes an argument's leaves: of `Var<T>`, or plain if T is void.
template <class T>
struct HeldLeaves {
  template <int k, class Leaf>
  auto leaf() const {
    using Form = StrongForm<Leaf>;
    if constexpr (std::is_void_v<T> || !is_differentiable(Form::type)) return OwnedOf<Expr<Form, unnamed>>{};
    else return VarsOf<Form, T>{};
  }
};

// An argument that the program computes. The function sees it as `Object`, which the workspace holds.
template <class Object>
struct Computed {
  using Held = Object;
  const Held& get(const Held& held) const { return held; }
};

template <class F, class... Source>
using TapedResult =
    std::remove_cvref_t<std::invoke_result_t<const F&, decltype(std::declval<const Source&>().get(
                                                           std::declval<const typename Source::Held&>()))...>>;

// `Function` is the source of f itself.
template <class T, class Function, class... Source>
class TapedCall final : public Session<T> {
 public:
  explicit TapedCall(const Function& f, const Source&... source) : Session<T>(extents_), f_(f), sources_(source...) {}

  const Function& function() const { return f_; }

 private:
  using F = std::remove_cvref_t<decltype(std::declval<const Function&>().get({}))>;

  struct Arguments {
    std::tuple<typename Source::Held...> held;
    std::size_t bytes = 0;
  };

  // Calls `visit(leaf, port)` on each leaf that the program computes.
  static void for_each_held(Arguments& arguments, Ports active, Ports passive, const auto& visit) {
    std::size_t next[2] = {};
    for_each_leaf(arguments.held, [&]<class X>(auto /*position*/, X& x) {
      if constexpr (OnTape<X>) visit(x, active[next[0]++]);
      else if constexpr (!std::same_as<X, Nothing>) visit(x, passive[next[1]++]);
    });
  }

  template <class X>
  static const auto& view_at(const Port& port) {
    return *static_cast<const View<Native<FormOf<X>::type>, FormOf<X>::rank>*>(port.original);
  }

  template <class X>
  static std::size_t bytes_for([[maybe_unused]] const Port& port) {
    if constexpr (FormOf<X>::rank == 0) return 0;
    else return std::size_t(view_at<X>(port).size()) * sizeof(typename X::Scalar);
  }

  template <class X>
  void fill(X& x, const Port& port, [[maybe_unused]] const Port* tangent) {
    if constexpr (VarLike<X>) {
      this->load(&x, 0, 0, port, tangent);
    } else if constexpr (OnTape<X>) {
      set_extents(x, port.extent);
      this->load(x.data(), FormOf<X>::rank == 1 ? 1 : x.rowStride(), x.colStride(), port, tangent);
    } else if constexpr (Number<X>) {
      x = *static_cast<const X*>(port.original);
    } else {
      Plain<X>::resize(x, view_at<X>(port).extent);
      copy_array(Plain<X>::target(x), view_at<X>(port));
    }
  }

  void call(Ports active, Ports passive, Ports tangents) override {
    auto& arguments = this->memory().template resident<Arguments>();
    std::size_t bytes = 0;
    for_each_held(arguments, active, passive,
                  [&]<class X>(X& /*x*/, const Port& port) { bytes += bytes_for<X>(port); });
    this->memory().charge(arguments.bytes, bytes, tape_label);

    for_each_held(arguments, active, passive, [&]<class X>(X& x, const Port& port) {
      fill(x, port, OnTape<X> && !tangents.empty() ? &tangents[std::size_t(&port - active.data())] : nullptr);
    });
    this->end_arguments();
    [&]<std::size_t... k>(std::index_sequence<k...>) {
      collect(f_.get({})(std::get<k>(sources_).get(std::get<k>(arguments.held))...));
    }(std::index_sequence_for<Source...>{});
  }

  void collect(const auto& results) {
    for_each_leaf(results, [&]<int k>(Position<k>, const auto& y) {
      this->begin_result(k, two_extents(y));
      for_each_element(y, [&](const auto& element) { this->add_result(element); });
    });
  }

  Function f_;
  std::tuple<Source...> sources_;
  Index extents_[2 * unsigned(leaf_count<TapedResult<F, Source...>>())]{};
};

}  // namespace pullback::detail
