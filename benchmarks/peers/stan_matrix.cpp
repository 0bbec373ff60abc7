// Stan Math on the workloads that are matrix code: whole matrices as one variable (`var_value`), and Stan's own
// densities and matrix functions, which have analytic derivatives, wherever one fits.
#include <stan/math/rev.hpp>
#include <stan/model/indexing.hpp>

#include "workload.hpp"

namespace {

namespace twin = hand_written;
namespace math = stan::math;
using Eigen::Index, math::nested_rev_autodiff, math::var, stan::model::index_multi, stan::model::rvalue;
using Vector = math::var_value<Eigen::VectorXd>;
using RowVector = math::var_value<Eigen::RowVectorXd>;
using Matrix = math::var_value<Eigen::MatrixXd>;

double sweep(var loss) {
  loss.grad();
  return loss.val();
}

std::vector<int> counted_from_one(const Eigen::ArrayXi& indices) {
  const Eigen::ArrayXi shifted = indices + 1;
  return {shifted.begin(), shifted.end()};
}

struct Lse : twin::Lse {
  double value_and_gradient() {
    const nested_rev_autodiff scope;
    const Vector v(x.matrix());
    const double value = sweep(math::log_sum_exp(v));
    dx = v.adj();
    return value;
  }
};

struct NormalLpdf : twin::NormalLpdf {
  double value_and_gradient() {
    const nested_rev_autodiff scope;
    const Vector v(x.matrix());
    const var mu = theta[0], sigma = theta[1];
    const double value = sweep(math::normal_lpdf<false>(v, mu, sigma));
    dx = v.adj();
    dtheta = {mu.adj(), sigma.adj()};
    return value;
  }
};

struct Logistic : twin::Logistic {
  std::vector<int> labels = counted_from_one(y.cast<int>() - 1);

  double value_and_gradient() {
    const nested_rev_autodiff scope;
    const Vector v(w);
    const double value = sweep(0.5 * math::dot_self(v) - math::bernoulli_logit_glm_lpmf<false>(labels, X, 0.0, v));
    dw = v.adj();
    return value;
  }
};

struct Mlp : twin::Mlp {
  std::vector<int> labels = counted_from_one(label);

  double value_and_gradient() {
    const nested_rev_autodiff scope;
    const Matrix first(W1), second(W2);
    const RowVector first_bias(b1);
    const Vector second_bias(b2.transpose());
    const Matrix hidden = math::tanh(math::add(math::multiply(X, first), math::rep_matrix<Matrix>(first_bias, batch)));
    const double value = sweep(math::categorical_logit_glm_lpmf<false>(labels, hidden, second_bias, second) / -batch);
    dW1 = first.adj(), db1 = first_bias.adj(), dW2 = second.adj(), db2 = second_bias.adj().transpose();
    return value;
  }
};

struct Solve128 : twin::Solve128 {
  double value_and_gradient() {
    const nested_rev_autodiff scope;
    const Matrix a(A), b(B);
    const Matrix solution = math::mdivide_left(a, b);
    const double value = sweep(0.5 * math::sum(math::columns_dot_self(solution)));
    dA = a.adj(), dB = b.adj();
    return value;
  }
};

// Stan's matrices are column-major, so below each row of a twin is a column.
struct Segment : twin::Segment {
  double value_and_gradient() {
    const nested_rev_autodiff scope;
    Matrix data(x.matrix().transpose());
    std::vector<Vector> totals(sums.rows(), Vector(Eigen::VectorXd::Zero(16)));
    for (Index i = 0; i < id.size(); ++i)
      if (id[i] >= 0) totals[id[i]] = math::add(totals[id[i]], data.col(i));
    var loss = 0;
    for (const Vector& total : totals) loss += math::dot_self(total);
    const double value = sweep(0.5 * loss);
    dx = data.adj().transpose();
    return value;
  }
};

struct SparseMul : twin::SparseMul {
  index_multi columns{counted_from_one(col)};

  double value_and_gradient() {
    const nested_rev_autodiff scope;
    Vector values(v.matrix()), dense(d.matrix());
    const double value = sweep(0.5 * math::dot_self(math::elt_multiply(values, rvalue(dense, "d", columns))));
    dv = values.adj(), dd = dense.adj();
    return value;
  }
};

// Row by row, because csr_matrix_times_vector takes only one column at a time.
struct Spmm : twin::Spmm {
  double value_and_gradient() {
    const nested_rev_autodiff scope;
    Vector values(v.matrix());
    Matrix dense(B.matrix().transpose());
    var loss = 0;
    for (int begin = 0, end = 0; begin < entries; begin = end) {
      while (end < entries && row[end] == row[begin]) ++end;
      const index_multi columns(counted_from_one(col.segment(begin, end - begin)));
      const Matrix picked = rvalue(dense, "B", stan::model::index_omni(), columns);
      loss += math::dot_self(math::multiply(picked, values.segment(begin, end - begin)));
    }
    const double value = sweep(0.5 * loss);
    dv = values.adj(), dB = dense.adj().transpose();
    return value;
  }
};

struct Partition : twin::Partition {
  double value_and_gradient() {
    const nested_rev_autodiff scope;
    const Matrix data(x.matrix().transpose());
    const Eigen::RowVectorXd weight = (part + 1).cast<double>().transpose();
    const double value = sweep(0.5 * math::dot_product(math::columns_dot_self(data), weight));
    dx = data.adj().transpose();
    return value;
  }
};

const bool added = bench::peer<twin::Lse, Lse>() && bench::peer<twin::NormalLpdf, NormalLpdf>() &&
                   bench::peer<twin::Logistic, Logistic>() && bench::peer<twin::Mlp, Mlp>() &&
                   bench::peer<twin::Solve128, Solve128>() && bench::peer<twin::Segment, Segment>() &&
                   bench::peer<twin::SparseMul, SparseMul>() && bench::peer<twin::Spmm, Spmm>() &&
                   bench::peer<twin::Partition, Partition>();

}  // namespace
