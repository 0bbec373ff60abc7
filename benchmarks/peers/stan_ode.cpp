// Stan Math's `ode_rk45`, with a right-hand side as its compiler writes them.
#include <stan/math/rev.hpp>

#include "lotka_volterra.hpp"

namespace {

using stan::math::var;

struct Slope {
  template <class Y, class K>
  auto operator()(double /*t*/, const Y& y, std::ostream* /*messages*/, const K& k) const {
    Eigen::VectorX<stan::return_type_t<Y, K>> dy(2);
    dy << (k[0] - k[1] * y[1]) * y[0], (k[3] * y[0] - k[2]) * y[1];
    return dy;
  }
};

struct Theirs : LotkaVolterra {
  std::vector<double> later{times.begin() + 1, times.end()};

  double value_and_gradient() {
    const stan::math::nested_rev_autodiff scope;
    const Eigen::VectorX<var> k = x.head<4>(), y0 = x.tail<2>();
    var sum = 0;
    for (const auto& y :
         stan::math::ode_rk45_tol(Slope{}, y0, times[0], later, tolerance, tolerance, 1'000'000, nullptr, k))
      sum += stan::math::dot_self(y);
    sum.grad();
    dx << k.adj(), y0.adj();
    return sum.val();
  }
};

const bool added = LotkaVolterra::add_row<Theirs>("peer");

}  // namespace
