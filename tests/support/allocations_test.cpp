#include "support/allocations.hpp"

#include <Eigen/Core>
#include <memory>
#include <vector>

#include "support/catch.hpp"

TEST_CASE("count_allocations sees every way onto the heap") {
  if (!allocations::counted) return;
  struct alignas(64) Wide {
    double value = 0;
  };
  Eigen::VectorXd vector;
  std::vector<int> list;
  std::unique_ptr<Wide> wide;
  CHECK(count_allocations([&] { vector.resize(100); }) == 1);
  CHECK(count_allocations([&] { vector.conservativeResize(10000); }) == 1);
  CHECK(count_allocations([&] { list.resize(100); }) == 1);
  CHECK(count_allocations([&] { wide = std::make_unique<Wide>(); }) == 1);
  CHECK(count_allocations([&] { vector.setOnes(); }) == 0);
}
