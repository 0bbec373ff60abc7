// Runs the instructions of one run of scalar steps.
#pragma once

#include <array>

#include "pullback/execution/registers.hpp"
#include "pullback/passes/scalar_code.hpp"

namespace pullback::detail {

template <class Source>
inline constexpr ScalarCode<unsigned(Source::program.size)> scalar_code =
    ScalarCoder<unsigned(Source::program.size)>(Source::program, Source::plan.places, Source::plan.actions,
                                                Source::plan.action_count, Source::plan.order)
        .code;

// Cut to size, since an unoptimised build keeps it.
template <class Source>
inline constexpr auto constant_table = [] {
  std::array<std::int64_t, std::size_t(scalar_code<Source>.constant_count)> table{};
  for (std::size_t k = 0; k < table.size(); ++k) table[k] = scalar_code<Source>.constants[k];
  return table;
}();

// `Cells` are the machine's scalars.
template <class Registers, class Cells>
struct ScalarFrame {
  Registers registers;
  Cells* cells;
  const std::int64_t* constants;
};

// An operand of a pack: the registers from `first` on, or that one in all lanes if `step` is 0.
template <int step>
struct Spanning {
  int first;
};
template <std::uint32_t types, int k>
using OperandOf = Spanning<(types & shared_operand << k) == 0 ? 1 : 0>;

// D on `count` consecutive registers at once, from y on.
template <class D, int count, Type type, class T, int size, int... step>
PULLBACK_INLINE constexpr void apply_together(Bank<type, T, size>& r, int y, Spanning<step>... x) {
  constexpr int last = count == 4 ? 3 : 0;
  const auto set = [&](T first, T second, T third, T fourth) PULLBACK_INLINE_LAMBDA {
    r.at[y] = first, r.at[y + 1] = second, r.at[y + 2] = third;
    if constexpr (count == 4) r.at[y + 3] = fourth;
  };
  if (std::is_constant_evaluated())
    return set(D::apply(r.at[x.first]...), D::apply(r.at[x.first + step]...), D::apply(r.at[x.first + 2 * step]...),
               D::apply(r.at[x.first + last * step]...));
  if constexpr (4 * sizeof(T) <= pack_bytes) {
    const auto all = D::apply(
        Pack<T, 4>{r.at[x.first], r.at[x.first + step], r.at[x.first + 2 * step], r.at[x.first + last * step]}...);
    set(all[0], all[1], all[2], all[3]);
  } else {
    const auto low = D::apply(Pack<T, 2>{r.at[x.first], r.at[x.first + step]}...);
    const auto high = D::apply(Pack<T, 2>{r.at[x.first + 2 * step], r.at[x.first + last * step]}...);
    set(low[0], low[1], high[0], high[1]);
  }
}

template <Name op, std::uint32_t types, class Frame>
PULLBACK_INLINE constexpr void execute_scalar(Frame& frame, std::uint64_t registers) {
  constexpr auto type = Type(types & 15);
  constexpr int together = int(types >> together_shift);
  auto& r = frame.registers;
  [[maybe_unused]] const int y = int(registers & 0xffff);
  [[maybe_unused]] const int x = int(registers >> 16 & 0xffff);
  if constexpr (op == transfer::load) cell<type>(r, y) = cell<type>(*frame.cells, x);
  else if constexpr (op == transfer::store) cell<type>(*frame.cells, y) = cell<type>(r, x);
  else if constexpr (op == transfer::constant) cell<type>(r, y) = constant_value<Native<type>>(frame.constants[x]);
  else if constexpr (op == transfer::copy) cell<type>(r, y) = cell<type>(r, x);
  else if constexpr (together == 0) execute<op, types>(r, registers);
  else if constexpr (AppliedAs<op, types>::arity == 1)
    apply_together<AppliedAs<op, types>, together, type>(r, y, OperandOf<types, 0>{x});
  else
    apply_together<AppliedAs<op, types>, together, type>(r, y, OperandOf<types, 0>{x},
                                                         OperandOf<types, 1>{int(registers >> 32 & 0xffff)});
}

template <class Source, int action, class Positions = UpTo<scalar_code<Source>.runs[action].count>>
struct ScalarSteps;
template <class Source, int action, int... k>
struct ScalarSteps<Source, action, std::integer_sequence<int, k...>> {
  static constexpr ScalarRun own = scalar_code<Source>.runs[action];

  template <class Cells>
  PULLBACK_INLINE static constexpr void run(Cells& cells) {
    if constexpr (own.witness_type == Type::none) run_with<hash_of<GuardedMul>()>(cells);
    else if (std::is_constant_evaluated() || !run_with<hash_of<Mul>()>(cells)) run_guarded(cells);
  }

 private:
  // A run reads no cell that it writes, so it can be repeated.
  template <class Cells>
  [[gnu::noinline, gnu::cold]] static constexpr void run_guarded(Cells& cells) {
    run_with<hash_of<GuardedMul>()>(cells);
  }

  // `product` stands for each guarded product. Gives whether the results hold.
  template <Name product, class Cells>
  PULLBACK_INLINE static constexpr bool run_with(Cells& cells) {
    constexpr const Instruction* code = scalar_code<Source>.at + own.first;
    constexpr Name guarded = hash_of<GuardedMul>();
    ScalarFrame<Banks<Scalars, rounded_counts(own.registers)>, Cells> frame;
    frame.cells = &cells, frame.constants = constant_table<Source>.data();
    // A braced list has no limit on its length, as a fold has.
    [[maybe_unused]] const char done[] = {(execute_scalar < code[k].op == guarded ? product : code[k].op,
                                           code[k].types > (frame, code[k].registers), char{})...};
    if constexpr (product == guarded) return true;
    else return !math::is_nan(cell<own.witness_type>(frame.registers, own.witness));
  }
};

}  // namespace pullback::detail
