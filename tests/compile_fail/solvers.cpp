// Expect: a solver starts from real floating-point numbers
#include "pullback/pullback.hpp"

double mistake() {
  return pullback::root([](auto x) { return x * x - 2.0; }, 1);
}
