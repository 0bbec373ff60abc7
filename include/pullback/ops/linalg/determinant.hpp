// The determinant, and its sign and logarithm.
#pragma once

#include <tuple>

#include "pullback/call/record.hpp"
#include "pullback/ops/linalg/solve.hpp"

namespace pullback {
namespace detail {

// w C(A) for the cofactor matrix C, or with more inputs G1, G2, ..., its derivative along each of them. Paired with a
// cotangent, that is a derivative of the determinant, which is symmetric in its directions. So the rule is this op
// again: with the cotangent as one more direction for A, and in the place of G for each G.
struct Cofactors : KernelOp<trait::costly | trait::chooses_order> {
  static constexpr const char* name = "cofactors";
  static constexpr bool any_order = true;
  static constexpr Order order(auto /*w*/, auto a, auto... /*more*/) {
    return a.rank == 2 ? a.order() : Order::row_major;
  }
  template <class Context>
  PULLBACK_INLINE static constexpr void run(Context& context, auto y, auto w, auto a, auto factors,
                                            auto... directions) {
    const auto scale = [&](auto /*det*/, const auto& write) PULLBACK_INLINE_LAMBDA { write(y, w); };
    if (sizeof...(directions) == 0 && linalg::in_closed_form<fixed_order<Context>>(a, scale)) return;
    linalg::cofactor_all<fixed_order<Context>>(context, y, as_view(w), a, factors, directions...);
  }
  template <Handle V>
  static constexpr Value of(V w, Values inputs) {
    const V a = inputs[1];
    inputs[0] = w;
    bool masked = false;
    for (const Value& x : inputs) masked = masked || x.masked;
    return add_step<Cofactors>(a.builder, a.type(), inputs, a.shape(), order_bits(a)).with_mask(masked);
  }
  template <Handle V>
  static constexpr Values pull(V g, V /*y*/, const Site& in) {
    const V w = in[0];
    Values out(in.count);
    const V unweighted = of(V(fill(V(constant(w, 1)), w.shape())), in.from(0));
    out[0] = sum(g * unweighted, std::int64_t(3) << w.rank());
    Values longer = in.from(0);
    longer.push(g);
    out[1] = of(w, longer);
    for (int k = 3; k < in.count; ++k) {
      Values replaced = in.from(0);
      replaced[k] = g;
      out[k] = of(w, replaced);
    }
    return out;
  }
};

struct Determinant : KernelOp<trait::costly> {
  static constexpr const char* name = "det";
  template <class Context>
  PULLBACK_INLINE static constexpr void run(Context& context, auto&& y, auto a, auto factors) {
    const auto keep = [&](auto det, const auto& /*write*/) PULLBACK_INLINE_LAMBDA { y = det; };
    if (linalg::in_closed_form<fixed_order<Context>>(a, keep)) return;
    linalg::determinant_all<fixed_order<Context>>(context, as_view(y), a, factors);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) { return Cofactors::of(g, {g, in[0], in[1]}); }
};

// d log det A = tr(A^-1 dA). Its real part moves the logarithm, and its imaginary part turns the sign.
struct LogDeterminant : KernelOp<trait::costly | trait::multiple> {
  static constexpr const char* name = "slogdet";
  template <class Context>
  static constexpr void run(Context& context, auto&& sign, auto&& log_size, auto a, auto factors) {
    linalg::log_determinant_all<fixed_order<Context>>(context, as_view(sign), as_view(log_size), a, factors);
  }
  template <Handle V>
  static constexpr Value pull(const V* g, const V* y, const Site& in) {
    const V a = in[0];
    V weight = g[1] ? converted(g[1], a.type()) : Value{};
    if (g[0] && is_complex(a.type())) {
      const V turn = imag(g[0] * y[0]);
      const V turning = map<MakeComplex>(V(constant(turn, 0)), turn).with_mask(turn.masked);
      weight = weight ? weight + turning : turning;
    }
    return weight ? V(over_matrices(weight, a)) * V(Inverse<true>::of(a, in[1])) : Value{};
  }
};

// A matrix and its transpose have one determinant.
template <class A, Handle V>
constexpr Value for_determinant(V x, Type type) {
  const V a = square_matrices<A>(x, type);
  return is_transpose(a) ? a.input(0) : a;
}

template <class A, Type type>
struct DeterminantOf {
  static constexpr const char* name = "det";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = for_determinant<A>(x, type);
    return add_step<Determinant>(a.builder, type, {a, lu_factors(a)}, batch_of(a), order_bits(a));
  }
};

template <class A, Type type>
struct LogDeterminantOf {
  static constexpr const char* name = "slogdet";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = for_determinant<A>(x, type);
    const Values batch = batch_of(a);
    const V both = add_step<LogDeterminant>(a.builder, Type::none, {a, lu_factors(a)}, {}, order_bits(a));
    const V sign = add_result(both, 0, type, batch);
    return bundle(a.builder, {sign, add_result(both, 1, real_of(type), batch)});
  }
};

}  // namespace detail

template <detail::Operand A>
constexpr auto det(const A& a) {
  using namespace detail;
  constexpr Type type = factored_type<FormOf<A>>();
  return record<DeterminantOf<FormOf<A>, type>, PerMatrixForm<FormOf<A>, type>>(a);
}

// The tuple (sign, log |det a|). The sign of a complex determinant lies on the unit circle.
template <detail::Operand A>
constexpr auto slogdet(const A& a) {
  using namespace detail;
  using F = FormOf<A>;
  constexpr Type type = factored_type<F>();
  return RecordingSeveral<LogDeterminantOf<F, type>, PerMatrixForm<F, type>, PerMatrixForm<F, real_of(type)>>{}(a);
}

}  // namespace pullback
