// docs/examples/logistic.cpp with a hand-written gradient: what its compile time is judged against.
#include <cmath>
#include <cstdio>
#include <fstream>
#include <string>
#include <tuple>

#include <Eigen/Core>

std::tuple<double, Eigen::VectorXd, double> loss_and_gradient(const Eigen::VectorXd& w, double b,
                                                              const Eigen::MatrixXd& X, const Eigen::VectorXd& y) {
  const Eigen::ArrayXd z = (X * w).array() + b;
  const Eigen::ArrayXd softplus = z.max(0.0) + (-z.abs()).exp().log1p();
  const Eigen::VectorXd residual = (z - softplus).exp() - y.array();
  return {(softplus - y.array() * z).sum() + 0.5 * w.squaredNorm(), X.transpose() * residual + w, residual.sum()};
}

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
    const auto [value, dw, db] = loss_and_gradient(w, b, X, y);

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
