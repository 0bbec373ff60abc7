// The plain C++ values that can be one operand: numbers, dense Eigen objects and ranges of numbers.
//
// A specialisation of `Plain<T>` gives
//   Form            how a traced function sees it;
//   Owned           the type of its gradient;
//   view(x, arena) its elements, in place wherever their type and layout allow;
//   target(x)       for outputs: its elements, to write to;
//   resize(x, n)    for outputs that can change size;
//   pack(x, allocate), for_each(x, visit)  for a vector whose numbers lie apart, in a list of structs;
//   assemble(x, arena, results...)  for outputs that are built at the end from the next `assembles` results.
#pragma once

#include <array>
#include <span>
#include <vector>

#include <Eigen/Core>

#include "pullback/operands/form.hpp"
#include "pullback/support/arena.hpp"
#include "pullback/support/error.hpp"
#include "pullback/support/view.hpp"

namespace pullback::detail {

template <class T>
struct Plain {};

template <class T>
concept PlainOperand = requires { typename Plain<T>::Form; };

template <class T>
concept Scattered = requires { typename Plain<T>::Layout; };

template <Number T>
struct Plain<T> {
  using Form = form::Scalar<std::same_as<T, std::int32_t> ? Type::i64 : user_type_of<T>>;
  using Owned = T;
};

// A copy in the element type that programs use.
template <class T, class Get>
auto kept_vector(const Arena& arena, Index size, Get get) {
  auto* kept = arena.array<Native<type_of<T>>>(size);
  for (Index i = 0; i < size; ++i) kept[i] = to_native<T>(get(std::size_t(i)));
  return dense_view(kept, Order::row_major, size);
}

template <class T>
concept NativeNumber = Number<T> && std::same_as<T, Native<type_of<T>>>;

template <class Range, class T, int Size>
struct PlainRange {
  using Form = form::Dense<user_type_of<T>, Kind::matrix, Size, 1>;
  static constexpr bool in_place = NativeNumber<T> && requires(Range& x) { x.data(); };

  static constexpr auto view(const Range& x, const Arena& arena) {
    if constexpr (in_place) return dense_view(const_cast<T*>(x.data()), Order::row_major, x.size());
    else return kept_vector<T>(arena, Index(x.size()), [&](std::size_t i) -> T { return x[i]; });
  }
  static constexpr View<T, 1> target(auto& x) { return dense_view(x.data(), Order::row_major, x.size()); }
};

template <Number T, std::size_t N>
struct Plain<std::array<T, N>> : PlainRange<std::array<T, N>, T, int(N)> {
  using Owned = std::array<T, N>;
  static constexpr bool literal = true;  // usable in a constant expression
};

template <Number T, class Allocator>
struct Plain<std::vector<T, Allocator>> : PlainRange<std::vector<T, Allocator>, T, dynamic> {
  using Owned = std::vector<T>;
  static void resize(std::vector<T, Allocator>& x, const Index* extent) { x.resize(std::size_t(extent[0])); }
};

template <class T, std::size_t N>
  requires Number<std::remove_const_t<T>>
struct Plain<std::span<T, N>>
    : PlainRange<std::span<T, N>, std::remove_const_t<T>, N == std::dynamic_extent ? dynamic : int(N)> {
  using Element = std::remove_const_t<T>;
  using Owned = std::conditional_t<N == std::dynamic_extent, std::vector<Element>,
                                   std::array<Element, N == std::dynamic_extent ? 0 : N>>;
};

// A matrix as an array of rows. A pointer may not cross from row to row, so it is read and written by element.
template <NativeNumber T, std::size_t Rows, std::size_t Cols>
struct Plain<std::array<std::array<T, Cols>, Rows>> {
  using Form = form::Dense<type_of<T>, Kind::matrix, int(Rows), int(Cols)>;
  using Owned = std::array<std::array<T, Cols>, Rows>;
  static constexpr bool literal = true;
  static constexpr bool by_element = true;
  static constexpr auto& element(auto& x, Index i) { return x.data()[std::size_t(i) / Cols][std::size_t(i) % Cols]; }
};

template <class D>
D expression_type(const Eigen::DenseBase<D>&);
// The type by which Eigen knows a dense T, which may be a base of it.
template <class T>
using ExpressionOf = decltype(detail::expression_type(std::declval<const T&>()));

template <class T>
concept AnyEigenDense = requires {
  typename T::Scalar;
  typename T::PlainObject;
  typename ExpressionOf<T>;
};
template <class T>
concept EigenDense = AnyEigenDense<T> && Number<typename T::Scalar>;

// Eigen's DirectAccessBit promises too much: an indexed view has it with wrong strides or none, and so has any view of
// one. So only the types listed below are believed.
template <class D>
inline constexpr bool has_true_strides = std::is_base_of_v<Eigen::PlainObjectBase<D>, D>;

// A dense Eigen type, of any scalar, whose element (i, j) is `data()[i * rowStride() + j * colStride()]`.
template <class T>
concept InMemory = AnyEigenDense<T> && (T::Flags & Eigen::DirectAccessBit) != 0 && has_true_strides<ExpressionOf<T>>;

template <class X, int options, class Stride>
inline constexpr bool has_true_strides<Eigen::Map<X, options, Stride>> = true;
template <class X, int options, class Stride>
inline constexpr bool has_true_strides<Eigen::Ref<X, options, Stride>> = true;
template <class X, int rows, int cols, bool panel>
inline constexpr bool has_true_strides<Eigen::Block<X, rows, cols, panel>> = InMemory<X>;
template <class X>
inline constexpr bool has_true_strides<Eigen::Transpose<X>> = InMemory<X>;
template <class X>
inline constexpr bool has_true_strides<Eigen::ArrayWrapper<X>> = InMemory<X>;
template <class X>
inline constexpr bool has_true_strides<Eigen::MatrixWrapper<X>> = InMemory<X>;

// The strides of these views are right only if the operand's inner stride is 1.
template <class X>
concept InnerPacked = InMemory<X> && int(X::InnerStrideAtCompileTime) == 1;
template <class X, int index>
inline constexpr bool has_true_strides<Eigen::Diagonal<X, index>> = InnerPacked<X>;
template <class X, int rows, int cols, int order>
inline constexpr bool has_true_strides<Eigen::Reshaped<X, rows, cols, order>> = InnerPacked<X>;
// The data() of real() and imag() compiles only with linear access.
template <class X>
concept LinearlyPacked = InnerPacked<X> && (Eigen::internal::evaluator<X>::Flags & Eigen::LinearAccessBit) != 0;
template <class... A>
inline constexpr bool has_true_strides<Eigen::CwiseUnaryView<A...>> =
    LinearlyPacked<typename Eigen::CwiseUnaryView<A...>::NestedExpression>;

template <class D, template <class> class Wrapper>
inline constexpr bool is_wrapped_in = false;
template <class X, template <class> class Wrapper>
inline constexpr bool is_wrapped_in<Wrapper<X>, Wrapper> = true;

// An element of a view whose strides may be wrong. Eigen itself would follow them in a block.
template <class D>
typename D::Scalar true_element(const D& x, Index i, Index j) {
  if constexpr (requires { x.startRow(); })
    return detail::true_element(x.nestedExpression(), x.startRow() + i, x.startCol() + j);
  else if constexpr (is_wrapped_in<D, Eigen::Transpose>) return detail::true_element(x.nestedExpression(), j, i);
  else if constexpr (is_wrapped_in<D, Eigen::ArrayWrapper> || is_wrapped_in<D, Eigen::MatrixWrapper>)
    return detail::true_element(x.nestedExpression(), i, j);
  else return x.coeff(i, j);
}

template <EigenDense T>
struct Plain<T> {
  using Element = typename T::Scalar;
  using Stored = Native<type_of<Element>>;
  static constexpr bool is_array =
      std::is_same_v<typename Eigen::internal::traits<typename T::PlainObject>::XprKind, Eigen::ArrayXpr>;
  using Form = form::Dense<user_type_of<Element>, is_array ? Kind::array : Kind::matrix, T::RowsAtCompileTime,
                           T::ColsAtCompileTime>;
  // Eigen 3.4 calls an indexed column of a row-major matrix row-major, and its PlainObject does not compile.
  static constexpr bool misordered = Form::rows != Form::cols && (T::IsRowMajor ? Form::cols : Form::rows) == 1;
  using Owned = std::conditional_t<!misordered, typename T::PlainObject,
                                   std::conditional_t<is_array, Eigen::Array<Element, Form::rows, Form::cols>,
                                                      Eigen::Matrix<Element, Form::rows, Form::cols>>>;
  static constexpr bool direct = InMemory<T>;

  template <class E>
  static View<E, Form::rank> strided(E* data, const auto& x) {
    if constexpr (Form::rank == 1) return {data, {x.size()}, {Form::cols == 1 ? x.rowStride() : x.colStride()}};
    else return {data, {x.rows(), x.cols()}, {x.rowStride(), x.colStride()}};
  }

  static View<Stored, Form::rank> view(const T& x, const Arena& arena) {
    if constexpr (direct && NativeNumber<Element>) {
      return strided(const_cast<Element*>(x.data()), x);
    } else {
      using Layout =
          Eigen::Matrix<Stored, Form::rows, Form::cols, Owned::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor>;
      Eigen::Map<Layout> kept(arena.array<Stored>(x.size()), x.rows(), x.cols());
      if constexpr (!direct && (T::Flags & Eigen::DirectAccessBit) != 0) {
        for (Index j = 0; j < x.cols(); ++j)
          for (Index i = 0; i < x.rows(); ++i) kept(i, j) = to_native(detail::true_element(x.derived(), i, j));
      } else if constexpr (NativeNumber<Element>) {
        kept.noalias() = x.matrix();
      } else {
        kept = x.matrix().unaryExpr([](Element e) { return to_native(e); });
      }
      return strided(kept.data(), kept);
    }
  }
  static View<Element, Form::rank> target(T& x) {
    static_assert(direct,
                  "pullback: an output of .into must lie in memory, as a matrix, Map or block does; write into a "
                  "matrix, and assign that to the view.");
    if constexpr (direct) return strided(x.data(), x);
    else return {};
  }

  static void resize(T& x, const Index* extent)
    requires std::is_base_of_v<Eigen::PlainObjectBase<T>, T>
  {
    const Index rows = Form::rank == 2 || Form::cols == 1 ? extent[0] : 1;
    const Index cols = Form::rank == 2 ? extent[1] : Form::cols == 1 ? 1 : extent[0];
    const auto fits = [](Index n, int fixed, int most) {
      return fixed == dynamic ? most == dynamic || n <= most : n == fixed;
    };
    if (!fits(rows, Form::rows, T::MaxRowsAtCompileTime) || !fits(cols, Form::cols, T::MaxColsAtCompileTime)) return;
    if (T::MaxSizeAtCompileTime != dynamic || rows * cols == x.size()) return x.resize(rows, cols);
    Owned fresh;  // Eigen frees before it allocates, and so would leave x dangling if that failed.
    fresh.resize(rows, cols);
    x.swap(fresh);
  }
};

// As an operand, a plain number is a literal.
template <class T>
struct FormFor {
  using type = typename Plain<T>::Form;
};
template <Number T>
struct FormFor<T> {
  using type = form::Literal<Plain<T>::Form::type>;
};
template <class T>
using FormOf = typename FormFor<std::remove_cvref_t<T>>::type;

// A front end sets this for the handles that its functions compute with, and gives them a `FormFor`.
template <class T>
inline constexpr bool is_expr = false;

template <class T>
concept Operand = is_expr<T> || PlainOperand<T>;
template <class T>
concept IntegerOperand = Operand<T> && FormOf<T>::rank == 0 && is_integer(FormOf<T>::type);

}  // namespace pullback::detail

namespace pullback {

// A value inside a function that is being traced.
template <class T>
concept Traced = detail::is_expr<T>;

}  // namespace pullback
