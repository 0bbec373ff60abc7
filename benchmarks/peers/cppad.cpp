// CppAD: each function is recorded once and its tape optimised, and a call replays it forward and in reverse. Only the
// loop with a plain `if` is recorded on every call, since its tape holds for one path alone.
#include <algorithm>
#include <cppad/cppad.hpp>
#include <cppad/example/cppad_eigen.hpp>

#include "peers/formulas.hpp"
#include "scalar_loops.hpp"
#include "workload.hpp"

namespace {

namespace twin = hand_written;
using Eigen::Index;
using Scalar = CppAD::AD<double>;
using Scalars = scalar_loops::Vector<Scalar>;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Scalar half_squared_norm(const Scalar* x, Index size) {
  Scalar sum = 0.0;
  for (Index i = 0; i < size; ++i) sum += x[i] * x[i];
  return 0.5 * sum;
}

// Each takes the twin's differentiated inputs end to end, each in row-major order.
Scalar loss(const twin::Rosenbrock2&, Scalar* x) { return formulas::rosenbrock(x[0], x[1]); }

// The shift cancels, so the tape may keep the one that it was recorded with.
Scalar log_sum_exp(const Scalar* x, Index size) {
  const double top = Value(Var2Par(*std::max_element(x, x + size)));
  Scalar sum = 0.0;
  for (Index i = 0; i < size; ++i) sum += exp(x[i] - top);
  return top + log(sum);
}
Scalar loss(const twin::Lse& t, Scalar* x) { return log_sum_exp(x, t.x.size()); }

Scalar loss(const twin::NormalLpdf& t, Scalar* x) {
  const Index n = t.x.size();
  const Scalar mu = x[n], sigma = x[n + 1];
  for (Index i = 0; i < n; ++i) x[i] -= mu;
  return -half_squared_norm(x, n) / (sigma * sigma) - static_cast<double>(n) * (log(sigma) + 0.91893853320467274);
}

Scalar loss(const twin::Logistic& t, Scalar* w) {
  Scalar sum = half_squared_norm(w, t.w.size());
  for (Index i = 0; i < t.X.rows(); ++i) {
    Scalar z = 0.0;
    for (Index j = 0; j < t.X.cols(); ++j) z += t.X(i, j) * w[j];
    sum += log1p(exp(z)) - t.y[i] * z;
  }
  return sum;
}

Scalar loss(const twin::Mlp& t, Scalar* W1) {
  const Index width = t.W1.cols(), classes = t.W2.cols();
  const Scalar *b1 = W1 + t.W1.size(), *W2 = b1 + width, *b2 = W2 + t.W2.size();
  Scalar sum = 0.0;
  for (Index i = 0; i < t.X.rows(); ++i) {
    std::vector<Scalar> z(b2, b2 + classes);
    for (Index j = 0; j < width; ++j) {
      Scalar h = b1[j];
      for (Index k = 0; k < t.X.cols(); ++k) h += t.X(i, k) * W1[k * width + j];
      h = tanh(h);
      for (Index k = 0; k < classes; ++k) z[k] += h * W2[j * classes + k];
    }
    sum += log_sum_exp(z.data(), classes) - z[t.label[i]];
  }
  return sum / static_cast<double>(t.X.rows());
}

Scalar loss(const twin::Det4& t, Scalar* A) {
  Scalar sum = 0.0;
  for (Index k = 0; k < t.A.rows(); ++k) sum += t.weight[k] * formulas::det4(A + 16 * k);
  return sum;
}

Scalar loss(const twin::Solve4& t, Scalar* A) {
  Scalar sum = 0.0;
  for (Index k = 0; k < t.A.rows(); ++k)
    sum += formulas::half_squared_solution(A + 16 * k, A + t.A.size() + 4 * k, 4, 1);
  return sum;
}

Scalar loss(const twin::Solve128& t, Scalar* A) { return formulas::half_squared_solution(A, A + t.A.size(), 128, 8); }

Scalar loss(const twin::Segment& t, Scalar* x) {
  std::vector<Scalar> sums(t.sums.size(), 0.0);
  for (Index i = 0; i < t.id.size(); ++i)
    for (int j = 0; j < 16 && t.id[i] >= 0; ++j) sums[16 * t.id[i] + j] += x[16 * i + j];
  return half_squared_norm(sums.data(), t.sums.size());
}

Scalar loss(const twin::SparseMul& t, Scalar* v) {
  for (Index k = 0; k < t.entries; ++k) v[k] *= v[t.entries + t.col[k]];
  return half_squared_norm(v, t.entries);
}

Scalar loss(const twin::Spmm& t, Scalar* v) {
  std::vector<Scalar> product(t.B.size(), 0.0);
  for (Index k = 0; k < t.entries; ++k)
    for (int j = 0; j < 16; ++j) product[16 * t.row[k] + j] += v[k] * v[t.entries + 16 * t.col[k] + j];
  return half_squared_norm(product.data(), t.B.size());
}

Scalar loss(const twin::Partition& t, Scalar* x) {
  Scalar sum = 0.0;
  for (Index i = 0; i < t.part.size(); ++i) sum += (t.part[i] + 1.0) * half_squared_norm(x + 8 * i, 8);
  return sum;
}

// Conditional expressions keep one tape right for every path.
Scalar loss(const twin::Recurrence& t, Scalar* x) {
  const Scalar* w = x + 4;
  for (int step = 0; step < t.steps; ++step) {
    const Scalar sum = x[0] + x[1] + x[2] + x[3];
    for (int i = 0; i < 4; ++i)
      x[i] = CondExpGt(sum, Scalar(0.0), w[i] * sin(x[i]) - 0.5, w[i] * x[i] + 0.5 * cos(x[i]));
  }
  return x[0] + x[1] + x[2] + x[3];
}

template <std::derived_from<scalar_loops::Input> Loop>
Scalar loss(const Loop& t, Scalar* x) {
  return Loop::function(Scalars(Scalars::Map(x, t.x.size())));
}

// Records `function`, which maps the inputs at `point` to a vector.
template <class Function>
void record(CppAD::ADFun<double>& tape, const Eigen::VectorXd& point, Function function) {
  CppAD::thread_alloc::hold_memory(true);
  Scalars inputs = point.cast<Scalar>();
  CppAD::Independent(inputs, 0, /*record_compare=*/false);
  Scalars scratch = inputs;
  tape.Dependent(inputs, function(scratch.data()));
  tape.check_for_nan(false);
}

void optimize(CppAD::ADFun<double>& tape) { tape.optimize("no_compare_op no_conditional_skip"); }

template <class Twin, bool Replay>
struct Taped : Twin {
  CppAD::ADFun<double> tape;
  Eigen::VectorXd point, one = Eigen::VectorXd::Ones(1);

  double value_and_gradient() {
    const bool first_call = point.size() == 0;
    Index offset = 0;
    this->inputs([&](const auto& input, const auto&) {
      if (first_call) point.conservativeResize(offset + input.size());
      RowMajor::Map(&point[offset], input.rows(), input.cols()) = input.matrix();
      offset += input.size();
    });
    if (first_call || !Replay) {
      record(tape, point,
             [&](Scalar* x) -> Scalars { return Scalars::Constant(1, loss(static_cast<Twin&>(*this), x)); });
      if (Replay) optimize(tape);
    }
    const double value = tape.Forward(0, point)[0];
    const Eigen::VectorXd flat = tape.Reverse(1, one);
    offset = 0;
    this->inputs([&](const auto& input, auto& gradient) {
      gradient.matrix() = RowMajor::Map(&flat[offset], input.rows(), input.cols());
      offset += input.size();
    });
    return value;
  }
};

struct Reproject : twin::Reproject {
  CppAD::ADFun<double> tape;
  Eigen::VectorXd point, seeds[2] = {Eigen::Vector2d(1, 0), Eigen::Vector2d(0, 1)};

  double value_and_gradient() {
    point = x;
    if (tape.size_var() == 0) {
      record(tape, point,
             [&](Scalar* v) -> Scalars { return Scalars::Map(formulas::reproject(v, observed).data(), 2); });
      optimize(tape);
    }
    residual = tape.Forward(0, point);
    for (int i = 0; i < 2; ++i) jacobian.row(i) = tape.Reverse(1, seeds[i]);
    return residual.sum();
  }
};

template <class... Twins>
bool add_replayed() {
  return (bench::peer<Twins, Taped<Twins, true>>() && ...);
}

const bool added =
    bench::peer<twin::Reproject, Reproject>() &&
    add_replayed<twin::Rosenbrock2, twin::Lse, twin::NormalLpdf, twin::Logistic, twin::Mlp, twin::Det4, twin::Solve4,
                 twin::Solve128, twin::Segment, twin::SparseMul, twin::Spmm, twin::Partition, twin::Recurrence,
                 scalar_loops::RosenbrockChain, scalar_loops::FisherPde>() &&
    bench::peer<scalar_loops::Recurrence, Taped<scalar_loops::Recurrence, false>>();

}  // namespace
