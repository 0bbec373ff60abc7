// The logistic loss in other forms, each over its plain gradient.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

constexpr auto loss = [](auto w, auto X, auto y) {
  const auto z = (X * w).array();
  return (pb::softplus(z) - y.array() * z).sum() + 0.5 * w.squaredNorm();
};

struct Forms : hand_written::Logistic {
  pb::Workspace work;
  Eigen::VectorXd direction = hand_written::uniform(30, 50);
  Eigen::MatrixXf X_float = X.cast<float>();
  Eigen::ArrayXf y_float = y.cast<float>();
  Eigen::VectorXf w_float = w.cast<float>(), dw_float;

  double by_arguments() {
    double value = 0;
    pb::value_and_grad(loss).into(work, value, dw)(w, X, y);
    return value;
  }
  double by_reference() {
    double value = 0;
    pb::value_and_grad([this](auto v) { return loss(v, pb::ref(X), pb::ref(y)); }).into(work, value, dw)(w);
    return value;
  }
  double in_float() {
    float value = 0;
    pb::value_and_grad(loss).into(work, value, dw_float)(w_float, X_float, y_float);
    return value;
  }
  double hessian_product() {
    pb::hvp(loss).into(work, dw)(w, X, y, direction);
    return dw[0];
  }
};

constexpr auto plain = [](Forms& s) { return s.by_arguments(); };
const bool added =
    bench::comparison<Forms>(
        "logistic: float over double", 1, bench::Results::different, [](Forms& s) { return s.in_float(); }, plain) &&
    bench::comparison<Forms>(
        "logistic: pb::ref over arguments", 1.25, bench::Results::equal, [](Forms& s) { return s.by_reference(); },
        plain) &&
    bench::comparison<Forms>(
        "logistic: hvp over gradient", 2.5, bench::Results::different, [](Forms& s) { return s.hessian_product(); },
        plain);

}  // namespace
