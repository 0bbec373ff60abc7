// What a traced function computes with: a handle into the trace, with Eigen's members. Each member calls the free
// function of its name, found by argument-dependent lookup, so this file knows no op.
#pragma once

#include "pullback/operands/plain.hpp"
#include "pullback/trace/frozen/binding.hpp"
#include "pullback/trace/replayed/recorder.hpp"

// clang-format off
#define PULLBACK_EIGEN_MEMBERS(X)                                                                                      \
  X(eval) X(size) X(rows) X(cols) X(conjugate) X(arg) X(abs) X(abs2) X(square) X(cube) X(rsqrt) X(inverse) X(expm1)    \
  X(log1p) X(log2) X(log10) X(tan) X(asin) X(acos) X(atan) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc) X(lgamma) \
  X(digamma) X(logistic) X(floor) X(ceil) X(round) X(sign) X(min) X(max) X(isNaN) X(isFinite) X(select)                \
  X(cwiseProduct) X(cwiseQuotient) X(cwiseAbs) X(cwiseAbs2) X(cwiseSqrt) X(cwiseInverse) X(cwiseSign) X(cwiseMin)      \
  X(cwiseMax) X(cwiseEqual) X(cwiseNotEqual) X(sum) X(mean) X(prod) X(minCoeff) X(maxCoeff) X(norm) X(stableNorm)      \
  X(squaredNorm) X(logsumexp) X(all) X(any) X(count) X(colwise) X(rowwise) X(dot) X(trace) X(cross) X(normalized)      \
  X(asDiagonal) X(coeff) X(x) X(y) X(z) X(w) X(value) X(adjoint) X(determinant) X(lu) X(partialPivLu) X(llt) X(ldlt) \
  X(isInf) X(allFinite) X(hasNaN) X(homogeneous) X(hnormalized) X(unaryExpr) X(binaryExpr) X(householderQr) \
  X(colPivHouseholderQr) X(fullPivHouseholderQr) X(completeOrthogonalDecomposition)
// These take fixed sizes as template arguments too.
#define PULLBACK_EIGEN_MEMBER_TEMPLATES(X) X(replicate) X(lpNorm) X(triangularView) X(selfadjointView) X(jacobiSvd) X(bdcSvd)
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
PULLBACK_DECLARE(assign)
PULLBACK_DECLARE(update)
PULLBACK_DECLARE(set_identity)
PULLBACK_DECLARE(start_commas)
PULLBACK_DECLARE(swap)
PULLBACK_DECLARE(constant_like)
#undef PULLBACK_DECLARE
}  // namespace lookup

// The tree of an expression in a frozen trace, which is lowered as it goes and needs no name.
inline constexpr Name unnamed = 0;

namespace form {

// What an expression of a function that is not frozen holds.
struct Recorded {
  Recorder* trace_;
  int handle_;
  int scope_;  // which call made it

  // The trace, which must not have ended.
  [[gnu::always_inline]] constexpr Recorder* live_trace_() const {
    return Recorder::check_open(trace_, scope_), trace_;
  }
};

// What is wrong with using such a value as a plain one.
template <class Form>
inline constexpr Mistake as_plain = Form::rank > 0           ? Mistake::not_an_array
                                    : is_integer(Form::type) ? Mistake::plain_size
                                                             : Mistake::not_a_number;

// These are not constexpr, so that an error names the line that uses one.
template <Mistake as_number>
struct Mistakes {
  operator double() const {  // NOLINT(google-explicit-constructor): it is what std::sin(x) would choose.
    return refuse<as_number, void>(), 0;
  }
#define PULLBACK_PLAIN_UPDATE(op)                                \
  template <Number N>                                            \
  friend void operator op(N& /*plain*/, const Mistakes& /*x*/) { \
    refuse<Mistake::plain_sum, Delayed<void, N>>();              \
  }
  PULLBACK_PLAIN_UPDATE(+=)
  PULLBACK_PLAIN_UPDATE(-=)
  PULLBACK_PLAIN_UPDATE(*=)
  PULLBACK_PLAIN_UPDATE(/=)
#undef PULLBACK_PLAIN_UPDATE
};

}  // namespace form
}  // namespace detail

// `Form` gives the element type and shape. `Tree` names the whole expression, in functions that are not frozen.
template <class Form, detail::Name Tree>
class Expr : public std::conditional_t<Tree == detail::unnamed, detail::form::Binding, detail::form::Recorded>,
             public detail::form::Mistakes<detail::form::as_plain<Form>> {
  static constexpr bool frozen = Tree == detail::unnamed;
  static constexpr auto steering = Form::weak ? detail::Mistake::size_steering : detail::Mistake::steering;
  using Base = std::conditional_t<frozen, detail::form::Binding, detail::form::Recorded>;

 public:
  using FormType = Form;
  using Scalar = detail::Native<Form::type>;
  using Trace = std::conditional_t<frozen, detail::FrozenTrace, detail::Recorder>;
  static constexpr int RowsAtCompileTime = Form::rows;
  static constexpr int ColsAtCompileTime = Form::cols;
  static constexpr int SizeAtCompileTime = detail::size_product(Form::rows, Form::cols);

  constexpr Expr(Trace* owner, int handle) : Base{owner, handle, owner != nullptr ? owner->scope : 0} {}
  constexpr Expr(Trace* owner, int handle, const detail::form::ViewLink& link) : Base{owner, handle, owner->scope} {
    this->link_ = link;
  }
  constexpr Expr(const Expr&) = default;

  // For generic code: `T x`, `T sum = 0` and `T(2.0)`.
  constexpr Expr()
    requires(Form::kind == detail::Kind::scalar)
      : Expr(0) {}
  template <detail::Number N>
    requires(Form::kind == detail::Kind::scalar && (detail::is_differentiable(Form::type) || std::integral<N>))
  constexpr Expr(N number) : Expr(made_from(number)) {}  // NOLINT(google-explicit-constructor)

  // ---- Statements. Each has a form for variables, and one for parts of them, which are temporaries.
  // NOLINTBEGIN(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)
  constexpr Expr& operator=(const Expr& other) & {
    using detail::lookup::assign;
    if constexpr (frozen) this->rebind_(other);
    else assign<true>(*this, other);
    return *this;
  }
#define PULLBACK_STATEMENT(declaration, function, ...)    \
  constexpr Expr& declaration& {                          \
    using detail::lookup::function;                       \
    constexpr bool is_variable = true;                    \
    return __VA_ARGS__, *this;                            \
  }                                                       \
  constexpr const Expr&& declaration const&& {            \
    using detail::lookup::function;                       \
    constexpr bool is_variable = false;                   \
    return __VA_ARGS__, static_cast<const Expr&&>(*this); \
  }
  // clang-format off
  PULLBACK_STATEMENT(operator=(const auto& x), assign, assign<is_variable>(*this, x))
  PULLBACK_STATEMENT(operator+=(const auto& x), update, update<is_variable, '+'>(*this, x))
  PULLBACK_STATEMENT(operator-=(const auto& x), update, update<is_variable, '-'>(*this, x))
  PULLBACK_STATEMENT(operator*=(const auto& x), update, update<is_variable, '*'>(*this, x))
  PULLBACK_STATEMENT(operator/=(const auto& x), update, update<is_variable, '/'>(*this, x))
  PULLBACK_STATEMENT(operator++(), update, update<is_variable, '+'>(*this, 1))
  PULLBACK_STATEMENT(operator--(), update, update<is_variable, '-'>(*this, 1))
  PULLBACK_STATEMENT(setZero(), assign, assign<is_variable>(*this, 0))
  PULLBACK_STATEMENT(setOnes(), assign, assign<is_variable>(*this, 1))
  PULLBACK_STATEMENT(setConstant(const auto& x), assign, assign<is_variable>(*this, x))
  PULLBACK_STATEMENT(fill(const auto& x), assign, assign<is_variable>(*this, x))
  PULLBACK_STATEMENT(setIdentity(), set_identity, set_identity<is_variable>(*this))
  PULLBACK_STATEMENT(normalize(), assign, assign<is_variable>(*this, normalized()))
  PULLBACK_STATEMENT(transposeInPlace(), assign, assign<is_variable>(*this, transpose()))
#undef PULLBACK_STATEMENT
  // NOLINTEND(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)
  // Each right-hand side is evaluated before it is assigned, so nothing can alias.
  constexpr Expr& noalias() & { return *this; }
  constexpr const Expr&& noalias() const&& { return static_cast<const Expr&&>(*this); }
  // clang-format on
  constexpr Expr operator++(int) & { return ++*this - 1; }
  constexpr Expr operator--(int) & { return --*this + 1; }
  constexpr auto operator<<(const detail::Operand auto& first) & {
    using detail::lookup::start_commas;
    return start_commas<true>(*this, first);
  }
  constexpr auto operator<<(const detail::Operand auto& first) const&& {
    using detail::lookup::start_commas;
    return start_commas<false>(*this, first);
  }
  template <class Other>
  constexpr void swap(Other&& other) & {
    using detail::lookup::swap;
    swap(*this, std::forward<Other>(other));
  }
  template <class Other>
  constexpr void swap(Other&& other) const&& {
    using detail::lookup::swap;
    swap(static_cast<const Expr&&>(*this), std::forward<Other>(other));
  }

  // In a frozen trace this is constexpr, or else the function would be traced again, with branches of different types.
  // Clang would then not name the user's code, so there the trace reports it.
  constexpr explicit operator bool() const
    requires(Tree == detail::unnamed)
  {
    if constexpr (detail::is_clang) this->live_trace_()->report(steering);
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
#define PULLBACK_VIEWS(name) PULLBACK_VIEW(name, &, true) PULLBACK_VIEW(name, const&, false)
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
    return as_part(subscript(*this, index...), false);
  }
  constexpr auto operator[](const auto& index) & { return (*this)(index); }
  constexpr auto operator[](const auto& index) const& { return (*this)(index); }

 private:
  static constexpr Expr made_from(auto number) {
    using detail::lookup::constant_like;
    return constant_like(static_cast<const Expr*>(nullptr), number);
  }

  // Lets x be assigned through, if it is one view of this value. A named element is a copy, as in Eigen.
  template <class Part>
  constexpr Part as_part(Part x, [[maybe_unused]] bool is_variable) const {
    if constexpr (frozen && std::is_base_of_v<Base, Part>) {
      detail::form::ViewLink& link = x.link_;
      if (!is_variable && !this->link_.is_part) return link.parent = nullptr, x;
      const int own = this->located_(this->handle_);
      const bool is_direct = link.count > 0 && link.parent == nullptr && x.located_(link.operands[0]) == own;
      if (!is_direct) link.count = 0;
      link.parent = is_direct || x.located_(x.handle_) == own ? this : nullptr;
      link.of_variable = is_variable, link.is_part = Part::FormType::rank > 0;
    }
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

// The tree of the first of these that has one.
template <class... T>
inline constexpr Name shared_tree = unnamed;
template <class First, class... Rest>
inline constexpr Name shared_tree<First, Rest...> = tree_of<First> != unnamed ? tree_of<First> : shared_tree<Rest...>;

}  // namespace detail

}  // namespace pullback

#undef PULLBACK_EIGEN_MEMBERS
#undef PULLBACK_EIGEN_MEMBER_TEMPLATES
#undef PULLBACK_EIGEN_VIEWS
#undef PULLBACK_EIGEN_ARRAY_MEMBERS
