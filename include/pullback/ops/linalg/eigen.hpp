// Eigen's spellings: `.determinant()`, `.lu()`, `.llt()`, `.ldlt()`, and triangular and self-adjoint views.
//
// A decomposition only remembers its matrix. Equal steps are one step, so all its uses share one factorisation.
#pragma once

#include "pullback/ops/diagonal.hpp"
#include "pullback/ops/linalg/cholesky.hpp"
#include "pullback/ops/linalg/determinant.hpp"
#include "pullback/ops/linalg/ldlt.hpp"
#include "pullback/ops/shape.hpp"

namespace pullback {
namespace detail {

template <class A, int mode>
struct TriangleOf {
  static constexpr const char* name = "triangularView";
  template <Handle V>
  static constexpr Value lower(V x) {
    constexpr bool stored = (mode & (Eigen::UnitDiag | Eigen::ZeroDiag)) == 0;
    const V a = fold_matrix(V(matrices<A>(x, A::type)), linalg::triangle((mode & Eigen::Lower) != 0, stored));
    if constexpr ((mode & Eigen::UnitDiag) == 0) return in_form<A>(a);
    const V count = where(less(V(rows_of(a)), columns_of(a)), rows_of(a), columns_of(a));
    return in_form<A>(V(put<Diagonal>(V(fill(V(constant(a, 1)), {count})), a, {})));
  }
};

template <class A, class To, bool upper>
struct HermitianOf {
  static constexpr const char* name = "selfadjointView";
  template <Handle V>
  static constexpr Value lower(V x) {
    const V a = square_matrices<A>(x, To::type);
    return in_form<To>(V(fold_matrix(upper ? V(conj(V(transposed(a)))) : a, linalg::hermitian_from_lower)));
  }
};

}  // namespace detail

// A triangular matrix. It is an expression like any other, with zeros in the other triangle. A product skips those,
// and it can also solve.
template <int Mode, class Dense, class Source>
class Triangular : public Dense {
 public:
  // `source` agrees with `dense` on the triangle, so a solve needs no copy.
  constexpr Triangular(const Dense& dense, const Source& source) : Dense(dense), source_(source) {}

  constexpr Triangular(const Triangular&) = default;
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const Triangular& /*other*/) const {
    detail::refuse<detail::Mistake::assigning_view, detail::Delayed<void, Source>>();
  }
  void operator=(const auto& /*other*/) const {
    detail::refuse<detail::Mistake::assigning_view, detail::Delayed<void, Source>>();
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  constexpr Dense toDenseMatrix() const { return *this; }
  constexpr auto transpose() const { return flipped(Dense::transpose(), source_.transpose()); }
  constexpr auto adjoint() const { return flipped(Dense::adjoint(), source_.adjoint()); }
  constexpr auto conjugate() const { return adjoint().transpose(); }
  constexpr auto determinant() const { return Dense::diagonal().prod(); }

  template <int Side = Eigen::OnTheLeft, detail::Operand B>
  constexpr auto solve(const B& b) const {
    static_assert((Mode & Eigen::ZeroDiag) == 0,
                  "pullback: a strictly triangular matrix is singular; write Eigen::UnitLower or Eigen::Lower.");
    if constexpr (Side == Eigen::OnTheLeft) return detail::record_solve<detail::SolvingTriangle<Mode>>(source_, b);
    else return transpose().solve(pullback::transpose(b)).transpose();
  }

 private:
  template <class D, class S>
  static constexpr auto flipped(const D& dense, const S& source) {
    return Triangular<detail::transposed_mode(Mode), D, S>(dense, source);
  }

  Source source_;
};

template <int Mode, Traced A>
  requires detail::EigenForm<detail::FormOf<A>>
constexpr auto triangularView(const A& a) {
  using F = detail::FormOf<A>;
  static_assert(
      ((Mode & Eigen::Lower) != 0) != ((Mode & Eigen::Upper) != 0) && detail::is_differentiable(F::type),
      "pullback: a triangular view takes a floating-point matrix and a mode such as Eigen::Lower or Eigen::UnitUpper.");
  const auto dense = detail::record<detail::TriangleOf<F, Mode>, F>(a);
  return Triangular<Mode, std::remove_const_t<decltype(dense)>, A>(dense, a);
}

// The Hermitian matrix that one triangle of a stands for, as an ordinary expression.
template <int Mode, Traced A>
  requires detail::EigenForm<detail::FormOf<A>> && (Mode == Eigen::Lower || Mode == Eigen::Upper)
constexpr auto selfadjointView(const A& a) {
  using To = detail::SquareForm<detail::FormOf<A>, detail::factored_type<detail::FormOf<A>>()>;
  return detail::record<detail::HermitianOf<detail::FormOf<A>, To, Mode == Eigen::Upper>, To>(a);
}

template <class... D, int Mode, class... T>
constexpr auto operator*(const DiagonalView<D...>& d, const Triangular<Mode, T...>& t) {
  return triangularView < Mode & ~Eigen::UnitDiag > (d * t.toDenseMatrix());
}
template <int Mode, class... T, class... D>
constexpr auto operator*(const Triangular<Mode, T...>& t, const DiagonalView<D...>& d) {
  return triangularView < Mode & ~Eigen::UnitDiag > (t.toDenseMatrix() * d);
}

template <Traced A, bool conjugates = false>
struct Lu {
  A matrix;

  constexpr auto solve(const detail::Operand auto& b) const { return turned(pullback::solve(matrix, turned(b))); }
  constexpr auto inverse() const { return turned(pullback::inverse(matrix)); }
  constexpr auto determinant() const { return turned(pullback::det(matrix)); }
  constexpr auto transpose() const { return Lu<decltype(matrix.transpose()), conjugates>{matrix.transpose()}; }
  constexpr auto adjoint() const { return Lu<decltype(matrix.transpose()), !conjugates>{matrix.transpose()}; }

 private:
  // Conjugating the matrix itself would call for new factors.
  template <class X>
  constexpr auto turned(const X& x) const {
    const auto traced = detail::lift(detail::trace_of(matrix), x);
    if constexpr (conjugates) return pullback::conj(traced);
    else return traced;
  }
};

// These two read only the lower triangle.
template <Traced A>
struct Llt {
  A matrix;

  constexpr auto solve(const detail::Operand auto& b) const {
    return detail::record_solve<detail::Solving<detail::ByCholesky>>(matrix, b);
  }
  constexpr auto matrixLLT() const { return detail::record_cholesky<false>(matrix); }
  constexpr auto matrixL() const {
    const auto l = matrixLLT();
    return Triangular<Eigen::Lower, decltype(matrixLLT()), decltype(matrixLLT())>(l, l);
  }
  constexpr auto matrixU() const { return matrixL().adjoint(); }
};

template <Traced A>
struct Ldlt {
  A matrix;

  constexpr auto solve(const detail::Operand auto& b) const {
    return detail::record_solve<detail::Solving<detail::ByHermitian>>(matrix, b);
  }
  // In the order of Eigen's pivots.
  constexpr auto vectorD() const {
    using namespace detail;
    using F = FormOf<A>;
    constexpr Type type = factored_type<F>();
    static_assert(!is_complex(type), "pullback: vectorD takes a real matrix; write pb::slogdet for a determinant.");
    return record<PivotsOf<F, type>, form::Dense<type, Kind::matrix, known_size(F::rows, F::cols), 1>>(matrix);
  }
};

namespace detail {

template <int Mode, class Dense, class Source>
inline constexpr bool is_expr<Triangular<Mode, Dense, Source>> = true;
template <int Mode, class Dense, class Source>
inline constexpr Name tree_of<Triangular<Mode, Dense, Source>> = tree_of<Dense>;
template <int Mode, class Dense, class Source>
struct FormFor<Triangular<Mode, Dense, Source>> : FormFor<Dense> {};
template <int Mode, class Dense, class Source>
inline constexpr int mode_of<Triangular<Mode, Dense, Source>> = Mode;

namespace form {
constexpr auto determinant(const Traced auto& a) { return pullback::det(a); }
template <Traced A>
constexpr Lu<A> lu(const A& a) {
  return {a};
}
template <Traced A>
constexpr Lu<A> partialPivLu(const A& a) {
  return {a};
}
template <Traced A>
constexpr Llt<A> llt(const A& a) {
  return {a};
}
template <Traced A>
constexpr Ldlt<A> ldlt(const A& a) {
  return {a};
}
}  // namespace form

}  // namespace detail
}  // namespace pullback
