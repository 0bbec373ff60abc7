// The steps that a batch of items needs and a single item does not. A *column* holds one scalar for each item. A
// position of -1 belongs to an item that does not take part, such as one in the other branch: it reads 0 and adds
// nothing.
#pragma once

#include "pullback/kernels/gather.hpp"
#include "pullback/primitives/sum.hpp"

namespace pullback::detail {

// Item i's share of a column, or of a scalar that all items have in common.
template <class X>
PULLBACK_INLINE constexpr auto of_item(const X& x, [[maybe_unused]] Index i) {
  if constexpr (is_view<X>) return x.data[i * x.stride[0]];
  else return x;
}

// The index of element k, row by row, in a fixed shape.
constexpr List<Index> index_in(const Values& shape, Index k) {
  List<Index> index(shape.size());
  for (int axis = shape.size() - 1; axis >= 0; k /= shape[axis--].attribute())
    index[axis] = k % shape[axis].attribute();
  return index;
}

// A batch of arrays of fixed size, from the column of each of their elements, row by row.
struct Columns : KernelOp<trait::linear | trait::chooses_order> {
  static constexpr const char* name = "columns";
  static constexpr bool any_order = true;
  static constexpr Order order(const auto&... /*columns*/) { return Order::column_major; }
  template <class T, int Rank>
  static constexpr void run(auto& /*context*/, View<T, Rank> y, const auto&... column) {
    const View<T, 1>* columns[] = {&column...};
    for (Index k = 0; k < Index(sizeof...(column)) && y.extent[0] > 0; ++k) {
      Index offset = 0;
      Index rest = k;
      for (int axis = Rank - 1; axis > 0; rest /= y.extent[axis--]) offset += rest % y.extent[axis] * y.stride[axis];
      copy_array(View<T, 1>{y.data + offset, {y.extent[0]}, {y.stride[0]}}, *columns[k]);
    }
  }
  template <Handle V>
  static constexpr Values pull(V g, V /*y*/, const Site& in) {
    Values columns(in.count);
    for (int k = 0; k < in.count; ++k) columns[k] = column_of(g, k);
    return columns;
  }
};

template <Handle V>
constexpr Value column_of(V batch, int k) {
  if (batch.rank() == 1) return batch;
  if (batch.template is<Columns>()) return batch.input(k).with_mask(batch.masked);
  Values starts{integer(batch.builder, 0)};
  for (const Index i : index_in(batch.shape().from(1), k)) starts.push(integer(batch.builder, i));
  return take<Slice>(batch, starts, {batch.extent(0)}, all_axes(batch.rank()) - 1);
}

// `shape` is that of the batch.
template <Handle V>
constexpr Value from_columns(V first, const Values& columns, const Values& shape) {
  return shape.size() == 1 ? Value(first) : add_step<Columns>(first.builder, first.type(), columns, shape);
}

// `Within` for each item where input 3 holds, and -1 for the others.
struct WithinEach : CheckOp<> {
  static constexpr const char* name = "within_each";
  static constexpr void run(auto& context, auto&& result, auto start, Index count, Index extent, auto takes_part) {
    const auto y = as_view(result);
    const Index last = count < 0 || count > extent ? -1 : extent - count;
    for (Index i = 0, size = y.size(); i < size; ++i) {
      const bool wanted = of_item(takes_part, i);
      y.data[i] = wanted ? of_item(start, i) : -1;
      if (wanted && (y.data[i] < 0 || y.data[i] > last)) [[unlikely]]
        Within::run(context, y.data[i], y.data[i], count, extent);
    }
  }
};

// A constant for each axis, which is added to the positions along it.
struct AxisOffsets {
  static constexpr int most_axes = 4;
  static constexpr int bits = 15;
  static constexpr Index along(std::int64_t code, int axis) { return code >> bits * axis & ((1 << bits) - 1); }
  static constexpr std::int64_t code(int axis, Index offset) { return offset << bits * axis; }
};

// Calls `visit(i, element)` for the items of a block that take part, and `skip(i)` for the others.
template <class T, int Rank>
[[gnu::noinline]] constexpr void for_each_item_at(View<T, Rank> x, std::int64_t offsets, Index first, Index count,
                                                  auto visit, auto skip, auto... position) {
  Index shift = 0;
  for (int axis = 0; axis < Rank; ++axis) shift += AxisOffsets::along(offsets, axis) * x.stride[axis];
#pragma GCC unroll 4
  for (Index i = 0; i < count; ++i) {
    if ((Index(of_item(position, first + i)) | ...) >= 0) [[likely]]
      visit(i, (&x(of_item(position, first + i)...))[shift]);
    else skip(i);
  }
}

template <bool batched>
struct AddAt;

// One element of input 0 for each item, or else for all. The other inputs are its position, plus the attribute's
// offsets.
template <bool batched>
struct ReadAt : WithTraits<(batched ? kind::source : 0) | trait::linear | trait::masks> {
  static constexpr const char* name = "read_at";
  template <class T>
  static constexpr void block(auto& context, const Block<1>& block, T* y, auto x, auto... position) {
    read(context.attribute, block, y, x, position...);
  }
  static constexpr void run(auto& context, auto& y, auto x, auto... position) {
    read(context.attribute, {{1}, Order::row_major, 0, 1}, &y, x, position...);
  }
  template <Handle V>
  static constexpr Value of(V x, const Values& position, const Values& shape, std::int64_t offsets) {
    Values inputs{x};
    inputs.append(position);
    return add_step<ReadAt>(x.builder, x.type(), inputs, shape, offsets).with_mask(x.masked);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return AddAt<batched>::of(g, zeros_like(in[0]), in.from(1), in.attribute);
  }

 private:
  template <class T>
  static constexpr void read(std::int64_t offsets, const Block<1>& block, T* y, auto x, auto... position) {
    for_each_item_at(
        x, offsets, block.start, block.count, [y](Index i, const T& element) { y[i] = element; },
        [y](Index i) { y[i] = T{}; }, position...);
  }
};

// Input 1, with input 0 added at such positions.
template <bool batched>
struct AddAt : WithTraits<(batched ? kind::sink : 0) | trait::updates | trait::linear | trait::masks> {
  static constexpr const char* name = "add_at";
  static constexpr auto long_sums = LongSums::in_double;
  static Index longest_sum(auto& context, const Block<1>& block, auto y, auto... position) {
    Index most = block.count;
    int axis = 0;
    const auto narrow = [&]<class Position>(const Position& ids) {
      if constexpr (is_view<Position>) most = std::min(most, most_repeats(context, ids, y.extent[axis]));
      ++axis;
    };
    (narrow(position), ...);
    return most;
  }
  template <class T>
  static constexpr void consume(auto& context, const Block<1>& block, auto y, const T* values, auto... position) {
    add(context.attribute, block, y, values, position...);
  }
  static constexpr void run(auto& context, auto y, auto value, auto... position) {
    add(context.attribute, {{1}, Order::row_major, 0, 1}, y, &value, position...);
  }
  template <Handle V>
  static constexpr Value of(V values, Value base, const Values& position, std::int64_t offsets) {
    Values inputs{values, base};
    inputs.append(position);
    return add_step<AddAt>(base.builder, base.type(), inputs, base.shape(), offsets)
        .with_mask(values.masked && is_zeros(V(base)));
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Cotangents{{ReadAt<batched>::of(g, in.from(2), in[0].shape(), in.attribute), g}};
  }

 private:
  template <class T>
  static constexpr void add(std::int64_t offsets, const Block<1>& block, auto y, const T* values, auto... position) {
    for_each_item_at(
        y, offsets, block.start, block.count, [values](Index i, T& element) { element += values[i]; },
        [](Index /*i*/) {}, position...);
  }
};

}  // namespace pullback::detail
