#include "pullback/operands/tensor.hpp"
#include "support/catch.hpp"

namespace pb = pullback;

TEST_CASE("a tensor is row-major and starts at zero") {
  pb::Tensor<double, 3> x(2, 3, 4);
  x(1, 0, 2) = 5;
  CHECK(x.size() == 24);
  CHECK(x.data()[14] == 5);
  CHECK(std::count(x.begin(), x.end(), 0.0) == 23);
  CHECK(pb::view(x.data(), 6, 4)(3, 2) == 5);
  CHECK(pb::Tensor<double, 2>(pb::view(x.data(), 6, 4))(3, 2) == 5);
  CHECK(pb::Tensor<int, 2>({2, 2}, {1, 2, 3, 4})(1, 0) == 3);
  CHECK(pb::Tensor<double, 0>()() == 0);
}

TEST_CASE("a tensor that was moved from is empty") {
  pb::Tensor<float, 2> x(2, 3);
  const pb::Tensor<float, 2> y = std::move(x);
  CHECK(y.extent(1) == 3);
  CHECK(x.size() == 0);  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("bad extents and indices are refused") {
  using Matrix = pb::Tensor<double, 2>;
  const double* none = nullptr;
  CHECK_THROWS_AS(Matrix(2, -1), pb::ShapeError);
  CHECK_THROWS_AS(Matrix(1L << 40, 1L << 40), pb::LimitError);
  CHECK_THROWS_AS(Matrix({2, 2}, {1, 2, 3}), pb::ShapeError);
  CHECK_THROWS_AS(Matrix(2, 2)(0, 2), pb::IndexError);
  CHECK_THROWS_AS(Matrix(2, 2).extent(2), pb::IndexError);
  CHECK_THROWS_AS(pb::view(none, 1), pb::ShapeError);
  CHECK(pb::view(none, 1L << 40, 1L << 40, 0).size() == 0);
}
