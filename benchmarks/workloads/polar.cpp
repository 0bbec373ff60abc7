#include <Eigen/SVD>
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

// An elastic energy over 10,000 deformation gradients, one in each row. They are rotated, and strained by up to 30%.
struct Elements {
  using Rows = Eigen::Matrix<double, Eigen::Dynamic, 9, Eigen::RowMajor>;
  Rows deformations = Rows(10000, 9);
  Rows gradient;
  pb::Workspace work;

  Elements() {
    for (Eigen::Index k = 0; k < deformations.rows(); ++k) {
      const Eigen::Vector3d w = Eigen::Vector3d::Random();
      const Eigen::Matrix3d turn = pb::expm(Eigen::Matrix3d{{0, -w(2), w(1)}, {w(2), 0, -w(0)}, {-w(1), w(0), 0}});
      const Eigen::Matrix3d f = turn * (Eigen::Matrix3d::Identity() + 0.3 * Eigen::Matrix3d::Random());
      deformations.row(k) = f.reshaped().transpose();
    }
  }

  double with_gradient() {
    constexpr auto energy = [](auto row) {
      const auto f = pb::reshaped<3, 3>(row);
      return (f - std::get<0>(pb::polar(f))).squaredNorm();
    };
    double value = 0;
    pb::value_and_grad([](auto all) {
      return pb::map(decltype(energy){}, all).sum();
    }).into(work, value, gradient)(deformations);
    return value;
  }

  double by_eigen() const {
    double value = 0;
    for (Eigen::Index k = 0; k < deformations.rows(); ++k) {
      const Eigen::Matrix3d f = Eigen::Matrix3d::Map(&deformations(k, 0));
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
      const Eigen::JacobiSVD<Eigen::Matrix3d, int(Eigen::ComputeFullU) | int(Eigen::ComputeFullV)> svd(f);
#else
      const Eigen::JacobiSVD<Eigen::Matrix3d> svd(f, Eigen::ComputeFullU | Eigen::ComputeFullV);
#endif
      value += (f - svd.matrixU() * svd.matrixV().transpose()).squaredNorm();
    }
    return value;
  }
};

const bool added = bench::comparison<Elements>(
    "polar: 3x3 with its gradient in map over JacobiSVD", 1, bench::Results::equal,
    [](Elements& s) { return s.with_gradient(); }, [](Elements& s) { return s.by_eigen(); });
