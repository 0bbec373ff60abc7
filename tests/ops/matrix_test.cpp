// Products, blocks and the ops that rearrange.
#include <Eigen/Geometry>

#include "support/rules.hpp"

namespace pb = pullback;
using Eigen::Index, Eigen::MatrixXd, Eigen::VectorXd, rules::mix;

namespace {

// u is as long as a column of a, and v as a row.
constexpr auto products = [](const auto& a, const auto& u, const auto& v) {
  return std::tuple{mix(u.dot(a * v), (u.transpose() * a * v).value(), (a * a.transpose()).trace(), a.diagonal().sum()),
                    mix(a * (a.transpose() * a.cwiseAbs2()), u * v.transpose(), u.asDiagonal() * a, a * v.asDiagonal()),
                    mix(a.transpose() * u, v.asDiagonal() * v)};
};

constexpr auto rearranged = [](const auto& a, const auto& u, const auto& v) {
  const auto r = a.rows();
  const auto c = a.cols();
  return std::tuple{
      mix(a.reverse(), a.colwise().reverse(), a.transpose().reshaped(r, c), u.replicate(1, c),
          v.transpose().replicate(r, 1)),
      mix(a.block(r / 3, c / 3, r / 2, c / 2), a.bottomRightCorner(r / 2, c / 2), a.topRows(r / 2).rightCols(c / 2)),
      mix(v.head(c / 2), v.tail(c / 2), v.replicate(2, 1).col(0).segment(c - c / 3, c / 2)), mix(a.reshaped())};
};

// These need at least three rows and columns.
constexpr auto picked = [](auto a, auto u) {
  const auto first = pb::head<3>(u);
  const auto joined = pb::concat(u.tail(2), a(1, 2));
  return std::tuple{mix(first.cross(pb::tail<3>(a.col(1))), pb::stack(u[0], u.y(), a(2, 0)), joined),
                    mix(pb::stack(u, a.col(2)), pb::concat(u.transpose(), a.col(0).transpose()).reshaped(2, u.size()))};
};
rules::Leaves picked_by_eigen(const MatrixXd& a, const VectorXd& u) {
  const Index n = u.size();
  const Eigen::Vector3d first(u[0], u[1], u[2]);
  const Eigen::Vector3d last(a(n - 3, 1), a(n - 2, 1), a(n - 1, 1));
  MatrixXd stacked(2, n);
  MatrixXd joined(2, n);
  for (Index i = 0; i < n; ++i) stacked(0, i) = joined(i) = u[i], stacked(1, i) = a(i, 2), joined(n + i) = a(i, 0);
  return rules::leaves(
      mix(first.cross(last), Eigen::Vector3d(u[0], u[1], a(2, 0)), Eigen::Vector3d(u[n - 2], u[n - 1], a(1, 2))),
      mix(stacked, joined));
}

constexpr auto fixed_parts = [](auto s, auto w) {
  return std::tuple{mix(w.cross(s.col(1)), pb::stack(w[0], w.y(), s(2, 0)), pb::concat(pb::tail<2>(w), s(1, 2)),
                        s.diagonal(), w.reverse()),
                    mix(pb::stack(w, s.col(2)), pb::block<2, 3>(s, 1, 0), pb::leftCols<2>(s).transpose(),
                        pb::reshaped<2, 3>(pb::rightCols<2>(s)), pb::replicate<2, 1>(w.transpose()))};
};

}  // namespace

TEST_CASE("products and rearrangements at run-time sizes") {
  for (auto [rows, cols] : rules::shapes) {
    if (cols > 1000) std::swap(rows, cols), rows /= 15;
    INFO(rows << " x " << cols);
    const MatrixXd a = random_matrix(rows, cols, 1);
    const VectorXd u = random_vector(rows, 2);
    const VectorXd v = random_vector(cols, 3);
    rules::check_against_eigen(products, a, u, v);
    rules::check_against_eigen(rearranged, a, u, v);
    if (rows >= 3 && cols >= 3) rules::check(picked, picked_by_eigen(a, u), a, u);
  }
}

TEST_CASE("products and rearrangements on small fixed sizes") {
  constexpr auto a = rules::fixed<2, 3>(1);
  constexpr auto u = rules::fixed<2>(2);
  constexpr auto v = rules::fixed<3>(3);
  const MatrixXd m = rules::as_matrix(a);
  const VectorXd column = rules::as_matrix(u);
  const VectorXd row = rules::as_matrix(v);
  rules::check_constant<products, a, u, v>(rules::leaves(products(m, column, row)));

  constexpr auto square = rules::fixed<3, 3>(4);
  const Eigen::Matrix3d s = rules::as_matrix(square);
  const Eigen::Vector3d w = row;
  MatrixXd stacked(2, 3);
  stacked << w[0], w[1], w[2], s(0, 2), s(1, 2), s(2, 2);
  rules::check_constant<fixed_parts, square, v>(
      rules::leaves(mix(w.cross(s.col(1)), Eigen::Vector3d(w[0], w[1], s(2, 0)), Eigen::Vector3d(w[1], w[2], s(1, 2)),
                        s.diagonal(), w.reverse()),
                    mix(stacked, s.block<2, 3>(1, 0), s.leftCols<2>().transpose(), s.rightCols<2>().reshaped(2, 3),
                        w.transpose().replicate<2, 1>())));
}

TEST_CASE("a product with no terms is zero") {
  const auto product = pb::eval([](auto a, auto b) { return a * b; });
  CHECK(close(product(MatrixXd(30, 0), VectorXd(0)), VectorXd::Zero(30)));
  CHECK(close(product(MatrixXd(30, 0), MatrixXd(0, 20)), MatrixXd::Zero(30, 20)));
}
