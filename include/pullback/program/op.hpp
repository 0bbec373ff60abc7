// Turns an op's struct into the `Op` that steps point to, and adds steps of it.
//
// Cotangents travel conjugated, so the rule of a holomorphic op is the same for real and complex numbers.
#pragma once

#include "pullback/program/builder.hpp"
#include "pullback/program/op_kinds.hpp"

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
constexpr Value rewrite_hook(Value y) {
  return D::rewrite(y);
}
template <class D>
constexpr void pull_hook(const Site& in, const Value* g, Value* out) {
  if constexpr ((D::traits & trait::multiple) != 0) hand_over(D::pull(g, in.results, in), out, in.count);
  else if constexpr ((D::traits & kind::elementwise) == 0) hand_over(D::pull(*g, in.result, in), out, in.count);
  else if constexpr (D::arity == 1) out[0] = D::pull(*g, in.result, in.inputs[0]);
  else if constexpr (D::arity == 2) hand_over(D::pull(*g, in.result, in.inputs[0], in.inputs[1]), out, 2);
  else hand_over(D::pull(*g, in.result, in[0], in[1], in[2]), out, 3);
}
template <class D>
constexpr void push_hook(const Site& in, const Value* tangents, Value* out) {
  hand_over(D::push(tangents, in.result, in), out, 1);
}
template <class D>
constexpr void pull_scope_hook(Sweep& sweep, Value closer) {
  D::pull_scope(sweep, closer);
}
template <class D>
constexpr void push_scope_hook(Sweep& sweep, Value closer) {
  D::push_scope(sweep, closer);
}

template <class D>
constexpr Op op_of() {
  demand<defines::name<D> && HasKernel<D>, Mistake::op_member, D>();
  demand<HasRule<D>, Mistake::op_rule, D>();
  demand<MatchesItsTraits<D>, Mistake::op_trait, D>();
  Op op = root_op;
  if constexpr (OpDefinition<D>) {
    op.name = D::name, op.id = hash_of<D>(), op.traits = D::traits;
    if constexpr (defines::rewrite<D>) op.rewrite = &rewrite_hook<D>;
    if constexpr (defines::pull<D> && !Has<D, trait::no_derivative>) op.pull = &pull_hook<D>;
    if constexpr (defines::push<D>) op.push = &push_hook<D>;
    if constexpr (Has<D, kind::closer>) op.pull_scope = &pull_scope_hook<D>, op.push_scope = &push_scope_hook<D>;
  }
  return op;
}

template <class D>
struct Registered {
  static constexpr Op op = op_of<D>();
  static_assert(sizeof(Define<hash_of<D>(), D>) > 0);
};

template <class... D>
constexpr bool is_one_of(Value x) {
  return (x.is<D>() || ...);
}

// The struct behind the op with this id.
template <Name id>
using DefinitionOf = Defined<id>;

template <class D>
constexpr Value add_step(Builder* builder, Type type, const Values& inputs, const Values& shape = {},
                         std::int64_t attribute = 0) {
  return builder->add(&Registered<D>::op, type, inputs.begin(), inputs.size(), shape.begin(), shape.size(), attribute);
}
template <class D>
constexpr Value add_step(Type type, const Values& inputs, const Values& shape = {}, std::int64_t attribute = 0) {
  return add_step<D>(inputs[0].builder, type, inputs, shape, attribute);
}

}  // namespace pullback::detail
