#include <pullback/pullback.hpp>

#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd;
using Eigen::VectorXd;

TEST_CASE("A smooth function of a norm has its Hessian at the origin") {
  const auto bump = [](auto x) { return exp(-square(x.norm())); };
  const MatrixXd identity = MatrixXd::Identity(2, 2);
  const VectorXd zero = VectorXd::Zero(2);
  CHECK(close(pb::hessian(bump)(zero), -2 * identity));
  CHECK(close(pb::hessian(bump)(Eigen::Vector2d(0, 0)), -2 * identity));
  CHECK(close(std::get<1>(pb::vjp(pb::grad(bump))(zero, vector_of({1, 3}))), vector_of({-2, -6})));
  CHECK(close(pb::hessian([](auto x) { return cos(3 * hypot(x(0), x(1))); })(Eigen::Vector2d(0, 0)), -9 * identity));
  CHECK(close(pb::hessian([](auto x) { return cosh(abs(x.array())).sum(); })(zero), identity));
  CHECK(pb::grad(pb::grad([](auto x) { return abs(x) * abs(x); }))(0.0) == 2);
}

TEST_CASE("Where forward mode comes first, that Hessian is refused") {
  const auto slope = [](auto x) {
    return std::get<1>(pb::jvp([](auto v) { return cos(v.norm()); })(x, x.array() + 1));
  };
  const VectorXd zero = VectorXd::Zero(2);
  CHECK_THROWS_WITH(pb::grad(slope)(zero), ContainsSubstring("squaredNorm"));
  CHECK_THROWS_WITH(pb::jvp(slope)(zero, zero), ContainsSubstring("squaredNorm"));
  // In one dimension it is -sin(x) (x + 1).
  CHECK(close(std::get<1>(pb::jvp(slope)(vector_of({2}), vector_of({1}))), -3 * std::cos(2) - std::sin(2)));
}

TEST_CASE("Each row has its own apex") {
  const auto f = [](auto x) { return cos(x.rowwise().norm().array()).sum(); };
  const MatrixXd x{{0, 0}, {2, 0}};
  const MatrixXd expected{{-1, -1}, {-std::cos(2), -std::sin(2) / 2}};
  CHECK(close(pb::hvp(f)(x, MatrixXd::Ones(2, 2).eval()), expected));
  CHECK(close(pb::hvp(f)(Eigen::Matrix2d(x), Eigen::Matrix2d::Ones().eval()), expected));
}

TEST_CASE("An apex in a loop is followed within the body, and refused beyond it") {
  const auto inside = [](auto x) {
    return pb::fold(x.rows(), [&](auto sum, auto i) { return sum + cos(x.row(i).norm()); }, 0.0);
  };
  const auto beyond = [](auto x) {
    return cos(pb::fold(x.rows(), [&](auto sum, auto i) { return sum + x.row(i).norm(); }, 0.0));
  };
  const MatrixXd x = MatrixXd::Zero(1, 2);
  const MatrixXd v{{1, 2}};
  CHECK(close(pb::hvp(inside)(x, v), -v));
  CHECK_THROWS_WITH(pb::hvp(beyond)(x, v), ContainsSubstring("squaredNorm"));
}

TEST_CASE("A direction has no slope at zero, unless it is ignored") {
  // The part of Rodrigues' formula that is of first order, whose Jacobian is the identity.
  const auto turn = [](auto w) { return sin(w.norm()) * w.normalized(); };
  CHECK(pb::jacobian(turn)(Eigen::Vector3d(0, 0, 0)).diagonal().array().isNaN().all());
  CHECK(pb::jacobian(turn)(VectorXd::Zero(3).eval()).diagonal().array().isNaN().all());
  const auto guarded = [](auto w) { return pb::where(w.norm() > 0, w.normalized().sum(), w.sum()); };
  CHECK(close(pb::grad(guarded)(VectorXd::Zero(2).eval()), vector_of({1, 1})));
}

TEST_CASE("A power has its Hessian at a base of 0") {
  const auto hessian = pb::hessian([](auto v) { return pow(v(0), v(1)); });
  CHECK(close(hessian(Eigen::Vector2d(0, 3)), MatrixXd::Zero(2, 2)));
  const double l = std::log(2);
  CHECK(close(hessian(Eigen::Vector2d(2, 3)), MatrixXd{{12, 4 + 12 * l}, {4 + 12 * l, 8 * l * l}}));
}
