#include <pullback/pullback.hpp>

#include "support/close.hpp"

namespace pb = pullback;
using Eigen::VectorXf;

// A plain float loop over this many terms of 0.1 is off by 1e-2.
constexpr int terms = 1'000'000;

TEST_CASE("Long float sums by id keep their digits") {
  const VectorXf x = VectorXf::Constant(terms, 0.1F);
  Eigen::VectorXi ids = Eigen::VectorXi::Zero(terms);
  for (int k = 1; k < terms; k += 2) ids(k) = k;  // One long segment among many short ones.
  CHECK(close(10 * pb::unsorted_segment_mean(x, ids, terms)(0), 1, 2e-6));
  CHECK(close(pb::grad([](auto v, auto k) { return pb::gather(v, k).mean(); })(x, ids)(0), 0.5, 2e-6));
}

TEST_CASE("Long float sums along an axis, in a product and in a loop keep their digits") {
  using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Rows a = Rows::Constant(terms, 2, 0.1F);
  CHECK(close(pb::eval([](auto m) { return 10 * m.colwise().mean(); })(a), Eigen::RowVector2f(1, 1), 2e-6));
  CHECK(close(pb::sum(a), 0.2 * terms, 5e-6));
  CHECK(close(pb::cumsum(a.col(0))(terms - 1), 0.1 * terms, 2e-6));
  const auto fit = [](auto w, auto m) { return (m * w).sum(); };
  CHECK(close(pb::grad(fit)(VectorXf::Ones(2).eval(), a)(1), 0.1 * terms, 1e-5));
  const auto looped = [](auto k) { return pb::fold(terms, [&](auto sum, auto) { return sum + 0.1F * k; }, 0.F); };
  CHECK(close(pb::grad(looped)(1.F), 0.1 * terms, 2e-6));
}
