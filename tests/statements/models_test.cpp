// Lists of structs as arguments, extras beside a loss, and structs from a map.
#include "statements/support.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

// Shared: the adapted structs
struct Layer {
  MatrixXd W;
  VectorXd b;
  int repeats;
};
PULLBACK_STRUCT(Layer, W, b, repeats)

struct Affine {
  double scale;
  double shift;
  bool operator==(const Affine&) const = default;
};
PULLBACK_STRUCT(Affine, scale, shift)

namespace {

constexpr auto network = [](auto layers, auto h) {
  pb::loop(layers.size(),
           [&](auto i) { h = layers[i].repeats * (layers[i].W * h + layers[i].b).array().tanh().matrix(); });
  return h.squaredNorm();
};

constexpr auto error = [](auto model, auto x) { return pb::square(model.scale * x + model.shift); };

const std::vector<Layer> layers{{MatrixXd{{0.1, 0.2}, {-0.3, 0.4}}, VectorXd{{0.5, -0.6}}, 2},
                                {MatrixXd{{0.7, -0.8}, {0.9, 0.15}}, VectorXd{{0.25, 0.35}}, 1}};

}  // namespace

TEST_CASE("a vector of structs takes a traced index, and its gradient is such a vector") {
  const VectorXd x{{1, -2}};
  const auto [value, gradient] = pb::value_and_grad(network)(layers, x);
  STATIC_REQUIRE(std::same_as<decltype(gradient), const std::vector<Layer>>);
  VectorXd h = x;
  for (const Layer& layer : layers) h = layer.repeats * (layer.W * h + layer.b).array().tanh();
  CHECK(close(value, h.squaredNorm()));
  REQUIRE(gradient.size() == 2);
  CHECK(close(gradient[1].b, VectorXd(2 * h.array() * (1 - h.array().square()))));
  CHECK(pb::check_hessian(network, layers, x));
  CHECK(pb::grad(network)(std::vector<Layer>{}, x).empty());
}

TEST_CASE("the structs of a vector may differ in size, and an index is checked") {
  constexpr auto f = [](auto all, auto i) { return all[i].W(0, 1) * all[0].b.sum(); };
  std::vector<Layer> ragged = layers;
  ragged[1].W = MatrixXd{{1, 2, 3}};
  CHECK(close(pb::grad(f)(ragged, 1)[1].W, MatrixXd{{0, -0.1, 0}}));
  CHECK_THROWS_AS(pb::grad(f)(ragged, 2), pb::IndexError);
  CHECK_THROWS_AS(pb::jvp(f)(ragged, 1, layers), pb::ShapeError);
}

TEST_CASE("an array of structs works in a constant expression") {
  constexpr auto chain = [](auto maps, auto x) {
    for (const auto& one : maps) x = one.scale * x + one.shift;
    return x;
  };
  STATIC_REQUIRE(pb::grad(chain)(std::array{Affine{2, 3}, Affine{5, 7}}, 11.0) ==
                 std::array{Affine{55, 5}, Affine{25, 1}});
}

TEST_CASE("extras come back between the value and the gradient") {
  constexpr auto f = [](auto x) { return pb::with_aux(x.squaredNorm(), std::tuple{x.sum(), 2 * x}); };
  const auto [value, extras, gradient] = pb::value_and_grad(f)(VectorXd{{1, 2}});
  CHECK(value == 5);
  CHECK(extras == std::tuple{3.0, VectorXd{{2, 4}}});
  CHECK(gradient == VectorXd{{2, 4}});
  CHECK(pb::hessian(f)(VectorXd{{1, 2}}) == 2 * MatrixXd::Identity(2, 2));
}

TEST_CASE("map stacks each member of a struct") {
  constexpr auto each = [](auto model, auto xs) {
    return pb::map([&](auto x) { return pb::grad(error)(model, x); }, xs);
  };
  const auto gradients = pb::eval(each)(Affine{2, 1}, VectorXd{{0, 1}});
  CHECK(gradients.scale == VectorXd{{0, 6}});
  CHECK(gradients.shift == VectorXd{{2, 6}});
}
