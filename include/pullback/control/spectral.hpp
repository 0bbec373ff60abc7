// `spectral`: the user's function of a number, as a function of a symmetric matrix.
#pragma once

#include "pullback/control/scan.hpp"
#include "pullback/ops/linalg/matrix_functions.hpp"

namespace pullback {
namespace detail {

// Opens with all the eigenvalues as one vector, and closes with the function's values at them.
template <class A>
struct SpectralOf {
  static constexpr const char* name = "spectral";
  template <Handle V>
  static constexpr Value open(V x) {
    const V a = symmetric_matrices<A>(x);
    const auto basis = Eigenbasis<V>::of(a);
    return bundle(a.builder, {variable(V(reshape_unchecked(basis.w, {size_of(basis.w)}))), a, basis.w, basis.v});
  }
  template <Handle V>
  static constexpr Value close(V opened, V values) {
    const V points = opened.input(0);
    const Eigenbasis<V> basis{opened.input(2), opened.input(3)};
    const V ones = fill(V(constant(points, 1)), points.shape());
    Values f{converted(values, points.type())};
    for (int k = 0; k < 3; ++k) f.push(Forward(points.builder, {points}, {ones}, {f[k]}).tangent_or_zeros(f[k]));
    for (Value& derivative : f) derivative = reshape_unchecked(V(derivative.with_mask(false)), basis.w.shape());
    return in_form<RealSquareForm<A>>(V(symmetric_function(V(opened.input(1)), basis, f)));
  }
};

struct ApplyingSpectral {
  template <class Default, class... A>
  using Result = Default;

  template <class Fn, class A>
  static constexpr auto trace(const Fn& fn, const A& a) {
    using To = RealSquareForm<FormOf<A>>;
    using Points = form::Dense<To::type, Kind::array, dynamic, 1>;
    const auto opened = open<SpectralOf<FormOf<A>>, Fn>(a);
    const auto values = pullback::map(fn, record_traced<Unbundling<0>, Points>(bound(opened)));
    static_assert(FormOf<decltype(values)>::rank == 1,
                  "pullback: spectral takes a function from a number to a number.");
    return close<SpectralOf<FormOf<A>>, To>(opened, values);
  }
};

}  // namespace detail

// v diag(fn(w)) v^T, for the eigenvalues w and eigenvectors v of (a + a^T) / 2. `fn` may capture traced values.
template <class Fn, detail::Operand A>
constexpr auto spectral(const Fn& fn, const A& a) {
  return detail::Transform<detail::ApplyingSpectral, Fn>(fn)(a);
}

}  // namespace pullback
