// The order in which Jacobians and solvers number the scalars of a structure.
#pragma once

#include "pullback/call/outputs.hpp"
#include "pullback/primitives/window.hpp"
#include "pullback/scopes/pieces.hpp"

namespace pullback::detail {

// The floating-point leaves of some values as one vector: matrices by column, and tensors, a bit set, by row.
template <Handle V>
struct Flat {
  Values leaves;
  std::uint64_t tensors;

  constexpr bool by_column(int k) const { return leaves[k].rank() == 2 && (k >= 64 || (tensors >> k & 1) == 0); }
  constexpr Value size(int k) const {
    return is_differentiable(leaves[k].type()) ? size_of(V(leaves[k])) : integer(leaves[k].builder, 0);
  }
  // Where leaf k starts.
  constexpr Value start(int k) const {
    V sum = integer(leaves[0].builder, 0);
    for (int n = 0; n < k; ++n) sum = sum + V(size(n));
    return sum;
  }
  constexpr Value size() const { return start(leaves.size()); }

  constexpr bool is_unrolled() const {
    for (const Value& x : leaves)
      if (x.rank() > 0 && !is_small(x)) return false;
    return true;
  }
  // A variable whose size a later check has fixed is small too, but its elements are no variables of their own.
  constexpr bool is_listed() const {
    for (const Value& x : leaves)
      if (x.rank() > 0 && is_differentiable(x.type()) && !x.is<Elements>()) return false;
    return true;
  }
  constexpr Values scalars() const {
    Values all;
    for (int k = 0; k < leaves.size(); ++k)
      if (is_differentiable(leaves[k].type()))
        all.append(pieces_of(V(by_column(k) ? transposed(V(leaves[k])) : leaves[k])));
    return all;
  }

  // One vector from values shaped like the leaves, and back.
  constexpr Value joined(const Values& parts, Type type) const {
    Values vectors;
    for (int k = 0; k < leaves.size(); ++k) {
      if (!is_differentiable(leaves[k].type())) continue;
      const V part = converted(V(parts[k]), type);
      vectors.push(reshape_unchecked(V(by_column(k) ? transposed(part) : part), {size(k)}));
    }
    return vectors.size() == 1 ? vectors[0] : concat(V(vectors[0]), vectors, 0);
  }
  constexpr Values split(V vector) const {
    Values parts(leaves.size());
    for (int k = 0; k < leaves.size(); ++k) {
      if (!is_differentiable(leaves[k].type())) continue;
      const V run =
          converted(V(leaves.size() == 1 ? vector : take<Slice>(vector, {start(k)}, {size(k)})), leaves[k].type());
      const Values shape = leaves[k].shape();
      parts[k] =
          by_column(k) ? transposed(V(reshape_unchecked(run, {shape[1], shape[0]}))) : reshape_unchecked(run, shape);
    }
    return parts;
  }
};

// What the front end knows of a `Flat`.
template <class T, class Leaves = UpTo<leaf_count<T>()>>
struct FlatForm;
template <class T, int... k>
struct FlatForm<T, std::integer_sequence<int, k...>> {
  template <class F>
  static constexpr int size_of = !is_differentiable(F::type)              ? 0
                                 : F::kind == Kind::tensor && F::rank > 0 ? dynamic
                                                                          : size_product(F::rows, F::cols);
  static constexpr int size =
      ((size_of<FormOf<LeafOf<T, k>>> == dynamic) || ...) ? dynamic : (0 + ... + size_of<FormOf<LeafOf<T, k>>>);
  static constexpr Type type = common_type<form::Scalar<FormOf<LeafOf<T, k>>::type>...>();
  static constexpr bool scalar = size == 1 && ((FormOf<LeafOf<T, k>>::rank == 0) && ...);
  static constexpr std::uint64_t tensors =
      (0U | ... | (k < 64 && FormOf<LeafOf<T, k>>::kind == Kind::tensor ? std::uint64_t(1) << (k & 63) : 0U));
};

}  // namespace pullback::detail
