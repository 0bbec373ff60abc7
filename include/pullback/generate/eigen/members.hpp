// Eigen's algorithms on Symbols. tape/eigen/ keeps them right where Eigen skips work on a zero. Here is what would
// read values there, or make paths for nothing.
#pragma once

#include <numeric>

#include "pullback/generate/eigen/scalar.hpp"
#include "pullback/tape/eigen/geometry.hpp"

namespace pullback::detail {

// A choice that makes no path: `yes` where D holds of a and b.
template <class D, Symbolic S>
S chosen_if(const S& a, const S& b, const S& yes, const S& no) {
  return symbolic_map<Where>(symbolic_map<D>(a, b), yes, no);
}

template <Symbolic S>
S without_derivative(const S& x) {
  using symbolic::Tracing;
  return x.is_constant_() ? x : S::of_(Tracing::tag_of(stop_gradient(Tracing::step_of(x.tag_))));
}

// By the library's own op, whose derivatives at zero are those of the static norm.
template <Symbolic S>
S norm_of_symbols(const std::vector<S>& x) {
  using symbolic::Tracing;
  const auto is_constant = [](const S& one) { return one.is_constant_(); };
  if (std::all_of(x.begin(), x.end(), is_constant))
    return sqrt(std::inner_product(x.begin(), x.end(), x.begin(), S(0)));
  if (x.size() > small_size) {
    const auto middle = x.begin() + std::ssize(x) / 2;
    return norm_of_symbols<S>({norm_of_symbols<S>({x.begin(), middle}), norm_of_symbols<S>({middle, x.end()})});
  }
  Values all;
  for (const S& one : x) all.push(Tracing::step_of(one.tag_));
  Tracer::current().spend(all.size());
  return S::of_(Tracing::tag_of(Norm::of(from_elements(all[0], all, {integer(all[0].builder, all.size())}), 1)));
}

}  // namespace pullback::detail

namespace pullback::symbolic {

// The determinant of a, given its LU's. Where a pivot is small, the slopes are those of a polynomial that never
// divides: Bird, "A simple division-free algorithm for computing determinants", 2011.
template <class Matrix, class S>
S determinant_of_symbols(const Matrix& a, const auto& pivots, const S& determinant) {
  S least = abs(pivots(0));
  S most = least;
  for (Eigen::Index i = 1; i < pivots.size(); ++i) least = min(least, abs(pivots(i))), most = max(most, abs(pivots(i)));
  if (!detail::Tracer::is_running() || detail::Tracer::current().order() == 0 || least > 1e-4 * most)
    return determinant;
  Matrix x = a;
  for (Eigen::Index round = 1; round < a.rows(); ++round) {
    Matrix upper = x.template triangularView<Eigen::StrictlyUpper>();
    for (Eigen::Index i = a.rows() - 2; i >= 0; --i) upper(i, i) = upper(i + 1, i + 1) - x(i + 1, i + 1);
    x = upper * a;
  }
  const detail::Value accurate = Tracing::step_of(determinant.tag_);
  const S smooth = a.rows() % 2 == 0 ? -x(0, 0) : x(0, 0);
  return S::of_(Tracing::tag_of(surrogate(accurate, Tracing::step_of(smooth.tag_))));
}

}  // namespace pullback::symbolic

namespace Eigen {
namespace internal {

template <class Derived>
class pullback_symbols_base : public pullback_matrix_base<Derived> {
  using S = std::remove_const_t<typename traits<Derived>::Scalar>;
  using Plain = typename MatrixBase<Derived>::PlainObject;

 public:
  using pullback_matrix_base<Derived>::operator=;
  pullback_symbols_base& operator=(const pullback_symbols_base& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    return MatrixBase<Derived>::operator=(other), *this;
  }

  S norm() const {
    const Plain x = *this;
    return pullback::detail::norm_of_symbols<S>({x.data(), x.data() + x.size()});
  }
  S stableNorm() const {
    const S largest = scale();
    return largest * Plain(*this / largest).norm();
  }
  S blueNorm() const { return stableNorm(); }
  S hypotNorm() const { return stableNorm(); }

  Plain normalized() const {
    const Plain x = *this;
    const S squares = x.squaredNorm();
    return squares > 0 ? Plain(x / sqrt(squares)) : this->at_zero(x);
  }
  Plain stableNormalized() const { return Plain(*this / scale()).normalized(); }
  void normalize() { this->derived() = normalized(); }
  void stableNormalize() { this->derived() = stableNormalized(); }

 protected:
  constexpr pullback_symbols_base() = default;
  constexpr pullback_symbols_base(const pullback_symbols_base&) = default;

 private:
  // The largest magnitude, or 1 at zero.
  S scale() const {
    using namespace pullback::detail;
    const Plain x = *this;
    S largest = 0;
    for (Index k = 0; k < x.size(); ++k) largest = max(largest, abs(without_derivative(x.data()[k])));
    return chosen_if<Equal, S>(largest, 0, 1, largest);
  }
};

template <class Derived>
  requires pullback::detail::Symbolic<typename traits<Derived>::Scalar>
struct dense_xpr_base<Derived, MatrixXpr> {
  using type = pullback_symbols_base<Derived>;
};

}  // namespace internal

#if !EIGEN_VERSION_AT_LEAST(3, 4, 90)
namespace numext {
PULLBACK_DETAIL_NEVER_SKIPPED(pullback::Symbol<float>)
PULLBACK_DETAIL_NEVER_SKIPPED(pullback::Symbol<double>)
}  // namespace numext
#endif

PULLBACK_DETAIL_ROTATIONS(pullback::Symbol<float>)
PULLBACK_DETAIL_ROTATIONS(pullback::Symbol<double>)

}  // namespace Eigen
