// A taped function is an op like any other.
#include <string>

#include "tape/vars.hpp"

namespace {

struct Line {
  double slope;
  VectorXd offsets;
};
PULLBACK_STRUCT(Line, slope, offsets)

template <class T>
T rosenbrock(const Eigen::Matrix<T, Eigen::Dynamic, 1>& x) {
  using std::pow;
  T sum = 0;
  for (Index i = 0; i + 1 < x.size(); ++i) sum += pow(1 - x[i], 2) + 100 * pow(x[i + 1] - pow(x[i], 2), 2);
  return sum;
}
constexpr auto chain = pb::taped([](const auto& x) { return rosenbrock(x); });

// The cubes of the positive elements, so that the result's size depends on data.
std::vector<V> positive_cubes(const Vars& x) {
  std::vector<V> cubes;
  for (const V& one : x)
    if (one > 0) cubes.emplace_back(one * one * one);
  return cubes;
}

}  // namespace

TEST_CASE("generic code has a value, a Hessian-vector product and a gradient check") {
  const VectorXd ones = VectorXd::Ones(2);
  CHECK(chain(vector_of({0, 1})) == 101);
  CHECK(pb::hvp(chain)(ones, vector_of({1, 2})) == vector_of({2, 0}));
  CHECK(pb::check_hessian(chain, random_vector(4)));
}

TEST_CASE("the size of a result may depend on data") {
  MatrixXd expected(2, 3);
  expected << 3, 0, 0, 0, 0, 12;
  CHECK(pb::jacobian(pb::taped(positive_cubes))(vector_of({1, -1, 2})) == expected);
}

TEST_CASE("forward mode keeps no history") {
  const auto decay = [](V x) {
    for (int i = 0; i < 20'000; ++i) x = x * 0.9999;
    return x;
  };
  pb::Workspace work({.bytes = 4000});
  double value = 0;
  double tangent = 0;
  pb::jvp(pb::taped(decay)).into(work, value, tangent)(2.0, 3.0);
  CHECK(close(tangent, 3 * std::pow(0.9999, 20'000), 1e-10));
}

TEST_CASE("every way to a second derivative agrees") {
  const auto all = [](auto x) {
    const auto f = pb::taped([](const V& y) { return y * y * y; });
    // Each direction depends on x, so the seeds have derivatives too: both are 3 x^3.
    const auto forward = [&](auto y) { return std::get<1>(pb::jvp(f)(y, y)); };
    const auto backward = [&](auto y) { return std::get<1>(pb::vjp(f)(y, y)); };
    return std::tuple(pb::grad(forward)(x), pb::grad(backward)(x), std::get<1>(pb::jvp(forward)(x, 1.0)),
                      std::get<1>(pb::jvp(backward)(x, 1.0)));
  };
  CHECK(pb::eval(all)(2.0) == std::tuple(36.0, 36.0, 36.0, 36.0));
}

TEST_CASE("other arguments come as they are") {
  const std::vector<int> powers{2, 3};
  const MatrixXd weights = MatrixXd::Constant(1, 2, 10);
  const auto f = [&](const std::string& mode, const auto& x, const auto& p, const auto& w, auto scale) {
    static_assert(std::is_same_v<decltype(x), const Eigen::Vector<pb::Var<float>, 2>&>);
    static_assert(std::is_same_v<decltype(scale), pb::Var<float>>);
    CHECK((mode == "fast" && &p == &powers && &w == &weights));
    return scale * (w(0, 0) * pow(x[0], p[0]) + pow(x[1], p[1]));
  };
  const auto [by_x, by_scale] =
      pb::grad<1, 4>(pb::taped(f))(std::string("fast"), Eigen::Vector2f(1, 2), powers, weights, 2.0F);
  CHECK(by_x == Eigen::Vector2f(40, 24));
  CHECK(by_scale == 18);
}

TEST_CASE("a struct is an argument") {
  const auto f = [](const auto& line) { return line.slope * line.offsets[1]; };
  const Line gradient = pb::grad(pb::taped(f))(Line{2, vector_of({3, 4})});
  CHECK((gradient.slope == 4 && gradient.offsets == vector_of({0, 2})));
}

TEST_CASE("a static function calls taped ones") {
  const auto loss = [](auto x, auto data, auto count) {
    const auto head_product = [](const auto& v, const auto& d, Index n, const std::string& name) {
      static_assert(std::is_same_v<decltype(d), const VectorXd&>);
      auto product = v[0] * double(name.size());
      for (Index i = 1; i < n; ++i) product *= v[i] * d[i];
      return product;
    };
    // The third root's slope is infinite, but it is not used.
    return pb::taped(head_product)(x.cwiseSqrt(), 2 * data, count, std::string("one")) + chain(x.head(2));
  };
  const auto [value, gradient] = pb::value_and_grad(loss)(vector_of({1, 4, 0}), vector_of({1, 5, 1}), 2);
  CHECK(value == 60 + 900);
  CHECK(gradient == vector_of({30 - 1200, 7.5 + 600, 0}));
}

TEST_CASE("a loop's body calls a taped function") {
  const auto eighth_power = [](auto x, auto steps) {
    return pb::fold(steps, [](auto y, auto /*i*/) { return pb::taped([](V z) { return z * z; })(y); }, x);
  };
  CHECK(pb::grad(eighth_power)(2.0, 3) == 8 * 128);
}

TEST_CASE("a function whose result changes size between runs is refused") {
  Index size = 0;
  const auto growing = [&](const Vars& x) { return Vars::Constant(++size, 2 * x[0]).eval(); };
  pb::Workspace small({.bytes = 4096});  // It has no room for a tape, so the function runs twice.
  VectorXd y;
  VectorXd slope;
  CHECK_THROWS_AS(pb::jvp(pb::taped(growing)).into(small, y, slope)(vector_of({1}), vector_of({1})), pb::ShapeError);
}

TEST_CASE("a taped function reads borrowed data in place") {
  const VectorXd weights = vector_of({2, 3});
  const double* seen = nullptr;
  const auto weighted =
      pb::taped([&](const auto& v, const auto& w) { return seen = w.data(), V(v[0] * w[0] + v[1] * w[1]); });
  CHECK(pb::grad([&](auto x) { return weighted(x, pb::ref(weights)); })(vector_of({1, 1})) == weights);
  CHECK(seen == weights.data());
}
