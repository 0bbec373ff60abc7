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
