#include "pullback/adapters/catch2.hpp"
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

// Has x's value, and 1 + error times its slope.
constexpr auto skewed(auto x, auto error) { return x + error * (x - pb::stop_gradient(x)); }

constexpr auto wave = [](auto x, auto y) { return sin(x) * exp(y); };
constexpr auto scaled = [](auto x, auto rate, auto gain, auto offset, auto error) {
  return offset + gain * sin(rate * skewed(x, error));
};
constexpr auto cubes = [](auto x, auto errors) { return pb::cube(skewed(x.array(), errors.array())).sum(); };

struct Layer {
  VectorXd w;
  double b;
  int n;
};
PULLBACK_STRUCT(Layer, w, b, n)

}  // namespace

static_assert(pb::check_gradient(wave, 0.3, 1.2));
static_assert(pb::verified<pb::check_hessian(wave, 0.3, 1.2)>);
static_assert(!pb::check_gradient<0>(scaled, 0.3, 1.0, 1.0, 0.0, 1e-3));

TEST_CASE("badly scaled inputs raise no false alarm, and hide no error") {
  const double cases[][4] = {{0.3, 1, 1, 0},    {1e-200, 1e200, 1, 0}, {1e200, 1e-200, 1, 0}, {1e9, 1, 1, 0},
                             {1e-300, 1, 1, 1}, {0, 1e12, 1, 0},       {0.3, 1, 1e-100, 0},   {0.3, 1, 1e100, 0},
                             {0.3, 1, 1, 1e8},  {0.3, 1e6, 1, 0},      {1e-12, 1e6, 1, 1},    {-4e5, 3, 2, 7}};
  for (const auto& [x, rate, gain, offset] : cases) {
    INFO("x " << x << ", rate " << rate << ", gain " << gain << ", offset " << offset);
    CHECK(pb::check_gradient<0>(scaled, x, rate, gain, offset, 0.0));
    CHECK_FALSE(pb::check_gradient<0>(scaled, x, rate, gain, offset, 1e-3));
  }
  CHECK(pb::check_gradient<0>(scaled, std::numbers::pi / 2, 1.0, 1.0, 0.0, 0.0));
  const pb::GradientReport drowned = pb::check_gradient<0>(scaled, 0.3, 1.0, 1.0, 1e30, 0.0);
  CHECK((!drowned && !drowned.resolved));
  CHECK_THAT(drowned.text(), ContainsSubstring("lost in rounding"));
  CHECK(pb::check_gradient<0>(scaled, 0.3F, 1.0F, 1.0F, 0.0F, 0.0F));
  CHECK_FALSE(pb::check_gradient<0>(scaled, 0.3F, 1.0F, 1.0F, 0.0F, 1e-3F));
  CHECK(pb::check_gradient<0>({.tolerance = 1e-2}, scaled, 0.3, 1.0, 1.0, 0.0, 1e-3));
}

TEST_CASE("random scales raise no false alarm") {
  const MatrixXd draws = random_matrix(4, 2000);
  for (const auto& d : draws.colwise()) {
    const double x = d[0] * std::pow(10, 12 * d[1]);
    const double rate = std::pow(10, 3 * d[2]) / std::max(std::abs(x), d[3] > 0 ? 1.0 : 0.0);
    INFO("x " << x << ", rate " << rate);
    CHECK(pb::check_gradient<0>(scaled, x, rate, 1.0, std::pow(10, 4 * d[3]), 0.0));
    CHECK_FALSE(pb::check_gradient<0>(scaled, x, rate, 1.0, std::pow(10, 4 * d[3]), 1e-3));
  }
}

TEST_CASE("a NaN, a jump or a missing slope never passes, and a nearby kink or edge does no harm") {
  const auto rough = [](auto x, auto y, auto z) { return sqrt(x) + floor(y) + pb::relu(z); };
  CHECK(pb::check_gradient(rough, 1e-9, 0.999, -1e-12));
  CHECK(pb::check_gradient(rough, 4.0, 0.5, 1e-9));
  CHECK_FALSE(pb::check_gradient(rough, -1.0, 0.5, 1.0));
  CHECK_FALSE(pb::check_gradient(rough, 0.0, 0.5, 1.0));
  CHECK_FALSE(pb::check_gradient(rough, 1.0, std::nan(""), 1.0));
  CHECK(pb::check_gradient(rough, 1.0, 2.0, 1.0).argument == 1);
  CHECK_FALSE(pb::check_gradient(rough, 1.0, 2.0, 1.0));
  CHECK_FALSE(pb::check_gradient<0>(scaled, 0.3, 1.0, 1.0, 1e8, -1.0));
  CHECK_FALSE(pb::check_gradient<0>(scaled, 1e-30, 1.0, 1.0, 1.0, -1.0));
}

TEST_CASE("the report finds one wrong element, among few or many") {
  for (const int rows : {3, 150}) {
    MatrixXd x = random_matrix(rows, 20);
    MatrixXd errors = MatrixXd::Zero(rows, 20);
    x(2, 7) = 2;
    CHECK_THAT(cubes, pb::HasCorrectGradientAt<0>(x, errors));
    errors(2, 7) = 1e-3;
    CHECK_THAT(pb::check_gradient<0>(cubes, x, errors).text(),
               StartsWith("the gradient is wrong in argument 0 at (2, 7): derived 12.012, numeric 1"));
  }
  CHECK(pb::check_gradient<0>(cubes, MatrixXd(0, 3), MatrixXd(0, 3)));
}

TEST_CASE("the second-order check sees what the first cannot") {
  const auto flat = [](auto x) { return x * x * x + pb::square(x - pb::stop_gradient(x)); };
  CHECK(pb::check_gradient(flat, 2.0));
  CHECK_THAT(pb::check_hessian(flat, 2.0).text(),
             StartsWith("the second derivative is wrong in argument 0: derived 14, numeric 12,"));
  CHECK_THAT(wave, pb::HasCorrectHessianAt(0.3, 1.2));
}

TEST_CASE("every kind of argument and result is checked") {
  const auto f = [](auto layer, auto count, auto block, auto z, auto error) {
    return std::tuple{block * layer.w * layer.b * count, z * conj(skewed(z, error)) * z, layer.n};
  };
  const MatrixXd m = random_matrix(5, 5);
  const Layer layer{random_vector(3), 0.7, 2};
  const std::complex z(0.4, -0.9);
  CHECK(pb::check_gradient(f, layer, 3, m.block(1, 1, 2, 3), z, 0.0));
  const pb::GradientReport report = pb::check_gradient(f, layer, 3, m.block(1, 1, 2, 3), z, 1e-3);
  CHECK((!report && report.argument == 3));
}

TEST_CASE("a gradient that is rounding noise, at an exact fit, raises no false alarm") {
  const auto misfit = [](auto a, auto b) {
    return pb::square(0.1 * a + 0.2 * b - 0.3) + pb::square(0.7 * a - 0.1 * b - 0.6);
  };
  CHECK(pb::check_gradient(misfit, 1.0, 1.0));
}

TEST_CASE("A tiny number in a large array is checked on its own scale") {
  const auto f = [](auto x, auto sign) {
    const auto sine = pb::custom([](auto v, auto) { return sin(v); },
                                 [](auto g, auto, auto v, auto s) { return std::tuple{g * s * cos(v), 0}; });
    return x.squaredNorm() + sine(x(0), sign);
  };
  Eigen::VectorXd x = Eigen::VectorXd::Ones(100);
  for (const double tiny : {1e-8, 1e-30}) {
    x(0) = tiny;
    CHECK(pb::check_gradient<0>(f, x, 1.0));
    const pb::GradientReport report = pb::check_gradient<0>(f, x, -1.0);
    CHECK((!report && report.resolved && report.count == 1 && report.position[0] == 0));
  }
}

TEST_CASE("a check draws a random expression once") {
  CHECK(pb::check_gradient([](auto a, auto b) { return a.dot(b); }, Eigen::VectorXd::Random(3),
                           Eigen::VectorXd::Random(3)));
  CHECK(pb::check_gradient([](auto both) { return std::get<0>(both).squaredNorm() * std::get<1>(both); },
                           std::tuple(Eigen::VectorXd::Random(3), 2.0)));
}
