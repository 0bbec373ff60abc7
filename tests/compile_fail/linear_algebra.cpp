#include "pullback/pullback.hpp"

namespace pb = pullback;

double mistake() {
#if CASE == 1
  // Expect: this op takes a square matrix
  return pb::eval([](auto a) { return a.determinant(); })(Eigen::Matrix<double, 2, 3>());
#elif CASE == 2
  // Expect: the right-hand side must have as many rows as the matrix
  return pb::eval([](auto a, auto b) { return a.lu().solve(b).sum(); })(Eigen::Matrix2d(), Eigen::Vector3d());
#endif
}
