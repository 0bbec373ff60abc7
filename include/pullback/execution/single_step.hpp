// Runs a step that is an action of its own: a view or a kernel.
#pragma once

#include "pullback/execution/machine.hpp"

namespace pullback::detail {

template <class D>
struct Running {
  PULLBACK_INLINE static constexpr void run(auto context, auto&&... operand) { D::run(context, operand...); }
};

template <class D>
struct Viewing {
  template <class Y>
  PULLBACK_INLINE static constexpr void run(auto context, Y& y, const auto& shape, const auto&... x) {
    if constexpr (is_view<Y>) y = D::view(context, shape, x...);
    else y = *D::view(context, shape, x...).data;
  }
};

template <class D>
struct CanView {
  PULLBACK_INLINE static constexpr bool run(const auto&... x) { return D::can_view(x...); }
};

template <class D>
struct Ordering {
  PULLBACK_INLINE static constexpr Order run(const auto&... x) { return D::order(x...); }
};

// Gives memory to `y`, a result of step `id`: row-major, unless the op chooses, or takes the order of the caller's
// output.
template <int id, int y, class Machine>
PULLBACK_INLINE constexpr void prepare_result(Machine& m) {
  using D = typename Machine::template Definition<id>;
  if constexpr (Has<D, trait::updates>) {
    m.template take<id, 1>();
  } else if constexpr (Has<D, trait::chooses_order>) {
    const Order order = m.template call<id, Ordering<D>>(typename Machine::template Inputs<id>{});
    m.template allocate<y>(D::any_order ? m.template offered_order<y>(order) : order);
  } else if constexpr (Machine::program.steps[y].rank > 0) {
    m.template allocate<y>(Order::row_major);
  }
}

// `k` numbers its results, and x are the steps that its kernel reads.
template <int id, class Machine, int... k, int... x>
PULLBACK_INLINE constexpr void run_kernel(Machine& m, std::integer_sequence<int, k...> /*results*/,
                                          std::integer_sequence<int, x...> /*inputs*/) {
  using D = typename Machine::template Definition<id>;
  constexpr int first = Has<D, trait::multiple> ? id + 1 : id;
  if constexpr (first != id || Machine::program.steps[id].rank > 0) (prepare_result<id, first + k>(m), ...);
  Machine::template For<id, Running<D>>::run(m.template context<id>(), m.template result<first + k>()...,
                                             m.template get<x>()...);
}

template <int id, class Machine, int viewed, int... x>
PULLBACK_INLINE constexpr void run_view(Machine& m, std::integer_sequence<int, viewed, x...> inputs) {
  using D = typename Machine::template Definition<id>;
  using Job = typename Machine::template For<id, Viewing<D>>;
  if constexpr (Machine::program.steps[viewed].rank == 0) {
    // The view needs an address, and the scalar may live in a register.
    auto& copy = *m.template fixed_memory<id>() = m.template get<viewed>();
    Job::run(m.template context<id>(), m.template result<id>(), m.template shape<id>(), as_view(copy));
  } else {
    if constexpr (Has<D, trait::may_copy>) {
      if (!m.template call<id, CanView<D>>(inputs)) return run_kernel<id>(m, UpTo<1>{}, inputs);
    }
    Job::run(m.template context<id>(), m.template result<id>(), m.template shape<id>(), m.template get<viewed>(),
             m.template get<x>()...);
  }
}

}  // namespace pullback::detail
