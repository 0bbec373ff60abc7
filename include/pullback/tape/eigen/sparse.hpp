// Eigen's sparse matrices of Vars. An entry whose value is zero stays, unless it is a constant.
#pragma once

#include "pullback/tape/eigen/members.hpp"

namespace Eigen {

template <class MatrixType, class Ordering>
class SparseQR;

namespace internal {

// `sparseView`, `pruned` and `prune` compare with a reference, which by default is 0.
template <class T>
struct scalar_fuzzy_impl<pullback::Var<T>> : scalar_fuzzy_default_impl<pullback::Var<T>, false, false> {
  template <class Other>
  static bool isMuchSmallerThan(const pullback::Var<T>& x, const Other& reference, const pullback::Var<T>& precision) {
    const pullback::Var<T> size = reference;
    if (pullback::detail::is_constant_zero(size)) return pullback::detail::is_constant_zero(x);
    return std::abs(x.value()) <= std::abs(size.value()) * precision.value();
  }
};

// The accumulator of a pruned product. Eigen's own lays a list over live scalars.
template <class T, class Int>
class AmbiVector<pullback::Var<T>, Int> {
 public:
  using Scalar = pullback::Var<T>;

  explicit AmbiVector(Index size) : entries_(std::size_t(size)), is_set_(std::size_t(size)) {}
  void init(double /*density*/) {}
  void restart() {}
  void setZero() {
    for (const Int i : set_) entries_[std::size_t(i)] = 0, is_set_[std::size_t(i)] = false;
    set_.clear();
  }
  Scalar& coeffRef(Index i) {
    if (!is_set_[std::size_t(i)]) is_set_[std::size_t(i)] = true, set_.push_back(Int(i));
    return entries_[std::size_t(i)];
  }

  class Iterator {
   public:
    explicit Iterator(AmbiVector& all, const Scalar& least = 0) : all_(all), least_(least.value()) {
      std::sort(all.set_.begin(), all.set_.end());
      skip();
    }
    explicit operator bool() const { return next_ < all_.set_.size(); }
    Int index() const { return all_.set_[next_]; }
    Scalar value() const { return all_.entries_[std::size_t(index())]; }
    Iterator& operator++() { return ++next_, skip(), *this; }

   private:
    void skip() {
      while (*this && std::abs(value().value()) <= least_ && (least_ > 0 || value().key_ == 0)) ++next_;
    }
    const AmbiVector& all_;
    T least_;
    std::size_t next_ = 0;
  };

 private:
  std::vector<Scalar> entries_;
  std::vector<bool> is_set_;
  std::vector<Int> set_;
};

// Substitution by columns.
template <class Lhs, class Rhs, int Mode, int UpLo>
struct pullback_substitution {
  static void run(const Lhs& lhs, Rhs& other) {
    using Entries = typename evaluator<Lhs>::InnerIterator;
    const evaluator<Lhs> columns(lhs);
    for (Index col = 0; col < other.cols(); ++col) {
      for (Index k = 0; k < lhs.cols(); ++k) {
        const Index i = UpLo == Lower ? k : lhs.cols() - 1 - k;
        auto& x = other.coeffRef(i, col);
        if (pullback::detail::is_constant_zero(x)) continue;
        for (Entries entry(columns, i); (Mode & UnitDiag) == 0 && entry; ++entry)
          if (entry.index() == i) x /= entry.value();
        for (Entries entry(columns, i); entry; ++entry)
          if (UpLo == Lower ? entry.index() > i : entry.index() < i)
            other.coeffRef(entry.index(), col) -= x * entry.value();
      }
    }
  }
};
template <class Lhs, class Rhs, int Mode>
  requires pullback::detail::OfVars<typename Rhs::Scalar>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Lower, ColMajor>
    : pullback_substitution<Lhs, Rhs, Mode, Lower> {};
template <class Lhs, class Rhs, int Mode>
  requires pullback::detail::OfVars<typename Rhs::Scalar>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Upper, ColMajor>
    : pullback_substitution<Lhs, Rhs, Mode, Upper> {};

template <class Lhs, class Rhs, int Mode, int UpLo>
  requires pullback::detail::VarLike<typename Rhs::Scalar>
struct sparse_solve_triangular_sparse_selector<Lhs, Rhs, Mode, UpLo, ColMajor> {
  static void run(const Lhs& lhs, Rhs& other) {
    using Column = Matrix<typename Rhs::Scalar, Dynamic, 1>;
    SparseMatrix<typename Rhs::Scalar, ColMajor, typename Rhs::StorageIndex> solution(other.rows(), other.cols());
    for (Index col = 0; col < other.cols(); ++col) {
      Column x = other.col(col);
      pullback_substitution<Lhs, Column, Mode, UpLo>::run(lhs, x);
      solution.col(col) = x.sparseView();
    }
    other = solution;
  }
};

// Marks the SparseQR that is Eigen's own.
template <class Ordering>
struct pullback_ordering : Ordering {
  using is_unguarded = void;
};

}  // namespace internal

template <class M, class Ordering>
  requires pullback::detail::VarLike<typename M::Scalar> && (!requires { typename Ordering::is_unguarded; })
class SparseQR<M, Ordering> : public SparseQR<M, internal::pullback_ordering<Ordering>> {
  using Own = SparseQR<M, internal::pullback_ordering<Ordering>>;
  using T = pullback::detail::RealUnder<M>;

 public:
  SparseQR() = default;
  explicit SparseQR(const M& a) { compute(a); }

  void compute(const M& a) { this->analyzePattern(a), factorize(a); }
  void factorize(const M& a) {
    using Column = Matrix<pullback::Var<T>, Dynamic, 1>;
    pullback::detail::SlopeCheck<T> check;
    Own::factorize(a);
    if (this->info() != Success) return;
    const Column c = Matrix<T, Dynamic, 1>::LinSpaced(a.cols(), 1, 2).cwiseSqrt().template cast<pullback::Var<T>>();
    const Column given = a * Column(this->colsPermutation() * c);
    Column upper = Column::Zero(a.rows());
    const Column product = this->matrixR() * c;
    upper.head(std::min(a.rows(), product.size())) = product.head(std::min(a.rows(), product.size()));
    if (!check.agrees(given, Column(this->matrixQ() * upper), given))
      pullback::detail::leave_hole(this->m_R.coeffs(), pullback::detail::joint_key(given),
                                   "SparseQR has dropped the slope of a zero; write SparseLU or a dense QR");
  }
};

}  // namespace Eigen
