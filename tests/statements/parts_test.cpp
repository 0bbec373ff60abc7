// Assignment to variables and to parts of them means what it means in Eigen.
#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::Matrix3d, Eigen::MatrixXd, Eigen::Vector3d, Eigen::VectorXd;
using statements::digest;

namespace {

constexpr auto through_parts = [](auto A, auto v, auto W) {
  A(0, 1) = -v(2) * A(1, 0);
  A.col(2) += v;
  A.row(1) *= v(0);
  A.diagonal().array() += v(1);
  A.transpose().row(0).tail(2) = v.head(2).transpose();
  A.bottomRightCorner(2, 2) /= 1 + v.squaredNorm();
  A.row(0).swap(A.row(2));
  v.reverse()(0) -= A.trace();
  A.col(1).noalias() -= W * v;
  return digest(A, W) + v(2);
};

const Matrix3d square{{0.3, -0.7, 0.2}, {0.9, 0.1, -0.4}, {0.5, 0.6, -0.8}};
const Matrix3d weights{{0.1, 0.2, 0.3}, {0.5, 0.7, 1.1}, {1.3, 1.7, 1.9}};
const Vector3d vector(0.4, -0.2, 0.6);

}  // namespace

TEST_CASE("statements on small fixed arrays match Eigen's") {
  statements::check(through_parts, square, vector, weights);
}

TEST_CASE("statements on arrays of run-time size match Eigen's, and leave the caller's alone") {
  MatrixXd a = square;
  const VectorXd v = vector;
  CHECK(close(pb::eval(through_parts)(a, v, MatrixXd(weights)), through_parts(square, vector, weights)));
  CHECK(close(pb::grad(through_parts)(a, v, MatrixXd(weights)), pb::grad(through_parts)(square, vector, weights)));
  CHECK(a == square);
  CHECK_THROWS_AS(pb::eval(through_parts)(a, VectorXd(VectorXd::Ones(4)), MatrixXd(weights)), pb::ShapeError);
  a.resize(1, 3);
  CHECK_THROWS_AS(pb::eval(through_parts)(a, v, MatrixXd(weights)), pb::IndexError);
}

TEST_CASE("a traced index writes into a small array") {
  constexpr auto f = [](auto v, auto i) {
    v(i) = v(0) * v(1);
    v[2 - i] += 1;
    return v;
  };
  STATIC_REQUIRE(pb::eval(f)(std::array{2.0, 3.0, 5.0}, 2) == std::array{3.0, 3.0, 6.0});
  CHECK_THROWS_AS(pb::eval(f)(vector, 3), pb::IndexError);
}

TEST_CASE("the setters and the comma initialiser match Eigen's") {
  constexpr auto f = [](auto A, auto v) {
    auto B = A;
    B << v(0), 2, v(1), A.topRows(2);
    A.setIdentity();
    A.row(0).setConstant(v(2));
    A.col(1).tail(2).setZero();
    v.head(2) << v(2), 7;
    A *= B;
    A.col(0) = v;
    return A;
  };
  CHECK(close(pb::eval(f)(square, vector), f(square, vector)));
  CHECK(close(pb::eval(f)(MatrixXd(square), VectorXd(vector)), f(square, vector)));
  CHECK_THROWS_AS(pb::eval([](auto v) { return (v << 1, 2).finished(); })(VectorXd(vector)), pb::ShapeError);
}

TEST_CASE("an overwritten element has no effect, even with an infinite slope") {
  constexpr auto f = [](auto x) {
    auto y = sqrt(x.array());
    y(0) = 1;
    return y.sum();
  };
  CHECK(pb::grad(f)(VectorXd{{0, 4}}) == VectorXd{{0, 0.25}});
}

TEST_CASE("a list of indices can be assigned through, and adds where it repeats") {
  const Eigen::VectorXi ids{{2, 0, 2}};
  const VectorXd x = vector;
  constexpr auto add = [](auto y, auto at, auto z) { return y(at) += z, y; };
  constexpr auto set = [](auto y, auto at, auto z) { return y(at) = z, y; };
  CHECK(close(pb::eval(add)(x, ids, VectorXd{{1, 2, 4}}), Vector3d(2.4, -0.2, 5.6)));
  CHECK(close(pb::eval(set)(x, ids.head(2), VectorXd{{1, 2}}), Vector3d(2, -0.2, 1)));
  CHECK_THROWS_AS(pb::eval(set)(x, ids, x), pb::IndexError);
}
