// Needs: ceres
#include <iostream>

#include "pullback/adapters/ceres.hpp"
#include "pullback/generate.hpp"
// It calls ceres::sqrt, and so comes after the adapter.
#include "adapters/functors.hpp"

int main() {
  std::cout << pullback::generate_ceres<2, 4, 3>("vision::Reprojection", vision::Reprojection{},
                                                 std::array{0.1, 0.2, 0.3, 5.0}, std::array{1.0, 1.0, 1.0});
}
