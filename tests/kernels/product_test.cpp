// The tiled product, on every layout and on both sides of its block sizes.
// Flags: -O2
#include "pullback/kernels/product.hpp"

#include <limits>
#include <random>
#include <vector>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace {

using namespace pullback::detail;

enum class Layout : std::uint8_t { by_row, by_column, with_gaps, reversed, repeated_row };

// Holds small integers, so that sums are exact in any order.
template <class T>
struct Operand {
  std::vector<T> memory;
  View<T, 2> view;

  Operand(std::mt19937& bits, Index rows, Index cols, Layout layout)
      : memory(std::size_t(rows * cols * (layout == Layout::with_gaps ? 2 : 1))),
        view(dense_view(memory.data(), layout == Layout::by_column ? Order::column_major : Order::row_major, rows,
                        cols)) {
    for (T& x : memory) x = T(int(bits() % 19) - 9);
    if (layout == Layout::with_gaps) view.stride[0] *= 2, view.stride[1] *= 2;
    if (layout == Layout::reversed) view = {&memory.back(), {rows, cols}, {-cols, -1}};
    if (layout == Layout::repeated_row) view.stride[0] = 0;
  }
};

template <class T>
long wrong_entries(const View<T, 2>& y, const View<T, 2>& a, const View<T, 2>& b) {
  long wrong = 0;
  for (Index i = 0; i < y.extent[0]; ++i) {
    for (Index j = 0; j < y.extent[1]; ++j) {
      long sum = 0;
      for (Index k = 0; k < a.extent[1]; ++k) sum += long(a(i, k)) * long(b(k, j));
      wrong += long(y(i, j) != T(sum));
    }
  }
  return wrong;
}

}  // namespace

TEMPLATE_TEST_CASE("a product of real matrices is exact on integers", "[product]", float, double) {
  std::mt19937 bits(1);
  const Index sizes[] = {1, 2, 3, 7, 8, 12, 17, 33, 48, 97, 193, 401};
  for (int trial = 0; trial < 400; ++trial) {
    const Index rows = sizes[bits() % 12], depth = sizes[bits() % 12], cols = sizes[bits() % 12];
    const Operand<TestType> a(bits, rows, depth, Layout(bits() % 5));
    const Operand<TestType> b(bits, depth, cols, Layout(bits() % 5));
    const Operand<TestType> y(bits, rows, cols, Layout(bits() % 2));
    multiply(y.view, a.view, b.view, Scratch{});
    CAPTURE(trial, rows, depth, cols);
    REQUIRE(wrong_entries(y.view, a.view, b.view) == 0);
  }
}

TEST_CASE("an infinity reaches only its own row of a product") {
  std::mt19937 bits(2);
  const Operand<double> a(bits, 13, 9, Layout::by_row);
  const Operand<double> b(bits, 9, 7, Layout::by_column);
  a.view(12, 4) = std::numeric_limits<double>::infinity();
  for (const Layout layout : {Layout::by_row, Layout::by_column}) {
    Operand<double> y(bits, 13, 7, layout);
    multiply(y.view, a.view, b.view, Scratch{});
    for (Index j = 0; j < 7; ++j) CHECK_FALSE(std::isfinite(y.view(12, j)));
    y.view.extent[0] = 12;
    CHECK(wrong_entries(y.view, a.view, b.view) == 0);
  }
}
