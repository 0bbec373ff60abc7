// Jacobians and Hessians, which call the function once and sweep in several directions at a time.
#include "tape/vars.hpp"

TEST_CASE("a Jacobian calls the function once, whatever its shape") {
  const auto [rows, cols] = GENERATE(std::pair(3, 26), std::pair(40, 26), std::pair(9, 9), std::pair(5, 2));
  const MatrixXd a = random_matrix(rows, cols);
  const VectorXd x = random_vector(cols, 2);
  int calls = 0;
  const auto f = pb::taped([&](const Vars& v) { return ++calls, Vars((a * pb::softplus(v)).array().sin()); });
  const VectorXd inner = pb::softplus(x);
  const MatrixXd expected = (a * inner).array().cos().matrix().asDiagonal() * a * VectorXd(pb::sigmoid(x)).asDiagonal();
  CHECK(close(pb::jacobian(f)(x), expected));
  CHECK(calls == 1);
}

TEST_CASE("so does a Hessian") {
  int calls = 0;
  const MatrixXd a = random_matrix(4, 19);
  const VectorXd x = random_vector(19, 2);
  const Objective f = [&](const Vars& v) { return ++calls, (a * v).array().exp().sum(); };
  CHECK(close(second_order(f, x), a.transpose() * (a * x).array().exp().matrix().asDiagonal() * a));
  CHECK(calls == 1);
}

TEST_CASE("an infinite slope spoils only its own entry of a Jacobian") {
  const auto f = pb::taped([](const Vars& v) { return Vars(v.replicate(2, 1).cwiseSqrt()); });
  const double inf = std::numeric_limits<double>::infinity();
  CHECK(close(pb::jacobian(f)(vector_of({0, 4})), MatrixXd{{inf, 0}, {0, 0.25}, {inf, 0}, {0, 0.25}}));
}

TEST_CASE("forward mode calls a short function once, and keeps no tape of a long one") {
  int calls = 0;
  const auto f = pb::jvp(pb::taped([&](const V& x, int steps) {
    V y = x;
    for (int k = 0; k < steps; ++k) y = y + x;
    return ++calls, y;
  }));
  pb::Workspace work({.bytes = 100'000});
  double value = 0;
  double slope = 0;
  f.into(work, value, slope)(2.0, 10, 1.0);
  CHECK((value == 22 && slope == 11 && calls == 1));
  f.into(work, value, slope)(2.0, 99'999, 1.0);
  CHECK((value == 200'000 && slope == 100'000));
}

TEST_CASE("the value of a generic function is taken on plain numbers, without a workspace") {
  const auto f = pb::taped([](const auto& x) { return std::same_as<decltype(x[0] + 0), double> ? x.sum() : x[0]; });
  pb::Workspace work;
  double value = 0;
  pb::eval(f).into(work, value)(Eigen::Vector2d(1, 2));
  CHECK((value == 3 && work.bytes() == 0));
}
