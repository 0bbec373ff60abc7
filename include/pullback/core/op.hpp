// Turns an op's struct into the `Op` that steps point to. docs/adding-an-op.md lists what such a struct may hold.
//
// Cotangents travel conjugated, so the rule of a holomorphic op is the same for real and complex numbers.
#pragma once

#include "pullback/core/builder.hpp"

namespace pullback::detail {

// One cotangent per input, for rules of up to four inputs. `{}` is absent.
struct Cotangents {
  Value of[4];
};

constexpr void hand_over(Value given, Value* out, int /*count*/) { out[0] = given; }
constexpr void hand_over(const Cotangents& given, Value* out, int count) {
  for (int k = 0; k < count && k < 4; ++k) out[k] = given.of[k];
}
constexpr void hand_over(const Values& given, Value* out, int /*count*/) {
  for (int k = 0; k < given.size(); ++k) out[k] = given[k];
}

template <class D>
struct Hooks {
  static constexpr bool elementwise = (D::traits & trait::elementwise) != 0;
  static constexpr bool multiple = (D::traits & trait::multiple) != 0;

  static constexpr bool pulls = (D::traits & trait::has_pull) != 0;
  static constexpr bool pushes = (D::traits & trait::has_push) != 0;
  static constexpr bool rewrites = (D::traits & trait::has_rewrite) != 0;
  static constexpr bool sweeps = (D::traits & trait::has_sweep) != 0;

  static constexpr Value rewrite([[maybe_unused]] Value y) {
    if constexpr (rewrites) return D::rewrite(y);
    else return {};
  }
  static constexpr void pull([[maybe_unused]] const Site& in, [[maybe_unused]] const Value* g,
                             [[maybe_unused]] Value* out) {
    if constexpr (!pulls) return;
    else if constexpr (multiple) hand_over(D::pull(g, in.results, in), out, in.count);
    else if constexpr (!elementwise) hand_over(D::pull(*g, in.result, in), out, in.count);
    else if constexpr (D::arity == 1) out[0] = D::pull(*g, in.result, in.inputs[0]);
    else if constexpr (D::arity == 2) hand_over(D::pull(*g, in.result, in.inputs[0], in.inputs[1]), out, 2);
    else if constexpr (D::arity == 3) hand_over(D::pull(*g, in.result, in[0], in[1], in[2]), out, 3);
    else hand_over(D::pull(*g, in.result, in[0], in[1], in[2], in[3]), out, 4);
  }
  static constexpr void push([[maybe_unused]] const Site& in, [[maybe_unused]] const Value* tangents,
                             [[maybe_unused]] Value* out) {
    if constexpr (pushes) hand_over(D::push(tangents, in.result, in), out, 1);
  }
  static constexpr void sweep([[maybe_unused]] Reverse& reverse, [[maybe_unused]] int step) {
    if constexpr (sweeps) D::sweep(reverse, step);
  }
  static constexpr void advance([[maybe_unused]] Forward& forward, [[maybe_unused]] int step) {
    if constexpr (sweeps) D::advance(forward, step);
  }
};

template <class D>
struct Registered {
  using H = Hooks<D>;
  static constexpr Op op{D::name, hash_of<D>(), D::traits, &H::rewrite, &H::pull, &H::push, &H::sweep, &H::advance};
  static_assert(sizeof(Define<hash_of<D>(), D>) > 0);
};

// The struct behind the op with this id.
template <Name id>
using DefinitionOf = Defined<id>;

template <class D>
constexpr Value emit(Builder* builder, Type type, const Values& inputs, const Values& shape = {},
                     std::int64_t attribute = 0) {
  return builder->add(&Registered<D>::op, type, inputs.begin(), inputs.size(), shape.begin(), shape.size(), attribute);
}
template <class D>
constexpr Value emit(Type type, const Values& inputs, const Values& shape = {}, std::int64_t attribute = 0) {
  return emit<D>(inputs[0].builder, type, inputs, shape, attribute);
}

}  // namespace pullback::detail
