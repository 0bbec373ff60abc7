#include <pullback/pullback.hpp>

double slope_of_cube(double x) {
  return pullback::grad([](auto t) { return t * t * t; })(x);
}
