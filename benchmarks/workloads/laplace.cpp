// The Laplace approximation of a random walk that is seen through Poisson counts. Each call finds the mode from zero.
#include <pullback/adapters/sparse_solve.hpp>

#include "workload.hpp"

namespace pb = pullback;

namespace {

// The parameters are the logarithms of the steps' precision and of the counts' scale.
constexpr auto joint = [](auto u, auto theta, auto y) {
  const auto steps = u.tail(u.size() - 1) - u.head(u.size() - 1);
  const auto log_rate = u.array() + theta(1);
  const auto prior = 0.5 * (exp(theta(0)) * steps.squaredNorm() - (u.size() - 1) * theta(0) + square(u(0)));
  return prior + (exp(log_rate) - y * log_rate).sum();
};

constexpr auto marginal = [](auto theta, auto y) {
  const auto solve = [](auto b, auto /*transposed*/, auto... at) {
    return pb::llt_solve(pb::sparse_hessian(joint)(at...), b);
  };
  const auto mode = pb::root(pb::grad(joint), (0 * y).matrix(), theta, y, pb::LinearSolver{solve});
  return joint(mode, theta, y) + 0.5 * pb::llt_logdet(pb::sparse_hessian(joint)(mode, theta, y));
};

struct Counts {
  Eigen::ArrayXd y;
  Eigen::Vector2d theta{2, 1}, dtheta;
  pb::Workspace work;
  double value = 0;

  explicit Counts(Eigen::Index n = 20'000) : y(hand_written::integers(44, n, 10).cast<double>()) {}
  double forward() { return pb::eval(marginal).into(work, value)(theta, y), value; }
  double gradient() { return pb::value_and_grad(marginal).into(work, value, dtheta)(theta, y), value; }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

struct TwoSizes {
  Counts usual, tenfold{200'000};
};

const bool added =
    bench::comparison<Counts>(
        "Laplace with 20,000 latent values: gradient over value", 4, bench::Results::equal,
        [](Counts& s) { return s.gradient(); }, [](Counts& s) { return s.forward(); }) &&
    bench::comparison<TwoSizes>(
        "Laplace: gradient with 200,000 over 20,000", 12, bench::Results::different,
        [](TwoSizes& s) { return s.tenfold.gradient(); }, [](TwoSizes& s) { return s.usual.gradient(); });

}  // namespace
