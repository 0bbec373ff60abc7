#include <iostream>
#include <pullback/generate.hpp>

int main() {
  std::cout << pullback::generate("slope", pullback::grad([](const auto& x) { return x * x; }), 1.0);
}
