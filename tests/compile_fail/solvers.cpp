#include <Eigen/SparseCore>

#include "pullback/pullback.hpp"

namespace pb = pullback;

double mistake() {
#if CASE == 1
  // Expect: a solver starts from real floating-point numbers
  return pb::root([](auto x) { return x * x - 2.0; }, 1);
#elif CASE == 2
  // Expect: the function must give one real number for each unknown
  return pb::ode([](auto /*t*/, auto y) { return y.sum(); }, Eigen::Vector2d(), Eigen::Vector2d())(0);
#elif CASE == 3
  // Expect: cannot capture traced values
  const auto f = [](auto x) { return pb::sparse_hessian([&](auto u) { return u.dot(u) * x(0); })(x).sum(); };
  return pb::eval(f)(Eigen::VectorXd());
#endif
}
