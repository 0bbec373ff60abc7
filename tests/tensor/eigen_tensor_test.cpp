#include <pullback/adapters/eigen_tensor.hpp>
#include <pullback/pullback.hpp>

#include "support/catch.hpp"

namespace pb = pullback;

TEST_CASE("Eigen's tensors keep the meaning of their indices, in either storage order") {
  Eigen::Tensor<double, 3> a(2, 3, 4);
  std::array<double, 12> memory{};
  const Eigen::TensorMap<Eigen::Tensor<double, 2, Eigen::RowMajor>> b(memory.data(), 3, 4);
  a.setZero();
  a(1, 2, 0) = 5;
  memory[8] = 7;
  const auto [value, da, db] = pb::value_and_grad<0, 1>([](auto x, auto y) { return (x * y).sum(); })(a, b);
  static_assert(std::same_as<decltype(db), const Eigen::Tensor<double, 2, Eigen::RowMajor>>);
  CHECK(value == 35);
  CHECK((da(0, 2, 0) == 7 && da(1, 2, 0) == 7 && da(1, 0, 2) == 0));
  CHECK((db(2, 0) == 5 && db(0, 2) == 0));
}
