// What a traced function computes with: a handle into the trace, with Eigen's members. Each member calls the free
// function of its name, found by argument-dependent lookup, so this file knows no op.
#pragma once

#include "pullback/operands/plain.hpp"
#include "pullback/trace/frozen/trace.hpp"
#include "pullback/trace/replayed/recorder.hpp"

// clang-format off
#define PULLBACK_EIGEN_MEMBERS(X)                                                                                      \
  X(eval) X(size) X(rows) X(cols) X(conjugate) X(arg) X(abs) X(abs2) X(square) X(cube) X(rsqrt) X(inverse) X(expm1)    \
  X(log1p) X(log2) X(log10) X(tan) X(asin) X(acos) X(atan) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc) X(lgamma) \
  X(digamma) X(logistic) X(floor) X(ceil) X(round) X(sign) X(min) X(max) X(isNaN) X(isFinite) X(select)                \
  X(cwiseProduct) X(cwiseQuotient) X(cwiseAbs) X(cwiseAbs2) X(cwiseSqrt) X(cwiseInverse) X(cwiseSign) X(cwiseMin)      \
  X(cwiseMax) X(cwiseEqual) X(cwiseNotEqual) X(sum) X(mean) X(prod) X(minCoeff) X(maxCoeff) X(norm) X(stableNorm)      \
  X(squaredNorm) X(logsumexp) X(all) X(any) X(count) X(colwise) X(rowwise) X(dot) X(trace) X(cross) X(normalized)      \
  X(asDiagonal) X(coeff) X(x) X(y) X(z) X(w) X(value) X(adjoint) X(determinant) X(lu) X(partialPivLu) X(llt) X(ldlt)  \
  X(householderQr) X(colPivHouseholderQr) X(fullPivHouseholderQr) X(completeOrthogonalDecomposition)
// These take fixed sizes as template arguments too.
#define PULLBACK_EIGEN_MEMBER_TEMPLATES(X) X(replicate) X(lpNorm) X(triangularView) X(jacobiSvd) X(bdcSvd)
// In Eigen, these give a view that can be written through.
#define PULLBACK_EIGEN_VIEWS(X)                                                                                        \
  X(array) X(matrix) X(transpose) X(real) X(imag) X(diagonal) X(row) X(col) X(reshaped) X(reverse) X(block) X(head)    \
  X(tail) X(segment) X(topRows) X(bottomRows) X(middleRows) X(leftCols) X(rightCols) X(middleCols) X(topLeftCorner)    \
  X(topRightCorner) X(bottomLeftCorner) X(bottomRightCorner)
// On a matrix, Eigen gives these another meaning, such as the matrix exponential.
#define PULLBACK_EIGEN_ARRAY_MEMBERS(X) X(exp) X(log) X(sqrt) X(sin) X(cos) X(sinh) X(cosh) X(pow)
// clang-format on

namespace pullback {
namespace detail {

// A using-declaration of one of these hides the member of that name, which would switch the lookup off.
namespace lookup {
#define PULLBACK_DECLARE(name) void name();
PULLBACK_EIGEN_MEMBERS(PULLBACK_DECLARE)
PULLBACK_EIGEN_MEMBER_TEMPLATES(PULLBACK_DECLARE)
PULLBACK_EIGEN_VIEWS(PULLBACK_DECLARE)
PULLBACK_EIGEN_ARRAY_MEMBERS(PULLBACK_DECLARE)
PULLBACK_DECLARE(cast)
PULLBACK_DECLARE(subscript)
#undef PULLBACK_DECLARE
}  // namespace lookup

// The tree of an expression in a frozen trace, which is lowered as it goes and needs no name.
inline constexpr Name unnamed = 0;

namespace form {

// These members are not constexpr, so that an error names the line that uses one.
template <class T = void>
struct Mistakes {
  operator double() const {  // NOLINT(google-explicit-constructor): it is what std::sin(x) would choose.
    return refuse<Mistake::not_a_number, T>(), 0;
  }
  void operator+=(const auto& /*x*/) const { refuse<Mistake::updating, T>(); }
  void operator-=(const auto& /*x*/) const { refuse<Mistake::updating, T>(); }
  void operator*=(const auto& /*x*/) const { refuse<Mistake::updating, T>(); }
  void operator/=(const auto& /*x*/) const { refuse<Mistake::updating, T>(); }
  template <Number N>
  friend void operator+=(N& /*sum*/, const Mistakes& /*x*/) {
    refuse<Mistake::updating, std::conditional_t<refused<N>, N, T>>();
  }
};

}  // namespace form
}  // namespace detail

// `Form` gives the element type and shape. `Tree` names the whole expression, in functions that are not frozen.
template <class Form, detail::Name Tree>
class Expr : public detail::form::Mistakes<> {
  static constexpr auto steering = Form::weak ? detail::Mistake::updating : detail::Mistake::steering;

 public:
  using FormType = Form;
  using Scalar = detail::Native<Form::type>;
  static constexpr int RowsAtCompileTime = Form::rows;
  static constexpr int ColsAtCompileTime = Form::cols;
  static constexpr int SizeAtCompileTime = detail::size_product(Form::rows, Form::cols);

  using Trace = std::conditional_t<Tree == detail::unnamed, detail::FrozenTrace, detail::Recorder>;
  Trace* trace_;
  int handle_;

  int scope_;             // where this variable was made: the trace's `scope` at that time
  bool is_part_ = false;  // In Eigen it would be a view of a variable, and assigning to it would change that.

  constexpr Expr(Trace* owner, int handle) : trace_(owner), handle_(handle), scope_(owner->scope) {}
  constexpr Expr(const Expr&) = default;
  constexpr Expr(const Expr& other)
    requires(Tree == detail::unnamed)
      : trace_(other.trace_), handle_(other.handle_), scope_(trace_->scope), is_part_(other.is_part_) {
    if (other.scope_ != scope_) trace_->check_open(other.scope_);
  }

  // A body is traced once, however often it runs, so it cannot change a variable from outside.
  // clang-format off
  constexpr Expr& operator=(const Expr& other) & requires(Tree == detail::unnamed) {  // NOLINT(bugprone-unhandled-self-assignment)
    return is_part_ || scope_ != trace_->scope || other.scope_ != scope_ ? check_assignment(other) : void(),
           handle_ = other.handle_, *this;
  }
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  template <class X>
  void operator=(const X& /*other*/) & {
    using enum detail::Mistake;
    if constexpr (requires { typename X::Trace; })
      detail::refuse<std::same_as<typename X::FormType, Form> ? assigning_unfrozen : updating, void>();
    else detail::refuse<updating, void>();
  }
  // clang-format on
  template <class X>
  void operator=(const X& /*other*/) const&& {
    detail::refuse<detail::Mistake::assigning_part, std::conditional_t<detail::refused<X>, X, void>>();
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  // The trace, which must not have ended.
  [[gnu::always_inline]] constexpr Trace* live_trace_() const {
    if constexpr (Tree != detail::unnamed) Trace::check_open(trace_, scope_);
    return trace_;
  }

  // In a frozen trace this is constexpr, or else the function would be traced again, with branches of different types.
  // Clang would then not name the user's code, so there the trace reports it.
  constexpr explicit operator bool() const
    requires(Tree == detail::unnamed)
  {
    if constexpr (detail::is_clang) trace_->report(detail::Mistake::steering);
    else detail::demand<false, steering, void>();
    return false;
  }
  explicit operator bool() const
    requires(Tree != detail::unnamed)
  {
    return detail::refuse<steering, void>(), false;
  }

#define PULLBACK_MEMBER(name)                   \
  template <class... A>                         \
  constexpr auto name(const A&... more) const { \
    using detail::lookup::name;                 \
    return name(*this, more...);                \
  }
#define PULLBACK_MEMBER_TEMPLATE(name)                            \
  template <int... N, class... A>                                 \
  constexpr auto name(const A&... more) const {                   \
    using detail::lookup::name;                                   \
    if constexpr (sizeof...(N) == 0) return name(*this, more...); \
    else return name<N...>(*this, more...);                       \
  }
#define PULLBACK_VIEW(name, qualifier, of_variable)                                     \
  template <int... N, class... A>                                                       \
  constexpr auto name(const A&... more) qualifier {                                     \
    using detail::lookup::name;                                                         \
    if constexpr (sizeof...(N) == 0) return as_part(name(*this, more...), of_variable); \
    else return as_part(name<N...>(*this, more...), of_variable);                       \
  }
#define PULLBACK_VIEWS(name) PULLBACK_VIEW(name, &, true) PULLBACK_VIEW(name, const&, is_part_)
#define PULLBACK_ARRAY_MEMBER(name)                                                                       \
  template <class... A>                                                                                   \
  constexpr auto name(const A&... more) const {                                                           \
    static_assert(Form::kind != detail::Kind::matrix,                                                     \
                  "pullback: ." #name "() of a matrix is not element-wise; write .array()." #name "()."); \
    using detail::lookup::name;                                                                           \
    return name(*this, more...);                                                                          \
  }
  PULLBACK_EIGEN_MEMBERS(PULLBACK_MEMBER)
  PULLBACK_EIGEN_MEMBER_TEMPLATES(PULLBACK_MEMBER_TEMPLATE)
  PULLBACK_EIGEN_VIEWS(PULLBACK_VIEWS)
  PULLBACK_EIGEN_ARRAY_MEMBERS(PULLBACK_ARRAY_MEMBER)
#undef PULLBACK_MEMBER
#undef PULLBACK_MEMBER_TEMPLATE
#undef PULLBACK_VIEW
#undef PULLBACK_VIEWS
#undef PULLBACK_ARRAY_MEMBER

  template <detail::Number T>
  constexpr auto cast() const {
    using detail::lookup::cast;
    return cast<T>(*this);
  }
  template <class... Key>
  constexpr auto operator()(const Key&... index) & {
    using detail::lookup::subscript;
    return as_part(subscript(*this, index...), true);
  }
  template <class... Key>
  constexpr auto operator()(const Key&... index) const& {
    using detail::lookup::subscript;
    return as_part(subscript(*this, index...), is_part_);
  }
  template <class Key>
  constexpr auto operator[](const Key& index) const {
    using detail::lookup::subscript;
    return subscript(*this, index);
  }

 private:
  // Apart, since Clang counts the statements of a constant expression.
  constexpr void check_assignment(const Expr& other) const {
    if (is_part_) trace_->report(detail::Mistake::assigning_part);
    if (scope_ != trace_->scope) trace_->report(detail::Mistake::assigning_in_body);
    trace_->check_open(other.scope_);
  }

  // A named element is a copy in Eigen too.
  template <class Part>
  static constexpr Part as_part(Part x, bool of_variable) {
    x.is_part_ = of_variable && Part::FormType::rank > 0;
    return x;
  }
};

namespace detail {

template <class Form, Name Tree>
struct FormFor<Expr<Form, Tree>> {
  using type = Form;
};
template <class Form, Name Tree>
inline constexpr bool is_expr<Expr<Form, Tree>> = true;

template <class T>
inline constexpr Name tree_of = unnamed;
template <class Form, Name Tree>
inline constexpr Name tree_of<Expr<Form, Tree>> = Tree;

}  // namespace detail

}  // namespace pullback

#undef PULLBACK_EIGEN_MEMBERS
#undef PULLBACK_EIGEN_MEMBER_TEMPLATES
#undef PULLBACK_EIGEN_VIEWS
#undef PULLBACK_EIGEN_ARRAY_MEMBERS
