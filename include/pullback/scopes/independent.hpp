// Threads for a loop whose iterations do not depend on one another, such as a `map` and its backward pass. Each part
// has a copy of the machine. Any carries are sums, which each part starts at zero, and which are added in order.
#pragma once

#include <algorithm>
#include <tuple>

#include "pullback/execution/context.hpp"
#include "pullback/scopes/scope.hpp"

namespace pullback::detail {

// What one iteration costs: so many scalar operations, and a few for each element of the arrays that its own steps
// read. Inner scopes may not run at all, so their arrays have no size to go by.
template <unsigned N>
struct Costs {
  Index scalar = 0;
  int arrays[N]{};
  int count = 0;
  bool serial = false;

  constexpr Costs(const Program& program, const Placement* places, int loop) {
    for (int id = loop + 1; id < program.size; ++id) {
      const Step& step = program.steps[id];
      if (!places[id].live || step.has(kind::given) || !program.encloses(loop, step.scope)) continue;
      serial = serial || step.has(trait::serial);
      scalar += step.has(kind::loop) ? 1000 : step.has(trait::costly) ? 100 : 8;
      if (step.scope != loop || step.has(kind::view | kind::opener | kind::closer)) continue;
      for (int k = 0; k < step.count && count < int(N); ++k) {
        const int input = places[program.input(id, k)].leader;
        if (program.steps[input].rank > 0 && places[input].stored && !(k == 1 && step.has(trait::updates)))
          arrays[count++] = input;
      }
    }
  }
};

template <class Machine, int loop>
struct IterationCost {
  static constexpr Costs<unsigned(Machine::program.size)> of{Machine::program, Machine::plan.places, loop};
};

template <int sum, class Machine>
auto sum_in(Machine& m) {
  return as_view(m.template result<sum>());
}

template <int sum, class Machine>
void start_at_zero(Machine& m) {
  if constexpr (Machine::program.steps[sum].rank > 0) m.template allocate<sum>(m.template get<sum>().order());
  fill_array(sum_in<sum>(m), {});
}

// `run(machine, first, last)` runs those iterations of `loop`, whose carries are `sums.at[n]`.
template <int loop, const auto& sums, class Machine, class Run, int... n>
void run_independent(Machine& m, Index count, const Run& run, std::integer_sequence<int, n...> /*sums*/) {
  if (count < 3 || m.memory.threads() < 2) return run(m, 0, count);
  run(m, 0, 1);  // This gives the arrays inside their sizes.
  using Cost = IterationCost<Machine, loop>;
  auto each = double(Cost::of.scalar);
  PULLBACK_DETAIL_EACH_K(Cost::of.count, each += 4 * double(m.template get<Cost::of.arrays[k]>().size()));
  const auto work = Index(std::min(each * double(count), 1e18));
  const int parts = int(std::min<Index>(parts_for(m.memory.threads(), work), count - 1));
  if (parts == 1 || 4 * (0 + ... + sum_in<sums.at[n]>(m).size()) > work / parts) return run(m, 1, count);

  [[maybe_unused]] auto context = m.template context<loop>();
  [[maybe_unused]] const std::tuple spare{context.template scratch<Native<Machine::program.steps[sums.at[n]].type>>(
      parts * sum_in<sums.at[n]>(m).size())...};
  [[maybe_unused]] const auto share = [&]<int k>(int part) {
    auto y = sum_in<sums.at[k]>(m);
    y.data = std::get<k>(spare) + part * y.size();
    return y;
  };
  run_parts(m.memory.threads(), parts, [&](int part) {
    Memory memory(m.memory.workspace(), Memory::Shared{});
    typename Machine::Stack stack;
    Machine own(m, memory, stack);
    (start_at_zero<sums.at[n]>(own), ...);
    run(own, 1 + part_start(part, parts, count - 1, 1), 1 + part_start(part + 1, parts, count - 1, 1));
    (copy_array(share.template operator()<n>(part), sum_in<sums.at[n]>(own)), ...);
  });
  for (int part = 0; part < parts; ++part) (add_array(sum_in<sums.at[n]>(m), share.template operator()<n>(part)), ...);
}

}  // namespace pullback::detail
