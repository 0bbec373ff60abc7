// The polar decomposition. Its rule needs no single singular vector, and so holds at repeated singular values.
#pragma once

#include "pullback/ops/indexed/items.hpp"
#include "pullback/ops/linalg/svd.hpp"

namespace pullback {

// Asks `pb::polar` for a rotation of determinant 1, whatever the matrix's own sign.
struct Proper {};
inline constexpr Proper proper;

namespace detail {

// The rule below for order 2 or 3, where (tr(s) - s) times the axis of x is that of r^T g - g^T r. An entry is a
// scalar, or a column if the matrices are a batch, so that this arithmetic fuses with a map's.
template <Handle V>
class ClosedPolarRule {
 public:
  static constexpr bool applies_to(V r) {
    return r.rank() <= 3 && rows_of(r) == columns_of(r) && (rows_of(r).equals(2) || rows_of(r).equals(3));
  }
  constexpr explicit ClosedPolarRule(V r) : r_(r), n_(int(rows_of(r).attribute())) {}

  constexpr Value pull(V g, V a) const {
    Values out;
    if (n_ == 2) {
      const V turn = (projected(g, 0, 1) - projected(g, 1, 0)) / (projected(a, 0, 0) + projected(a, 1, 1));
      for (int i = 0; i < 2; ++i) out.push(-(at(r_, i, 1) * turn)), out.push(at(r_, i, 0) * turn);
    } else {
      const Values x = axis_of_turn(g, a);
      for (int i = 0; i < 3; ++i)
        for (int j = 0; j < 3; ++j) out.push(at(r_, i, j + 2) * x[(j + 1) % 3] - at(r_, i, j + 1) * x[(j + 2) % 3]);
    }
    return r_.rank() == 2 ? from_elements(r_, out, r_.shape()) : from_columns(r_, out, r_.shape());
  }

 private:
  constexpr V at(V x, int i, int j) const {
    const int k = i % n_ * n_ + j % n_;
    return (x.rank() == 2 ? element(x, k) : column_of(x, k)).with_mask(x.masked);
  }
  // An entry of r^T x.
  constexpr V projected(V x, int i, int j) const {
    V sum;
    for (int k = 0; k < n_; ++k) sum = sum_of_present(sum, V(at(r_, k, i) * at(x, k, j)));
    return sum;
  }

  constexpr Values axis_of_turn(V g, V a) const {
    V stretch[5];
    for (int i = 0; i < 5; ++i) stretch[i] = i < 3 ? projected(a, i, i) : stretch[i - 3];
    // Any scale cancels, and this one keeps the determinant in range.
    const V scale = 1 / V(stop_gradient(stretch[0] + stretch[1] + stretch[2]));
    V diagonal[6];
    V beside[6];
    V axis[6];
    for (int i = 0; i < 3; ++i) {
      diagonal[i] = diagonal[i + 3] = (stretch[i + 1] + stretch[i + 2]) * scale;
      beside[i] = beside[i + 3] = (projected(a, i + 1, i + 2) + projected(a, i + 2, i + 1)) * 0.5 * scale;
      axis[i] = axis[i + 3] = projected(g, i + 1, i + 2) - projected(g, i + 2, i + 1);
    }
    V own[3];
    V mixed[6];
    for (int i = 0; i < 3; ++i) {
      own[i] = diagonal[i + 1] * diagonal[i + 2] - beside[i] * beside[i];
      mixed[i] = mixed[i + 3] = beside[i + 1] * beside[i + 2] + diagonal[i] * beside[i];
    }
    const V factor = scale / (diagonal[0] * own[0] - beside[2] * mixed[2] - beside[1] * mixed[1]);
    Values x;
    for (int i = 0; i < 3; ++i)
      x.push((axis[i] * own[i] + axis[i + 1] * mixed[i + 2] + axis[i + 2] * mixed[i + 1]) * factor);
    return x;
  }

  V r_;
  int n_;
};

// r in a = r s. It turns by the skew x with s x + x s = r^T da - da^T r. The attribute asks for a proper rotation.
struct PolarRotation : KernelOp<trait::costly | trait::pinned> {
  static constexpr const char* name = "polar";
  static void run(auto& context, auto r, auto a, Index /*checked*/) {
    const bool is_proper = context.attribute != 0;
    on_singular_factors(context, a, [=](const auto&... x) { return linalg::polar_factor(x..., is_proper); }, r);
  }
  template <Handle V>
  static constexpr V stretch(V r, V a) {
    return fold_matrix(V(chain(V(transposed(r)), a)), linalg::hermitian_part);
  }
  template <Handle V>
  static constexpr Value pull(V g, V r, const Site& in) {
    if (ClosedPolarRule<V>::applies_to(r)) return ClosedPolarRule<V>(r).pull(g, in[0]);
    const V s = stretch(r, V(in[0]));
    const auto over_stretch = [&](V x) {
      auto basis = Eigenbasis<V>::of(s);
      basis.w = where(V(greater(V(rows_of(r)), columns_of(r))), basis.w, 1);  // A square matrix may be singular.
      const V twos = diagonal_matrices(V(fill(V(constant(s, 2)), basis.w.shape())), s.shape());
      return chain(x, V(Lyapunov<false>::of(twos, s, basis)));
    };
    const V turn = Lyapunov<true>::of(V(chain(V(transposed(r)), g)), s, Eigenbasis<V>::of(s));
    return sum_of_present(V(chain(r, turn)), V(beyond_columns(r, g, over_stretch)));
  }
};

template <class A, bool is_proper>
struct PolarOf {
  static constexpr const char* name = "polar";
  using Rotation = FactorForm<A, A::rows, A::cols>;
  using Stretch = FactorForm<A, A::cols, A::cols>;
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = matrices<A>(x, Rotation::type);
    const V r = add_step<PolarRotation>(a.builder, a.type(), {a, NotWide::of(a)}, a.shape(), is_proper);
    return bundle(a.builder, {in_form<Rotation>(r), in_form<Stretch>(PolarRotation::stretch(r, a))});
  }
};

}  // namespace detail

// The tuple (rotation, stretch) whose product is a. The stretch is symmetric and positive semidefinite, so the rotation
// reflects where det(a) < 0. With `pb::proper` it never does, and the stretch's least eigenvalue takes the sign.
template <detail::Operand A, std::same_as<Proper>... Flag>
  requires(sizeof...(Flag) <= 1)
constexpr auto polar(const A& a, Flag... /*proper*/) {
  using Recipe = detail::PolarOf<detail::FormOf<A>, sizeof...(Flag) == 1>;
  return detail::RecordingSeveral<Recipe, typename Recipe::Rotation, typename Recipe::Stretch>{}(a);
}

}  // namespace pullback
