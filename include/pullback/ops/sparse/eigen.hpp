// Eigen's sparse matrices as arguments and results. Each stands for the five parts of a `Sparse`.
//
// Only their members are used, so a program without them does not pay for <Eigen/SparseCore>.
#pragma once

#include "pullback/ops/sparse/sparse.hpp"
#include "pullback/trace/borrowed.hpp"

namespace Eigen {
template <typename Scalar, int Options, typename StorageIndex>
class SparseMatrix;
}  // namespace Eigen

namespace pullback {
namespace detail {

// A SparseMatrix or SparseVector, or a Map, Ref, transpose or inner panel of one.
template <class T>
concept EigenSparse = Number<typename T::Scalar> && requires(const T& x) {
  x.valuePtr();
  x.outerIndexPtr();
  x.innerIndexPtr();
  x.innerNonZeroPtr();
};

template <class T>
concept OwningSparse = EigenSparse<T> && requires(T& x) { x.startVec(0); };

// One part of a matrix. The first three have a number for each stored entry, in storage order.
enum class Field : std::uint8_t { values, rows, columns, row_count, column_count };
template <EigenSparse Matrix, Field field, bool borrowed = false>
struct FieldOf {
  std::conditional_t<borrowed, std::shared_ptr<const Matrix>, const Matrix*> matrix;  // It may own nothing.
};

// An empty matrix may have no storage to ask.
template <EigenSparse Matrix>
Index entry_count(const Matrix& x) {
  return x.outerSize() == 0 ? 0 : x.nonZeros();
}

// Calls `visit(outer, first, last)` on each row or column's range of the storage.
template <EigenSparse Matrix>
void for_each_outer(const Matrix& x, auto visit) {
  const auto* starts = x.outerIndexPtr();
  const auto* sizes = x.innerNonZeroPtr();
  if (x.outerSize() == 0) return;
  if (starts == nullptr) return visit(0, 0, x.nonZeros());
  for (Index outer = 0; outer < x.outerSize(); ++outer)
    visit(outer, starts[outer], sizes != nullptr ? starts[outer] + sizes[outer] : starts[outer + 1]);
}

template <class Matrix, Field field>
auto read_field(const Matrix& x, const Arena& arena) {
  using Given = std::conditional_t<field == Field::values, typename Matrix::Scalar, typename Matrix::StorageIndex>;
  using Stored = Native<type_of<Given>>;
  constexpr bool is_outer = field == (Matrix::IsRowMajor ? Field::rows : Field::columns);
  const Index count = entry_count(x);
  const Given* given = nullptr;
  if constexpr (field == Field::values) given = x.valuePtr();
  else given = x.innerIndexPtr();
  if constexpr (NativeNumber<Given> && !is_outer) {
    if (count > 0 && x.innerNonZeroPtr() == nullptr)
      return dense_view(const_cast<Given*>(given) + (x.outerIndexPtr() ? *x.outerIndexPtr() : 0), Order::row_major,
                        count);
  }
  const auto kept = dense_view(arena.array<Stored>(count), Order::row_major, count);
  Stored* next = kept.data;
  for_each_outer(x, [&](Index outer, Index first, Index last) {
    if constexpr (is_outer) next = std::fill_n(next, last - first, Stored(outer));
    else next = std::copy(given + first, given + last, next);
  });
  return kept;
}

// Makes x the matrix with these distinct entries. If it has their pattern already, only its values change.
template <EigenSparse Matrix, class T, Id Int>
void write_entries(Matrix& x, const View<T, 1>& values, const View<Int, 1>& rows, const View<Int, 1>& columns,
                   Index row_count, Index column_count, const Arena& arena) {
  const View<Int, 1>& outer = Matrix::IsRowMajor ? rows : columns;
  const View<Int, 1>& inner = Matrix::IsRowMajor ? columns : rows;
  const Index count = values.size();
  const auto fits = [&](auto position) {
    bool same = x.rows() == row_count && x.cols() == column_count && entry_count(x) == count;
    Index k = 0;
    for_each_outer(x, [&](Index j, Index first, Index last) {
      for (; same && first < last; ++first, ++k)
        same = outer(position(k)) == j && inner(position(k)) == x.innerIndexPtr()[first];
    });
    k = 0;
    for_each_outer(x, [&](Index /*outer*/, Index first, Index last) {
      for (; same && first < last; ++first) x.valuePtr()[first] = values(position(k++));
    });
    return same;
  };
  if (fits([](Index k) { return k; })) return;

  auto* order = arena.array<Index>(count);
  auto* spare = arena.array<Index>(count);
  sort_order(order, spare, inner);
  sort_by_key(order, spare, outer);
  if (fits([order](Index k) { return order[k]; })) return;

  if constexpr (OwningSparse<Matrix>) {
    constexpr Index most = std::numeric_limits<typename Matrix::StorageIndex>::max();
    const Index outer_count = Matrix::IsRowMajor ? row_count : column_count;
    if (std::max({row_count, column_count, count}) > most)
      fail<LimitError>("result", "%td by %td with %td entries is too large for the sparse matrix type", row_count,
                       column_count, count);
    if (Matrix::IsVectorAtCompileTime && outer_count != 1)
      fail<ShapeError>("into", "a sparse vector cannot hold a result of %td by %td", row_count, column_count);
    allocate_or_fail("result", std::max(outer_count, count), [&] {
      Matrix fresh(row_count, column_count);
      fresh.reserve(count);
      x.swap(fresh);
    });
    for (Index j = 0, k = 0; j < outer_count; ++j) {
      x.startVec(j);
      for (; k < count && outer(order[k]) == j; ++k) x.insertBackByOuterInner(j, inner(order[k])) = values(order[k]);
    }
    x.finalize();
  } else {
    fail<ShapeError>("into", "a sparse output that cannot be resized has another pattern than the result");
  }
}

template <bool borrowed>
struct Borrowing {};
template <>
struct Borrowing<true> {
  static constexpr bool borrows = true;
};

template <class Matrix, Field field, bool borrowed>
struct Plain<FieldOf<Matrix, field, borrowed>> : Borrowing<borrowed> {
  using Part = FieldOf<Matrix, field, borrowed>;
  static constexpr bool is_extent = field >= Field::row_count;
  static constexpr Type type =
      type_of<std::conditional_t<field == Field::values, typename Matrix::Scalar, typename Matrix::StorageIndex>>;
  using Form = std::conditional_t<is_extent, form::Scalar<Type::i64>, form::Dense<type, Kind::array, dynamic, 1>>;
  using Owned = std::conditional_t<is_extent, Index, Eigen::Array<Native<type>, Eigen::Dynamic, 1>>;

  static auto view(const Part& x, const Arena& arena) {
    if constexpr (borrowed) arena.copy(x.matrix);
    if constexpr (!is_extent) return read_field<Matrix, field>(*x.matrix, arena);
    else
      return as_view(
          *const_cast<Index*>(arena.copy(Index(field == Field::row_count ? x.matrix->rows() : x.matrix->cols()))));
  }

  // As an output, the first part takes the results of all five.
  static constexpr int assembles = field == Field::values ? 5 : 0;
  static auto target(const Part& x) {
    auto* values = const_cast<typename Matrix::Scalar*>(x.matrix->valuePtr());
    Index end = 0;
    if constexpr (field == Field::values) for_each_outer(*x.matrix, [&end](Index, Index, Index last) { end = last; });
    return dense_view(values, Order::row_major, end);
  }
  static void assemble(const Part& x, const Arena& arena, const auto&... result) {
    write_entries(const_cast<Matrix&>(*x.matrix), result..., arena);
  }
};

template <bool borrowed, EigenSparse Matrix>
auto sparse_of(const auto& x) {
  return Sparse<true, FieldOf<Matrix, Field::values, borrowed>, FieldOf<Matrix, Field::rows, borrowed>,
                FieldOf<Matrix, Field::columns, borrowed>, Index, Index>{{{x}, {x}, {x}, x->rows(), x->cols()}};
}

template <EigenSparse Matrix>
struct AsSparse<Matrix> {
  static auto of(const Matrix& x) { return sparse_of<false, Matrix>(&x); }
};

template <EigenSparse Matrix>
struct Structure<Matrix> {
  static constexpr int size = 5;
  template <int k>
  static constexpr FieldOf<Matrix, Field(k)> get(const Matrix& x) {
    return {&x};
  }
  template <class... Part>
  using Owned = std::conditional_t<OwningSparse<Matrix>, Matrix, typename Matrix::PlainObject>;
  template <class... Part>
  static constexpr Sparse<true, Part...> traced(const Part&... part) {
    return {{part...}};
  }
};

template <class Stored, class Ids, class... Rest>
struct OwnedSparse<true, Stored, Ids, Rest...> {
  using type = Eigen::SparseMatrix<Native<FormOf<Stored>::type>, Eigen::ColMajor, Native<FormOf<Ids>::type>>;
};

}  // namespace detail

template <detail::EigenSparse Matrix>
auto constant(const Matrix& x) {
  using Owned = typename detail::Structure<Matrix>::template Owned<>;
  return detail::sparse_of<true, Owned>(std::make_shared<const Owned>(x));
}

template <detail::EigenSparse Matrix>
auto ref(const Matrix& x) {
  std::shared_ptr<const Matrix> address(std::shared_ptr<void>{}, &x);
  if (detail::dies_with_trace(x)) {
    if constexpr (detail::OwningSparse<Matrix>) address = std::make_shared<const Matrix>(x);
    else detail::fail<Error>("ref", "this sparse view may be gone by the time it is read; write pb::constant");
  }
  return detail::sparse_of<true, Matrix>(address);
}
template <detail::EigenSparse Matrix>
void ref(const Matrix&& temporary) = delete;

}  // namespace pullback
