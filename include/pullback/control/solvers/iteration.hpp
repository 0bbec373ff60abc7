// What the solvers are written with, beside arithmetic on values: loops, sizes of vectors, and Jacobians.
#pragma once

#include "pullback/control/fold.hpp"
#include "pullback/ops/reduction.hpp"
#include "pullback/transforms/jacobian.hpp"

namespace pullback::detail {

// The last state of `state = body(state, i)`. A loop that is `tested` ends once the last part of its state is false.
// The first `sums` parts are only added to, so the backward pass does not keep them and a budget does not count them.
template <bool tested, Handle V>
constexpr Values iterate(V count, const Values& first, const auto& body, const Values& budget = {}, int sums = 0) {
  Builder* builder = count.builder;
  Values limits{count};
  limits.append(budget);
  const V kept = Looping::open(V(bundle(builder, limits)), V(bundle(builder, first.from(sums))));
  const V counter = kept.input(0);
  Values opened{counter};
  for (int k = 0; k < sums; ++k) opened.push(carry(V(counter.input(0)), first[k]));
  opened.append(kept.inputs().from(1));
  const Values next = body(opened.from(1), counter);
  return Iterating<tested>::close(V(bundle(builder, opened)), V(bundle(builder, next))).inputs();
}

// The largest element of a vector, as a double. A NaN wins.
template <Handle V>
constexpr V largest_of(V x) {
  if (!is_small(x)) return converted(V(Extreme<true>::of(x, 1)), Type::f64);
  V largest = element(x, 0);
  for (int k = 1; k < unrolled_size(x.shape()); ++k) largest = map<Max>(largest, V(element(x, k)));
  return converted(largest, Type::f64);
}

template <Handle V>
constexpr Values without_derivatives(V first, Values rest) {
  Values all{first};
  all.append(rest);
  for (Value& x : all) x = stop_gradient(V(x));
  return all;
}

// The Jacobian of the vector y in x, a `variable` of its size. It goes by columns, as a symmetric one does, which
// spares the program a choice of direction.
template <Handle V>
constexpr V square_jacobian(V y, V x) {
  const auto in = [&]<class T>(T /*number*/) {
    using Vector = std::tuple<Eigen::VectorX<T>>;
    return Blocks<Vector, Vector, true>::close(V(bundle(x.builder, {x})), V(bundle(x.builder, {y}))).input(0);
  };
  return x.type() == Type::f32 ? in(0.0F) : in(0.0);
}

// The leaves of a solver's unknown, which it works on as one vector.
template <Handle V>
struct Unknowns : Flat<V> {
  Type type;

  constexpr V vector() const { return in_pieces(V(this->joined(this->leaves, type))); }

  // Leaves like these from a vector.
  constexpr Values parts(V x) const {
    Values all = this->split(x);
    for (int k = 0; k < all.size(); ++k)
      if (!all[k]) all[k] = this->leaves[k];
    return all;
  }
  // A function's results as a vector of the same size. `layout` says which are tensors.
  constexpr V like(const Values& results, std::uint64_t layout) const {
    return conform(V(Flat<V>{results, layout}.joined(results, type)), {this->size()}, 0);
  }
  // A function that gives a small vector whatever it takes shows the size, and so lets the solver unroll.
  constexpr void learn_size(const Values& results) {
    Value& x = this->leaves[0];
    if (this->leaves.size() == 1 && results.size() == 1 && x.rank() == 1 && results[0].rank() == 1 &&
        is_small(results[0]))
      x = conform(V(x), results[0].shape(), 0);
  }
};

template <class X>
inline constexpr bool is_real_floating = FlatForm<X>::type == Type::f32 || FlatForm<X>::type == Type::f64;

template <class X>
constexpr bool can_be_unknown() {
  static_assert(is_real_floating<X>, "pullback: a solver starts from real floating-point numbers; write 1.0, not 1.");
  return is_real_floating<X>;
}

template <class X, class Y>
constexpr bool is_square_system() {
  constexpr bool square = is_real_floating<Y> && sizes_fit(FlatForm<X>::size, FlatForm<Y>::size);
  static_assert(square, "pullback: the function must give one real number for each unknown.");
  return square;
}

}  // namespace pullback::detail
