// Linear systems and inverses.
#pragma once

#include "pullback/ops/linalg/matmul.hpp"

namespace pullback {
namespace detail {

// A square matrix, what it is solved with, and how. `means` is the factors, or for a triangle the flag "lower".
template <class Method, Handle V>
struct System {
  V a;
  V means;
  V transposed;
  std::int64_t flags = 0;

  // x with a x = b, or a^T x = b, for b of the right height.
  constexpr Value solve(V b) const;
};

// x = A^-1 b. Then b's cotangent is the opposite solve, y = A^-T g, and A's is -y x^T (Giles, "Collected matrix
// derivative results", 2008). A method gives `name`, `run`, and `read`, which takes a cotangent to the entries it
// reads.
//
// It may throw, so it stays in its branch or loop.
template <class Method>
struct Solve : KernelOp<trait::costly | trait::pinned | trait::chooses_order | Method::more_traits> {
  static constexpr const char* name = Method::name;
  static constexpr bool any_order = true;
  static constexpr Order order(auto a, auto b, auto... /*more*/) {
    return a.rank == 2 && b.rank == 2 ? b.order() : Order::row_major;
  }
  template <class Context>
  static constexpr void run(Context& context, auto x, auto a, auto b, auto means, bool transposed) {
    Method::template run<fixed_order<Context>>(context, x, a, b, means, transposed);
    if constexpr (has_flag<Context>(matrix_flag::guarded)) linalg::keep_zero_columns(x, b);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V x, const Site& in) {
    const V a = in[0];
    const V b = in[1];
    const V flipped = in[3];
    const V y = System<Method, V>{a, in[2], opposite(flipped), in.attribute & matrix_flag::unit}.solve(g);
    x = x.with_mask((in.attribute & matrix_flag::guarded) != 0);
    const V whole = flipped.equals(1)
                        ? batch_product(x, transposed(y), batch_of(a), true)
                        : transposed_if(V(batch_product(y, transposed(x), batch_of(a), true)), flipped, a.shape());
    return {{Method::read(whole, in), sum_to(y, b.shape(), all_axes(y.rank() - b.rank()))}};
  }
};

template <class Method, Handle V>
constexpr Value System<Method, V>::solve(V b) const {
  const Values shape = with_matrix(joint_batch(a, b), rows_of(a), columns_of(b));
  const std::int64_t attribute = order_bits(a) | flags | (b.masked ? matrix_flag::guarded : 0);
  return add_step<Solve<Method>>(a.builder, a.type(), {a, b, means, transposed}, shape, attribute).with_mask(b.masked);
}

struct ByLu {
  static constexpr const char* name = "solve";
  static constexpr Traits more_traits = 0;
  template <int N>
  static constexpr void run(auto& context, auto x, auto a, auto b, auto factors, bool transposed) {
    linalg::solve_all<N>(context, x, a, factors, b, {.transpose = transposed});
  }
  static constexpr Value read(Value whole, const Site& /*in*/) { return whole; }
  template <Handle V>
  static constexpr System<ByLu, V> system(V a, V transposed) {
    if (is_transpose(a)) return system(V(a.input(0)), V(opposite(transposed)));
    return {a, lu_factors(a), transposed};
  }
};

struct ByTriangle {
  static constexpr const char* name = "triangular_solve";
  static constexpr Traits more_traits = trait::masks;
  template <int N, class Context>
  static constexpr void run(Context& context, auto x, auto a, auto b, bool lower, bool transposed) {
    constexpr auto diagonal = has_flag<Context>(matrix_flag::unit) ? linalg::Diagonal::unit : linalg::Diagonal::stored;
    linalg::solve_all_triangles<N>(context, x, transposed ? linalg::transposed(a) : a, b, lower != transposed,
                                   diagonal);
  }
  template <Handle V>
  static constexpr Value read(V whole, const Site& in) {
    const bool diagonal = (in.attribute & matrix_flag::unit) == 0;
    return chosen(V(in[2]), fold_matrix(whole, linalg::triangle(true, diagonal)),
                  fold_matrix(whole, linalg::triangle(false, diagonal)));
  }
};

// Solves with the system that `prepare(a)` gives. A^H x = b is A^T conj(x) = conj(b).
template <class A, class B, class To, Handle V>
constexpr Value solution(V left, V right, V adjoint, const auto& prepare) {
  const V a = square_matrices<A>(left, To::type);
  return on_columns<B, To>(right, [&](V b) {
    b = conform(b, with_matrix(batch_of(b), rows_of(a), columns_of(b)));
    return conjugated_if(V(prepare(a).solve(conjugated_if(b, adjoint))), adjoint);
  });
}

template <class Method>
struct Solving {
  template <class A, class B, class To>
  struct Recipe {
    static constexpr const char* name = Method::name;
    template <Handle V>
    static constexpr Value lower(V a, V b, Handle auto... given) {
      const V adjoint = Values{given..., flag(a, false)}[0];
      return solution<A, B, To>(a, b, adjoint, [&](V square) { return Method::system(square, adjoint); });
    }
  };
};

// The operands after b are `lower` and `adjoint`; `mode` is Eigen's, and sets what they leave open.
template <int mode>
struct SolvingTriangle {
  template <class A, class B, class To>
  struct Recipe {
    static constexpr const char* name = ByTriangle::name;
    template <Handle V>
    static constexpr Value lower(V a, V b, Handle auto... given) {
      const Values flags{given..., flag(a, false), flag(a, false)};
      const V is_lower = sizeof...(given) > 0 ? flags[0] : flag(a, (mode & Eigen::Lower) != 0);
      return solution<A, B, To>(a, b, V(flags[1]), [&](V square) {
        return System<ByTriangle, V>{square, is_lower, flags[1], (mode & Eigen::UnitDiag) != 0 ? matrix_flag::unit : 0};
      });
    }
  };
};

template <class How, Operand A, Operand B>
constexpr auto record_solve(const A& a, const B& b, const auto&... flags) {
  using L = FormOf<A>;
  using R = FormOf<B>;
  constexpr int n = known_size(L::rows, L::cols);
  demand<!EigenForm<L> || !EigenForm<R> || sizes_fit(n, R::rows), Mistake::right_side_rows, L, R>();
  using To = AppliedForm<L, R, factored_type<L, R>(), known_size(n, R::rows), R::cols>;
  return record<typename How::template Recipe<L, R, To>, To>(a, b, flags...);
}

// Y = A^-1, whose rule is -Y^T g Y^T. The slope of a log-determinant is instead Y = A^-T, with the rule -Y g^T Y; that
// is NaN for a singular matrix, which is no error there.
template <bool slope>
struct Inverse : KernelOp<trait::costly | (slope ? 0 : trait::pinned)> {
  static constexpr const char* name = slope ? "inverse_transpose" : "inverse";
  template <class Context>
  PULLBACK_INLINE static constexpr void run(Context& context, auto y, auto a, auto factors) {
    const auto invert = [&](auto det, const auto& write)
                            PULLBACK_INLINE_LAMBDA { write(slope ? y : y.flipped(), 1 / det); };
    if (linalg::in_closed_form<fixed_order<Context>>(a, invert)) return;
    linalg::invert_all<fixed_order<Context>>(context, y, a, factors, {.transpose = slope, .lenient = slope});
  }
  template <Handle V>
  static constexpr Value of(V a, Value factors) {
    return add_step<Inverse>(a.builder, a.type(), {a, factors}, a.shape(), order_bits(a));
  }
  template <Handle V>
  static constexpr Value pull(V g, V y, const Site& /*in*/) {
    const V outside = slope ? y : transposed(y);
    const V left = batch_product(outside, slope ? transposed(g) : g, batch_of(y));
    return batch_product(left, outside, batch_of(y), true);
  }
};

template <class A, class To>
struct Inverting {
  static constexpr const char* name = "inverse";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = square_matrices<A>(x, To::type);
    return in_form<To>(V(Inverse<false>::of(a, lu_factors(a))));
  }
};

}  // namespace detail

// x with a x = b, or with a^H x = b if the flag `adjoint` is set. b is a vector if it has rank 1, and else matrices.
template <detail::Operand A, detail::Operand B, class... Flag>
  requires(sizeof...(Flag) <= 1 && detail::MatrixFlags<Flag...>)
constexpr auto solve(const A& a, const B& b, const Flag&... adjoint) {
  return detail::record_solve<detail::Solving<detail::ByLu>>(a, b, adjoint...);
}

// The same with one triangle of a. The flags are `lower`, which is set by default, and `adjoint`.
template <detail::Operand A, detail::Operand B, class... Flag>
  requires(sizeof...(Flag) <= 2 && detail::MatrixFlags<Flag...>)
constexpr auto triangular_solve(const A& a, const B& b, const Flag&... flags) {
  return detail::record_solve<detail::SolvingTriangle<Eigen::Lower>>(a, b, flags...);
}

// Of matrices and tensors. As in Eigen, an array's inverse is element-wise.
template <detail::Operand A>
  requires(detail::FormOf<A>::kind == detail::Kind::matrix || detail::FormOf<A>::kind == detail::Kind::tensor)
constexpr auto inverse(const A& a) {
  using namespace detail;
  using To = SquareForm<FormOf<A>, factored_type<FormOf<A>>()>;
  return record<Inverting<FormOf<A>, To>, To>(a);
}

}  // namespace pullback
