// A tuple or a struct as the one vector that a solver wants, and back. Both work on plain values and on expressions.
//
// Leaves come in order, matrices by column and tensors by row, as in a Jacobian. Integers are left out.
#pragma once

#include "pullback/call/evaluate.hpp"
#include "pullback/transforms/flat.hpp"

namespace pullback {
namespace detail {

template <Type type, int size, std::uint64_t tensors>
struct Flattening {
  static constexpr const char* name = "flatten";
  template <Handle V>
  static constexpr Value lower(V leaves) {
    const V flat = Flat<V>{leaves.inputs(), tensors}.joined(leaves.inputs(), type);
    return size == dynamic ? flat : conform(flat, {integer(flat.builder, size)}, 0);
  }
};

template <std::uint64_t tensors>
struct Unflattening {
  static constexpr const char* name = "unflatten";
  template <Handle V>
  static constexpr Value lower(V flat, V like) {
    const Flat<V> layout{like.inputs(), tensors};
    Values leaves = layout.split(conform(flat, {layout.size()}, 0));
    for (int k = 0; k < leaves.size(); ++k)
      if (!leaves[k]) leaves[k] = like.input(k);
    return bundle(flat.builder, leaves);
  }
};

template <class T>
constexpr std::uint64_t flat_layout() {
  static_assert(
      is_differentiable(FlatForm<T>::type) && !is_complex(FlatForm<T>::type),
      "pullback: only real numbers flatten to a vector; pass doubles, and a complex number as its two parts.");
  return FlatForm<T>::tensors;
}

template <Type type, int size, class T>
constexpr auto flatten_as(const T& x) {
  return record_traced<Flattening<type, size, flat_layout<T>()>, form::Dense<type, Kind::matrix, size, 1>>(
      bundle_of(trace_of(x), x));
}

struct Flatten {
  template <class T>
  constexpr auto operator()(const T& x) const {
    return flatten_as<FlatForm<T>::type, FlatForm<T>::size>(x);
  }
};

struct Unflatten {
  template <class Vector, class T>
  constexpr auto operator()(const Vector& flat, const T& like) const {
    auto* trace = trace_of(flat, like);
    return unbundle<T>(
        record_traced<Unflattening<flat_layout<T>()>, form::Bundle>(lift(trace, flat), bundle_of(trace, like)));
  }
};

}  // namespace detail

// All the floating-point numbers in x as one vector: a `VectorXd`, or a `VectorXf` if all are floats.
template <detail::Operands T>
constexpr auto flatten(const T& x) {
  if constexpr (detail::AnyTraced<T>) return detail::Flatten{}(x);
  else return detail::evaluate<Eigen::VectorX<detail::Native<detail::FlatForm<T>::type>>>(detail::Flatten{}, x);
}

// A value with the structure, the sizes and the integers of `like`, and with the numbers of `flat`.
template <detail::Operand Vector, detail::Operands T>
constexpr auto unflatten(const Vector& flat, const T& like) {
  static_assert(detail::VectorForm<detail::FormOf<Vector>>,
                "pullback: unflatten takes a vector and then a value to imitate; write pb::unflatten(vector, like).");
  if constexpr (detail::AnyTraced<Vector, T>) return detail::Unflatten{}(flat, like);
  else return detail::evaluate<detail::OwnedOf<T>>(detail::Unflatten{}, flat, like);
}

}  // namespace pullback
