// Chooses the cheaper division for an array over a scalar, where its last bit cannot matter: in a step made by a rule,
// or if only products lie between it and a sum of the whole loop, whose order is free anyway.
#pragma once

#include "pullback/passes/instructions.hpp"
#include "pullback/primitives/sum.hpp"

namespace pullback::detail {

// Within two roundings of `DivideBy`.
struct TimesInverse : Map<3, trait::no_derivative> {
  static constexpr const char* name = "times_inverse";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b, [[maybe_unused]] V inverse) {
    if constexpr (Packed<V>) {
      if (__builtin_isnormal(inverse[0])) [[likely]]
        return a * inverse;
    }
    return math::div(a, b);
  }
};

// `steps` are the `count` steps of one fused loop.
constexpr bool may_round_twice(const Program& program, const Placement* places, const int* steps, int count, int id) {
  if (program.steps[id].derived) return true;
  if (places[id].stored) return false;
  for (int k = 0; k < count; ++k) {
    const Step& user = program.steps[steps[k]];
    bool uses = false;
    for (int i = 0; i < user.count; ++i) uses = uses || places[program.input(steps[k], i)].leader == id;
    const Name op = user.op->id;
    if (!uses || user.derived || op == hash_of<Reduce<Sum>>()) continue;
    const bool is_product = op == hash_of<Mul>() || op == hash_of<Negate>() || op == hash_of<DivideBy>();
    if (!is_product || !may_round_twice(program, places, steps, count, steps[k])) return false;
  }
  return true;
}

constexpr Name relaxed_op(const Program& program, const Placement* places, const int* steps, int count, int id) {
  const Name op = program.steps[id].op->id;
  return op == hash_of<DivideBy>() && may_round_twice(program, places, steps, count, id)
             ? Registered<TimesInverse>::op.id
             : op;
}

}  // namespace pullback::detail
