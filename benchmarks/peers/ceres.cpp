// Ceres' jets: forward mode with one slot for each input. They suit a function of a few inputs, or a sum of such terms,
// which is what a Ceres problem is. The jets are used directly, without the virtual call of a cost function.
#include <ceres/jet.h>

#include "peers/formulas.hpp"
#include "scalar_loops.hpp"
#include "workload.hpp"

namespace {

namespace twin = hand_written;
using ceres::Jet, Eigen::Index;

// Jets for `Count` inputs, in the slots from `first` on.
template <int Slots, int Count = Slots>
std::array<Jet<double, Slots>, Count> seed(const double* values, int first = 0) {
  std::array<Jet<double, Slots>, Count> jets;
  for (int i = 0; i < Count; ++i) jets.data()[i] = Jet<double, Slots>(values[i], first + i);
  return jets;
}

struct Rosenbrock2 : twin::Rosenbrock2 {
  [[gnu::flatten]] double value_and_gradient() {
    const auto jets = seed<2>(x.data());
    const auto y = formulas::rosenbrock(jets[0], jets[1]);
    dx = y.v;
    return y.a;
  }
};

struct Reproject : twin::Reproject {
  [[gnu::flatten]] double value_and_gradient() {
    const auto y = formulas::reproject(seed<12>(x.data()).data(), observed);
    residual = {y[0].a, y[1].a};
    jacobian.row(0) = y[0].v;
    jacobian.row(1) = y[1].v;
    return residual.sum();
  }
};

struct NormalLpdf : twin::NormalLpdf {
  [[gnu::flatten]] double value_and_gradient() {
    const auto [mu, sigma] = seed<3, 2>(theta.data());
    auto sum = -static_cast<double>(x.size()) * (log(sigma) + 0.91893853320467274);
    for (Index i = 0; i < x.size(); ++i) {
      const auto z = (Jet<double, 3>(x[i], 2) - mu) / sigma, term = -0.5 * z * z;
      dx[i] = term.v[2];
      sum += term;
    }
    dtheta = sum.v.head<2>();
    return sum.a;
  }
};

struct Logistic : twin::Logistic {
  [[gnu::flatten]] double value_and_gradient() {
    const auto weights = seed<50>(w.data());
    Jet<double, 50> sum(0.0);
    for (const auto& weight : weights) sum += 0.5 * weight * weight;
    for (Index i = 0; i < X.rows(); ++i) {
      Jet<double, 50> score(0.0);
      for (Index j = 0; j < 50; ++j) score += X(i, j) * weights.data()[j];
      sum += log(1.0 + exp(score)) - y[i] * score;
    }
    dw = sum.v;
    return sum.a;
  }
};

struct Det4 : twin::Det4 {
  [[gnu::flatten]] double value_and_gradient() {
    double sum = 0;
    for (Index k = 0; k < A.rows(); ++k) {
      const auto term = weight[k] * formulas::det4(seed<16>(&A(k, 0)).data());
      dA.row(k) = term.v;
      sum += term.a;
    }
    return sum;
  }
};

struct Solve4 : twin::Solve4 {
  [[gnu::flatten]] double value_and_gradient() {
    double sum = 0;
    for (Index k = 0; k < A.rows(); ++k) {
      auto matrix = seed<20, 16>(&A(k, 0));
      auto rhs = seed<20, 4>(&b(k, 0), 16);
      const auto term = formulas::half_squared_solution(matrix.data(), rhs.data(), 4, 1);
      dA.row(k) = term.v.head<16>();
      db.row(k) = term.v.tail<4>();
      sum += term.a;
    }
    return sum;
  }
};

struct SparseMul : twin::SparseMul {
  [[gnu::flatten]] double value_and_gradient() {
    double sum = 0;
    dd.setZero();
    for (Index k = 0; k < entries; ++k) {
      const auto y = Jet<double, 2>(v[k], 0) * Jet<double, 2>(d[col[k]], 1), term = 0.5 * y * y;
      dv[k] = term.v[0];
      dd[col[k]] += term.v[1];
      sum += term.a;
    }
    return sum;
  }
};

struct Partition : twin::Partition {
  [[gnu::flatten]] double value_and_gradient() {
    double sum = 0;
    for (Index i = 0; i < x.rows(); ++i) {
      Jet<double, 8> term(0.0);
      for (const auto& element : seed<8>(&x(i, 0))) term += element * element;
      term = 0.5 * (part[i] + 1.0) * term;
      dx.row(i) = term.v;
      sum += term.a;
    }
    return sum;
  }
};

struct Recurrence : twin::Recurrence {
  scalar_loops::Vector<Jet<double, 8>> jets{8};

  [[gnu::flatten]] double value_and_gradient() {
    for (int i = 0; i < 4; ++i) jets[i] = Jet<double, 8>(x0[i], i), jets[4 + i] = Jet<double, 8>(w[i], 4 + i);
    const auto y = scalar_loops::Recurrence::function(jets);
    dx0 = y.v.head<4>();
    dw = y.v.tail<4>();
    return y.a;
  }
};

const bool added = bench::peer<twin::Rosenbrock2, Rosenbrock2>() && bench::peer<twin::Reproject, Reproject>() &&
                   bench::peer<twin::NormalLpdf, NormalLpdf>() && bench::peer<twin::Logistic, Logistic>() &&
                   bench::peer<twin::Det4, Det4>() && bench::peer<twin::Solve4, Solve4>() &&
                   bench::peer<twin::SparseMul, SparseMul>() && bench::peer<twin::Partition, Partition>() &&
                   bench::peer<twin::Recurrence, Recurrence>();

}  // namespace
