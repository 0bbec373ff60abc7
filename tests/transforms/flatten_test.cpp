#include "pullback/pullback.hpp"
#include "support/catch.hpp"

namespace pb = pullback;

namespace {

struct Model {
  Eigen::MatrixXd weights;
  int layers;
  float bias;
  std::vector<double> scales;
};
PULLBACK_STRUCT(Model, weights, layers, bias, scales)

}  // namespace

TEST_CASE("a struct flattens in order, matrices by column and without its integers") {
  const Model model{Eigen::MatrixXd{{1, 3, 5}, {2, 4, 6}}, 42, 7, {8, 9}};
  const Eigen::VectorXd flat = pb::flatten(model);
  CHECK(flat == Eigen::VectorXd::LinSpaced(9, 1, 9));

  const Model doubled = pb::unflatten((2 * flat).eval(), model);
  CHECK(doubled.weights == 2 * model.weights);
  CHECK(doubled.layers == 42);
  CHECK(doubled.bias == 14);
  CHECK(doubled.scales == std::vector<double>{16, 18});

  CHECK_THROWS_AS(pb::unflatten(flat.head(8), model), pb::ShapeError);
  CHECK_THROWS_AS(pb::unflatten(Eigen::VectorXd::Zero(10).eval(), model), pb::ShapeError);
}

TEST_CASE("a tensor flattens by row") {
  const float numbers[] = {1, 2, 3, 4, 5, 6};
  CHECK(pb::flatten(pb::view(numbers, 2, 3)) == Eigen::VectorXf::LinSpaced(6, 1, 6));
}
