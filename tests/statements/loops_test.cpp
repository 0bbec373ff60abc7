// Loops and branches that assign to the variables around them.
#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

constexpr auto filter = [](auto q, auto y) {
  auto h = y;
  auto lp = q(1);
  pb::loop(y.size() - 1, [&](auto i) {
    h(i + 1) = tanh(q(0) * h(i) + y(i));
    pb::cond(y(i) > 0, [&] { lp -= h(i + 1) * h(i); });
  });
  return lp + h.sum();
};

// Each cell of a table from three earlier ones.
constexpr auto table = [](auto D) {
  pb::loop(D.rows() - 1, [&](auto i) {
    pb::loop(D.cols() - 1, [&](auto j) { D(i + 1, j + 1) += sin(D(i, j) * D(i, j + 1)) * D(i + 1, j); });
  });
  return D(D.rows() - 1, D.cols() - 1);
};

VectorXd wave(Eigen::Index n) { return VectorXd::LinSpaced(n, 1, double(n)).array().sin(); }

std::size_t gradient_bytes(const auto& f, auto x, const auto&... data) {
  pb::Workspace work;
  auto gradient = x;
  pb::grad(f).into(work, gradient)(x, data...);
  return work.bytes();
}

}  // namespace

TEST_CASE("a loop carries what its body assigns, through branches too") {
  statements::check(filter, Eigen::Vector2d(0.7, 0.2), wave(6));
  CHECK(pb::eval(filter)(Eigen::Vector2d(0.7, 0.2), wave(1)) == 0.2 + std::sin(1.0));
}

TEST_CASE("nested loops update a table") {
  const MatrixXd start = wave(12).reshaped(3, 4);
  CHECK(close(pb::eval(table)(start), table(start)));
  CHECK(pb::check_gradient(table, start));
}

TEST_CASE("the gradient of updates in place keeps memory in proportion to the array") {
  CHECK(gradient_bytes(filter, Eigen::Vector2d(0.7, 0.2), wave(2000)) < 20 * 2000 * sizeof(double));
  CHECK(gradient_bytes(table, MatrixXd(wave(6400).reshaped(80, 80))) < 20 * 6400 * sizeof(double));
}

TEST_CASE("fold, scan and while_loop carry variables beside their state") {
  constexpr auto f = [](auto x, auto w) {
    auto product = pb::scalar(1.0);
    const auto add = [&](auto sum, auto i) { return product *= x(i), sum + x(i); };
    const auto sum = pb::fold(x.size(), add, 0.0, pb::Budget{64});
    auto doubled = w;
    pb::fold(3, [&](auto unchanged, auto) { return doubled *= 2, unchanged + 0 * w; }, 0.0);
    auto last = 0 * w;
    pb::scan([&](auto state, auto item) { return last = item, std::pair{state, item}; }, w, x);
    auto halvings = 0 * w;
    pb::while_loop([](auto y) { return y > 1; }, [&](auto y) { return halvings += w, y / 2; }, sum);
    return std::tuple{product, doubled, last, halvings};
  };
  STATIC_REQUIRE(pb::eval(f)(std::array{2.0, 3.0, 4.0}, 5.0) == std::tuple{24.0, 40.0, 4.0, 20.0});
}

TEST_CASE("a value made from plain numbers is carried once the body has met it") {
  constexpr auto integral = [](auto y) {
    auto t = pb::scalar(0.0);
    auto area = pb::scalar(0.0);
    pb::loop(y.size(), [&](auto i) {
      t += 0.5;
      area += t * y(i);
    });
    return area + t;
  };
  STATIC_REQUIRE(pb::value_and_grad(integral)(std::array{1.0, 2.0, 4.0}) ==
                 std::tuple{10.0, std::array{0.5, 1.0, 1.5}});
}

TEST_CASE("both branches may assign, and a variable keeps its size in a loop") {
  constexpr auto f = [](auto x, auto y) {
    pb::cond(x < y, [&] { swap(x, y); }, [&] { y = -y; });
    return x - 2 * y;
  };
  STATIC_REQUIRE(pb::grad<0, 1>(f)(1.0, 2.0) == std::tuple{-2.0, 1.0});
  STATIC_REQUIRE(pb::grad<0, 1>(f)(2.0, 1.0) == std::tuple{1.0, 2.0});
  constexpr auto shrinking = [](auto x) {
    pb::loop(x.size(), [&](auto) { x = x.head(1); });
    return x.sum();
  };
  CHECK_THROWS_AS(pb::eval(shrinking)(wave(3)), pb::ShapeError);
}

TEST_CASE("a helper that a body calls may assign to its by-value parameter") {
  constexpr auto f = [](auto x) {
    const auto doubled_first = [](auto v) {
      v(0) *= 2;
      return v;
    };
    pb::loop(x.size(), [&](auto /*i*/) { x = doubled_first(x); });
    return x.sum();
  };
  CHECK(pb::grad(f)(Eigen::VectorXd{{1, 1, 1}}) == Eigen::VectorXd{{8, 1, 1}});
}
