// A sparse matrix times a dense one, and a dense product sampled at the entries. Their rules need only each other.
//
// Inputs 2 and 3 are the entries' rows and columns. As in product.hpp, the attribute says whether it is guarded.
#pragma once

#include "pullback/kernels/sparse_product.hpp"
#include "pullback/ops/sparse/entries.hpp"

namespace pullback::detail {

template <class D>
struct OverEntries : KernelOp<trait::costly | trait::masks | trait::data_dependent | trait::has_push> {
  static constexpr Value factor(const Site& in, int k) { return in[k].with_mask(in.attribute != 0); }
  static constexpr Value of(Handle auto a, Value b, Value rows, Value columns, const Values& shape) {
    const bool guarded = a.masked || b.masked;
    return add_step<D>(a.builder, a.type(), {a, b, rows, columns}, shape, guarded).with_mask(guarded);
  }
  template <Handle V>
  static constexpr Value push(const V* tangents, V y, const Site& in) {
    const V by_first = tangents[0] ? of(tangents[0], factor(in, 1), in[2], in[3], y.shape()) : V{};
    const V by_second = tangents[1] ? of(V(factor(in, 0)), tangents[1], in[2], in[3], y.shape()) : V{};
    return sum_of_present(by_first, by_second);
  }
};

struct SampledProduct;

// y[row[k], :] += values[k] x[column[k], :]
struct SparseTimesDense : OverEntries<SparseTimesDense> {
  static constexpr const char* name = "sparse_times_dense";
  template <class T>
  static constexpr void run(auto& context, View<T, 2> y, View<T, 1> values, View<T, 2> x, auto rows, auto columns) {
    sparse_times_dense(context, y, values, x, rows, columns, context.attribute != 0);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Cotangents{{OverEntries<SampledProduct>::of(g, factor(in, 1), in[2], in[3], in[0].shape()),
                       of(decltype(g)(factor(in, 0)), g, in[3], in[2], in[1].shape())}};
  }
};

// y[k] = sum(a[row[k], :] b[column[k], :])
struct SampledProduct : OverEntries<SampledProduct> {
  static constexpr const char* name = "sampled_product";
  template <class T>
  static constexpr void run(auto& context, View<T, 1> y, View<T, 2> a, View<T, 2> b, auto rows, auto columns) {
    sampled_product(context, y, a, b, rows, columns, context.attribute != 0);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Cotangents{{SparseTimesDense::of(g, factor(in, 1), in[2], in[3], in[0].shape()),
                       SparseTimesDense::of(g, factor(in, 0), in[3], in[2], in[1].shape())}};
  }
};

// A vector needs no kernel of its own: its gather, product and scatter are one fused loop.
template <Handle V>
constexpr Value times_dense(const Entries<V>& s, V x) {
  const V columns = s.into(1, x.extent(0));
  const V rows = s.along(0);
  if (x.rank() == 1) return add_points(V(s.values * V(gather_points(x, {columns}))), zeros(x, {s.shape[0]}), {rows});
  return SparseTimesDense::of(s.values, x, rows, columns, {s.shape[0], x.extent(1)});
}

// The transpose where `flag` holds, conjugated if asked. The flag may be known only at run time.
template <Handle V>
constexpr Entries<V> transposed_if(V flag, Entries<V> s, bool conjugate) {
  const auto swapped = [flag](const Values& x) { return Values{where(flag, x[1], x[0]), where(flag, x[0], x[1])}; };
  s.ids = swapped(s.ids);
  s.shape = swapped(s.shape);
  if (conjugate) s.values = where(flag, conj(s.values), s.values);
  return s;
}

}  // namespace pullback::detail
