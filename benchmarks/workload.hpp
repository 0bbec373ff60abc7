// How a file of benchmarks/workloads/ adds rows to `./dev bench`. Each file there is a program of its own.
//
// A workload derives from its hand-written twin, and so has the twin's inputs and gradient members:
//
//   #include <pullback/pullback.hpp>
//   #include "workload.hpp"
//
//   struct Lse : hand_written::Lse {  // No constructor. Initialisers of members may read the inputs.
//     pb::Workspace work;
//     double value_and_gradient() {
//       double value;
//       pb::value_and_grad([](auto v) { return pb::logsumexp(v); }).into(work, value, dx)(x);
//       return value;
//     }
//     std::size_t workspace_bytes() const { return ...; }  // Optional: fills the table's last column.
//   };
//   const bool added = bench::workload<hand_written::Lse, Lse>();
//
// Both sides run on one object, first to check that they agree and then for time; again at ten times the size where
// the twin can grow. Names, targets and growth are in harness/twins.cpp. The twins of scalar_loops.hpp serve too.
//
// A comparison times two calls on one default-constructed state. Put it in a file apart, so that it does not count
// towards a workload's compile time:
//
//   const bool added = bench::comparison<State>("logistic: pb::ref over arguments", 1.25, bench::Results::equal,
//                                               [](State& s) { return s.by_ref(); },
//                                               [](State& s) { return s.by_arguments(); });
#pragma once

#include <concepts>
#include <limits>
#include <memory>
#include <type_traits>

#include "baselines/hand_written.hpp"
#include "harness/row.hpp"

namespace bench {

// Calls `visit` on each array that a call overwrites.
template <class State, class Visit>
void for_each_output(State& state, Visit visit) {
  if constexpr (requires { state.jacobian; }) {
    visit(state.residual);
    visit(state.jacobian);
  } else {
    const auto on_gradient = [&](auto&, auto& gradient) { visit(gradient); };
    if constexpr (requires { state.inputs(on_gradient); }) state.inputs(on_gradient);
  }
}

template <class State, class Call>
Side make_side(State& state, Call call) {
  const auto repeat = [&state, call](long calls) {
    State& local = state;
    for (long i = 0; i < calls; ++i) {
      const auto result = call(local);
      asm volatile("" : : "r"(&local), "g"(result) : "memory");  // Nothing is hoisted or dropped.
    }
  };
  const auto numbers = [&state, call] {
    // An output that the call forgets must not pass on the other side's numbers.
    for_each_output(state, [](auto& output) {
      output.setConstant(std::numeric_limits<std::remove_cvref_t<decltype(*output.data())>>::quiet_NaN());
    });
    Numbers all{{static_cast<double>(call(state))}};
    for_each_output(state, [&](const auto& output) {
      auto& flat = all.emplace_back();
      for (Eigen::Index i = 0; i < output.rows(); ++i)
        for (Eigen::Index j = 0; j < output.cols(); ++j) flat.push_back(output(i, j));
    });
    return all;
  };
  return {repeat, numbers};
}

template <class State>
Trial make_trial(const std::shared_ptr<State>& state, Side measured, Side reference) {
  return {std::move(measured), std::move(reference), [state]() -> std::size_t {
            if constexpr (requires { state->workspace_bytes(); }) return state->workspace_bytes();
            return 0;
          }};
}

// The twins are compiled in a file of their own, so that the size of this one cannot cost them their inlining.
template <class Twin>
struct TwinInfo {
  const char* name;
  double target;
  Twin (*make)(bool tenfold);
  bool grows;
  Side (*side)(Twin&);
};
template <class Twin>
TwinInfo<Twin> twin_info();

template <class Twin, class Measured>
Row twin_row(const char* kind, bool tenfold) {
  static_assert(!std::is_same_v<decltype(&Measured::value_and_gradient), decltype(&Twin::value_and_gradient)>,
                "A workload must define its own value_and_gradient()");
  const TwinInfo<Twin> twin = twin_info<Twin>();
  return {kind, twin.name, twin.target, Results::equal, [=] {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
            const std::shared_ptr<Measured> state(new Measured{twin.make(tenfold)});
#pragma GCC diagnostic pop
            const auto call = [](Measured& measured) { return measured.value_and_gradient(); };
            return make_trial(state, make_side(*state, call), twin.side(*state));
          }};
}

template <class Twin, std::derived_from<Twin> Library>
bool workload() {
  add(twin_row<Twin, Library>("workload", false));
  if (twin_info<Twin>().grows) add(twin_row<Twin, Library>("tenfold", true));
  return true;
}

// The same for another library's side.
template <class Twin, std::derived_from<Twin> Peer>
bool peer() {
  add(twin_row<Twin, Peer>("peer", false));
  return true;
}

// Reports the time of `measured` over that of `reference`, against a `target` (0 for none). Both take a State& and
// return a number. Results::equal checks those numbers, and the gradients too if State derives from a twin.
template <class State, std::invocable<State&> Measured, std::invocable<State&> Reference>
bool comparison(const char* name, double target, Results results, Measured measured, Reference reference) {
  add({"comparison", name, target, results, [=] {
         const auto state = std::make_shared<State>();
         return make_trial(state, make_side(*state, measured), make_side(*state, reference));
       }});
  return true;
}

}  // namespace bench
