// Fits a logistic model to the Wisconsin breast cancer data. The loss is ordinary Eigen; pullback gives its gradient.
#include <cstdio>
#include <fstream>
#include <string>

#include <pullback/pullback.hpp>

namespace pb = pullback;

constexpr auto loss = [](auto w, auto b, auto X, auto y) {
  auto z = (X * w).array() + b;
  return (pb::softplus(z) - y.array() * z).sum() + 0.5 * w.squaredNorm();
};

int main() {
  // After its heading, each line of the file has 30 features and a label.
  Eigen::MatrixXd X(569, 30);
  Eigen::VectorXd y(569);
  std::ifstream file(PULLBACK_WDBC_CSV);
  std::string heading;
  std::getline(file, heading);
  for (int i = 0; i < X.rows(); ++i) {
    for (int j = 0; j < X.cols(); ++j) (file >> X(i, j)).ignore();
    file >> y(i);
  }
  if (!file) {
    std::fprintf(stderr, "Cannot read 569 rows from %s\n", PULLBACK_WDBC_CSV);
    return 1;
  }
  for (auto column : X.colwise()) {
    column.array() -= column.mean();
    column /= std::sqrt(column.squaredNorm() / 569);
  }

  // Gradient descent, with Barzilai and Borwein's step size: the inverse of the curvature along the last step.
  Eigen::VectorXd w = Eigen::VectorXd::Zero(30);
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
  std::fprintf(stderr, "The fit has not converged\n");
  return 1;
}
