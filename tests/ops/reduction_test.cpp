// Reductions, whole and by column or row, and broadcasting over columns and rows.
#include "support/rules.hpp"

namespace pb = pullback;
using Eigen::Index, Eigen::MatrixXd, Eigen::VectorXd, rules::mix;

namespace {

// These are defined for an empty matrix.
constexpr auto sums = [](const auto& a, const auto& u) {
  return std::tuple{mix(a.sum(), (a.array() / 8 + 1).prod(), a.norm(), a.squaredNorm(), u.sum()),
                    mix(a.rowwise().sum(), (a.array() / 8 + 1).rowwise().prod(), a.rowwise().norm(), u.normalized()),
                    mix(a.colwise().sum(), a.colwise().squaredNorm()),
                    mix(a.colwise() - u, a.array().colwise() * u.array(),
                        a.array().rowwise() / (a.array().square().colwise().sum() + 1))};
};

constexpr auto extremes = [](const auto& a) {
  return std::tuple{mix(a.mean(), a.minCoeff(), a.maxCoeff()), mix(a.rowwise().mean(), a.rowwise().maxCoeff()),
                    mix(a.colwise().minCoeff())};
};

constexpr auto exponentials = [](auto a) {
  return std::tuple{pb::logsumexp(a),
                    mix(a.colwise().log_softmax(), pb::softmax(a), a.colwise().cumsum(), pb::cumsum(a))};
};

rules::Leaves exponentials_by_loops(const MatrixXd& a) {
  double total = 0;
  std::vector<double> by_row(std::size_t(a.rows()));
  std::vector<double> by_col(std::size_t(a.cols()));
  MatrixXd down = a;
  MatrixXd across = a;
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) {
      for (double* sum : {&total, &by_row[std::size_t(i)], &by_col[std::size_t(j)]}) *sum += std::exp(a(i, j));
      down(i, j) += i > 0 ? down(i - 1, j) : 0, across(i, j) += j > 0 ? across(i, j - 1) : 0;
    }
  }
  MatrixXd logs = a;
  MatrixXd shares = a;
  for (Index j = 0; j < a.cols(); ++j)
    for (Index i = 0; i < a.rows(); ++i)
      logs(i, j) -= std::log(by_col[std::size_t(j)]), shares(i, j) = std::exp(a(i, j)) / by_row[std::size_t(i)];
  return rules::leaves(std::log(total), mix(logs, shares, down, across));
}

}  // namespace

TEST_CASE("reductions in fused loops") {
  for (const auto& [rows, cols] : rules::shapes) {
    INFO(rows << " x " << cols);
    const MatrixXd a = random_matrix(rows, cols, 1);
    rules::check_against_eigen(sums, a, random_vector(rows, 2));
    if (a.size() == 0) continue;
    rules::check_against_eigen(extremes, a);
    rules::check(exponentials, exponentials_by_loops(a), a);
  }
}

TEST_CASE("reductions of nothing") {
  const MatrixXd none(3, 0);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto [extreme, none_pulled] = pb::vjp(extremes)(none, rules::random_like(pb::eval(extremes)(none), 1));
  CHECK(std::isnan(std::get<0>(extreme)));
  CHECK((none_pulled.rows() == 3 && none_pulled.cols() == 0));
  const auto [whole, by_row, by_col, same] = pb::eval(sums)(none, VectorXd(VectorXd::Zero(3)));
  CHECK(whole == 0.875);  // Only the product is not 0.
  CHECK(close(by_row, VectorXd::Constant(3, 0.875)));
  CHECK((by_col.size() == 0 && same.rows() == 3 && same.cols() == 0));
  const auto [total, also_pulled] = pb::vjp(exponentials)(none, rules::random_like(pb::eval(exponentials)(none), 1));
  CHECK(std::get<0>(total) == -infinity);
  CHECK((also_pulled.rows() == 3 && also_pulled.cols() == 0));
}

TEST_CASE("reductions on small fixed sizes") {
  constexpr auto a = rules::fixed<2, 3>(1);
  constexpr auto u = rules::fixed<2>(2);
  const MatrixXd m = rules::as_matrix(a);
  rules::check_constant<sums, a, u>(rules::leaves(sums(m, VectorXd(rules::as_matrix(u)))));
  rules::check_constant<extremes, a>(rules::leaves(extremes(m)));
  rules::check_constant<exponentials, a>(exponentials_by_loops(m));
}

// |(3, 4, 5)| = 6 in the 3-norm, whose slopes are sign(x) (x / 6)^2.
constexpr auto three_norm_slopes = pb::grad([](auto x) { return pb::lpNorm<3>(x); });
static_assert(pb::abs(three_norm_slopes(std::array{-3.0, 4.0, 5.0})[0] + 0.25) < 1e-14);
static_assert(three_norm_slopes(std::array{0.0, 0.0, 0.0}) == std::array{0.0, 0.0, 0.0});
