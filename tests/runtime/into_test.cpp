#include "pullback/pullback.hpp"
#include "support/allocations.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

constexpr auto layer = [](auto w, auto x) { return (x * w).array().tanh().sum(); };
// Its gradient in x reads x backwards, and that in y is x itself.
constexpr auto crossed = [](auto x, auto y) { return x.dot(x.reverse()) + x.dot(y); };

MatrixXd layer_gradient(const MatrixXd& w, const MatrixXd& x) {
  return x.transpose().lazyProduct((1 - x.lazyProduct(w).array().tanh().square()).matrix().eval());
}

}  // namespace

TEST_CASE("a warm workspace allocates nothing and stays the same size") {
  const MatrixXd x = random_matrix(70, 20);
  const MatrixXd w = random_matrix(20, 9, 2);
  pb::Workspace work;
  double value = 0;
  MatrixXd gradient;
  const auto step = pb::value_and_grad(layer).into(work, value, gradient);
  CHECK((count_allocations([&] { step(w, x); }) > 0 || !allocations::counted));
  const std::size_t bytes = work.bytes();
  CHECK(count_allocations([&] { step(w, x), step(w, x); }) == 0);
  CHECK(work.bytes() == bytes);
  CHECK(close(gradient, layer_gradient(w, x)));
}

TEST_CASE("a million calls allocate nothing") {
  const std::vector<double> x{1, 2, 3};
  std::vector<double> gradient;
  pb::Workspace work;
  const auto step = pb::grad([](auto v) { return v.squaredNorm(); }).into(work, gradient);
  step(x);
  CHECK(count_allocations([&] {
          for (int i = 0; i < 1'000'000; ++i) step(x);
        }) == 0);
  CHECK(gradient == std::vector{2.0, 4.0, 6.0});
}

TEST_CASE("contiguous inputs are not copied, in either order") {
  const MatrixXd by_column = random_matrix(300, 200);
  const Eigen::Matrix<double, -1, -1, Eigen::RowMajor> by_row = by_column;
  const VectorXd w = random_vector(200);
  pb::Workspace work;
  VectorXd first;
  VectorXd second;
  pb::grad(layer).into(work, first)(w, by_column);
  pb::grad(layer).into(work, second)(w, by_row);
  CHECK(work.bytes() < 300 * sizeof(double) * 4);
  CHECK(close(first, layer_gradient(w, by_column)));
  CHECK(close(second, first));
}

TEST_CASE("outputs may be blocks and maps") {
  const VectorXd x = random_vector(30);
  const VectorXd y = random_vector(30, 2);
  MatrixXd both = MatrixXd::Zero(3, 30);
  std::vector<double> memory(30);
  pb::Workspace work;
  pb::grad<0, 1>(crossed).into(work, both.row(1), Eigen::Map<VectorXd>(memory.data(), 30))(x, y);
  CHECK(close(both.row(1).transpose(), 2 * x.reverse() + y));
  CHECK(both.row(0).isZero());
  CHECK(Eigen::Map<VectorXd>(memory.data(), 30) == x);
}

TEST_CASE("an output may overlap an input") {
  const VectorXd x0 = random_vector(3000);
  const VectorXd y0 = random_vector(3000, 2);
  VectorXd x = x0;
  VectorXd y = y0;
  pb::Workspace work;
  pb::grad<0, 1>(crossed).into(work, x, y)(x, y);
  CHECK(close(x, 2 * x0.reverse() + y0));
  CHECK(y == x0);

  x = x0;
  pb::grad<0, 1>(crossed).into(work, x, y)(x.head(5), y0.head(5));  // x is resized while it is read.
  CHECK(close(x, 2 * x0.head(5).reverse() + y0.head(5)));
  CHECK(y == x0.head(5));
}

TEST_CASE("a failure leaves the outputs alone and the workspace usable") {
  VectorXd by_x = VectorXd::Constant(4, 7);
  VectorXd by_y = by_x;
  pb::Workspace work;
  const VectorXd four = VectorXd::Ones(4);
  const auto step = pb::grad<0, 1>(crossed).into(work, by_x, by_y);
  CHECK_THROWS_WITH(step(four, VectorXd::Ones(5).eval()),
                    "pullback: dot: operand 1 has size 5 on axis 0, where 4 is expected");
  CHECK_THROWS_AS((pb::grad<0, 1>(crossed).into(work, by_x, by_y.head(3))(four, four)), pb::ShapeError);
  CHECK(by_x == 7 * four);
  CHECK(by_y == 7 * four);
  step(four, four);
  CHECK(by_x == 3 * four);
}

TEST_CASE("the byte limit holds") {
  pb::Workspace work({.bytes = 1000});
  double value = 0;
  MatrixXd gradient;
  const auto step = pb::value_and_grad(layer).into(work, value, gradient);
  CHECK_THROWS_AS(step(random_matrix(20, 9), random_matrix(70, 20)), pb::LimitError);
  CHECK(work.bytes() <= 1000);
}

TEST_CASE("A result that the system has no memory for throws, and the output stays") {
  // 2^60 bytes are more than any address space.
  pb::Workspace work({.bytes = std::size_t{1} << 62});
  const auto huge = pb::eval([](auto x, auto n) { return x.replicate(n, 1); });
  Eigen::MatrixXd y = Eigen::VectorXd::Ones(3);
  CHECK_THROWS_AS(huge.into(work, y)(Eigen::VectorXd::Ones(1).eval(), std::int64_t{1} << 57), pb::LimitError);
  CHECK(y == Eigen::VectorXd::Ones(3));
}
