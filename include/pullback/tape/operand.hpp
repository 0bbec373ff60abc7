// Vars, and Eigen objects and ranges of them, as operands of the library's ops.
#pragma once

#include "pullback/operands/structure.hpp"
#include "pullback/tape/eigen/members.hpp"

namespace pullback::detail {

// Its `Real` marks an operand that is on a tape. A program never reads one in place.
template <class X, class Element, class Shape>
struct PlainOnTape {
  using Real = RealIn<Element>;
  using Form = Shape;
  using Owned = X;

  static View<Real, Form::rank> view(const X& /*x*/, const Arena& /*arena*/) {
    static_assert(refused<X>,
                  "pullback: a static function cannot capture a Var; pass it as an argument, as in pb::eval(f)(x, v).");
    return {};
  }
};

template <VarLike X>
struct Plain<X> : PlainOnTape<X, X, form::Scalar<type_of<RealIn<X>>>> {};

template <class X>
concept EigenOfVars = AnyEigenDense<X> && VarLike<typename X::Scalar>;

template <EigenOfVars X>
struct Plain<X>
    : PlainOnTape<
          X, typename X::Scalar,
          form::Dense<type_of<RealIn<typename X::Scalar>>,
                      std::is_same_v<typename Eigen::internal::traits<X>::XprKind, Eigen::ArrayXpr> ? Kind::array
                                                                                                    : Kind::matrix,
                      X::RowsAtCompileTime, X::ColsAtCompileTime>> {};

template <class Range, class Element, int size>
using RangeOfVars = PlainOnTape<Range, Element, form::Dense<type_of<RealIn<Element>>, Kind::matrix, size, 1>>;

template <VarLike X, std::size_t N>
struct Plain<std::array<X, N>> : RangeOfVars<std::array<X, N>, X, int(N)> {};
template <VarLike X, class Allocator>
struct Plain<std::vector<X, Allocator>> : RangeOfVars<std::vector<X, Allocator>, X, dynamic> {};
template <VarLike X, std::size_t N>
struct Plain<std::span<X, N>> : RangeOfVars<std::span<X, N>, X, N == std::dynamic_extent ? dynamic : int(N)> {};

template <class X>
concept OnTape = requires { typename Plain<X>::Real; };
template <class X>
using IsOnTape = std::bool_constant<OnTape<X>>;
template <class... X>
concept AnyOnTape = (any_leaf<IsOnTape, std::remove_cvref_t<X>>() || ...);

template <class X>
using IsSymbolic = std::bool_constant<requires { typename Plain<X>::Symbol; }>;
template <class... X>
concept AnySymbolic = (any_leaf<IsSymbolic, std::remove_cvref_t<X>>() || ...);

template <class X>
using IsSingleOnTape = std::bool_constant<requires { requires std::same_as<typename Plain<X>::Real, float>; }>;
template <class X>
using IsDoubleOnTape = std::bool_constant<requires { requires std::same_as<typename Plain<X>::Real, double>; }>;

// The precision of the Vars in a structure.
template <class X>
using RealOnTape = decltype(shared_precision<std::conditional_t<any_leaf<IsSingleOnTape, X>(), float, void>,
                                             std::conditional_t<any_leaf<IsDoubleOnTape, X>(), double, void>>());

// The extents of a number, a range or an Eigen object, padded with ones.
template <class X>
std::array<Index, 2> two_extents([[maybe_unused]] const X& x) {
  if constexpr (FormOf<X>::rank == 0) return {1, 1};
  else if constexpr (FormOf<X>::rank == 1) return {Index(x.size()), 1};
  else return {x.rows(), x.cols()};
}

// Calls `visit` on each of its elements, row by row.
template <class X>
void for_each_element(X& x, const auto& visit) {
  if constexpr (FormOf<X>::rank == 0) {
    visit(x);
  } else if constexpr (!requires { x.rows(); }) {
    for (auto& element : x) visit(element);
  } else if constexpr (!InMemory<std::remove_const_t<X>>) {
    const typename X::PlainObject stored = x;
    for_each_element(stored, visit);
  } else {
    for (Index i = 0; i < x.rows(); ++i)
      for (Index j = 0; j < x.cols(); ++j) visit(x.data()[i * x.rowStride() + j * x.colStride()]);
  }
}

template <class Form, class T>
auto* vars_of_form() {
  static_assert(Form::rank <= 2,
                "pullback: Vars come as scalars, vectors and matrices; write pb::reshape to merge a tensor's axes.");
  static_assert(Form::type == type_of<T>,
                "pullback: the Vars of one call are real and of one precision; write pb::cast, pb::real or pb::imag.");
  if constexpr (Form::rank == 0) return static_cast<Var<T>*>(nullptr);
  else if constexpr (Form::kind == Kind::tensor)
    return static_cast<Eigen::Array<Var<T>, Eigen::Dynamic, Form::rank == 1 ? 1 : Eigen::Dynamic>*>(nullptr);
  else if constexpr (Form::kind == Kind::array)
    return static_cast<Eigen::Array<Var<T>, Form::rows, Form::cols>*>(nullptr);
  else return static_cast<Eigen::Matrix<Var<T>, Form::rows, Form::cols>*>(nullptr);
}
// What holds a value of that form as Vars.
template <class Form, class T>
using VarsOf = std::remove_pointer_t<decltype(vars_of_form<Form, T>())>;

template <class X>
void set_extents([[maybe_unused]] X& x, [[maybe_unused]] const Index* extent) {
  if constexpr (FormOf<X>::rank == 1) x.resize(extent[0]);
  else if constexpr (FormOf<X>::rank == 2) x.resize(extent[0], extent[1]);
}

}  // namespace pullback::detail
