#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

template <int parts_per_thousand>
constexpr auto root =
    pb::custom([](auto x) { return sqrt(x); },
               [](auto g, auto y, auto /*x*/) { return g * (0.5 + 0.0005 * parts_per_thousand) / y; });

constexpr auto polar = pb::custom([](auto r, auto t) { return std::tuple{r * cos(t), r * sin(t)}; },
                                  [](auto g, auto y, auto r, auto /*t*/) {
                                    const auto [ga, gb] = g;
                                    const auto [a, b] = y;
                                    return std::tuple{(ga * a + gb * b) / r, gb * a - ga * b};
                                  });

// Newton's method for y + y^3 = x.
double solve_cubic(double x) {
  double y = 0;
  for (int i = 0; i < 60; ++i) y -= (y + y * y * y - x) / (1 + 3 * y * y);
  return y;
}

}  // namespace

static_assert(pb::check_gradient(root<0>, 2.0));
static_assert(!pb::check_gradient(root<1>, 2.0), "a rule that is off by 0.1% fails");
static_assert(pb::grad(pb::grad(pb::grad(root<0>)))(4.0) == 3.0 / 256);

TEST_CASE("a wrong rule fails at run time too") {
  CHECK(pb::check_gradient(root<0>, 3.0));
  const auto report = pb::check_gradient(root<1>, VectorXd::LinSpaced(200, 1, 3).array().eval());
  CHECK_FALSE(report);
  CHECK(close(report.derived / report.numeric, 1.001, 1e-6));
}

TEST_CASE("the rule is used, not the value's own derivative") {
  static constexpr auto straight_through =
      pb::custom([](auto x) { return round(x); }, [](auto g, auto, auto) { return g; });
  constexpr auto f = [](auto x) { return x * straight_through(x); };
  STATIC_REQUIRE(pb::value_and_grad(f)(2.25) == std::tuple{4.5, 4.25});
  STATIC_REQUIRE(std::get<1>(pb::jvp(f)(2.25, 2.0)) == 8.5);
}

TEST_CASE("a custom rule fuses, and an ignored NaN stays ignored") {
  const auto f = pb::grad([](auto x) { return pb::where(x.array() > 0, root<0>(x.array()), 0).sum(); });
  const VectorXd x = Eigen::Vector3d(4, 0, -1);
  CHECK(f(x) == Eigen::Vector3d(0.25, 0, 0));
  const std::string text = pb::show(f, x);
  REQUIRE(text.find("fused loop") != std::string::npos);
  CHECK(text.find("fused loop") == text.rfind("fused loop"));
}

TEST_CASE("a custom op works in a loop, with captures, and on small arrays") {
  const double k = std::sqrt(2.25);
  const auto scale = pb::custom([k](auto x) { return k * x * x; }, [k](auto g, auto, auto x) { return 2 * k * g * x; });
  CHECK(pb::grad(scale)(3.0) == 9);
  const auto looped = [](auto x) { return pb::fold(2, [](auto s, auto) { return root<0>(s); }, x); };
  CHECK(pb::grad(pb::grad(looped))(16.0) == -3.0 / 16 / 128);  // of x^(1/4)
  constexpr auto small = [](auto r, auto t) { return polar(r.array(), t.array()); };
  STATIC_REQUIRE(pb::check_gradient(small, std::array{1.5, 0.5}, std::array{0.3, 2.0}));
}

TEST_CASE("an outside solver with a traced rule has every order") {
  const auto solve = pb::custom(solve_cubic, [](auto g, auto y, auto) { return g / (1 + 3 * y * y); });
  CHECK(close(solve(2.0), 1));
  CHECK(close(pb::grad(pb::grad(solve))(2.0), -6.0 / 64));
}

TEST_CASE("opaque code may choose its result's size, and has both modes") {
  int calls = 0;
  const auto positives = pb::opaque(
      [&calls](const VectorXd& x, double s) {
        ++calls;
        std::vector<double> kept;
        for (const double e : x)
          if (e > 0) kept.push_back(s * e * e);
        return kept;
      },
      [](const VectorXd& g, const VectorXd& y, const VectorXd& x, double s) {
        VectorXd pulled = VectorXd::Zero(x.size() + (s < 0 ? 1 : 0));
        for (Eigen::Index i = 0, k = 0; i < x.size(); ++i)
          if (x[i] > 0) pulled[i] = 2 * s * x[i] * g[k++];
        return std::tuple{pulled, g.dot(y) / s};
      });
  const auto f = [&](auto x, auto s) {
    const auto y = positives(x, s);
    return y.dot(y);
  };
  const VectorXd x = Eigen::Vector4d(1, -2, 3, -4);
  const auto [value, dx, ds] = pb::value_and_grad<0, 1>(f)(x, 2.0);
  CHECK(calls == 1);
  CHECK((value == 328 && dx == Eigen::Vector4d(16, 0, 432, 0) && ds == 328));
  CHECK(std::get<1>(pb::jvp(f)(x, 2.0, x)) == 16 + 3 * 432);
  CHECK_THROWS_AS((pb::value_and_grad<0, 1>(f)(x, -2.0)), pb::ShapeError);
}
