#include <span>

#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

struct Params {
  VectorXd w;
  double b = 0;
  int count = 0;
};
PULLBACK_STRUCT(Params, w, b, count)

constexpr auto squares = [](auto x) { return x.squaredNorm(); };

template <class... T>
constexpr bool all_same = (std::is_same_v<T, std::tuple_element_t<0, std::tuple<T...>>> && ...);

}  // namespace

TEST_CASE("a gradient has its argument's own kind") {
  const auto gradient = pb::grad(squares);
  const std::vector<double> numbers{1, 2, 3};
  CHECK(gradient(numbers) == std::vector{2.0, 4.0, 6.0});
  CHECK(gradient(std::span(numbers)) == std::vector{2.0, 4.0, 6.0});
  STATIC_REQUIRE(gradient(std::array{1.0F, 2.0F}) == std::array{2.0F, 4.0F});
  using Rows = std::array<std::array<double, 2>, 2>;
  STATIC_REQUIRE(gradient(Rows{{{1, 2}, {3, 4}}}) == Rows{{{2, 4}, {6, 8}}});
  CHECK(gradient(Rows{{{1, 2}, {3, 4}}}) == Rows{{{2, 4}, {6, 8}}});
  STATIC_REQUIRE(all_same<decltype(gradient(Eigen::ArrayXf())), Eigen::ArrayXf>);
  CHECK(gradient(VectorXd()).size() == 0);
}

TEST_CASE("strided arguments are read correctly") {
  const MatrixXd m = random_matrix(1500, 3);
  const MatrixXd wide = m.transpose();
  CHECK(close(pb::grad(squares)(wide.row(1).transpose()), 2 * m.col(1)));
  const auto mixed = pb::grad<0, 1>([](auto a, auto b) { return a.cwiseProduct(b).sum(); });
  const auto [by_a, by_b] = mixed(m.topRows(1400), wide.transpose().bottomRows(1400));
  CHECK(close(by_a, m.bottomRows(1400)));
  CHECK(close(by_b, m.topRows(1400)));
}

TEST_CASE("structs and tuples are arguments and results") {
  const Params p{VectorXd::LinSpaced(3, 1, 3), 2, 4};
  const Params g = pb::grad([](auto q) { return q.w.sum() * q.b * q.count; })(p);
  CHECK(g.w == VectorXd::Constant(3, 8));
  CHECK(g.b == 24);
  CHECK(g.count == 0);

  const Params doubled = pb::eval([](auto q) { return pb::make<Params>(2 * q.w, 2 * q.b, q.count + 1); })(p);
  CHECK(doubled.w == 2 * p.w);
  CHECK(doubled.count == 5);

  constexpr auto swap = [](auto t) { return std::tuple(std::get<1>(t) * std::get<0>(t), std::get<0>(t)); };
  STATIC_REQUIRE(pb::vjp(swap)(std::tuple(2.0, 3.0), std::tuple(10.0, 1.0)) ==
                 std::tuple(std::tuple(6.0, 2.0), std::tuple(31.0, 20.0)));
}

TEST_CASE("literals keep float code float") {
  const auto value = pb::eval([](auto x) { return 0.5 * x.sum() / x.size() + 1; })(Eigen::VectorXf::Ones(4));
  STATIC_REQUIRE(all_same<decltype(value), const float>);
  CHECK(value == 1.5F);
}

TEST_CASE("ops also take plain values") {
  STATIC_REQUIRE(pb::sigmoid(0.0) == 0.5);
  const VectorXd x = random_vector(5);
  CHECK(close(pb::softplus(x.array()), (1 + x.array().exp()).log()));
  CHECK(close(pb::head<2>(x), x.head<2>()));
}
