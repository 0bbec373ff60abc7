// Two files include the library, so a definition that is not inline fails to link.
#include <pullback/pullback.hpp>

double slope_of_cube(double x);

int main() {
  const Eigen::VectorXd x = Eigen::Vector3d(1, 2, 3);
  const Eigen::VectorXd gradient = pullback::grad([](auto v) { return v.squaredNorm(); })(x);
  return gradient == 2 * x && slope_of_cube(2) == 12 ? 0 : 1;
}
