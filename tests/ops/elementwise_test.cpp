// Element-wise ops against <cmath>: in a static_assert on scalars, and in fused loops.
#include "support/rules.hpp"

namespace pb = pullback;
using Eigen::MatrixXd;

namespace {

// Each takes x and y between 0.1 and 0.9, and a scalar s.
constexpr auto exponentials = [](auto x, auto y, auto s) {
  return std::tuple{pb::exp(x),   pb::expm1(y),   pb::log(x),      pb::log1p(y),        pb::log2(x),
                    pb::log10(y), pb::sigmoid(x), pb::softplus(y), pb::logaddexp(x, y), pb::xlogy(x, y),
                    pb::tanh(x),  pb::erf(y),     pb::erfc(x),     pb::lgamma(y),       pb::digamma(x + s)};
};
double digamma_by_series(double x) {
  double sum = 0;
  for (; x < 50; x += 1) sum -= 1 / x;
  return sum + std::log(x) - 1 / (2 * x) - 1 / (12 * x * x) + 1 / (120 * std::pow(x, 4)) - 1 / (252 * std::pow(x, 6));
}
std::vector<double> exponentials_by_cmath(double x, double y, double s) {
  return {std::exp(x),
          std::expm1(y),
          std::log(x),
          std::log1p(y),
          std::log2(x),
          std::log10(y),
          1 / (1 + std::exp(-x)),
          std::log(1 + std::exp(y)),
          std::log(std::exp(x) + std::exp(y)),
          x * std::log(y),
          std::tanh(x),
          std::erf(y),
          std::erfc(x),
          std::lgamma(y),
          digamma_by_series(x + s)};
}

constexpr auto angles = [](auto x, auto y, auto s) {
  return std::tuple{pb::sin(x),       pb::cos(y),      pb::tan(x),      pb::asin(y),    pb::acos(x),
                    pb::atan(y),      pb::atan2(x, y), pb::sinh(x),     pb::cosh(y),    pb::asinh(x),
                    pb::acosh(y + s), pb::atanh(x),    pb::hypot(x, y), pb::sqrt(x),    pb::rsqrt(y),
                    pb::cbrt(x),      pb::pow(x, y),   pb::pow(s, x),   pb::pow(y, 2.5)};
};
std::vector<double> angles_by_cmath(double x, double y, double s) {
  return {std::sin(x),       std::cos(y),      std::tan(x),      std::asin(y),    std::acos(x),
          std::atan(y),      std::atan2(x, y), std::sinh(x),     std::cosh(y),    std::asinh(x),
          std::acosh(y + s), std::atanh(x),    std::hypot(x, y), std::sqrt(x),    1 / std::sqrt(y),
          std::cbrt(x),      std::pow(x, y),   std::pow(s, x),   std::pow(y, 2.5)};
}

constexpr auto pieces = [](auto x, auto y, auto s) {
  const auto d = x - y;
  return std::tuple{-x * y + s,
                    x / y,
                    x / s,
                    s / x,
                    pb::square(d) + pb::cube(y) + pb::abs2(x),
                    pb::abs(d),
                    pb::relu(d),
                    pb::min(x, y),
                    pb::max(x, s / 3),
                    pb::clamp(x, y / 2, s / 2),
                    pb::floor(4 * x) + pb::ceil(4 * y) * pb::round(4 * x) + pb::sign(d) * y,
                    pb::where((x < y && !(x >= 0.5)) || (y <= 0.25) != (x > 0.75) || x == y, x, y * s),
                    pb::cast<int>(5 * x) % 3 * y + pb::isfinite(x) * x + pb::isnan(y)};
};
std::vector<double> pieces_by_cmath(double x, double y, double s) {
  const double d = x - y;
  return {-x * y + s,
          x / y,
          x / s,
          s / x,
          d * d + y * y * y + x * x,
          std::abs(d),
          std::max(d, 0.0),
          std::min(x, y),
          std::max(x, s / 3),
          std::clamp(x, y / 2, s / 2),
          std::floor(4 * x) + std::ceil(4 * y) * std::round(4 * x) + std::copysign(y, d),
          (x < y && x < 0.5) || (y <= 0.25) != (x > 0.75) ? x : y * s,
          static_cast<int>(5 * x) % 3 * y + x};
}

template <auto f>
void check_scalars(std::vector<double> (*reference)(double, double, double)) {
  rules::Leaves want;
  for (const double value : reference(0.31, 0.67, 1.3)) want.push_back(rules::as_matrix(value));
  rules::check_constant<f, 0.31, 0.67, 1.3>(want);
}

}  // namespace

TEST_CASE("element-wise ops on scalars") {
  check_scalars<exponentials>(exponentials_by_cmath);
  check_scalars<angles>(angles_by_cmath);
  check_scalars<pieces>(pieces_by_cmath);
}

TEST_CASE("element-wise ops in fused loops") {
  const auto f = [](auto x, auto y, auto s) {
    const auto mixed = [&](auto group) {
      return std::apply([](auto... term) { return rules::mix(term...); }, group(x.array(), y.array(), s));
    };
    return mixed(exponentials) + mixed(angles) + mixed(pieces);
  };
  for (const auto& [rows, cols] : rules::shapes) {
    INFO(rows << " x " << cols);
    MatrixXd x = random_matrix(rows, cols, 1);
    MatrixXd y = random_matrix(rows, cols, 2);
    MatrixXd want(rows, cols);
    for (Eigen::Index i = 0; i < x.size(); ++i) {
      // Two grids that keep clear of every kink.
      x(i) = std::round(x(i) * 24) / 60 + 0.503, y(i) = std::round(y(i) * 24) / 60 + 0.511;
      want(i) = 0;
      for (const auto reference : {exponentials_by_cmath, angles_by_cmath, pieces_by_cmath}) {
        double weight = 1;
        for (const double value : reference(x(i), y(i), 1.3)) want(i) += weight * value, weight *= 0.875;
      }
    }
    rules::check(f, {want}, x, y, 1.3);
  }
}
