// Needs: sophus, manif
#include <iostream>

#include "pullback/generate.hpp"
// After the scalar that it is used with.
#include "generate/lie_groups.hpp"

namespace pb = pullback;

int main() {
  // Sophus aborts on a quaternion of length zero.
  const auto [identity, together, apart] = twists();
  const auto paths = pb::paths_of(identity).and_of(together).and_of(apart);
  std::cout << pb::generate("sophus_slopes", pb::jacobian(&by_sophus<pb::Symbol<double>>), paths);
  std::cout << pb::generate("manif_slopes", pb::jacobian(&by_manif<pb::Symbol<double>>), paths);
}
