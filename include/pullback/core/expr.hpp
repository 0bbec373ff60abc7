// What a traced function computes with: a handle into the trace, with Eigen's members. Each member calls the free
// function of its name, found by argument-dependent lookup, so this file knows no op.
#pragma once

#include "pullback/core/builder.hpp"
#include "pullback/core/form.hpp"
#include "pullback/core/recorder.hpp"

// clang-format off
#define PULLBACK_EIGEN_MEMBERS(X)                                                                                      \
  X(array) X(matrix) X(eval) X(size) X(rows) X(cols) X(transpose) X(adjoint) X(conjugate) X(real) X(imag) X(arg)       \
  X(abs) X(abs2) X(square) X(cube) X(rsqrt) X(inverse) X(expm1) X(log1p) X(log2) X(log10) X(tan) X(asin) X(acos)       \
  X(atan) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc) X(lgamma) X(digamma) X(logistic) X(floor) X(ceil) X(round) \
  X(sign) X(min) X(max) X(isNaN) X(isFinite) X(select) X(cwiseProduct) X(cwiseQuotient) X(cwiseAbs) X(cwiseAbs2)       \
  X(cwiseSqrt) X(cwiseInverse) X(cwiseSign) X(cwiseMin) X(cwiseMax) X(cwiseEqual) X(cwiseNotEqual) X(sum) X(mean)      \
  X(prod) X(minCoeff) X(maxCoeff) X(norm) X(stableNorm) X(squaredNorm) X(logsumexp) X(all) X(any) X(count) X(colwise)  \
  X(rowwise) X(dot) X(trace) X(cross) X(normalized) X(diagonal) X(asDiagonal) X(row) X(col) X(coeff) X(x) X(y) X(z)    \
  X(w) X(value) X(reshaped) X(reverse) X(determinant) X(lu) X(partialPivLu) X(llt) X(ldlt)
// These take fixed sizes as template arguments too.
#define PULLBACK_EIGEN_MEMBER_TEMPLATES(X)                                                                             \
  X(block) X(head) X(tail) X(segment) X(topRows) X(bottomRows) X(middleRows) X(leftCols) X(rightCols) X(middleCols)    \
  X(topLeftCorner) X(topRightCorner) X(bottomLeftCorner) X(bottomRightCorner) X(replicate) X(lpNorm) X(triangularView)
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
PULLBACK_EIGEN_ARRAY_MEMBERS(PULLBACK_DECLARE)
PULLBACK_DECLARE(cast)
PULLBACK_DECLARE(subscript)
#undef PULLBACK_DECLARE
}  // namespace lookup

// The tree of an expression in a frozen trace, which is lowered as it goes and needs no name.
inline constexpr Name unnamed = 0;

namespace form {

// The usual mistakes. These members are not constexpr and are shared by all expressions, so each is reported once.
template <class T = void>
struct Mistakes {
  explicit operator bool() const {
    static_assert(refused<T>,
                  "pullback: a traced value cannot steer a C++ if, for or ?:; write pb::where(test, a, b), pb::cond or "
                  "pb::fold.");
    return false;
  }
  operator long double() const {  // NOLINT(google-explicit-constructor): it is what std::sin(x) would choose.
    static_assert(refused<T>,
                  "pullback: a traced value is not a plain number; write sin(x) or pb::sin(x) for std::sin(x), and "
                  "auto for double.");
    return 0;
  }
  void operator+=(const auto& /*x*/) const { refuse_update(); }
  void operator-=(const auto& /*x*/) const { refuse_update(); }
  void operator*=(const auto& /*x*/) const { refuse_update(); }
  void operator/=(const auto& /*x*/) const { refuse_update(); }

 protected:
  static void refuse_update() {
    static_assert(refused<T>,
                  "pullback: a traced value cannot be updated in place; write .sum(), pb::fold(count, body, state), or "
                  "wrap the function in pb::taped.");
  }
};

}  // namespace form
}  // namespace detail

// `Form` gives the element type and shape. `Tree` names the whole expression, in functions that are not frozen.
template <class Form, detail::Name Tree>
class Expr : public detail::form::Mistakes<> {
 public:
  using Scalar = detail::Native<Form::type>;
  static constexpr int RowsAtCompileTime = Form::rows;
  static constexpr int ColsAtCompileTime = Form::cols;
  static constexpr int SizeAtCompileTime = detail::size_product(Form::rows, Form::cols);

  using Trace = std::conditional_t<Tree == detail::unnamed, detail::Builder, detail::Recorder>;
  Trace* trace_;
  int handle_;

  constexpr Expr(Trace* owner, int handle) : trace_(owner), handle_(handle) {}

  template <class OtherForm, detail::Name OtherTree>
  void operator=(const Expr<OtherForm, OtherTree>& /*other*/) const {  // NOLINT(misc-unconventional-assign-operator)
    refuse_update();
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
  PULLBACK_EIGEN_ARRAY_MEMBERS(PULLBACK_ARRAY_MEMBER)
#undef PULLBACK_MEMBER
#undef PULLBACK_MEMBER_TEMPLATE
#undef PULLBACK_ARRAY_MEMBER

  template <detail::Number T>
  constexpr auto cast() const {
    using detail::lookup::cast;
    return cast<T>(*this);
  }
  template <class... I>
  constexpr auto operator()(const I&... index) const {
    using detail::lookup::subscript;
    return subscript(*this, index...);
  }
  template <class I>
  constexpr auto operator[](const I& index) const {
    using detail::lookup::subscript;
    return subscript(*this, index);
  }
};

namespace detail {

template <class T>
inline constexpr bool is_expr = false;
template <class Form, Name Tree>
inline constexpr bool is_expr<Expr<Form, Tree>> = true;

template <class T>
inline constexpr Name tree_of = unnamed;
template <class Form, Name Tree>
inline constexpr Name tree_of<Expr<Form, Tree>> = Tree;

}  // namespace detail

// A value inside a function that is being traced.
template <class T>
concept Traced = detail::is_expr<T>;

}  // namespace pullback

#undef PULLBACK_EIGEN_MEMBERS
#undef PULLBACK_EIGEN_MEMBER_TEMPLATES
#undef PULLBACK_EIGEN_ARRAY_MEMBERS
