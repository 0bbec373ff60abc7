// Eigen's `maxCoeff(&index)` and `minCoeff(&row, &col)`.
#pragma once

#include "pullback/ops/assign.hpp"

namespace pullback::detail {

// The position of the first extreme of a vector. As in the reduction, a NaN wins.
template <bool largest>
struct FirstExtreme : CheckOp<trait::data_dependent> {
  static constexpr const char* name = largest ? "maxCoeff" : "minCoeff";
  template <class T>
  static constexpr void run(auto& /*context*/, Index& y, View<T, 1> x) {
    if (x.size() == 0) fail<ShapeError>(name, "an empty array has no index to give");
    y = 0;
    for (Index i = 1; i < x.size() && x(y) == x(y); ++i)
      if (x(i) != x(i) || (largest ? x(i) > x(y) : x(i) < x(y))) y = i;
  }
  static constexpr Value lower(Handle auto x) { return add_step<FirstExtreme>(x.builder, Type::i64, {x}); }
};

// Eigen looks column by column.
template <bool largest, class X, class... Int>
constexpr auto extreme_with_index(const X& x, Int*... index) {
  static_assert(sizeof...(Int) == 2 || VectorForm<FormOf<X>>,
                "pullback: a matrix's extreme has a row and a column; write maxCoeff(&row, &col).");
  if constexpr (demand<(Traced<Int> && ...), Mistake::plain_index, void>()) {
    const auto k = record<FirstExtreme<largest>, form::Scalar<Type::i64>>(x.reshaped());
    if constexpr (sizeof...(Int) == 1) ((*index = k), ...);
    else [&](auto& row, auto& col) { row = k % x.rows(), col = k / x.rows(); }(*index...);
  }
  return whole<Extreme<largest>>(x);
}

namespace form {
template <class First, class... More>
constexpr auto maxCoeff(const Traced auto& x, First* index, More*... column) {
  return extreme_with_index<true>(x, index, column...);
}
template <class First, class... More>
constexpr auto minCoeff(const Traced auto& x, First* index, More*... column) {
  return extreme_with_index<false>(x, index, column...);
}
}  // namespace form

}  // namespace pullback::detail
