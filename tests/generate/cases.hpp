// Functions from vectors to vectors in existing style, which generators/kernels.cpp writes out and the tests also run
// on doubles and on Vars.
#pragma once

#include <Eigen/Dense>
#include <random>
#include <vector>

namespace cases {

template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

// The value, the Jacobian, and the Hessian of `digest`.
using Kernel = bool (*)(const double* x, double* y, double* jacobian, double* hessian);

template <class T>
T digest(const Vector<T>& y) {
  T sum = 0;
  for (Eigen::Index k = 0; k < y.size(); ++k) sum += (double(k) + 1 + y(k)) * y(k);
  return sum;
}

inline constexpr int random_programs = 12;

// Of three inputs and two results. Arguments are squeezed into each function's domain.
template <class T>
Vector<T> random_program(int seed, const Vector<T>& x) {
  using std::abs, std::max, std::min;
  std::mt19937 dice(static_cast<unsigned>(seed));
  std::vector<T> all(x.begin(), x.end());
  for (int step = 0, branches = 0; step < 12; ++step) {
    const T a = all.back();
    const T b = all[dice() % all.size()];
    const T unit = a / (1 + a * a);
    const T positive = 1.5 + sin(b);
    T y = a;
    switch ((seed * 12 + step) * 7 % 31) {
      case 0: y = a * b - 0.5 * a; break;
      case 1: y = a / positive; break;
      case 2: y = exp(unit) + expm1(-unit) * b; break;
      case 3: y = log(positive) * a + log1p(positive); break;
      case 4: y = log2(positive) - log10(positive) * a; break;
      case 5: y = sqrt(positive) * cbrt(positive + unit / 2); break;
      case 6: y = pow(positive, unit); break;
      case 7: y = pow(unit, 3) + pow(positive, 2.5); break;
      case 8: y = cos(a) * tan(unit) + b; break;
      case 9: y = asin(unit) + b * acos(unit); break;
      case 10: y = atan(a) + atan2(a, positive); break;
      case 11: y = sinh(unit) * cosh(sin(b)); break;
      case 12: y = tanh(a) - b; break;
      case 13: y = asinh(a) + acosh(positive + 1) * atanh(unit); break;
      case 14: y = erf(a) * erfc(b); break;
      case 15: y = lgamma(positive) * a; break;
      case 16: y = tgamma(positive - 3.25) / 100 + a; break;
      case 17: y = hypot(a, positive); break;
      case 18: y = abs(a) * b; break;
      case 19: y = max(a, T(b * b)) + min(a, T(0.25)); break;
      case 20: y = fmax(a, 0.1) * fmin(b, unit) + fdim(a, b / 2); break;
      case 21: y = a - floor(b) + ceil(a) * round(b) * unit; break;
      case 22: y = fmod(a, positive) + remainder(b, 0.7) + trunc(a); break;
      case 23: y = copysign(a, b) + exp2(unit); break;
      case 24: y = sigmoid(a) * softplus(b); break;
      case 25: y = logaddexp(a, b) + rsqrt(positive); break;
      case 26: y = relu(a) + clamp(b, -0.3, 0.4) * sign(a); break;
      case 27: y = xlogy(a, positive) + digamma(positive); break;
      case 28: y = -a * 1 + b * 0 - (-b) * (-unit); break;
      default:
        if (++branches <= 2) y = a < b / 2 ? T(a * a) : T(b - a);
    }
    all.push_back(y + 0.125 * x(step % 3));
  }
  Vector<T> y(2);
  y << all.back(), all[all.size() / 2] * x(0);
  return y;
}

// Eigen's algorithms, on a 3 x 3 matrix and a vector.
enum class Algorithm { cholesky, lu, determinant, qr, eigh, svd, rotations, norms, count };

template <class T>
Vector<T> run(Algorithm algorithm, const Vector<T>& x) {
  const Matrix<T> a = x.head(9).reshaped(3, 3);
  const Vector<T> b = x.tail(3);
  const Matrix<T> symmetric = (a + a.transpose()) / 2;
  Vector<T> y(3);
  switch (algorithm) {
    case Algorithm::cholesky: return symmetric.llt().solve(b);
    case Algorithm::lu: return a.partialPivLu().solve(b);
    case Algorithm::determinant: return b * a.determinant();
    case Algorithm::qr: return a.householderQr().solve(b);
    case Algorithm::eigh: {
      const Eigen::SelfAdjointEigenSolver<Matrix<T>> found(symmetric);
      return found.eigenvalues() + found.eigenvectors().col(0) * found.eigenvectors().col(0).dot(b);
    }
    case Algorithm::svd: {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Eigen 5 wants the options as template arguments.
      const Eigen::JacobiSVD<Matrix<T>> found(a.topRows(2), Eigen::ComputeThinU | Eigen::ComputeThinV);
#pragma GCC diagnostic pop
      return found.matrixV().col(1) * found.matrixU().col(1).dot(b.head(2)) + b * found.singularValues()(0);
    }
    case Algorithm::rotations: {
      const Eigen::Quaternion<T> q = Eigen::Quaternion<T>(x(0), x(1), x(2), x(3)).normalized();
      return Eigen::Quaternion<T>::Identity().slerp(x(4) / 8, q) * Eigen::Vector3<T>(b);
    }
    default: {
      using std::cos;
      y << cos(b.norm()), cos(b.stableNorm()), (Eigen::Matrix3d::Constant(0.5) * a).norm();
      return y;
    }
  }
}

// A diagonal matrix and a zero vector, where Eigen skips work. The determinant's matrix is singular there.
inline Eigen::VectorXd special_point(Algorithm algorithm) {
  Eigen::VectorXd x = Eigen::VectorXd::Zero(12);
  x(0) = 4, x(4) = 3, x(8) = 2;
  if (algorithm == Algorithm::determinant) x(4) = 0;
  if (algorithm == Algorithm::determinant || algorithm >= Algorithm::eigh) x.tail(3) << 1, 2, 3;
  if (algorithm == Algorithm::norms) x.tail(3).setZero();
  return x;
}
inline Eigen::VectorXd general_point() {
  Eigen::VectorXd x(12);
  x << 4, 0.3, -0.5, 0.7, 3, 0.2, -0.1, 0.6, 2, 1, -2, 0.5;
  return x;
}

// Long enough to be split, with a branch halfway and values that live throughout.
template <class T>
Vector<T> chain(const Vector<T>& x) {
  using std::sin;
  Vector<T> y = x;
  for (int step = 0; step < 150; ++step) {
    if (step == 75 && y(0) > y(1)) y(0) *= 0.5;
    y(step % 2) = 0.9 * y(step % 2) + 0.1 * sin(y(1 - step % 2) * x(step % 2));
  }
  return y;
}

}  // namespace cases
