// Stan Math on the workloads that are scalar code: `var` for double, one sweep, and the arena recovered for reuse.
#include <stan/math/rev.hpp>

#include "peers/formulas.hpp"
#include "scalar_loops.hpp"
#include "workload.hpp"

namespace {

namespace twin = hand_written;
using stan::math::nested_rev_autodiff, stan::math::var;

struct Rosenbrock2 : twin::Rosenbrock2 {
  double value_and_gradient() {
    const nested_rev_autodiff scope;
    const var x0 = x[0], x1 = x[1];
    var y = formulas::rosenbrock(x0, x1);
    y.grad();
    dx = {x0.adj(), x1.adj()};
    return y.val();
  }
};

struct Reproject : twin::Reproject {
  double value_and_gradient() {
    nested_rev_autodiff scope;
    const Eigen::Vector<var, 12> v = x;
    auto y = formulas::reproject(v.data(), observed);
    for (int i = 0; i < 2; ++i) {
      if (i > 0) scope.set_zero_all_adjoints();
      y[i].grad();
      residual[i] = y[i].val();
      jacobian.row(i) = v.adj();
    }
    return residual.sum();
  }
};

// The closed form on scalars, because Stan's determinant() runs an LU and an inverse of run-time size.
struct Det4 : twin::Det4 {
  double value_and_gradient() {
    double sum = 0;
    for (Eigen::Index k = 0; k < A.rows(); ++k) {
      const nested_rev_autodiff scope;
      const Eigen::RowVector<var, 16> a = A.row(k).matrix();
      var term = weight[k] * formulas::det4(a.data());
      term.grad();
      dA.row(k) = a.adj();
      sum += term.val();
    }
    return sum;
  }
};

struct Solve4 : twin::Solve4 {
  double value_and_gradient() {
    double sum = 0;
    for (Eigen::Index k = 0; k < A.rows(); ++k) {
      const nested_rev_autodiff scope;
      const Eigen::RowVector<var, 16> a = A.row(k).matrix();
      const Eigen::RowVector<var, 4> rhs = b.row(k).matrix();
      auto a_scratch = a;
      auto rhs_scratch = rhs;
      var term = formulas::half_squared_solution(a_scratch.data(), rhs_scratch.data(), 4, 1);
      term.grad();
      dA.row(k) = a.adj();
      db.row(k) = rhs.adj();
      sum += term.val();
    }
    return sum;
  }
};

template <class Loop>
double differentiate(const Eigen::VectorXd& x, Eigen::VectorXd& gradient) {
  double value = 0;
  stan::math::gradient([](const scalar_loops::Vector<var>& v) { return Loop::function(v); }, x, value, gradient);
  return value;
}

template <class Loop>
struct Taped : Loop {
  double value_and_gradient() { return differentiate<Loop>(this->x, this->dx); }
};

struct Recurrence : twin::Recurrence {
  Eigen::VectorXd point{8}, gradient{8};

  double value_and_gradient() {
    point << x0.matrix(), w.matrix();
    const double value = differentiate<scalar_loops::Recurrence>(point, gradient);
    dx0 = gradient.head<4>();
    dw = gradient.tail<4>();
    return value;
  }
};

template <class... Loops>
bool add_loops() {
  return (bench::peer<Loops, Taped<Loops>>() && ...);
}

const bool added = bench::peer<twin::Rosenbrock2, Rosenbrock2>() && bench::peer<twin::Reproject, Reproject>() &&
                   bench::peer<twin::Det4, Det4>() && bench::peer<twin::Solve4, Solve4>() &&
                   bench::peer<twin::Recurrence, Recurrence>() &&
                   add_loops<scalar_loops::RosenbrockChain, scalar_loops::Recurrence, scalar_loops::FisherPde>();

}  // namespace
