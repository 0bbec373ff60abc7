#include <cmath>

#include "pullback/pullback.hpp"

namespace pb = pullback;

double mistake() {
#if CASE == 1
  // Expect: a traced value cannot steer a C++ if, for or ?:; write pb::where(test, a, b)
  return pb::grad([](auto x) {
    if (x > 0) return x * x;
    return -x;
  })(1.0);
#elif CASE == 2
  // Expect: a traced value is not a plain number
  return pb::grad([](auto x) {
    const double y = x * x;
    return y * x;
  })(1.0);
#elif CASE == 3
  // Expect: write sin(x) or pb::sin(x) for std::sin(x)
  return pb::grad([](auto x) { return x * std::sin(x); })(1.0);
#elif CASE == 4
  // Expect: grad needs a function whose result is one real number; write .sum(), or use pb::jacobian
  return pb::grad([](auto x) { return 2 * x; })(Eigen::VectorXd())[0];
#elif CASE == 5
  // Expect: an integer argument has no derivative; pass a double
  return pb::grad([](auto x) { return x * x; })(1);
#elif CASE == 6
  // Expect: the function cannot be called with these arguments; pass one for each parameter
  return pb::grad([](auto x, auto y) { return x * y; })(1.0);
#elif CASE == 7
  // Expect: the operands' fixed sizes differ; give them one size
  return pb::grad([](auto x, auto y) { return (x + y).sum(); })(Eigen::Vector2d(), Eigen::Vector3d())[0];
#elif CASE == 8
  // Expect: float and double arrays do not mix; write pb::cast<double>(x)
  return pb::grad([](auto x, auto y) { return (x + y).sum(); })(Eigen::VectorXd(), Eigen::VectorXf())[0];
#elif CASE == 9
  // Expect: write repeated code as pb::loop
  return pb::grad([](auto x) {
    for (int i = 0; i < 13000; ++i) x = sin(x);
    return x;
  })(1.0);
#elif CASE == 10
  // Expect: opaque code has no derivative of this order; give pb::custom a rule
  return pb::grad(pb::opaque([](double x) { return std::cbrt(x); }))(1.0);
#elif CASE == 11
  // Expect: a traced size cannot steer a C++ for or if; write pb::loop
  return pb::grad([](auto x) {
    auto s = x[0];
    for (int i = 1; i < x.size(); ++i) s += x[i];
    return s;
  })(Eigen::VectorXd())[0];
#elif CASE == 12
  // Expect: fixed sizes of this matrix product differ
  return pb::grad([](auto x, auto y) { return (x * y).sum(); })(Eigen::Matrix2d(), Eigen::Vector3d())(0, 0);
#elif CASE == 13
  // Expect: cannot steer
  double k = 2;
  return pb::grad([k](auto x) {
    if (x > k) return x;
    return x;
  })(1.0);
#endif
}
