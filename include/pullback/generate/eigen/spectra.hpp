// Eigen's symmetric eigenvalue solver and its SVDs on Symbols. Eigen iterates until values converge, which makes paths
// without end. Here a fixed number of Jacobi sweeps finds the values and carries no derivative. A few more, on the
// matrix itself, then make the slopes diagonal too: each doubles the order that is right.
#pragma once

#include <Eigen/Eigenvalues>

#include "pullback/generate/eigen/members.hpp"

namespace pullback::detail {

// a = u middle v^T, for an a that is not wider than tall. If it is symmetric, u is v.
template <Symbolic S>
class JacobiSweeps {
 public:
  using Matrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic>;
  Matrix u, middle, v;

  JacobiSweeps(const Matrix& a, bool symmetric)
      : u(Matrix::Identity(a.rows(), a.rows())), v(Matrix::Identity(a.cols(), a.cols())), symmetric_(symmetric) {
    const Index n = a.cols();
    middle = a.unaryExpr([](const S& x) { return without_derivative(x); });
    S size = 0;
    for (const S& x : middle.reshaped()) size = max(size, abs(x));
    if (!symmetric) clear_below(0);
    for (int left = n <= 2 ? 1 : 3 + int(std::bit_width(std::size_t(n))); left > 0; --left) sweep();
    S rest = 0;
    for (Index j = 0; j < n; ++j)
      for (Index i = 0; i < n; ++i) rest = i == j ? rest : max(rest, abs(middle(i, j)));
    if (!(rest <= size * (is_single ? 1e-5 : 1e-13)))
      fail<NumericError>(generate_label, "Jacobi's method does not converge");
    put_in_order();

    const auto active = joint_key(a);
    const int order = active == 0 ? 0 : Tracer::current().order();
    if (order == 0) return;
    S gap = a.rows() > n && n > 0 ? middle(n - 1, n - 1) : size + 1;
    for (Index i = 1; i < n; ++i) gap = min(gap, abs(middle(i, i) - middle(i - 1, i - 1)));
    if (gap > size * (is_single ? 1e-5 : 1e-10)) {
      middle = u.transpose() * a * v;
      for (int right = 0; right < order; right = 2 * right + 1) clear_below(n), sweep();
    } else {
      for (Matrix* part : {&u, &middle, &v})
        leave_hole(*part, active, "eigenvalues or singular values are repeated, and have no slopes apart");
    }
  }

 private:
  using Rotation = Eigen::JacobiRotation<S>;
  static constexpr bool is_single = std::same_as<typename S::Real, float>;

  // The turn by at most a right angle that takes (p, q) onto the first axis.
  static Rotation onto_axis(const S& p, const S& q) {
    const S length = hypot(p, q) * symbolic_map<UnitWithSign>(p);
    const S divisor = chosen_if<Equal, S>(length, 0, 1, length);
    return {chosen_if<Equal, S>(length, 0, 1, p) / divisor, q / divisor};
  }

  void turn_rows(Index p, Index q, const Rotation& turn) {
    middle.applyOnTheLeft(p, q, turn), u.applyOnTheRight(p, q, turn.transpose());
  }

  // Clears what lies below the diagonal, from row `first` on.
  void clear_below(Index first) {
    for (Index p = 0; p < middle.cols(); ++p)
      for (Index q = std::max(first, p + 1); q < middle.rows(); ++q)
        turn_rows(p, q, onto_axis(middle(p, p), middle(q, p))), middle(q, p) = 0;
  }

  void sweep() {
    Matrix& m = middle;
    for (Index p = 0; p < m.cols(); ++p)
      for (Index q = p + 1; q < m.cols(); ++q) {
        if (!symmetric_) turn_rows(p, q, onto_axis(m(p, p) + m(q, q), m(q, p) - m(p, q)));
        const S gap = m(p, p) - m(q, q);
        const Rotation turn = onto_axis(gap + symbolic_map<UnitWithSign>(gap) * hypot(gap, 2 * m(p, q)), 2 * m(p, q));
        turn_rows(p, q, turn);
        m.applyOnTheRight(p, q, turn.transpose()), v.applyOnTheRight(p, q, turn.transpose());
        m(p, q) = m(q, p) = 0;
      }
  }

  // Eigenvalues rise. Singular values fall, and are not negative.
  void put_in_order() {
    const Index n = middle.cols();
    for (Index j = 0; j < n && !symmetric_; ++j)
      u.col(j) *= symbolic_map<UnitWithSign>(middle(j, j)), middle(j, j) = abs(middle(j, j));
    for (Index end = n - 1; end > 0; --end)
      for (Index j = 0; j < end; ++j) {
        const S first = middle(j + int(symmetric_), j + int(symmetric_));
        const S second = middle(j + int(!symmetric_), j + int(!symmetric_));
        const auto exchange = [&](S& x, S& y) {
          std::tie(x, y) = std::pair(chosen_if<Less>(first, second, y, x), chosen_if<Less>(first, second, x, y));
        };
        exchange(middle(j, j), middle(j + 1, j + 1));
        for (Matrix* vectors : {&u, &v})
          for (Index i = 0; i < vectors->rows(); ++i) exchange((*vectors)(i, j), (*vectors)(i, j + 1));
      }
  }

  bool symmetric_;
};

template <class M>
concept GuardedSymbols = Symbolic<typename M::Scalar> && Guardable<M>;

template <class Self, class Svd, class M>
class SymbolSvd : public Svd {
 public:
  using MatrixType = M;
  SymbolSvd() = default;
  template <std::convertible_to<unsigned>... Options>
  SymbolSvd(Index rows, Index cols, Options... options) : Svd(rows, cols, unsigned(options)...) {}
  template <class Input, std::convertible_to<unsigned>... Options>
  explicit SymbolSvd(const Eigen::EigenBase<Input>& a, Options... options) {
    compute(a, options...);
  }

  template <class Input, std::convertible_to<unsigned>... Options>
  Self& compute(const Eigen::EigenBase<Input>& input, Options... options) {
    using Sweeps = JacobiSweeps<typename M::Scalar>;
    const typename Sweeps::Matrix a = input.derived();
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Eigen 5 wants the options as template arguments.
    if constexpr (sizeof...(options) > 0 || EIGEN_VERSION_AT_LEAST(3, 4, 90))
      static_cast<Svd&>(*this) = Svd(a.rows(), a.cols(), unsigned(options)...);
    else static_cast<Svd&>(*this) = Svd(a.rows(), a.cols(), this->m_computationOptions);
#pragma GCC diagnostic pop
    const bool is_wide = a.cols() > a.rows();
    const Sweeps found = is_wide ? Sweeps(a.transpose(), false) : Sweeps(a, false);
    this->m_singularValues = found.middle.diagonal();
    if (this->computeU()) this->m_matrixU = (is_wide ? found.v : found.u).leftCols(this->m_matrixU.cols());
    if (this->computeV()) this->m_matrixV = (is_wide ? found.u : found.v).leftCols(this->m_matrixV.cols());
    this->m_nonzeroSingularValues = found.v.cols(), this->m_info = Eigen::Success, this->m_isInitialized = true;
    return static_cast<Self&>(*this);
  }
};

}  // namespace pullback::detail

namespace Eigen {

template <pullback::detail::GuardedSymbols M>
class SelfAdjointEigenSolver<M> : public SelfAdjointEigenSolver<pullback::detail::Unguarded<M>> {
  using Sweeps = pullback::detail::JacobiSweeps<typename M::Scalar>;

 public:
  using MatrixType = M;
  SelfAdjointEigenSolver() = default;
  explicit SelfAdjointEigenSolver(Index size) : SelfAdjointEigenSolver<pullback::detail::Unguarded<M>>(size) {}
  template <class Input>
  explicit SelfAdjointEigenSolver(const EigenBase<Input>& a, int options = ComputeEigenvectors) {
    compute(a, options);
  }

  template <class Input>
  SelfAdjointEigenSolver& compute(const EigenBase<Input>& a, int options = ComputeEigenvectors) {
    const Sweeps found(typename Sweeps::Matrix(a.derived()).template selfadjointView<Lower>(), true);
    this->m_eivalues = found.middle.diagonal(), this->m_eivec = found.v;
    this->m_isInitialized = true, this->m_eigenvectorsOk = (options & EigenvaluesOnly) == 0, this->m_info = Success;
    return *this;
  }
  SelfAdjointEigenSolver& computeDirect(const M& a, int options = ComputeEigenvectors) { return compute(a, options); }
  void computeFromTridiagonal(const auto&... /*diagonals*/) = delete;
};

#define PULLBACK_SYMBOL_SVD(Name, ...)                                                                                \
  class Name<M __VA_OPT__(, ) __VA_ARGS__>                                                                            \
      : public pullback::detail::SymbolSvd<Name<M __VA_OPT__(, ) __VA_ARGS__>,                                        \
                                           JacobiSVD<pullback::detail::Unguarded<M> __VA_OPT__(, ) __VA_ARGS__>, M> { \
   public:                                                                                                            \
    using Name::SymbolSvd::SymbolSvd;                                                                                 \
  };
template <pullback::detail::GuardedSymbols M, int Options>
PULLBACK_SYMBOL_SVD(JacobiSVD, Options)
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
template <pullback::detail::GuardedSymbols M, int Options>
PULLBACK_SYMBOL_SVD(BDCSVD, Options)
#else
template <pullback::detail::GuardedSymbols M>
PULLBACK_SYMBOL_SVD(BDCSVD)
#endif
#undef PULLBACK_SYMBOL_SVD

}  // namespace Eigen
