// Batches of matrices. A kernel works on a stack, which has one batch axis; `for_each_stack` cuts arrays of any rank
// into stacks, and turns a kernel's refusal into an error that names the matrix.
#pragma once

#include "pullback/support/error.hpp"
#include "pullback/support/view.hpp"

namespace pullback::detail::linalg {

template <class T>
using Matrix = View<T, 2>;
template <class T>
using Stack = View<T, 3>;

// Up to this order, matrices are unrolled and a batch is worked one matrix per lane.
inline constexpr int max_small = 4;

template <class T>
constexpr Matrix<T> item(const Stack<T>& x, Index k) {
  // An empty array may have no memory to point into.
  T* first = x.extent[1] == 0 || x.extent[2] == 0 ? x.data : x.data + k * x.stride[0];
  return {first, {x.extent[1], x.extent[2]}, {x.stride[1], x.stride[2]}};
}

template <class T>
constexpr Matrix<T> part(const Matrix<T>& a, Index row, Index column, Index rows, Index columns) {
  return {&a(row, column), {rows, columns}, {a.stride[0], a.stride[1]}};
}

template <class T>
[[gnu::noinline]] constexpr void copy_matrix(const Matrix<T>& to, const Matrix<T>& from) {
  for (Index i = 0; i < to.extent[0]; ++i)
    for (Index j = 0; j < to.extent[1]; ++j) to(i, j) = from(i, j);
}

template <class T>
constexpr void fill_matrix(const Matrix<T>& x, T value) {
  copy_matrix(x, {&value, {}, {}});
}

// Each matrix transposed.
template <class T, int Rank>
constexpr View<T, Rank> transposed(View<T, Rank> x) {
  std::swap(x.extent[Rank - 2], x.extent[Rank - 1]);
  std::swap(x.stride[Rank - 2], x.stride[Rank - 1]);
  return x;
}

// With one more axis of size 1 at the end.
template <class T, int Rank>
constexpr View<T, Rank + 1> as_columns(const View<T, Rank>& x) {
  View<T, Rank + 1> wide{x.data, {}, {}};
  for (int k = 0; k < Rank; ++k) wide.extent[k] = x.extent[k], wide.stride[k] = x.stride[k];
  wide.extent[Rank] = wide.stride[Rank] = 1;
  return wide;
}

// One number per matrix, as a batch of 1 by 1 matrices.
template <class T, int Rank>
constexpr View<T, Rank + 2> as_matrices(const View<T, Rank>& x) {
  return as_columns(as_columns(x));
}

// Why a kernel stopped.
struct Refusal {
  const char* reason = nullptr;  // printf's format for `pivot` and `value`
  Index item = 0;
  Index pivot = 0;
  double value = 0;

  constexpr explicit operator bool() const { return reason != nullptr; }
};

constexpr Refusal singular(Index item, Index pivot) { return {"is singular: pivot %td is %g", item, pivot, 0}; }
constexpr Refusal indefinite(Index item, Index pivot, double value) {
  return {"is not positive definite: pivot %td is %g", item, pivot, value};
}

// `refusal.item` counts through a batch with these extents in row-major order.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(const char* op, const Refusal& refusal, const Index* extent,
                                                          int rank) {
  char reason[100];
  std::snprintf(reason, sizeof reason, refusal.reason, refusal.pivot, refusal.value);
  if (rank == 0) fail<NumericError>(op, "the matrix a %s", reason);
  char position[200] = "";
  for (int axis = 0, used = 0; axis < rank && used < 170; ++axis) {
    Index index = refusal.item;
    for (int later = axis + 1; later < rank; ++later) index /= extent[later];
    used += std::snprintf(position + used, 24, axis == 0 ? "%td" : ", %td", index % extent[axis]);
  }
  fail<NumericError>(op, "the matrix of a at batch position [%s] %s", position, reason);
}

// The extent and the stride of x along a batch axis, counted from the last. A missing axis has size 1.
template <class T, int Rank>
constexpr Index batch_extent(const View<T, Rank>& x, int back) {
  return back < Rank - 2 ? x.extent[Rank - 3 - back] : 1;
}
template <class T, int Rank>
constexpr Index batch_stride(const View<T, Rank>& x, int back) {
  return batch_extent(x, back) == 1 ? 0 : x.stride[Rank - 3 - back];
}

template <class T, int Rank>
constexpr Stack<T> stack_at(const View<T, Rank>& x, Index offset, Index count, Index step) {
  const bool empty = x.extent[Rank - 2] == 0 || x.extent[Rank - 1] == 0;
  return {empty ? x.data : x.data + offset,
          {count, x.extent[Rank - 2], x.extent[Rank - 1]},
          {step, x.stride[Rank - 2], x.stride[Rank - 1]}};
}

// Calls `kernel(stacks...)`, which returns a `Refusal`, until the operands' broadcast batch is covered. Axes are merged
// where every operand allows it, so that dense operands make one stack.
template <class... T, int... Rank>
constexpr void for_each_stack(const char* op, const auto& kernel, const View<T, Rank>&... x) {
  constexpr int axes = [] {
    int most = 2;
    ((most = Rank > most ? Rank : most), ...);
    return most - 2;
  }();
  if constexpr (axes == 0) {
    if (const Refusal refusal = kernel(stack_at(x, 0, 1, 0)...)) refuse(op, refusal, nullptr, 0);
  } else {
    Index extents[unsigned(axes)]{};
    const auto extent = [&](int back) -> Index& { return extents[axes - 1 - back]; };
    for (int back = 0; back < axes; ++back) {
      extent(back) = 1;
      ((extent(back) = batch_extent(x, back) == 1 ? extent(back) : batch_extent(x, back)), ...);
      if (extent(back) == 0) return;
    }
    int inner = 0;
    while (inner + 1 < axes && extent(inner) == 1) ++inner;
    Index count = extent(inner);
    int outer = inner + 1;
    while (outer < axes && (extent(outer) == 1 || ((batch_stride(x, outer) == count * batch_stride(x, inner)) && ...)))
      count *= extent(outer++);
    Index stacks = 1;
    for (int back = outer; back < axes; ++back) stacks *= extent(back);
    for (Index s = 0; s < stacks; ++s) {
      const auto stack_of = [&](const auto& operand) {
        Index offset = 0;
        Index rest = s;
        for (int back = outer; back < axes; rest /= extent(back++))
          offset += rest % extent(back) * batch_stride(operand, back);
        return stack_at(operand, offset, count, batch_stride(operand, inner));
      };
      if (Refusal refusal = kernel(stack_of(x)...)) {
        refusal.item += s * count;
        refuse(op, refusal, extents, axes);
      }
    }
  }
}

}  // namespace pullback::detail::linalg
