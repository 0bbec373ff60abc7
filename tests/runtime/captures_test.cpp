// Functions that are not frozen.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

template <int times>
auto halve_and_add(auto y) {
  if constexpr (times == 0) return y;
  else return halve_and_add<times - 1>((y + y) / 2);
}

auto first_seen(auto x) {
  static const auto kept = x;
  return kept;
}

}  // namespace

TEST_CASE("twins with different data stay apart, and shared ones are one") {
  double a = 2;
  double b = 3;
  bool share = false;
  const auto f = pb::value_and_grad([&](auto x) {
    const auto first = sin(a * x);
    const auto second = sin(b * x);
    return first * (share ? first : second);
  });
  CHECK(close(std::get<0>(f(0.5)), std::sin(1.0) * std::sin(1.5)));
  CHECK(close(std::get<1>(f(0.5)), 2 * std::cos(1.0) * std::sin(1.5) + 3 * std::sin(1.0) * std::cos(1.5)));
  share = true;
  a = 4;
  CHECK(close(std::get<1>(f(0.5)), 8 * std::sin(2.0) * std::cos(2.0)));
}

TEST_CASE("a derivative's results share its work") {
  const double k = std::sqrt(4.0);
  const auto f = [k](auto x, auto y) { return k * x * x * y; };
  CHECK(pb::jvp<0, 1>(pb::value_and_grad<0, 1>(f))(3.0, 5.0, std::tuple(1.0, 0.0)) ==
        std::tuple(std::tuple(90.0, 60.0, 18.0), std::tuple(60.0, 20.0, 12.0)));
}

TEST_CASE("sharing keeps a deep tree small") {
  CHECK(pb::grad([](auto x) { return halve_and_add<60>(x); })(3.0) == 1);
}

TEST_CASE("a capture is copied when traced, and pb::ref borrows") {
  MatrixXd m = random_matrix(40, 30);
  const VectorXd w = random_vector(30);
  pb::Workspace copying;
  pb::Workspace borrowing;
  VectorXd copied;
  VectorXd borrowed;
  pb::grad([&](auto x) { return (m * x).squaredNorm(); }).into(copying, copied)(w);
  pb::grad([&](auto x) { return (pb::ref(m) * x).squaredNorm(); }).into(borrowing, borrowed)(w);
  CHECK(close(copied, 2 * m.transpose() * (m * w)));
  CHECK(copied == borrowed);
  CHECK(copying.bytes() - borrowing.bytes() == sizeof(double) * 40 * 30);
}

TEST_CASE("what pb::ref gives has Eigen's views, and takes traced indices") {
  const MatrixXd m = random_matrix(300, 4);
  const VectorXd y = random_vector(300, 2);
  const std::vector<double> weights(300, 2);
  const auto f = [&](auto x) {
    const auto add = [&](auto sum, auto i) {
      return sum + pb::ref(weights)[i] * pb::ref(y)(i) * pb::ref(m).row(i).dot(x);
    };
    return pb::fold(300, add, 0.0) + (pb::ref(y).array() * (pb::ref(m.leftCols(3)) * x.head(3)).array()).sum() +
           pb::ref(m).transpose().col(1).dot(x);
  };
  pb::Workspace work;
  VectorXd gradient;
  pb::grad(f).into(work, gradient)(random_vector(4, 3));
  CHECK(close(gradient, Eigen::Vector4d(3, 3, 3, 2).asDiagonal() * (m.transpose() * y) + m.row(1).transpose()));
  CHECK(work.bytes() < sizeof(double) * 300);
}

TEST_CASE("let shares, and inner derivatives keep their own variables") {
  const double k = std::sqrt(4.0);
  const auto shared = [k](auto x) { return pb::let(k * x, [&](auto y) { return y * y + k * y; }); };
  CHECK(pb::grad(shared)(3.0) == 28);
  const auto nested = [k](auto x) { return x * pb::grad([&](auto y) { return k * x * y * y; })(x); };
  CHECK(pb::grad(nested)(2.0) == 48);  // 2 k x^3
  const auto at_plain_point = [k](auto x) { return x * pb::grad([&](auto y) { return k * (y * y + x * y); })(5.0); };
  CHECK(pb::grad(at_plain_point)(3.0) == 32);  // k (10 x + x^2)
}

TEST_CASE("a traced value cannot outlive its call") {
  const double k = std::sqrt(4.0);
  const auto with_data = pb::grad([k](auto x) {
    static const auto kept = k * x;
    return 3 * kept * x;
  });
  const auto without_data = pb::eval([](auto x) { return first_seen(x) * x; });
  CHECK(with_data(1.0) == 12);
  CHECK(without_data(3.0) == 9);
  CHECK_THROWS_WITH(with_data(2.0), ContainsSubstring("has outlived the call"));
  CHECK_THROWS_WITH(without_data(2.0), ContainsSubstring("has outlived the call"));
}

TEST_CASE("a variable can be assigned to where it was made") {
  constexpr auto cubes = [](auto x) {
    const auto body = [&](auto sum, auto i) {
      auto first = x.head(i + 1).eval();
      first = 2 * first;
      auto term = x(i);
      term = term * term * first(i);
      return sum = sum + term;
    };
    return pb::fold(x.size(), body, 0.0);
  };
  CHECK(pb::grad(cubes)(vector_of({1, 2})) == vector_of({6, 24}));
}
