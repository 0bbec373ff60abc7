// Comparisons of numbers and Eigen objects within a tolerance, shapes included.
#pragma once

#include <Eigen/Core>
#include <cmath>

#include "support/catch.hpp"

inline bool close(double got, double want, double tolerance = 1e-12) {
  return got == want || (std::isfinite(want) && std::abs(got - want) <= tolerance * (1 + std::abs(want)));
}

template <class A, class B>
bool close(const Eigen::DenseBase<A>& got, const Eigen::DenseBase<B>& want, double tolerance = 1e-12) {
  if (got.rows() != want.rows() || got.cols() != want.cols()) return false;
  const auto& a = got.eval();
  const auto& b = want.eval();
  for (Eigen::Index i = 0; i < a.rows(); ++i)
    for (Eigen::Index j = 0; j < a.cols(); ++j)
      if (!close(static_cast<double>(a(i, j)), static_cast<double>(b(i, j)), tolerance)) return false;
  return true;
}

inline Eigen::VectorXd vector_of(std::initializer_list<double> all) {
  return Eigen::VectorXd::Map(all.begin(), Eigen::Index(all.size()));
}

// Uniform on [-1, 1), the same for the same seed.
inline Eigen::MatrixXd random_matrix(Eigen::Index rows, Eigen::Index cols, unsigned long long seed = 1) {
  Eigen::MatrixXd m(rows, cols);
  for (Eigen::Index i = 0; i < m.size(); ++i) {
    seed = (seed + 0x9e3779b97f4a7c15) * 6364136223846793005;
    m.data()[i] = std::ldexp(static_cast<double>((seed ^ seed >> 29) >> 11), -52) - 1;
  }
  return m;
}
inline Eigen::VectorXd random_vector(Eigen::Index size, unsigned long long seed = 1) {
  return random_matrix(size, 1, seed);
}
