// C++'s operators on expressions, and `where`. The matrix product is in product.hpp.
#pragma once

#include "pullback/ops/elementwise.hpp"

namespace pullback {
namespace detail {

template <class A, class B>
concept OperatorOperands = (Traced<A> || Traced<B>) && Operand<A> && Operand<B>;

template <class A, class B>
inline constexpr bool clash = mixes_precision<A, B> || (EigenForm<A> && EigenForm<B> &&
                                                        !(sizes_fit(A::rows, B::rows) && sizes_fit(A::cols, B::cols)));
template <class A, class B>
using TracedOf = Expr<typename std::conditional_t<Traced<A>, A, B>::FormType, Traced<A> ? tree_of<A> : tree_of<B>>;

template <Mistake about_sizes, class A, class B>
TracedOf<A, B> refuse_operands(const A& a, const B& b) {
  refuse<mixes_precision<FormOf<A>, FormOf<B>> ? Mistake::mixed_precision : about_sizes, FormOf<A>, FormOf<B>>();
  return {trace_of(a, b), -1};
}

struct Times {
  static constexpr const char* name = "multiply";
  static constexpr Value of(Handle auto a, Handle auto b) { return a * b; }
};
struct Over {
  static constexpr const char* name = "divide";
  static constexpr Value of(Handle auto a, Handle auto b) { return a / b; }
};

template <Operand A, Operand B>
constexpr auto divide(const A& a, const B& b) {
  constexpr bool whole = !is_differentiable(common_type<FormOf<A>, FormOf<B>>());
  return elementwise<std::conditional_t<whole, Quotient<false>, Over>, Domain::numbers>(a, b);
}

template <class A, class B>
concept MatrixProduct = FormOf<A>::kind == Kind::matrix && FormOf<B>::kind == Kind::matrix;

template <class A, class B>
inline constexpr bool matrix_meets_array =
    EigenForm<FormOf<A>> && EigenForm<FormOf<B>> && FormOf<A>::kind != FormOf<B>::kind;

}  // namespace detail

#define PULLBACK_OPERATOR(op, Rule, domain)                                 \
  template <class A, class B>                                               \
    requires detail::OperatorOperands<A, B>                                 \
  constexpr auto operator op(const A& a, const B& b) {                      \
    return detail::elementwise<detail::Rule, detail::Domain::domain>(a, b); \
  }
PULLBACK_OPERATOR(+, Add, numbers)
PULLBACK_OPERATOR(-, Sub, numbers)
PULLBACK_OPERATOR(<, Less, ordered)
PULLBACK_OPERATOR(<=, LessEqual, ordered)
PULLBACK_OPERATOR(>, Greater, ordered)
PULLBACK_OPERATOR(>=, GreaterEqual, ordered)
PULLBACK_OPERATOR(==, Equal, any)
PULLBACK_OPERATOR(!=, NotEqual, any)
PULLBACK_OPERATOR(&&, And, logical)
PULLBACK_OPERATOR(||, Or, logical)
#undef PULLBACK_OPERATOR

// These are not constexpr, so that an error names the line that uses one.
#define PULLBACK_REFUSED_OPERATOR(op)                                                              \
  template <class A, class B>                                                                      \
    requires detail::OperatorOperands<A, B> && detail::clash<detail::FormOf<A>, detail::FormOf<B>> \
  detail::TracedOf<A, B> operator op(const A & a, const B & b) {                                   \
    return detail::refuse_operands<detail::Mistake::fixed_sizes>(a, b);                            \
  }
PULLBACK_REFUSED_OPERATOR(+)
PULLBACK_REFUSED_OPERATOR(-)
PULLBACK_REFUSED_OPERATOR(/)
#undef PULLBACK_REFUSED_OPERATOR

template <class A, class B>
  requires detail::OperatorOperands<A, B> && (!detail::MatrixProduct<A, B>)
constexpr auto operator*(const A& a, const B& b) {
  static_assert(!detail::matrix_meets_array<A, B>,
                "pullback: a matrix times an array is ambiguous; write .array() for the element-wise product or "
                ".matrix() for the matrix product.");
  return detail::elementwise<detail::Times, detail::Domain::numbers>(a, b);
}

template <class A, class B>
  requires detail::OperatorOperands<A, B>
constexpr auto operator/(const A& a, const B& b) {
  static_assert(!detail::MatrixProduct<A, B>,
                "pullback: matrices do not divide; write a.array() / b.array(), or pb::solve.");
  return detail::divide(a, b);
}

template <class A, class B>
  requires detail::OperatorOperands<A, B> &&
           (detail::is_integer(detail::common_type<detail::FormOf<A>, detail::FormOf<B>>()))
constexpr auto operator%(const A& a, const B& b) {
  return detail::elementwise<detail::Quotient<true>, detail::Domain::numbers>(a, b);
}

constexpr auto operator+(const Traced auto& x) { return x; }
constexpr auto operator-(const Traced auto& x) {
  return detail::elementwise<detail::Negate, detail::Domain::numbers>(x);
}
constexpr auto operator!(const Traced auto& x) { return detail::elementwise<detail::Not, detail::Domain::logical>(x); }
constexpr auto isnan(const detail::Operand auto& x) {
  return detail::elementwise<detail::IsNan, detail::Domain::floating>(x);
}
constexpr auto isfinite(const detail::Operand auto& x) {
  return detail::elementwise<detail::IsFinite, detail::Domain::floating>(x);
}

// a where the mask holds, and b elsewhere. What is not chosen has no effect on any derivative, even if it is NaN.
template <detail::Operand M, detail::Operand A, detail::Operand B>
constexpr auto where(const M& mask, const A& a, const B& b) {
  using namespace detail;
  constexpr Type type = operand_type<Domain::any, FormOf<A>, FormOf<B>>();
  using Mask = std::conditional_t<FormOf<M>::rank == 0, form::Literal<Type::boolean>, FormOf<M>>;
  using Joint = JointForm<type, Mask, FormOf<A>, FormOf<B>>;
  // A comparison of matrices says nothing of whether the result is one.
  constexpr bool stays_matrix = EigenForm<Joint> && JointForm<type, FormOf<A>, FormOf<B>>::kind == Kind::matrix;
  using Form = std::conditional_t<stays_matrix, form::Dense<type, Kind::matrix, Joint::rows, Joint::cols>, Joint>;
  return record<Elementwise<Where, type, Form, 1>, Form>(mask, a, b);
}

namespace detail::form {
// As in Eigen, the first choice says whether the result is a matrix.
template <Operand A>
constexpr auto select(const Traced auto& mask, const A& a, const Operand auto& b) {
  const auto y = pullback::where(mask, a, b);
  if constexpr (FormOf<A>::kind == Kind::matrix && FormOf<decltype(y)>::kind == Kind::array) return y.matrix();
  else return y;
}
constexpr auto isNaN(const Traced auto& x) { return pullback::isnan(x); }
constexpr auto isFinite(const Traced auto& x) { return pullback::isfinite(x); }
constexpr auto isInf(const Traced auto& x) { return !(pullback::isfinite(x) || pullback::isnan(x)); }
constexpr auto allFinite(const Traced auto& x) { return pullback::isfinite(x).all(); }
constexpr auto hasNaN(const Traced auto& x) { return pullback::isnan(x).any(); }
constexpr auto cwiseProduct(const Traced auto& a, const Operand auto& b) {
  return elementwise<Times, Domain::numbers>(a, b);
}
constexpr auto cwiseQuotient(const Traced auto& a, const Operand auto& b) { return detail::divide(a, b); }
constexpr auto cwiseInverse(const Traced auto& x) { return detail::divide(1, x); }
constexpr auto cwiseEqual(const Traced auto& a, const Operand auto& b) { return a == b; }
constexpr auto cwiseNotEqual(const Traced auto& a, const Operand auto& b) { return a != b; }

template <class Form, Name Tree>
  requires(Form::kind == Kind::array || Form::kind == Kind::scalar)
constexpr auto inverse(const Expr<Form, Tree>& x) {
  return detail::divide(1, x);
}
}  // namespace detail::form

}  // namespace pullback
