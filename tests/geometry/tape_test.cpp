// Rotations, decompositions, tails and array ops called on Vars, and inside `map`.
#include <pullback/geometry.hpp>
#include <pullback/tape.hpp>

#include "support/close.hpp"

namespace pb = pullback;
using Eigen::Matrix3d, Eigen::MatrixXd, Eigen::Vector3d;

TEST_CASE("On the tape, the ops have their slopes at the identity", "[geometry]") {
  const Matrix3d e = random_matrix(3, 3);
  const auto energy = pb::taped([](const auto& f) { return (f - std::get<0>(pb::polar(f))).squaredNorm(); });
  CHECK(close(pb::hvp(energy)(Matrix3d::Identity().eval(), e), e + e.transpose()));

  const auto entry = pb::taped([](const auto& a) {
    return pb::spectral([](auto x) { return x * x; }, a)(0, 1) + pb::sort(a.diagonal())(2) + log_ndtr(a(1, 0));
  });
  CHECK(close(pb::grad(entry)(MatrixXd::Identity(3, 3).eval()),
              MatrixXd{{0, 1, 0}, {1 + std::sqrt(2 / M_PI), 0, 0}, {0, 0, 1}}));

  const auto turned = pb::taped([](const auto& q) { return pb::so3::log(q * q)(1); });
  CHECK(close(pb::grad(turned)(Eigen::Quaterniond::Identity()).coeffs(), Eigen::Vector4d(0, 4, 0, 0)));
}

TEST_CASE("Inside map, each item has its own decomposition", "[geometry]") {
  // The logarithm's trace is the log-determinant, the singular values square to the norm, and log undoes exp.
  const auto item = [](auto row) {
    const auto a = pb::reshaped<2, 2>(row);
    return pb::logm(a * a.transpose()).trace() + std::get<1>(pb::svd(a)).squaredNorm() +
           pb::so3::log(pb::so3::exp(pb::head<3>(row))).sum();
  };
  const Eigen::Matrix<float, Eigen::Dynamic, 4> rows{{1, 0, 0, 1}, {2, 0, 0, 0.5}};
  const auto slope = pb::grad([item](auto all) { return pb::map(item, all).sum(); })(rows);
  CHECK(close(slope, MatrixXd{{5, 1, 1, 4}, {6, 1, 1, 5}}, 1e-5));
}
