// The Hessians of three small dense functions, which unroll to many steps. Choose one with -DCASE=n.
#include <Eigen/Dense>
#include <pullback/pullback.hpp>

namespace pb = pullback;
using Eigen::Matrix3d, Eigen::Matrix4d, Eigen::Vector;

#if CASE == 1
// The Hessian of a rigidity energy, away from repeated stretches.
constexpr auto f = [](auto F) {
  auto [w, V] = pb::eigh(F.transpose() * F);
  return (sqrt(w.array()) - 1).square().sum();
};
const Matrix3d x{{1.2, 0.1, 0}, {0.3, 0.9, -0.2}, {0, 0.4, 1.5}};
#elif CASE == 2
// The Hessian of a seven-joint arm's squared reach, in a plain loop.
constexpr auto f = [](auto q) {
  auto tip = pb::stack(0 * q(0), 0 * q(0), 0 * q(0));
  for (int i = 6; i >= 0; --i) {
    auto s = sin(q(i)), c = cos(q(i));
    auto R = pb::stack(pb::stack(c, -0.6 * s, 0.8 * s), pb::stack(s, 0.6 * c, -0.8 * c), pb::stack(0 * c, 0.8, 0.6));
    tip = R * (tip + pb::stack(0 * c + 0.3, 0.1, 0.2));
  }
  return tip.squaredNorm();
};
const Vector<double, 7> x = Vector<double, 7>::LinSpaced(0.1, 1.3);
#else
// The Hessian of a few 4x4 products.
constexpr auto f = [](auto A) {
  auto B = A * A.transpose() + A;
  auto C = tanh((B * B).array()).matrix();
  return (C * A * C.transpose()).squaredNorm();
};
const Matrix4d x = 0.3 * Matrix4d::Random();
#endif

int main() {
  using X = std::remove_const_t<decltype(x)>;
  const X direction = X::Random();
  const X change = (pb::grad(f)(X(x + 1e-5 * direction)) - pb::grad(f)(X(x - 1e-5 * direction))) / 2e-5;
  return (pb::hessian(f)(x) * direction.reshaped()).isApprox(change.reshaped(), 1e-6) ? 0 : 1;
}
