// The kernels that follow ids, on layouts and block boundaries that the ops reach only by chance.
#include <vector>

#include "pullback/kernels/gather.hpp"
#include "pullback/kernels/sparse_product.hpp"
#include "support/dice.hpp"
#include "support/scratch.hpp"

namespace {

using namespace pullback::detail;

// Holds small integers, so that sums are exact in any order.
template <class T, int Rank>
struct Array {
  std::vector<T> memory;
  View<T, Rank> view{};

  Array(Dice& dice, const std::array<Index, Rank>& shape, Index low = -9, Index high = 9) {
    std::copy(shape.begin(), shape.end(), view.extent);
    view.make_dense(dice(0, 2) == 0 ? Order::column_major : Order::row_major);
    const Index gap = dice(0, 3) == 0 ? 2 : 1;
    for (Index& stride : view.stride) stride *= gap;
    memory.resize(std::size_t(view.size() * gap));
    for (T& x : memory) x = T(dice(low, high));
    view.data = memory.data();
  }
};

}  // namespace

TEST_CASE("gather and scatter agree with their definition, however the list is cut into blocks") {
  Dice dice;
  for (int trial = 0; trial < 400; ++trial) {
    const std::array<Index, 6> widths{1, 2, 3, 8, 16, 19};
    const std::array<Index, 3> shape{dice(1, 3), dice(1, 4), widths[std::size_t(dice(0, 5))]};
    const int axis = int(dice(0, 2));
    const Array<double, 3> table(dice, shape);
    const Array<std::int32_t, 1> ids(dice, {dice(1, 40)}, -1, table.view.extent[axis] - 1);
    Array<double, 3> sums(dice, shape, 0, 0);
    Array<double, 3> expected_sums(dice, shape, 0, 0);

    View<double, 3> list = table.view;
    list.extent[axis] = ids.view.size();
    const Order order = dice(0, 1) == 0 ? Order::row_major : Order::column_major;
    list.make_dense(order);
    std::vector<double> flat(std::size_t(list.size()), 99);
    list.data = flat.data();
    for (Index start = 0; start < list.size();) {
      const Block<3> block{{}, order, start, std::min(dice(1, 200), list.size() - start)};
      gather_block(table.view, axis, ids.view, block, list.data + start);
      scatter_add_block(sums.view, axis, ids.view, block, list.data + start);
      start += block.count;
    }

    int wrong = 0;
    for (Index n = 0; n < list.size(); ++n) {
      Index at[] = {n % list.extent[0], n / list.extent[0] % list.extent[1], n / list.extent[0] / list.extent[1]};
      const double got = list(at[0], at[1], at[2]);
      at[axis] = ids.view(at[axis]);
      wrong += got != (at[axis] < 0 ? 0 : table.view(at[0], at[1], at[2]));
      if (at[axis] >= 0) expected_sums.view(at[0], at[1], at[2]) += got;
    }
    for (Index n = 0; n < sums.view.size(); ++n) {
      const Index at[] = {n % shape[0], n / shape[0] % shape[1], n / shape[0] / shape[1]};
      wrong += sums.view(at[0], at[1], at[2]) != expected_sums.view(at[0], at[1], at[2]);
    }
    REQUIRE(wrong == 0);
  }
}

TEST_CASE("the panels of the sparse products cover every width") {
  Dice dice;
  for (Index width = 0; width < 40; ++width) {
    Scratch context;
    const Index count = dice(0, 30);
    const Array<Index, 1> row(dice, {count}, 0, 2);
    const Array<Index, 1> column(dice, {count}, 0, 4);
    const Array<double, 1> values(dice, {count});
    const Array<double, 2> x(dice, {5, width});
    Array<double, 2> y(dice, {3, width});
    Array<double, 1> samples(dice, {count});
    sparse_times_dense(context, y.view, values.view, x.view, row.view, column.view, false);
    sampled_product(context, samples.view, y.view, x.view, row.view, column.view, false);
    for (Index k = 0; k < count; ++k) {
      double dot = 0;
      for (Index j = 0; j < width; ++j) dot += y.view(row.view(k), j) * x.view(column.view(k), j);
      REQUIRE(samples.view(k) == dot);
    }
    for (Index k = 0; k < count; ++k)
      for (Index j = 0; j < width; ++j) y.view(row.view(k), j) -= values.view(k) * x.view(column.view(k), j);
    for (Index n = 0; n < 3 * width; ++n) REQUIRE(y.view(n % 3, n / 3) == 0);
  }
}

TEST_CASE("keys of any size are sorted stably") {
  Dice dice;
  std::vector<Index> keys(500);
  for (Index& key : keys) key = dice(0, 7) << (dice(0, 3) * 20);
  std::vector<Index> order(keys.size());
  std::vector<Index> spare(keys.size());
  sort_order(order.data(), spare.data(), dense_view(keys.data(), Order::row_major, keys.size()));
  for (std::size_t k = 1; k < keys.size(); ++k)
    REQUIRE(std::pair(keys[std::size_t(order[k - 1])], order[k - 1]) <
            std::pair(keys[std::size_t(order[k])], order[k]));
}
