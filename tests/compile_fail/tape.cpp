#include "pullback/tape.hpp"

namespace pb = pullback;

int main() {
#if CASE == 1
  // Expect: a taped function takes a differentiated argument as plain numbers
  pb::grad(pb::taped([](double x) { return x * x; }))(2.0);
#elif CASE == 2
  // Expect: a taped function has first and second derivatives only
  pb::grad(pb::grad(pb::grad(pb::taped([](const auto& x) { return x * x; }))))(2.0);
#endif
}
