// Eigen's blocks and single coefficients.
#pragma once

#include "pullback/ops/shape.hpp"

namespace pullback {
namespace detail {

// A range along one axis. Numbers that are `dynamic` come as operands: first the starts, then the sizes.
struct Span {
  static constexpr int to_end = -2;  // as a start: the range ends where the axis does
  static constexpr int all = -2;     // as a size
  int start = 0;
  int size = all;

  constexpr int size_in(int extent) const { return size == all ? extent : size; }
  constexpr bool fits(int extent) const {
    return extent == dynamic || (start > 0 ? start : 0) + (size > 0 ? size : 0) <= extent;
  }
};

template <class From, class To, int row, int rows, int col, int cols>
struct Region : ViewRecipe {
  static constexpr const char* name = To::rank == 0 ? "coefficient" : "block";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... given) {
    const Values numbers{converted(given, Type::i64)...};
    const Span spans[] = {{row, rows}, {col, cols}};
    constexpr int length_axis = From::rows == 1 && (From::cols != 1 || rows == Span::all) ? 1 : 0;
    constexpr bool along_vector = From::rank == 1 && (length_axis == 0 ? cols : rows) == Span::all;
    if constexpr (!along_vector) x = as_matrix<From>(x);
    Values starts;
    Values counts;
    int next_start = 0;
    int next_size = int(row == dynamic) + int(col == dynamic);
    for (int axis = 0; axis < 2; ++axis) {
      if (along_vector && axis != length_axis) continue;
      const Span span = spans[axis];
      const V extent = x.extent(along_vector ? 0 : axis);
      const V count = span.size == Span::all ? extent
                      : span.size == dynamic ? numbers[next_size++]
                                             : integer(x.builder, span.size);
      starts.push(span.start == Span::to_end ? extent - count
                  : span.start == dynamic    ? numbers[next_start++]
                                             : integer(x.builder, span.start));
      counts.push(count);
    }
    if constexpr (along_vector && To::rank == 2) return as_matrix<From>(V(slice(x, starts, counts)));
    else
      return slice(x, starts, counts,
                   To::rank == 0                   ? all_axes(x.rank())
                   : To::rank == 2 || along_vector ? 0
                   : To::rows == 1                 ? 1
                                                   : 2);
  }
};

template <Span down, Span across, bool single = false, Operand X, IntegerOperand... N>
constexpr auto region(const X& x, const N&... n) {
  using F = FormOf<X>;
  static_assert(EigenForm<F>, "pullback: blocks are for matrices and vectors; write pb::slice for a tensor.");
  static_assert(down.fits(F::rows) && across.fits(F::cols),
                "pullback: the block is larger than the operand's fixed size; ask for a smaller one.");
  using To =
      std::conditional_t<single, form::Scalar<F::type>, Resized<F, down.size_in(F::rows), across.size_in(F::cols)>>;
  return record<Region<F, To, down.start, down.size, across.start, across.size>, To>(x, n...);
}

template <int start, int size, bool single = false, Operand X>
constexpr auto part_of_vector(const X& x, const auto&... n) {
  static_assert(VectorForm<FormOf<X>>,
                "pullback: this takes a vector; write X(i, j), X.block(...) or X.reshaped() for a matrix.");
  if constexpr (RowForm<FormOf<X>>) return region<Span{}, Span{start, size}, single>(x, n...);
  else return region<Span{start, size}, Span{}, single>(x, n...);
}

}  // namespace detail

// Each takes its sizes as operands, or fixed as template arguments.
#define PULLBACK_VECTOR_END(name, start)                                                     \
  template <int N>                                                                           \
  constexpr auto name(const detail::Operand auto& x) {                                       \
    return detail::part_of_vector<start, N>(x);                                              \
  }                                                                                          \
  constexpr auto name(const detail::Operand auto& x, const detail::IntegerOperand auto& n) { \
    return detail::part_of_vector<start, detail::dynamic>(x, n);                             \
  }
#define PULLBACK_BAND(name, start, horizontal)                                                                  \
  template <int N = detail::dynamic, detail::Operand X, detail::IntegerOperand... Int>                          \
    requires(sizeof...(Int) == int((start) == detail::dynamic) + int(N == detail::dynamic))                     \
  constexpr auto name(const X& x, const Int&... n) {                                                            \
    constexpr detail::Span span{start, N};                                                                      \
    return detail::region<(horizontal) ? span : detail::Span{}, (horizontal) ? detail::Span{} : span>(x, n...); \
  }
#define PULLBACK_BOX(name, row, col)                                                                                  \
  template <int Rows = detail::dynamic, int Cols = detail::dynamic, detail::Operand X, detail::IntegerOperand... Int> \
    requires(sizeof...(Int) ==                                                                                        \
             2 * int((row) == detail::dynamic) + int(Rows == detail::dynamic) + int(Cols == detail::dynamic))         \
  constexpr auto name(const X& x, const Int&... n) {                                                                  \
    return detail::region<detail::Span{row, Rows}, detail::Span{col, Cols}>(x, n...);                                 \
  }
PULLBACK_VECTOR_END(head, 0)
PULLBACK_VECTOR_END(tail, detail::Span::to_end)
PULLBACK_BAND(topRows, 0, true)
PULLBACK_BAND(middleRows, detail::dynamic, true)
PULLBACK_BAND(bottomRows, detail::Span::to_end, true)
PULLBACK_BAND(leftCols, 0, false)
PULLBACK_BAND(middleCols, detail::dynamic, false)
PULLBACK_BAND(rightCols, detail::Span::to_end, false)
PULLBACK_BOX(block, detail::dynamic, detail::dynamic)
PULLBACK_BOX(topLeftCorner, 0, 0)
PULLBACK_BOX(topRightCorner, 0, detail::Span::to_end)
PULLBACK_BOX(bottomLeftCorner, detail::Span::to_end, 0)
PULLBACK_BOX(bottomRightCorner, detail::Span::to_end, detail::Span::to_end)
#undef PULLBACK_VECTOR_END
#undef PULLBACK_BAND
#undef PULLBACK_BOX

template <int N>
constexpr auto segment(const detail::Operand auto& x, const detail::IntegerOperand auto& start) {
  return detail::part_of_vector<detail::dynamic, N>(x, start);
}
constexpr auto segment(const detail::Operand auto& x, const detail::IntegerOperand auto& start,
                       const detail::IntegerOperand auto& n) {
  return detail::part_of_vector<detail::dynamic, detail::dynamic>(x, start, n);
}
constexpr auto row(const detail::Operand auto& x, const detail::IntegerOperand auto& i) {
  return pullback::middleRows<1>(x, i);
}
constexpr auto col(const detail::Operand auto& x, const detail::IntegerOperand auto& j) {
  return pullback::middleCols<1>(x, j);
}

namespace detail::form {

template <EigenForm F, Name Tree>
constexpr auto subscript(const Expr<F, Tree>& x, const IntegerOperand auto& i) {
  return part_of_vector<dynamic, 1, true>(x, i);
}
template <EigenForm F, Name Tree>
constexpr auto subscript(const Expr<F, Tree>& x, const IntegerOperand auto& i, const IntegerOperand auto& j) {
  return region<Span{dynamic, 1}, Span{dynamic, 1}, true>(x, i, j);
}
constexpr auto coeff(const Traced auto& x, const IntegerOperand auto&... index) { return x(index...); }
constexpr auto x(const Traced auto& v) { return part_of_vector<0, 1, true>(v); }
constexpr auto y(const Traced auto& v) { return part_of_vector<1, 1, true>(v); }
constexpr auto z(const Traced auto& v) { return part_of_vector<2, 1, true>(v); }
constexpr auto w(const Traced auto& v) { return part_of_vector<3, 1, true>(v); }

struct OnlyElement {
  static constexpr const char* name = "value";
  static constexpr Value lower(Handle auto single) { return reshape(single, {}); }
};
template <class F, Name Tree>
constexpr auto value(const Expr<F, Tree>& single) {
  return record<OnlyElement, Scalar<F::type>>(single);
}

}  // namespace detail::form
}  // namespace pullback
