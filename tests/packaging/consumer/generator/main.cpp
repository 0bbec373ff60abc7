#include <iostream>

#include "slope.hpp"

int main() {
  const double x = 3;
  double y = 0;
  if (!slope(&x, &y)) return 1;
  std::cout << y << '\n';
}
