#include <Eigen/SparseCore>
#include <pullback/pullback.hpp>

#include "support/close.hpp"

namespace pb = pullback;
using Eigen::VectorXd;

namespace {
constexpr auto weighted(const auto& x, const auto& t) {
  return pb::fold(x.size(), [&](auto sum, auto i) { return sum + x(i) * t(i); }, 0.0);
}
}  // namespace

TEST_CASE("A reference to a local of the traced function is right") {
  const VectorXd x = VectorXd::Ones(4);
  const VectorXd twos = 2 * x;
  const auto f = [](auto v) {
    VectorXd t = VectorXd::Constant(8, 2);
    std::vector<double> u(4, 2.0);
    const auto sum = weighted(v, pb::ref(t)) + weighted(v, pb::ref(t.tail(4))) + weighted(v, pb::ref(u));
    t.setZero(), u.assign(4, 0.0);
    return sum / 3;
  };
  CHECK(close(pb::grad(f)(x), twos));
  const auto sparse = [](auto v) {
    Eigen::SparseMatrix<double> a = (2 * Eigen::MatrixXd::Identity(4, 4)).sparseView();
    const auto sum = (pb::ref(a) * v).sum();
    a.coeffs().setZero();
    return sum;
  };
  CHECK(close(pb::grad(sparse)(x), twos));
}

TEST_CASE("A reference to the caller's data copies nothing") {
  const VectorXd t = VectorXd::Ones(1000);
  const auto f = [&](auto v) {
    CHECK(pb::ref(t.head(4)).data() == t.data());
    return v.dot(pb::ref(t));
  };
  pb::Workspace work;
  double value = 0;
  pb::eval(f).into(work, value)(t);
  CHECK(value == 1000);
  CHECK(work.bytes() < 1000);
}

TEST_CASE("A constant owns its data and takes a traced index") {
  const VectorXd x = VectorXd::Ones(3);
  const auto slopes = [&](auto t) { return pb::grad([t](auto v) { return weighted(v, t); })(x); };
  CHECK(close(slopes(pb::constant(vector_of({0, 1, 2, 3})).tail(3)), vector_of({1, 2, 3})));
  CHECK(close(slopes(pb::constant(std::vector{1.0, 2.0, 3.0})), vector_of({1, 2, 3})));
  CHECK(close(pb::grad([](auto v) { return weighted(v, pb::constant(2 * VectorXd::Ones(3))); })(x), 2 * x));
  constexpr auto table = [](auto v) { return weighted(v, pb::constant(std::array{4.0, 5.0})); };
  static_assert(pb::grad(table)(std::array{1.0, 1.0})[1] == 5);
  const auto a = pb::constant(Eigen::SparseMatrix<double>((2 * Eigen::MatrixXd::Identity(3, 3)).sparseView()));
  CHECK(close(pb::grad([a](auto v) { return (a * v).sum(); })(x), 2 * x));
}

TEST_CASE("Opaque code may refer to the caller's variables, but not to locals of the traced function") {
  const auto scaled = [](const double& k, auto x) {
    return pb::custom([&k](double v) { return k * v; }, [&k](double g, double, double) { return k * g; })(x);
  };
  const auto local = [&](auto x) {
    const double k = 3;
    return scaled(k, x);
  };
  CHECK_THROWS_WITH(pb::grad(local)(1.0), ContainsSubstring("capture by value"));
  const double outer = 3;
  CHECK(pb::grad([&](auto x) { return scaled(outer, x); })(1.0) == 3);
  CHECK(pb::grad([&scaled, outer = 3.0 * outer](auto x) { return scaled(outer, x); })(1.0) == 9);
}
