// Eigen's `asDiagonal()`.
#pragma once

#include "pullback/ops/product.hpp"

namespace pullback {
namespace detail {

template <class To>
struct AsDiagonal {
  static constexpr const char* name = "asDiagonal";
  static constexpr Value lower(Handle auto d) { return To::rank == 1 ? d : diagonal_matrix(d); }
};

}  // namespace detail

// An expression like any other, with zeros off the diagonal. What stays diagonal in Eigen is computed from the vector,
// so those zeros never meet an infinity.
template <class Dense, class Vector>
class DiagonalView : public Dense {
 public:
  constexpr DiagonalView(const Dense& dense, const Vector& vector) : Dense(dense), vector_(vector) {}

  constexpr DiagonalView(const DiagonalView&) = default;
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const DiagonalView& /*other*/) const {
    detail::refuse<detail::Mistake::assigning_view, detail::Delayed<void, Vector>>();
  }
  void operator=(const auto& /*other*/) const {
    detail::refuse<detail::Mistake::assigning_view, detail::Delayed<void, Vector>>();
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  constexpr Dense toDenseMatrix() const { return *this; }
  constexpr Vector diagonal() const { return vector_; }
  constexpr DiagonalView transpose() const { return *this; }
  constexpr auto conjugate() const { return vector_.conjugate().asDiagonal(); }
  constexpr auto adjoint() const { return conjugate(); }
  constexpr auto inverse() const { return (1.0 / vector_).asDiagonal(); }

 private:
  Vector vector_;
};

namespace detail {

template <class Dense, class Vector>
inline constexpr bool is_expr<DiagonalView<Dense, Vector>> = true;
template <class Dense, class Vector>
inline constexpr Name tree_of<DiagonalView<Dense, Vector>> = tree_of<Dense>;
template <class Dense, class Vector>
struct FormFor<DiagonalView<Dense, Vector>> : FormFor<Dense> {};

template <class T>
concept ScalarOperand = Operand<T> && FormOf<T>::kind == Kind::scalar;

namespace form {
// A product with it scales rows or columns, and never forms the matrix.
template <VectorForm F, Name Tree>
constexpr auto asDiagonal(const Expr<F, Tree>& d) {
  using Column = Dense<F::type, Kind::matrix, F::extents[0], 1>;
  using To = Dense<F::type, Kind::matrix, F::extents[0], F::extents[0]>;
  return DiagonalView(record<AsDiagonal<To>, To>(d), record<Identity, Column>(d));
}
}  // namespace form

}  // namespace detail

template <class... D, detail::ScalarOperand S>
constexpr auto operator*(const DiagonalView<D...>& d, const S& factor) {
  return (d.diagonal() * factor).asDiagonal();
}
template <detail::ScalarOperand S, class... D>
constexpr auto operator*(const S& factor, const DiagonalView<D...>& d) {
  return d * factor;
}
template <class... A, class... B>
constexpr auto operator*(const DiagonalView<A...>& a, const DiagonalView<B...>& b) {
  return (a * b.diagonal()).asDiagonal();
}
template <class... A, class... B>
constexpr auto operator+(const DiagonalView<A...>& a, const DiagonalView<B...>& b) {
  return (a.diagonal() + b.diagonal()).asDiagonal();
}
template <class... A, class... B>
constexpr auto operator-(const DiagonalView<A...>& a, const DiagonalView<B...>& b) {
  return (a.diagonal() - b.diagonal()).asDiagonal();
}

}  // namespace pullback
