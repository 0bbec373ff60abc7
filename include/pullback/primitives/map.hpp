// Element-wise steps. An op derives from `Map` and gives `apply`, which takes numbers or packs, and `pull`.
#pragma once

#include "pullback/kernels/math.hpp"
#include "pullback/primitives/small.hpp"

namespace pullback::detail {

template <int Arity, Traits More = 0>
  requires(Arity >= 1 && Arity <= 3)
struct Map : WithTraits<kind::elementwise | More> {
  static constexpr int arity = Arity;
  // From the type of the last operand.
  static constexpr Type result_type(Type operand) { return operand; }
};

template <int Arity, Traits More = 0>
struct Predicate : Map<Arity, trait::no_derivative | More> {
  static constexpr Type result_type(Type /*operand*/) { return Type::boolean; }
};

template <Handle V>
constexpr Value map_arrays(const Op* op, Type type, const V* operands, int count, V array) {
  const Values shape = array.shape();
  Value in[4];
  bool varies = false;
  for (int k = 0; k < count; ++k) {
    in[k] = operands[k].template is<Fill>() ? operands[k].input(0) : operands[k];
    varies = varies || in[k].rank() > 0;
  }
  if (!varies) return fill(V(array.builder->add(op, type, in, count, nullptr, 0, 0)), shape);
  const int size = unrolled_size(shape);
  if (size == 0) return array.builder->add(op, type, in, count, shape.begin(), shape.size(), 0);
  Values all(size);
  for (int i = 0; i < size; ++i) {
    Value one[4];
    for (int k = 0; k < count; ++k) one[k] = element(V(in[k]), i);
    all[i] = array.builder->add(op, type, one, count, nullptr, 0, 0);
  }
  return from_elements(V(all[0]), all, shape).with_mask(false);
}

// D on operands of one element type, each a scalar or of one shape.
template <class D, Handle V, Handle... Rest>
constexpr Value map(V first, Rest... rest) {
  constexpr int count = 1 + sizeof...(Rest);
  const V in[] = {first, rest...};
  const Step* steps = first.builder->steps;
  const Type type = D::result_type(steps[in[count - 1].id].type);
  if ((steps[first.id].rank | ... | steps[rest.id].rank) != 0) {
    for (const V& x : in)
      if (steps[x.id].rank > 0) return map_arrays(&Registered<D>::op, type, in, count, x);
  }
  return first.builder->add(&Registered<D>::op, type, in, count, nullptr, 0, 0);
}

// The constant that y is, if all its inputs are real constants.
template <class D, Handle V>
constexpr Value folded(V y) {
  const V a = y.input(0);
  const V b = y.input(D::arity - 1);
  if (!a.is_constant() || !b.is_constant() || is_complex(a.type()) || a.type() == Type::i32) return {};
  const auto apply = [](auto first, [[maybe_unused]] auto second) {
    if constexpr (D::arity == 1) return D::apply(first);
    else return D::apply(first, second);
  };
  if (!is_differentiable(a.type())) {
    // An overflow is left to throw at run time, if its branch is taken.
    if (y.type() != Type::boolean && math::abs(double(apply(a.number(), b.number()))) > 9e18) return {};
    return constant_bits(y.builder, y.type(), std::int64_t(apply(a.attribute(), b.attribute())));
  }
  return constant(y, double(apply(a.number(), b.number())));  // Rounding twice is exact for float arithmetic.
}

}  // namespace pullback::detail
