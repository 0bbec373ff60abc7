// The exponential of any square matrix, and functions of symmetric ones.
#pragma once

#include "pullback/kernels/linalg/divided_differences.hpp"
#include "pullback/kernels/linalg/expm.hpp"
#include "pullback/ops/linalg/symmetric.hpp"

namespace pullback {
namespace detail {

// The derivative of exp at input 0 along each of the other inputs, if any. The trace of its product with one more
// matrix is symmetric in all the directions, so each cotangent is another such derivative, at the transposes.
struct MatrixExponential : KernelOp<trait::costly | trait::pinned> {
  static constexpr const char* name = "expm";
  template <class T, int Rank>
  static void run(auto& context, View<T, Rank> y, std::same_as<View<T, Rank>> auto... given) {
    using namespace linalg;
    if (y.size() == 0) return;
    using Kernel = JetExponential<T, sizeof...(given) - 1, decltype(context.scratchpad())>;
    T* const scratch = context.template scratch<T>(Kernel::scratch_size(y.extent[Rank - 1]));
    const Kernel kernel(y.extent[Rank - 1], scratch, context.scratchpad());
    const auto on_stack = [&](const Stack<T>& results, const auto&... stack) {
      Refusal refusal;
      for (Index k = 0; k < results.extent[0] && !refusal; ++k) {
        const Matrix<T> matrices[] = {item(stack, k)...};
        refusal = kernel.run(item(results, k), matrices), refusal.item = k;
      }
      return refusal;
    };
    for_each_stack(context.label, on_stack, y, given...);
  }
  static constexpr Value of(Handle auto a, const Values& inputs) {
    return add_step<MatrixExponential>(a.builder, a.type(), inputs, a.shape());
  }
  template <Handle V>
  static constexpr Values pull(V g, V y, const Site& in) {
    Values pulled(in.count);
    for (int k = 0; k < in.count; ++k) {
      if (!in.active[k]) continue;
      Values inputs;
      for (int other = 0; other < in.count; ++other)
        if (other != k || k == 0) inputs.push(transposed(V(in[other])));
      inputs.push(g);
      pulled[k] = of(y, inputs);
    }
    return pulled;
  }
};

// The inputs after the root are its matrix and its own basis.
struct MatrixRoot : Precomputed {
  static constexpr const char* name = "sqrtm";
  template <Handle V>
  static constexpr Cotangents pull(V g, V y, const Site& in) {
    return {{{}, Lyapunov<false>::of(g, y, {in[2], in[3]})}};
  }
};

// Which pairs of eigenvalues are near each other, from them and from f, f' and f'' there.
struct NearPairs : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "near_pairs";
  static void run(auto& /*context*/, auto y, auto... samples) {
    const auto on_stack = []<class T>(const linalg::Stack<T>& near, const auto&... stack) {
      for (Index k = 0; k < near.extent[0]; ++k) {
        const linalg::Samples<T> f{linalg::item(stack, k)...};
        for (Index i = 0; i < near.extent[1]; ++i)
          for (Index j = 0; j <= i; ++j) near(k, i, j) = near(k, j, i) = T(f.are_near(i, j));
      }
    };
    linalg::for_all_stacks(on_stack, y, linalg::as_columns(samples)...);
  }
};

// The second derivative of f at diag(w) along the symmetric inputs 0 and 1. The others are w, and f with three of its
// derivatives. Its product with a third matrix is symmetric in all three, so it is its own rule. The attribute's bits
// mark the inputs that are 0 and serve only for their derivatives; with one of those it never runs.
struct SecondDifferences : KernelOp<trait::costly> {
  static constexpr const char* name = "second_differences";
  template <class T, int Rank>
  static void run(auto& context, View<T, Rank> result, auto first, auto second, auto w, auto value, auto slope,
                  auto curvature, auto third) {
    using namespace linalg;
    if (result.size() == 0) return;
    const Index n = result.extent[Rank - 1];
    const Matrix<T> pairs = dense_view(context.template scratch<T>(n * n), Order::row_major, n, n);
    const auto on_stack = [&](const auto& z, const auto& x, const auto& y, const auto& last, const auto&... f) {
      for (Index k = 0; k < z.extent[0]; ++k)
        contract_second_differences(item(z, k), item(x, k), item(y, k), {item(f, k)...}, item(last, k), pairs);
    };
    for_all_stacks(on_stack, result, first, second, as_columns(third), as_columns(w), as_columns(value),
                   as_columns(slope), as_columns(curvature));
  }
  template <Handle V>
  static constexpr Value of(V x, V y, const Values& samples, std::int64_t vanishing) {
    Values inputs{x, y};
    inputs.append(samples);
    const V z = add_step<SecondDifferences>(x.builder, x.type(), inputs, x.shape(), vanishing);
    return vanishing == 0 ? z : surrogate(V(zeros_like(z)), z);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V /*z*/, const Site& in) {
    const V h = fold_matrix(g, linalg::hermitian_part);
    return {{of(h, V(in[1]), in.from(2), in.attribute & 2), of(h, V(in[0]), in.from(2), (in.attribute & 1) * 2)}};
  }
};

// Zero, with two derivatives that are zero too. It stands for the terms that a series leaves out.
template <int order>
struct ThirdOrderRest : Map<1, order == 3 ? trait::no_derivative : 0> {
  static constexpr const char* name = "third_order_rest";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V /*x*/) {
    if constexpr (order == 3) fail<NumericError>("spectral", "it and pb::logm have only two derivatives");
    return V{};
  }
  static constexpr auto pull(auto g, auto /*y*/, auto x) {
    return map<ThirdOrderRest<order + 1>>(x).with_mask(true) * g;
  }
};

// f(a), where `f` holds f and three of its derivatives at the eigenvalues. Its derivatives are those of Daleckii and
// Krein's series in e, the change of a in its eigenbasis, whose coefficients are divided differences. Whatever f itself
// depends on has its derivatives through those.
template <Handle V>
constexpr Value symmetric_function(V a, const Eigenbasis<V>& basis, const Values& f) {
  const Values shape = a.shape();
  const auto rise = [&](V x) { return V(in_each_row(x, shape)) - V(in_each_column(x, shape)); };
  const V gaps = rise(basis.w);
  const V by_slopes = (V(in_each_row(V(f[1]), shape)) + V(in_each_column(V(f[1]), shape))) * 0.5 -
                      V(map<GuardedMul>(V(gaps / 12), rise(f[2])));
  const V near = add_step<NearPairs>(a.builder, a.type(), {basis.w, f[0], f[1], f[2]}, shape);
  const V first = where(V(equal(near, 0)), rise(f[0]) / gaps, by_slopes);

  const V e = surrogate(V(zeros_like(a)), basis.into(a));
  const V second = SecondDifferences::of(e, e, {basis.w, f[0], f[1], f[2], f[3]}, 3);
  const V own = diagonal_matrices(V(f[0]), shape);
  const V series = own + first * e + second * 0.5 + V(map<ThirdOrderRest<0>>(own + e));
  return surrogate(basis.with_values(f[0]), fold_matrix(basis.out_of(series), linalg::hermitian_part));
}

template <class A, Handle V>
constexpr Value symmetric_matrices(V x) {
  return fold_matrix(V(square_matrices<A>(x, RealSquareForm<A>::type)), linalg::hermitian_part);
}

template <class A>
struct ExpmOf {
  static constexpr const char* name = "expm";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = square_matrices<A>(x, RealSquareForm<A>::type);
    return in_form<RealSquareForm<A>>(V(MatrixExponential::of(a, {a})));
  }
};

template <class A>
struct SqrtmOf {
  static constexpr const char* name = "sqrtm";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = symmetric_matrices<A>(x);
    const auto basis = Eigenbasis<V>::of(a, Definiteness::semidefinite);
    const V roots = sqrt(basis.w);
    const Values inputs{basis.with_values(roots), a, roots, basis.v};
    return in_form<RealSquareForm<A>>(V(add_step<MatrixRoot>(a.builder, a.type(), inputs, a.shape())));
  }
};

template <class A>
struct LogmOf {
  static constexpr const char* name = "logm";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = symmetric_matrices<A>(x);
    const auto basis = Eigenbasis<V>::of(a, Definiteness::definite);
    const V slope = 1 / basis.w;
    const Values f{log(basis.w), slope, -(slope * slope), slope * slope * slope * 2};
    return in_form<RealSquareForm<A>>(V(symmetric_function(a, basis, f)));
  }
};

}  // namespace detail

// The exponential of a real square matrix.
template <detail::Operand A>
constexpr auto expm(const A& a) {
  using F = detail::FormOf<A>;
  return detail::record<detail::ExpmOf<F>, detail::RealSquareForm<F>>(a);
}

// The symmetric square root of (a + a^T) / 2, which must be positive semidefinite.
template <detail::Operand A>
constexpr auto sqrtm(const A& a) {
  using F = detail::FormOf<A>;
  return detail::record<detail::SqrtmOf<F>, detail::RealSquareForm<F>>(a);
}

// The symmetric logarithm of (a + a^T) / 2, which must be positive definite.
template <detail::Operand A>
constexpr auto logm(const A& a) {
  using F = detail::FormOf<A>;
  return detail::record<detail::LogmOf<F>, detail::RealSquareForm<F>>(a);
}

}  // namespace pullback
