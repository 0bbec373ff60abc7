// What the tape's tests share. All functions of one type share their programs, which saves compiling.
#pragma once

#include <functional>

#include "pullback/tape.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::Index, Eigen::MatrixXd, Eigen::VectorXd;

using V = pb::Var<double>;
using Vars = Eigen::Matrix<V, Eigen::Dynamic, 1>;
using VarMatrix = Eigen::Matrix<V, Eigen::Dynamic, Eigen::Dynamic>;
using Objective = std::function<V(const Vars&)>;

struct FirstOrder {
  double value = 0;
  VectorXd gradient;
};

FirstOrder first_order(const Objective& f, const VectorXd& x);
void first_order(const Objective& f, const VectorXd& x, pb::Workspace& work, FirstOrder& result);
MatrixXd second_order(const Objective& f, const VectorXd& x);

// Whether the gradient and the Hessian agree with central differences.
bool matches_differences(const Objective& f, const VectorXd& x, double tolerance = 1e-6);

// Whether it has no gradient at x, and says so with this word.
bool is_refused(const Objective& f, const VectorXd& x, const std::string& word);

// The first rows * cols of x as a matrix, by columns.
inline VarMatrix matrix_in(const Vars& x, Index rows, Index cols) { return VarMatrix::Map(x.data(), rows, cols); }
inline VarMatrix symmetric_in(const Vars& x, Index n) {
  return (matrix_in(x, n, n) + matrix_in(x, n, n).transpose()) / 2;
}
inline VectorXd joined(const MatrixXd& a, const VectorXd& b = {}) {
  VectorXd x(a.size() + b.size());
  x << a.reshaped(), b;
  return x;
}
// A number that every element shows in, with its square.
inline V digest(const VarMatrix& y) {
  V sum = 0;
  for (Index k = 0; k < y.size(); ++k) sum += (double(k) + 1 + y(k)) * y(k);
  return sum;
}
