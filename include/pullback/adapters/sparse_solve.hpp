// Solves with a sparse matrix, through Eigen's SparseLU and SimplicialLLT. The matrix's gradient stays on its pattern.
//
// A header of its own, because those solvers are slow to parse. Unlike the dense ops, they allocate on every call.
#pragma once

#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <limits>
#include <vector>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/pullback.hpp"

namespace pullback {
namespace detail {

// The factors of a sparse matrix. With `positive`, it is the Hermitian one that the lower triangle stands for.
template <class T, bool positive>
class SparseSolver {
  using Matrix = Eigen::SparseMatrix<T>;
  using Dense = Eigen::MatrixX<T>;

 public:
  void factor(const char* op, Index n, View<T, 1> values, auto rows, auto columns) {
    if (n >= std::numeric_limits<int>::max() || values.size() >= std::numeric_limits<int>::max())
      fail<LimitError>(op, "a matrix of order %td with %td entries is too large for Eigen's solvers", n, values.size());
    std::vector<Eigen::Triplet<T>> entries;
    for (Index k = 0; k < values.size(); ++k) {
      if (positive && rows(k) < columns(k)) continue;
      finite_ = finite_ && linalg::is_finite(values(k));
      entries.emplace_back(int(rows(k)), int(columns(k)), values(k));
    }
    // Refused before Eigen allocates by the order.
    if (Index(entries.size()) < n)
      fail<NumericError>(op, "the sparse matrix a is singular: it has fewer entries than its order %td", n);
    if (n == 0 || !finite_) return;
    for (int i = 0; i < n; ++i) entries.emplace_back(i, i, T(0));  // SparseLU cannot cope with an empty column.
    Matrix a(n, n);
    a.setFromTriplets(entries.begin(), entries.end());
    solver_.compute(a);
    if (solver_.info() != Eigen::Success)
      fail<NumericError>(op, "the sparse matrix a is %s", positive ? "not positive definite" : "singular");
  }

  // x = A^-1 b or A^-T b, for a dense column-major x.
  void solve(const View<T, 2>& x, const View<T, 2>& b, bool transposed) {
    if (x.size() == 0) return;
    if (!finite_) return fill_array(x, linalg::not_a_number<T>);
    Eigen::Map<Dense> result(x.data, x.extent[0], x.extent[1]);
    copy_array(x, b);
    Dense given = result;
    if constexpr (positive) {
      if (transposed) given = given.conjugate();
      result = solver_.solve(given);
      if (transposed) result = result.conjugate();
    } else {
      if (transposed) result = solver_.transpose().solve(given);
      else result = solver_.solve(given);
    }
  }

 private:
  std::conditional_t<positive, Eigen::SimplicialLLT<Matrix>, Eigen::SparseLU<Matrix>> solver_;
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
    solver->factor(context.label, n, values, rows, columns);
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

template <bool positive>
struct SolvingSparse {
  static constexpr const char* name = positive ? "llt_solve" : "solve";
  template <Handle V>
  static constexpr Value of(const Entries<V>& s, const Values& more) {
    const V given = converted(V(more[0]), s.values.type());
    const V adjoint = more.size() > 1 ? more[1] : flag(given, false);
    const V n = same_size(V(s.shape[0]), s.shape[1], 0, 1);
    const V wide = given.rank() == 2 ? given : reshape_unchecked(given, {given.extent(0), integer(n.builder, 1)});
    const V b = conform(wide, {n, wide.extent(1)});
    const V rows = s.into(0, n);
    const V columns = s.into(1, n);
    const V factors = add_step<SparseFactors<positive>>(n.builder, Type::i64, {s.values, rows, columns, n});
    const V x = SparseSolve<positive>::of(s.values, V(conjugated_if(b, adjoint)), factors, adjoint, rows, columns);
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

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
