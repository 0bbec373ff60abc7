// Symbols, and Eigen objects and ranges of them, as operands; and any structure of operands as lists of steps.
#pragma once

#include "pullback/generate/eigen/members.hpp"
#include "pullback/tape/operand.hpp"

namespace pullback::detail {

// Its `Symbol` marks a symbolic operand. A program never reads one in place.
template <class X, class S, class Shape>
struct PlainSymbols {
  using Symbol = S;
  using Form = Shape;
  using Owned = X;

  static View<typename S::Real, Form::rank> view(const X& /*x*/, const Arena& /*arena*/) {
    static_assert(refused<X>, "pullback: a static function cannot capture a Symbol; pass it as an argument.");
    return {};
  }
};
template <class S, Kind kind, int rows, int cols>
using SymbolsForm = form::Dense<type_of<typename S::Real>, kind, rows, cols>;

template <Symbolic S>
struct Plain<S> : PlainSymbols<S, S, form::Scalar<type_of<typename S::Real>>> {};
template <AnyEigenDense X>
  requires Symbolic<typename X::Scalar>
struct Plain<X>
    : PlainSymbols<X, typename X::Scalar,
                   SymbolsForm<typename X::Scalar,
                               std::is_base_of_v<Eigen::ArrayBase<ExpressionOf<X>>, X> ? Kind::array : Kind::matrix,
                               X::RowsAtCompileTime, X::ColsAtCompileTime>> {};
template <Symbolic S, std::size_t N>
struct Plain<std::array<S, N>> : PlainSymbols<std::array<S, N>, S, SymbolsForm<S, Kind::matrix, int(N), 1>> {};
template <Symbolic S, class Allocator>
struct Plain<std::vector<S, Allocator>>
    : PlainSymbols<std::vector<S, Allocator>, S, SymbolsForm<S, Kind::matrix, dynamic, 1>> {};

// A scalar, vector or matrix, by columns.
template <class Element>
struct Grid {
  Index rows = 1;
  Index cols = 1;
  std::vector<Element> elements;
};

// Each element of a number, a range or an Eigen object, through `convert`.
template <class X, class Convert>
auto grid_of(const X& x, const Convert& convert) {
  static_assert(FormOf<X>::kind != Kind::tensor && !is_complex(FormOf<X>::type),
                "pullback: generated code takes and gives real scalars, vectors and matrices.");
  Grid<decltype(convert(0.0))> grid;
  if constexpr (FormOf<X>::rank == 0) {
    grid.elements.push_back(convert(x));
  } else if constexpr (AnyEigenDense<X>) {
    const auto& stored = x.eval();
    grid.rows = stored.rows(), grid.cols = stored.cols();
    for (Index j = 0; j < grid.cols; ++j)
      for (Index i = 0; i < grid.rows; ++i) grid.elements.push_back(convert(stored.coeff(i, j)));
  } else if constexpr (FormOf<X>::rank == 2) {
    grid.rows = FormOf<X>::rows, grid.cols = FormOf<X>::cols;
    for (std::size_t j = 0; j < FormOf<X>::cols; ++j)
      for (const auto& row : x) grid.elements.push_back(convert(row[j]));
  } else {
    grid.rows = Index(x.size());
    for (const auto& element : x) grid.elements.push_back(convert(element));
  }
  return grid;
}

// The leaves of a structure, as steps of the running tracer.
using Grids = std::vector<Grid<Value>>;

template <class... X>
Grids grids_of(const X&... structure) {
  Grids all;
  const auto step = []<class Element>(const Element& x) {
    if constexpr (Symbolic<Element>) return symbolic::Tracing::step_of(x.tag_);
    else return symbolic::Tracing::step_of({double(x)});
  };
  (for_each_leaf(structure, [&](auto /*position*/, const auto& leaf) { all.push_back(grid_of(leaf, step)); }), ...);
  return all;
}

inline Values flattened(const Grids& grids) {
  Values all;
  for (const Grid<Value>& grid : grids)
    for (const Value& x : grid.elements) all.push(x);
  return all;
}
// Grids shaped like these, of the values from `first` on.
inline Grids refilled(Grids grids, const Values& values, int first = 0) {
  for (Grid<Value>& grid : grids)
    for (Value& x : grid.elements) x = values[first++];
  return grids;
}

template <class S, class Form>
auto symbols_of(const Grid<Value>& grid) {
  const auto symbol = [&](Index k) { return S::of_(symbolic::Tracing::tag_of(grid.elements[std::size_t(k)])); };
  if constexpr (Form::rank == 0) {
    return symbol(0);
  } else {
    std::conditional_t<Form::kind == Kind::array, Eigen::Array<S, Form::rows, Form::cols>,
                       Eigen::Matrix<S, Form::rows, Form::cols>>
        x;
    x.resize(grid.rows, grid.cols);
    for (Index k = 0; k < x.size(); ++k) x.data()[k] = symbol(k);
    return x;
  }
}

template <class S>
struct SymbolsFrom {
  const Grids& grids;
  template <int k, class Leaf>
  auto leaf() const {
    return symbols_of<S, FormOf<Leaf>>(grids[std::size_t(k)]);
  }
};
// A structure like X, with Symbols S from the grids that start at `first`.
template <class S, class X, int first = 0>
auto symbols_like(const Grids& grids) {
  return rebuild<X, first>(SymbolsFrom<S>{grids});
}

// The type of the first Symbol in a structure.
template <class X, int k = 0>
constexpr auto* first_symbol() {
  if constexpr (IsSymbolic<LeafOf<X, k>>::value) return static_cast<typename Plain<LeafOf<X, k>>::Symbol*>(nullptr);
  else return first_symbol<X, k + 1>();
}
template <class... X>
using SymbolOf = std::remove_pointer_t<decltype(first_symbol<Group<X...>>())>;

}  // namespace pullback::detail
