// <unsupported/Eigen/MatrixFunctions> on Vars. `.exp()` is Eigen's rational approximation, as for a double; the others
// rest on a Schur form. Only declarations are needed here, so a program without them does not pay for the module.
#pragma once

#include "pullback/tape/eigen/solves.hpp"

namespace Eigen::internal {

template <class Scalar>
struct is_exp_known_type;
template <class MatrixType, class RealScalar>
struct matrix_exp_computeUV;
template <class MatA, class MatU, class MatV>
void matrix_exp_pade13(const MatA& A, MatU& U, MatV& V);

template <class T>
struct is_exp_known_type<pullback::Var<T>> : is_exp_known_type<T> {};

// Always the highest degree: a lower one is accurate in the value of a small matrix, but not in its slopes.
template <class MatrixType, class T>
struct matrix_exp_computeUV<MatrixType, pullback::Var<T>> {
  static void run(const auto& a, MatrixType& u, MatrixType& v, int& squarings) {
    constexpr double reach = 5.371920351148152;  // Higham, "The scaling and squaring method revisited", 2005
    std::frexp(double(a.cwiseAbs().colwise().sum().maxCoeff()) / reach, &squarings);
    squarings = std::max(squarings, 0);
    matrix_exp_pade13(MatrixType(a * typename MatrixType::Scalar(std::ldexp(T(1), -squarings))), u, v);
  }
};

template <class MatrixType>
class MatrixFunctionAtomic;

// A function of a block whose eigenvalues are close, by Taylor's series. It does not stop when the value has converged.
template <class MatrixType>
  requires pullback::detail::OfVars<typename MatrixType::Scalar>
class MatrixFunctionAtomic<MatrixType> {
  using Scalar = typename MatrixType::Scalar;

 public:
  explicit MatrixFunctionAtomic(Scalar (*derivative)(Scalar, int)) : derivative_(derivative) {}

  MatrixType compute(const MatrixType& a) {
    const Index n = a.rows();
    if (n == 1) return MatrixType::Constant(1, 1, derivative_(a(0, 0), 0));
    const Scalar mean = a.trace() / Scalar(n);
    const MatrixType shifted = a - mean * MatrixType::Identity(n, n);
    MatrixType power = MatrixType::Identity(n, n);
    MatrixType sum = MatrixType::Zero(n, n);
    for (int k = 0; k < n + 16; ++k) sum += derivative_(mean, k) * power, power = power * shifted / Scalar(k + 1);
    return sum;
  }

 private:
  Scalar (*derivative_)(Scalar, int);
};

}  // namespace Eigen::internal

namespace Eigen {

template <class MatrixType>
class MatrixPowerAtomic;

template <class MatrixType>
  requires pullback::detail::OfVars<typename MatrixType::Scalar>
class MatrixPowerAtomic<MatrixType> {
 public:
  MatrixPowerAtomic(const MatrixType& triangle, const typename MatrixType::RealScalar& p)
      : power_(MatrixType(MatrixType(triangle.log()) * typename MatrixType::Scalar(p)).exp()) {}
  void compute(auto& result) const { result = power_; }

 private:
  MatrixType power_;
};

}  // namespace Eigen

namespace pullback::on_tape {

// Eigen finds this by its argument. It is the highest degree that Eigen has for the precision.
template <detail::VarLike X>
int matrix_log_get_pade_degree(const X& /*norm*/) {
  return std::same_as<detail::RealIn<X>, float> ? 5 : 7;
}

}  // namespace pullback::on_tape
