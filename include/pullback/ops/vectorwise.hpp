// Eigen's `colwise()` and `rowwise()`: reductions of each column or row, and broadcasting over them.
#pragma once

#include "pullback/ops/operators.hpp"
#include "pullback/ops/reduction.hpp"
#include "pullback/ops/shape.hpp"

namespace pullback {
namespace detail {

// `axis` is the one along which each vector runs. The result is a vector, unless the reduction keeps the shape.
template <class Reduction, Type type, class From, int axis, bool keeps_shape>
struct EachVector {
  static constexpr const char* name = Reduction::name;
  template <Handle V>
  static constexpr Value lower(V x) {
    const V y = Reduction::of(V(as_matrix<From>(V(converted(x, type)))), 1 << axis);
    return keeps_shape ? from_matrix<From>(y) : y;
  }
};

template <class Matrix, int axis>
struct RepeatedOver {
  static constexpr const char* name = axis == 0 ? "colwise" : "rowwise";
  template <Handle V>
  static constexpr Value lower(V v, V x) {
    const Values shape = V(as_matrix<Matrix>(x)).shape();
    if (v.rank() == 2) v = from_matrix<Resized<Matrix, axis == 0 ? dynamic : 1, axis == 0 ? 1 : dynamic>>(v, 1);
    return from_matrix<Matrix>(V(broadcast(V(conform(v, {shape[axis]})), shape, 2 >> axis)));
  }
};

struct ReverseOf {
  static constexpr const char* name = "reverse";
  static constexpr Domain domain = Domain::any;
  static constexpr Value of(Handle auto x, std::int64_t axes) { return flip(x, axes); }
};

template <Traced X, int axis>
class Vectorwise {
  using F = FormOf<X>;
  const X x_;

  template <class Reduction, bool keeps_shape = false>
  constexpr auto each() const {
    using Shape = std::conditional_t<keeps_shape, F, Resized<F, axis == 0 ? 1 : F::rows, axis == 0 ? F::cols : 1>>;
    using Recipe = EachVector<Reduction, operand_type<Reduction::domain, F>(), F, axis, keeps_shape>;
    return record<Recipe, Retyped<Shape, reduced_type<Reduction, F>()>>(x_);
  }

  template <Operand Vector>
  constexpr auto repeat(const Vector& v) const {
    using G = FormOf<Vector>;
    static_assert(EigenForm<G> && sizes_fit(axis == 0 ? G::cols : G::rows, 1) &&
                      sizes_fit(axis == 0 ? G::rows : G::cols, axis == 0 ? F::rows : F::cols) &&
                      ((axis == 0 ? G::rows : G::cols) != 1 || SingleForm<G>),
                  "pullback: .colwise() takes a column vector and .rowwise() a row vector, each of the matrix's size; "
                  "write .transpose() if needed.");
    return record<RepeatedOver<F, axis>, Retyped<F, G::type>>(v, x_);
  }

 public:
  constexpr explicit Vectorwise(const X& x) : x_(x) {}

  constexpr auto sum() const { return each<SumOf>(); }
  constexpr auto mean() const { return each<MeanOf>(); }
  constexpr auto prod() const { return each<Product>(); }
  constexpr auto minCoeff() const { return each<Extreme<false>>(); }
  constexpr auto maxCoeff() const { return each<Extreme<true>>(); }
  constexpr auto norm() const { return each<Norm>(); }
  constexpr auto squaredNorm() const { return each<SquaredNormOf>(); }
  constexpr auto logsumexp() const { return each<LogSumExpOf>(); }
  constexpr auto all() const { return each<Truth<true>>(); }
  constexpr auto any() const { return each<Truth<false>>(); }
  constexpr auto softmax() const { return each<SoftmaxOf, true>(); }
  constexpr auto log_softmax() const { return each<LogSoftmaxOf, true>(); }
  constexpr auto cumsum() const { return each<CumsumOf, true>(); }
  constexpr auto cumprod() const { return each<CumprodOf, true>(); }
  constexpr auto normalized() const { return each<NormalizedOf, true>(); }
  constexpr auto reverse() const { return each<ReverseOf, true>(); }
  constexpr auto replicate(const IntegerOperand auto& n) const {
    using To = Resized<F, axis == 0 ? dynamic : F::rows, axis == 0 ? F::cols : dynamic>;
    return record<Replicating<F, To, axis == 0 ? dynamic : 1, axis == 0 ? 1 : dynamic>, To>(x_, n);
  }

  constexpr auto operator+(const Operand auto& v) const { return x_ + repeat(v); }
  constexpr auto operator-(const Operand auto& v) const { return x_ - repeat(v); }
  constexpr auto operator*(const Operand auto& v) const {
    static_assert(F::kind == Kind::array,
                  "pullback: only arrays multiply by column or row; write .array().colwise() or .array().rowwise().");
    return x_ * repeat(v);
  }
  constexpr auto operator/(const Operand auto& v) const { return x_ / repeat(v); }
};

namespace form {
template <EigenForm F, Name Tree>
constexpr auto colwise(const Expr<F, Tree>& matrix) {
  return Vectorwise<Expr<F, Tree>, 0>(matrix);
}
template <EigenForm F, Name Tree>
constexpr auto rowwise(const Expr<F, Tree>& matrix) {
  return Vectorwise<Expr<F, Tree>, 1>(matrix);
}
}  // namespace form

// Eigen's own `colwise()` or `rowwise()`, of a plain matrix.
template <class T>
concept PlainVectors = requires(const T& x) { x._expression(), T::isHorizontal; };

template <PlainVectors X>
auto lift_vectors(auto* trace, const X& x) {
  const auto matrix = lift(trace, x._expression());
  return Vectorwise<std::remove_const_t<decltype(matrix)>, int(X::isHorizontal)>(matrix);
}

}  // namespace detail

#define PULLBACK_REPEATING(op)                                                 \
  auto operator op(const detail::PlainVectors auto& x, const Traced auto& v) { \
    return detail::lift_vectors(detail::trace_of(v), x) op v;                  \
  }
PULLBACK_REPEATING(+)
PULLBACK_REPEATING(-)
PULLBACK_REPEATING(*)
PULLBACK_REPEATING(/)
#undef PULLBACK_REPEATING

// Eigen has no such members, so these also take its own `colwise()` and `rowwise()` of plain values.
#define PULLBACK_ON_VECTORS(name)                                                            \
  template <class X, int axis>                                                               \
  constexpr auto name(const detail::Vectorwise<X, axis>& x) {                                \
    return x.name();                                                                         \
  }                                                                                          \
  template <class X, int direction>                                                          \
  auto name(const Eigen::VectorwiseOp<X, direction>& x) {                                    \
    const auto each = [](auto m) {                                                           \
      return detail::Vectorwise<decltype(m), int(direction == Eigen::Horizontal)>(m).name(); \
    };                                                                                       \
    return detail::call_now(each, x._expression());                                          \
  }
PULLBACK_ON_VECTORS(logsumexp)
PULLBACK_ON_VECTORS(softmax)
PULLBACK_ON_VECTORS(log_softmax)
PULLBACK_ON_VECTORS(cumsum)
PULLBACK_ON_VECTORS(cumprod)
#undef PULLBACK_ON_VECTORS

}  // namespace pullback
