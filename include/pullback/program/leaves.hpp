// Steps that compute nothing: constants, arguments, the results of a step that has several, and aliases.
#pragma once

#include <limits>

#include "pullback/program/op.hpp"

namespace pullback::detail {

struct Constant : WithTraits<kind::constant | trait::no_derivative> {
  static constexpr const char* name = "constant";
};

constexpr Value constant_bits(Builder* builder, Type type, std::int64_t bits) {
  return builder->add(&Registered<Constant>::op, type, nullptr, 0, nullptr, 0, bits);
}
constexpr Value integer(Builder* builder, Index n) { return constant_bits(builder, Type::i64, n); }
constexpr Value constant(Builder* builder, Type type, double x) {
  if (!is_differentiable(type)) return constant_bits(builder, type, std::int64_t(x));
  if (real_of(type) == Type::f32) {
    constexpr double overflow = 0x1.ffffffp127;
    constexpr double infinity = std::numeric_limits<double>::infinity();
    x = x >= overflow ? infinity : x <= -overflow ? -infinity : x != x ? x : double(float(x));
  }
  return constant_bits(builder, type, std::bit_cast<std::int64_t>(x));
}
// A scalar constant of the same type as `like`.
constexpr Value constant(Value like, double x) { return constant(like.builder, like.type(), x); }

// Leaf `attribute` of the call's arguments.
struct Argument : GivenOp<trait::unique | trait::no_derivative> {
  static constexpr const char* name = "argument";
};
// An extent of a given array that is not fixed.
struct Extent : GivenOp<trait::unique | trait::no_derivative> {
  static constexpr const char* name = "extent";
};

// `extents` holds `dynamic` for those known only at run time.
template <class Kind>
constexpr Value given(Builder* builder, Type type, int rank, const int* extents, int position) {
  const int scope = builder->scope;
  builder->scope = 0;
  Values shape(rank);
  for (int axis = 0; axis < rank; ++axis)
    shape[axis] = extents[axis] == dynamic ? add_step<Extent>(builder, Type::i64, {}) : integer(builder, extents[axis]);
  const Value leaf = add_step<Kind>(builder, type, {}, shape, position);
  builder->scope = scope;
  return leaf;
}

// Several values under one handle. It never runs, except as the list of a program's results.
struct Bundle : GivenOp<trait::unique | trait::pinned | trait::no_derivative> {
  static constexpr const char* name = "bundle";
};
constexpr Value bundle(Builder* builder, const Values& values) { return add_step<Bundle>(builder, Type::none, values); }

// Result `attribute` of a step that has several.
struct Result : ResultOp<> {
  static constexpr const char* name = "result";
};
// Call this for k = 0, 1, ... right after adding `parent`, with every extent at hand: `parent.result(k)` counts on it.
constexpr Value add_result(Value parent, int k, Type type, const Values& shape = {}) {
  return add_step<Result>(type, {parent}, shape, k);
}

// What a derivative is taken in. Each is distinct, so nested derivatives never confuse their variables.
struct Variable : AliasOp<trait::unique | trait::pinned | trait::linear> {
  static constexpr const char* name = "variable";
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return g; }
};

struct StopGradient : AliasOp<trait::no_derivative> {
  static constexpr const char* name = "stop_gradient";
};

// Has the value of input 0 and the derivatives of input 1: one form for accuracy, and one that is easy to
// differentiate.
struct Surrogate : AliasOp<trait::has_push> {
  static constexpr const char* name = "surrogate";
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return Cotangents{{{}, g}}; }
  static constexpr auto push(const auto* tangents, auto /*y*/, const auto& /*in*/) { return tangents[1]; }
};

}  // namespace pullback::detail
