// Solves with a sparse matrix, and its log-determinant, through Eigen's SparseLU and SimplicialLLT. The matrix's
// gradient stays on its pattern.
//
// A header of its own, because those solvers are slow to parse. Unlike the dense ops, they allocate on every call.
#pragma once

#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <limits>
#include <memory>
#include <vector>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/kernels/linalg/selected_inverse.hpp"
#include "pullback/pullback.hpp"

namespace pullback {
namespace detail {

// The upper triangle of a Hermitian matrix, in an order that keeps its Cholesky factor sparse. Finding that order costs
// more than most factorisations, so a workspace keeps the last one.
template <class T>
class ReorderedTriangle {
 public:
  // Eigen 3.4 skips its own reordering only for this index type.
  using Matrix = Eigen::SparseMatrix<T, Eigen::ColMajor, Index>;
  using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int>;

  // From the entries of the lower triangle.
  const Matrix& assign(Index n, View<T, 1> values, auto rows, auto columns) {
    bool same = order_ && order_->size() == n && std::ssize(entries_) == values.size();
    for (Index k = 0; same && k < values.size(); ++k) same = at(k).row == rows(k) && at(k).column == columns(k);
    if (!same) analyse(n, rows, columns);
    upper_.coeffs().setZero();
    const auto& place = order_->indices();
    for (Index k = 0; k < values.size(); ++k) {
      const auto [i, j, position] = at(k);
      if (i >= j) upper_.valuePtr()[position] += place[i] > place[j] ? Eigen::numext::conj(values(k)) : values(k);
    }
    return upper_;
  }
  const std::shared_ptr<const Permutation>& order() const { return order_; }

 private:
  struct Entry {
    int row;
    int column;
    int position;
  };
  Entry& at(Index k) { return entries_[std::size_t(k)]; }

  void analyse(Index n, auto rows, auto columns) {
    order_ = nullptr;
    entries_.resize(std::size_t(rows.size()));
    for (Index k = 0; k < rows.size(); ++k) at(k) = {int(rows(k)), int(columns(k)), 0};
    // With the whole diagonal, and entry (i, j) at `moved(i, j)`.
    const auto set_pattern = [&](auto& matrix, const auto& moved) {
      std::vector<Eigen::Triplet<T>> all;
      for (const Entry& entry : entries_)
        if (entry.row >= entry.column) all.push_back(moved(entry.row, entry.column));
      for (int i = 0; i < n; ++i) all.emplace_back(i, i);
      matrix.resize(n, n);
      matrix.setFromTriplets(all.begin(), all.end());
    };
    Eigen::SparseMatrix<T> lower;
    set_pattern(lower, [](int i, int j) { return Eigen::Triplet<T>(i, j); });
    Permutation inverse;
    Eigen::AMDOrdering<int>()(lower.template selfadjointView<Eigen::Lower>(), inverse);
    Permutation order = inverse.inverse();
    const auto moved = [&place = order.indices()](int i, int j) {
      return Eigen::Triplet<T>(std::min(place[i], place[j]), std::max(place[i], place[j]));
    };
    set_pattern(upper_, moved);
    for (auto& [i, j, position] : entries_)
      if (i >= j) position = int(&upper_.coeffRef(moved(i, j).row(), moved(i, j).col()) - upper_.valuePtr());
    order_ = std::make_shared<const Permutation>(std::move(order));
  }

  std::vector<Entry> entries_;
  std::shared_ptr<const Permutation> order_;
  Matrix upper_;
};

// The factors of a sparse matrix. With `positive`, it is the Hermitian one that the lower triangle stands for.
template <class T, bool positive>
class SparseSolver {
  using Triangle = ReorderedTriangle<T>;
  using Dense = Eigen::MatrixX<T>;

 public:
  void factor(const char* op, Workspace& work, Index n, View<T, 1> values, auto rows, auto columns) {
    if (n + values.size() >= std::numeric_limits<int>::max())
      fail<LimitError>(op, "a matrix of order %td with %td entries is too large for Eigen's solvers", n, values.size());
    Index count = 0;
    for (Index k = 0; k < values.size(); ++k)
      if (!positive || rows(k) >= columns(k)) ++count, finite_ = finite_ && linalg::is_finite(values(k));
    // Refused before Eigen allocates by the order.
    if (count < n)
      fail<NumericError>(op, "the sparse matrix a is singular: it has fewer entries than its order %td", n);
    if (n == 0 || !finite_) return;
    if constexpr (positive) {
      auto& triangle = work.attached<Triangle>();
      solver_.compute(triangle.assign(n, values, rows, columns));
      order_ = triangle.order();
    } else {
      std::vector<Eigen::Triplet<T>> entries;
      for (Index k = 0; k < values.size(); ++k) entries.emplace_back(int(rows(k)), int(columns(k)), values(k));
      for (int i = 0; i < n; ++i) entries.emplace_back(i, i, T(0));  // SparseLU cannot cope with an empty column.
      Eigen::SparseMatrix<T> a(n, n);
      a.setFromTriplets(entries.begin(), entries.end());
      solver_.compute(a);
    }
    if (solver_.info() != Eigen::Success)
      fail<NumericError>(op, "the sparse matrix a is %s", positive ? "not positive definite" : "singular");
  }

  // x = A^-1 b or A^-T b, for a dense column-major x.
  void solve(const View<T, 2>& x, const View<T, 2>& b, bool transposed) {
    if (x.size() == 0) return;
    if (!finite_) return fill_array(x, linalg::not_a_number<T>);
    Eigen::Map<Dense> result(x.data, x.extent[0], x.extent[1]);
    copy_array(x, b);
    if constexpr (positive) {
      Dense moved = *order_ * result;
      if (transposed) moved = moved.conjugate();
      solver_.matrixL().solveInPlace(moved);
      solver_.matrixU().solveInPlace(moved);
      result = order_->transpose() * moved;
      if (transposed) result = result.conjugate();
    } else {
      const Dense given = result;
      if (transposed) result = solver_.transpose().solve(given);
      else result = solver_.solve(given);
    }
  }

  bool is_finite() const { return finite_; }
  // The Cholesky factor, and where each of the matrix's rows lies in it.
  const typename Triangle::Matrix& lower() const { return solver_.matrixL().nestedExpression(); }
  Index place(Index row) const { return order_->indices()[row]; }

 private:
  std::conditional_t<positive,
                     Eigen::SimplicialLLT<typename Triangle::Matrix, Eigen::Upper, Eigen::NaturalOrdering<Index>>,
                     Eigen::SparseLU<Eigen::SparseMatrix<T>>>
      solver_;
  std::shared_ptr<const typename Triangle::Permutation> order_;
  bool finite_ = true;
};

// Its result is the address of a solver that lasts until the call ends. Like dense factors, it has no rule.
template <bool positive>
struct SparseFactors
    : KernelOp<trait::costly | trait::pinned | trait::serial | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = positive ? "sparse_llt" : "sparse_lu";
  template <class T>
  static void run(auto& context, Index& address, View<T, 1> values, auto rows, auto columns, Index n) {
    using Solver = SparseSolver<T, positive>;
    const Arena arena = context.memory->arena();
    auto* solver = new (arena.array<Solver>(1)) Solver;
    arena.at_end(arena.owner, solver, [](void* object) { static_cast<Solver*>(object)->~Solver(); });
    solver->factor(context.label, context.memory->workspace(), n, values, rows, columns);
    address = std::bit_cast<Index>(solver);
  }
};

// The dense rule, with -y x^T sampled at the entries. The inputs are the values, b, the factors, the flag "transposed",
// and the entries' rows and columns.
template <bool positive>
struct SparseSolve : KernelOp<trait::costly | trait::serial | trait::chooses_order | (positive ? trait::masks : 0)> {
  static constexpr const char* name = "sparse_solve";
  static constexpr bool any_order = false;
  static constexpr Order order(auto... /*inputs*/) { return Order::column_major; }
  template <class T>
  static void run(auto& context, View<T, 2> x, View<T, 1> /*values*/, View<T, 2> b, Index address, bool transposed,
                  auto... /*ids*/) {
    std::bit_cast<SparseSolver<T, positive>*>(address)->solve(x, b, transposed);
    if (context.attribute != 0) linalg::keep_zero_columns(x, b);
  }
  static constexpr Value of(Value values, Handle auto b, Value factors, Value transposed, Value rows, Value columns) {
    return add_step<SparseSolve>(b.builder, b.type(), {values, b, factors, transposed, rows, columns}, b.shape(),
                                 b.masked)
        .with_mask(b.masked);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V x, const Site& in) {
    const V flipped = in[3];
    const V y = of(in[0], g, in[2], opposite(flipped), in[4], in[5]);
    const auto at = [&](V i, V j) {
      return -V(SampledProduct::of(y, x.with_mask(in.attribute != 0), chosen(flipped, j, i), chosen(flipped, i, j),
                                   in[0].shape()));
    };
    const V rows = in[4];
    const V columns = in[5];
    const V own = at(rows, columns);
    if constexpr (!positive) return {{own, y}};
    const V both = own + V(conj(V(at(columns, rows))));
    return {{where(V(less(rows, columns)), 0, where(V(equal(rows, columns)), both * 0.5, both)), y}};
  }
};

// The gradient of a log-determinant in the stored values: the inverse at their places, twice off the diagonal. The
// inputs are the values, the factors, the rows and the columns. With more, it is that gradient's derivative along each
// of them. All derivatives of one scalar are symmetric, so the rule is this op again, with the cotangent as a
// direction.
struct SelectedInverse : KernelOp<trait::costly | trait::serial | trait::masks> {
  static constexpr const char* name = "selected_inverse";
  static constexpr int first_direction = 4;

  template <class T>
  static void run(auto& context, View<T, 1> y, View<T, 1> values, Index address, auto rows, auto columns,
                  auto... direction) {
    const auto& solver = *std::bit_cast<const SparseSolver<T, true>*>(address);
    if (y.size() == 0 || !solver.is_finite()) return fill_array(y, linalg::not_a_number<T>);
    const auto& l = solver.lower();
    const linalg::FactorPattern pattern{l.cols(), l.outerIndexPtr(), l.innerIndexPtr()};
    const auto position = [&](Index k) { return pattern.position(solver.place(rows(k)), solver.place(columns(k))); };

    using Number = linalg::Hyperdual<T, sizeof...(direction)>;
    auto* factors = context.template scratch<Number>(l.nonZeros());
    auto* inverse = context.template scratch<Number>(l.nonZeros());
    if constexpr (sizeof...(direction) == 0) {
      for (Index j = 0; j < pattern.order; ++j) {
        const T scale = 1 / l.valuePtr()[pattern.starts[j]];
        factors[pattern.starts[j]] = {{scale * scale}};
        for (Index p = pattern.starts[j] + 1; p < pattern.starts[j + 1]; ++p) factors[p] = {{l.valuePtr()[p] * scale}};
      }
    } else {
      std::fill_n(factors, l.nonZeros(), Number{});
      for (Index k = 0; k < y.size(); ++k) {
        if (rows(k) < columns(k)) continue;
        Number& entry = factors[position(k)];
        entry.part[0] += values(k);
        int next = 0;
        ((entry.part[1 << next++] += direction(k)), ...);
      }
      pattern.factor(factors);
    }
    pattern.invert(inverse, factors);
    for (Index k = 0; k < y.size(); ++k)
      y(k) = rows(k) < columns(k) ? 0 : T(rows(k) == columns(k) ? 1 : 2) * inverse[position(k)].part[Number::size - 1];
  }

  static constexpr Value of(Handle auto values, const Values& rest) {
    Values inputs{values};
    inputs.append(rest);
    return add_step<SelectedInverse>(values.builder, values.type(), inputs, values.shape());
  }
  template <Handle V>
  static constexpr Values pull(V g, V /*y*/, const Site& in) {
    Values pulled(in.count);
    for (int k = 0; k < in.count; ++k) {
      if (k > 0 && k < first_direction) continue;
      Values rest = in.from(1);
      if (k == 0) rest.push(g);
      else rest[k - 1] = g;
      pulled[k] = of(V(in[0]), rest);
    }
    return pulled;
  }
};

// The inputs are the first four of `SelectedInverse`.
struct SparseLogDeterminant : KernelOp<trait::costly | trait::serial | trait::masks> {
  static constexpr const char* name = "sparse_logdet";
  template <class T>
  static void run(auto& /*context*/, T& y, View<T, 1> values, Index address, auto... /*ids*/) {
    const auto& solver = *std::bit_cast<const SparseSolver<T, true>*>(address);
    y = solver.is_finite() ? 0 : linalg::not_a_number<T>;
    if (values.size() == 0 || !solver.is_finite()) return;
    const auto& l = solver.lower();
    double sum = 0;
    for (Index j = 0; j < l.cols(); ++j) sum += math::log(double(l.valuePtr()[l.outerIndexPtr()[j]]));
    y = T(2 * sum);
  }
  template <Handle V>
  static constexpr Value pull(V g, V /*y*/, const Site& in) {
    return g * V(SelectedInverse::of(V(in[0]), in.from(1)));
  }
};

// A square sparse matrix and its factors. As equal steps are one step, the ops on one matrix share them.
template <bool positive, Handle V>
struct FactoredSparse {
  V order;
  V rows;
  V columns;
  V factors;

  constexpr explicit FactoredSparse(const Entries<V>& s)
      : order(same_size(V(s.shape[0]), s.shape[1], 0, 1)),
        rows(s.into(0, order)),
        columns(s.into(1, order)),
        factors(add_step<SparseFactors<positive>>(order.builder, Type::i64, {s.values, rows, columns, order})) {}
};

struct TakingSparseLogDeterminant {
  static constexpr const char* name = "llt_logdet";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& /*more*/) {
    const FactoredSparse<true, V> a(s);
    return add_step<SparseLogDeterminant>(s.values.builder, s.values.type(), {s.values, a.factors, a.rows, a.columns});
  }
};

template <bool positive>
struct SolvingSparse {
  static constexpr const char* name = positive ? "llt_solve" : "solve";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& more) {
    const V given = converted(V(more[0]), s.values.type());
    const V adjoint = more.size() > 1 ? more[1] : flag(given, false);
    const FactoredSparse<positive, V> a(s);
    const V wide = given.rank() == 2 ? given : reshape_unchecked(given, {given.extent(0), integer(given.builder, 1)});
    const V b = conjugated_if(V(conform(wide, {a.order, wide.extent(1)})), adjoint);
    const V x = SparseSolve<positive>::of(s.values, b, a.factors, adjoint, a.rows, a.columns);
    return conjugated_if(given.rank() == 2 ? x : V(reshape_unchecked(x, {x.extent(0)})), adjoint);
  }
};

template <bool positive, SparseOperand S, Operand B>
constexpr auto record_sparse_solve(const S& a, const B& b, const auto&... adjoint) {
  using F = FormOf<B>;
  static_assert(
      SparseOf<S>::rank == 2 && (F::rank == 1 || F::rank == 2) && !RowForm<F>,
      "pullback: a sparse solve takes a sparse matrix and a dense matrix or column vector; write pb::reshape first.");
  return record_sparse<SolvingSparse<positive>, Retyped<F, entry_type<S, Domain::floating, B>>>(a, b, adjoint...);
}

}  // namespace detail

// x with a x = b, or with a^H x = b if the flag `adjoint` is set. Repeated entries add.
template <detail::SparseOperand S, detail::Operand B, class... Flag>
  requires(sizeof...(Flag) <= 1 && detail::MatrixFlags<Flag...>)
constexpr auto solve(const S& a, const B& b, const Flag&... adjoint) {
  return detail::record_sparse_solve<false>(a, b, adjoint...);
}

// The same for a positive definite matrix, of which only the lower triangle is read.
template <detail::SparseOperand S, detail::Operand B>
constexpr auto llt_solve(const S& a, const B& b) {
  return detail::record_sparse_solve<true>(a, b);
}

// The logarithm of the determinant of such a matrix, if it is real.
template <detail::SparseOperand S>
constexpr auto llt_logdet(const S& a) {
  using namespace detail;
  static_assert(SparseOf<S>::rank == 2, "pullback: llt_logdet takes a sparse matrix.");
  return record_sparse<TakingSparseLogDeterminant, form::Scalar<entry_type<S, Domain::real>>>(a);
}

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
