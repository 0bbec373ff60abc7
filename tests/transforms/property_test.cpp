// Forward and reverse mode agree, and Hessians are symmetric, on many composed functions. Each is a seeded list of
// layers that one traced loop interprets, so hundreds cost the compiler no more than one.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

constexpr int layer_count = 6;

constexpr auto composed = [](auto x, auto a, auto layers) {
  const auto layer = [&](auto state, auto i) {
    return pb::select_case(
        layers(i),
        std::tuple{[&](auto s) { return a * s; }, [&](auto s) { return sin(s).cwiseProduct(x); },
                   [](auto s) { return s / (1 + s.squaredNorm()); },
                   [](auto s) { return pb::where(s.array() > 0, sqrt(s), s); },
                   [&](auto s) { return s.reverse() * s(0); }, [&](auto s) { return pb::cumsum(s) - x; }},
        state);
  };
  return pb::fold(layers.size(), layer, x);
};

}  // namespace

TEST_CASE("<u, jvp v> = <vjp u, v>, and Hessians are symmetric") {
  const auto backward = [](auto x, auto a, auto layers, auto u) { return pb::vjp(composed)(x, a, layers, u); };
  for (unsigned seed = 1; seed <= 2000; seed += 4) {
    INFO("seed " << seed);
    const Eigen::Index n = 1 + seed % 11;
    const MatrixXd draws = random_matrix(n, 4, seed);
    const VectorXd x = draws.col(0), u = draws.col(1), v = draws.col(2), w = draws.col(3);
    const MatrixXd a = random_matrix(n, n, seed + 1);
    const Eigen::VectorXi layers = ((random_vector(1 + seed % 7, seed + 2).array() + 1) * layer_count / 2).cast<int>();

    // One program gives the value, vjp u, and the tangents of both: jvp v and the Hessian of <u, f> times v.
    const auto [values, along_v] = pb::jvp(backward)(x, a, layers, u, v);
    const auto [again, along_w] = pb::jvp(backward)(x, a, layers, u, w);
    CHECK(close(u.dot(std::get<0>(along_v)), std::get<1>(values).dot(v), 1e-10));
    CHECK(close(w.dot(std::get<1>(along_v)), v.dot(std::get<1>(along_w)), 1e-9));
  }
}
