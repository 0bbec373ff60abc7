#include <limits>
#include <pullback/pullback.hpp>

#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd;
using Eigen::VectorXd;
constexpr double inf = std::numeric_limits<double>::infinity();

TEST_CASE("A row of -inf has no weight in a nested logsumexp") {
  const auto f = [](auto x) { return pb::logsumexp(x.rowwise().logsumexp()); };
  const MatrixXd x{{-inf, -inf}, {1, 1 + std::log(3)}};
  const MatrixXd weights{{0, 0}, {0.25, 0.75}};
  CHECK(close(pb::grad(f)(x), weights));
  CHECK(close(pb::grad(f)(Eigen::Matrix2d(x)), weights));
  CHECK(close(std::get<1>(pb::jvp(f)(x, MatrixXd::Ones(2, 2).eval())), 1));
  CHECK(close(pb::hvp(f)(x, MatrixXd{{1, 1}, {1, 0}}), MatrixXd{{0, 0}, {3.0 / 16, -3.0 / 16}}));
}

TEST_CASE("An entry of +inf takes all the weight") {
  const VectorXd x = vector_of({1, inf});
  const auto [value, gradient] = pb::value_and_grad([](auto v) { return pb::logsumexp(v); })(x);
  CHECK(value == inf);
  CHECK(close(gradient, vector_of({0, 1})));
  CHECK(close(pb::softmax(x), vector_of({0, 1})));
  CHECK(close(pb::log_softmax(x), vector_of({-inf, 0})));
  CHECK(close(pb::unsorted_segment_softmax(vector_of({1, inf, -inf}), std::vector{0, 0, 1}, 2), vector_of({0, 1, 0})));
  CHECK(std::isnan(pb::logsumexp(vector_of({inf, std::nan("")}))));
}

TEST_CASE("A high norm neither overflows nor underflows") {
  const auto f = pb::value_and_grad([](auto x) { return pb::lpNorm<20>(x); });
  for (const float size : {300.F, 0.003F}) {
    const auto [value, gradient] = f(Eigen::VectorXf{{size, size / 3}});
    CHECK(close(value / size, 1, 1e-6));
    CHECK(close(gradient, Eigen::Vector2f(1, 0), 1e-6));
  }
  CHECK(std::get<0>(f(Eigen::VectorXf::Zero(2).eval())) == 0);
}
