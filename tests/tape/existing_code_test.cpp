// Code that was written without pullback in mind.
#include <unsupported/Eigen/FFT>
#include <unsupported/Eigen/MatrixFunctions>

#include "tape/vars.hpp"

namespace theirs {

// Each differs from ours, so that the value tells which was called.
template <class T>
T sigmoid(T x) {
  return 2 * x;
}
template <class T>
T softplus(const T& x, double slope = 3) {
  return slope * x;
}
inline V square(const V& x) { return 5 * x; }
template <class Derived>
auto logsumexp(const Eigen::MatrixBase<Derived>& x) {
  return 7 * x.sum();
}

template <class T>
T model(const Eigen::Matrix<T, -1, 1>& x) {
  return sigmoid<T>(x[0] * 1) + sigmoid(x[0]) + softplus(x[0]) + square(x[0] * 1) + logsumexp(x) + relu(x[0] * 11);
}

}  // namespace theirs

TEST_CASE("a user's own function wins over ours of that name") {
  CHECK(first_order(theirs::model<V>, vector_of({1})).gradient[0] == 2 + 2 + 3 + 5 + 7 + 11);
}

TEST_CASE("Eigen's matrix functions") {
  const Objective jordan = [](const Vars& t) { return VarMatrix(VarMatrix{{t[0], 1}, {0, t[0]}}.exp()).sum(); };
  for (const double t : {0.0, 0.7, -9.0})
    CHECK(close(first_order(jordan, vector_of({t})).gradient[0], 3 * std::exp(t)));
  CHECK(matches_differences([](const Vars& x) { return digest(matrix_in(x, 2, 2).exp()); }, VectorXd::Zero(4)));
  const VectorXd a = joined(MatrixXd{{4, 1}, {0.5, 2}});
  CHECK(matches_differences([](const Vars& x) { return digest(matrix_in(x, 2, 2).sqrt()); }, a));
  CHECK(matches_differences([](const Vars& x) { return digest(matrix_in(x, 2, 2).log()); }, a));
  CHECK(matches_differences([](const Vars& x) { return digest(matrix_in(x, 2, 2).sin()); }, a));
  CHECK(matches_differences([](const Vars& x) { return digest(matrix_in(x, 2, 2).pow(0.3)); }, a));
}

TEST_CASE("Eigen's FFT keeps Parseval's identity") {
  const Objective energy = [](const Vars& x) {
    const std::vector<V> signal(x.begin(), x.end());
    std::vector<std::complex<V>> spectrum;
    std::vector<V> back;
    Eigen::FFT<V> fft;
    fft.fwd(spectrum, signal), fft.inv(back, spectrum);
    V sum = back[0];
    for (const auto& z : spectrum) sum += z.real() * z.real() + z.imag() * z.imag();
    return sum;
  };
  for (const Index n : {12, 15, 7}) {
    const VectorXd x = random_vector(n);
    CHECK(close(first_order(energy, x).gradient, 2 * double(n) * x + VectorXd::Unit(n, 0), 1e-10));
  }
}

TEST_CASE("a taped function takes a taped gradient, to second order in all") {
  static constexpr auto potential = pb::taped([](const auto& q, const auto& k) { return k * q * q * q; });
  const auto force = pb::taped([](const auto& x) { return pb::grad(potential)(x[0], x[1]); });  // 3 k q^2
  const VectorXd x = vector_of({2, 5});
  CHECK(pb::grad(force)(x) == vector_of({60, 12}));
  CHECK(std::get<1>(pb::jvp(force)(x, vector_of({1, 1}))) == 72);
  CHECK_THROWS_WITH(pb::hessian(force)(x), ContainsSubstring("second order in all"));
}
