// Fits a logistic model to a CSV file of features and a last column of labels, by default the Wisconsin breast cancer
// data. The loss is ordinary Eigen; pullback gives its gradient.
// Needs: csv
#include <cstdio>

#include <pullback/pullback.hpp>

#include "table.hpp"

namespace pb = pullback;

constexpr auto loss = [](auto w, auto b, auto X, auto y) {
  auto z = (X * w).array() + b;
  return (pb::softplus(z) - y.array() * z).sum() + 0.5 * w.squaredNorm();
};

int main(int argc, char** argv) try {
  if (argc > 2) throw std::runtime_error("Give one CSV file, or none for the bundled data");
  const Eigen::MatrixXd data = table::read(argc == 2 ? argv[1] : PULLBACK_WDBC_CSV);
  Eigen::MatrixXd X = data.leftCols(data.cols() - 1);
  const Eigen::VectorXd y = data.rightCols<1>();
  if (!(y.array() == 0 || y.array() == 1).all() || y.minCoeff() == y.maxCoeff())
    throw std::runtime_error("The last column is the label: it must be 0 in some rows, and 1 in the others");
  for (auto column : X.colwise()) {
    column.array() -= column(0);  // A constant column becomes exactly zero.
    column.array() -= column.mean();
    column = std::sqrt(double(X.rows())) * column.stableNormalized();
  }

  // Gradient descent, with Barzilai and Borwein's step size: the inverse of the curvature along the last step.
  Eigen::VectorXd w = Eigen::VectorXd::Zero(X.cols());
  Eigen::VectorXd last_dw = w;
  double b = 0, last_db = 0, rate = 1e-3;
  for (int step = 0; step < 5000; ++step) {
    const auto [value, dw, db] = pb::value_and_grad<0, 1>(loss)(w, b, X, y);

    if (dw.squaredNorm() + db * db < 1e-16) {
      const auto right = (((X * w).array() + b > 0) == (y.array() == 1)).count();
      std::printf("converged in %d steps\nloss %.12f\n%td of %td rows classified right\n", step, value, right,
                  y.size());
      return 0;
    }
    const double before = last_dw.squaredNorm() + last_db * last_db;
    if (step > 0) rate *= before / (before - last_dw.dot(dw) - last_db * db);
    w -= rate * dw, b -= rate * db;
    last_dw = dw, last_db = db;
  }
  throw std::runtime_error("The fit has not converged");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
