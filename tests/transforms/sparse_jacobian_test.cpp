#include <random>

#include <Eigen/SparseCore>

#include "pullback/pullback.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;

namespace {

// Whether `got` stores just the entries that are not zero in `want`, with their values.
bool stores(const Sparse& got, const MatrixXd& want) {
  return got.nonZeros() == (want.array() != 0).count() && close(MatrixXd(got), want);
}

VectorXd positive(Eigen::Index n) { return VectorXd::LinSpaced(n, 1, 2); }

// The sum over edges of (x[a] x[b])^2, and its Hessian from calculus.
constexpr auto graph = [](auto x, auto a, auto b) { return (x(a).array() * x(b).array()).square().sum(); };
MatrixXd graph_hessian(const VectorXd& x, const std::vector<int>& a, const std::vector<int>& b) {
  MatrixXd hessian = MatrixXd::Zero(x.size(), x.size());
  for (std::size_t e = 0; e < a.size(); ++e)
    for (const auto& [i, j] : {std::pair(a[e], b[e]), std::pair(b[e], a[e])})
      hessian(i, i) += 2 * x[j] * x[j], hessian(i, j) += 4 * x[i] * x[j];
  return hessian;
}

}  // namespace

TEST_CASE("a Hessian's pattern comes from structure, also where all is zero") {
  const auto hessian = pb::sparse_hessian(
      [](auto x) { return (x.head(x.size() - 1).array() * x.tail(x.size() - 1).array()).square().sum(); });
  const Sparse at_zero = hessian(VectorXd::Zero(4).eval());
  CHECK(Sparse(at_zero.triangularView<Eigen::Lower>()).nonZeros() == 7);
  CHECK(at_zero.norm() == 0);
  CHECK(stores(hessian(positive(4)), graph_hessian(positive(4), {0, 1, 2}, {1, 2, 3})));
  CHECK(stores(hessian(positive(3)), graph_hessian(positive(3), {0, 1}, {1, 2})));
  CHECK(stores(hessian(positive(1)), MatrixXd::Zero(1, 1)));
  CHECK_THROWS_AS(hessian(VectorXd()), pb::IndexError);
}

TEST_CASE("the pattern follows the ids, and a repeated call allocates nothing") {
  pb::Workspace work;
  Sparse hessian;
  const auto fill = [&](const VectorXd& x, const std::vector<int>& a, const std::vector<int>& b) {
    pb::sparse_hessian(graph).into(work, hessian)(x, a, b);
  };
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    // A third of the graphs have hubs, and some need more than 64 colours.
    const int n = 1 + int(random() % 150);
    std::vector<int> a(random() % (trial % 10 == 0 ? 9000 : 300)), b(a.size());
    for (std::size_t e = 0; e < a.size(); ++e)
      a[e] = int(random() % unsigned(trial % 3 == 1 && e % 4 != 0 ? std::min(n, 3) : n)),
      b[e] = int(random() % unsigned(n));
    const VectorXd x = positive(n);
    fill(x, a, b);
    REQUIRE(stores(hessian, graph_hessian(x, a, b)));
    REQUIRE(MatrixXd(hessian) == MatrixXd(hessian).transpose());
    if (a.empty()) continue;
    a[0] = (a[0] + 1) % n;
    fill(x, a, b);
    REQUIRE(stores(hessian, graph_hessian(x, a, b)));
    REQUIRE(count_allocations([&] { fill(x, a, b); }) == 0);
  }

  const Sparse before = hessian;
  CHECK_THROWS_AS(fill(positive(2), {0}, {2}), pb::IndexError);
  CHECK(MatrixXd(hessian) == MatrixXd(before));
  work.limits.bytes = 100;
  CHECK_THROWS_AS(fill(positive(5), {0, 1}, {1, 2}), pb::LimitError);
}

TEST_CASE("a chain has three colours, and a hub adds one") {
  struct Arrow {
    std::vector<double> seed = std::vector<double>(5000), reached = seed;
    int probes = 0;
  } arrow;
  const auto probe = [](void* state) -> const double* {
    Arrow& own = *static_cast<Arrow*>(state);
    const std::size_t hub = own.seed.size() - 1;
    own.reached[hub] = 0, ++own.probes;
    for (const double mark : own.seed) own.reached[hub] += mark;
    for (std::size_t i = 0; i < hub; ++i)
      own.reached[i] = own.seed[i - (i > 0)] + own.seed[i] + own.seed[i + 1] + own.seed[hub];
    return own.reached.data();
  };
  const pb::detail::Colouring<int> found(5000, 5000, true, {arrow.seed.data(), probe, &arrow}, SIZE_MAX, "test");
  CHECK(found.seeds.size() == 4);
  CHECK(found.pattern.items.size() == 3 * 4999 - 2 + 2 * 4999 + 1);
  CHECK(arrow.probes < 150);
}

TEST_CASE("long rows of a Jacobian take one pass each") {
  // One pass for each of their entries would take hours.
  constexpr int n = 300'000;
  const auto jacobian = pb::sparse_jacobian(
      [](auto x) { return pb::concat(x.squaredNorm(), sqrt(x.array()).matrix(), x.tail(x.size() / 2).sum()); });
  const VectorXd x = VectorXd::LinSpaced(n, 0, n - 1);
  const Eigen::SparseMatrix<double, Eigen::RowMajor> got = jacobian(x);
  CHECK(got.nonZeros() == 2 * n + n / 2);
  CHECK(Eigen::RowVectorXd(got.row(0)) == 2 * x.transpose());
  CHECK(got.coeff(1, 0) == INFINITY);
  CHECK(got.coeff(17, 16) == 0.125);
  CHECK(got.row(n + 1).rightCols(n / 2).sum() == n / 2.0);
}

TEST_CASE("a Jacobian has columns for several arguments and rows for several results") {
  const auto jacobian = pb::sparse_jacobian<0, 1>([](auto X, auto s, auto v) {
    return std::tuple{X * v, X.rowwise().maxCoeff(), pb::where(s > 0, sqrt(s), X(0, 1)), X.colwise().norm()};
  });
  const MatrixXd X{{3, 5}, {4, 12}};
  const Sparse got = jacobian(X, -1.0, VectorXd(Eigen::Vector2d(2, 0)));
  const MatrixXd want{{2, 0, 0, 0, 0},
                      {0, 2, 0, 0, 0},
                      {0, 0, 1, 0, 0},
                      {0, 0, 0, 1, 0},
                      {0, 0, 1, 0, 0},
                      {0.6, 0.8, 0, 0, 0},
                      {0, 0, 5.0 / 13, 12.0 / 13, 0}};
  CHECK(close(MatrixXd(got), want));
  CHECK(got.nonZeros() == 2 * want.rows());  // A factor of zero, a loser and a side not taken keep their entries.
}

TEST_CASE("an infinite slope spoils only its own entry, in a function that captures") {
  const float weight = 3;
  const auto jacobian =
      pb::sparse_jacobian([k = weight](auto x) { return sqrt(x.head(2).array()) + k * x.tail(2).array(); });
  const Eigen::SparseMatrix<float> got = jacobian(Eigen::VectorXf(Eigen::Vector3f(0, 4, 1)));
  CHECK(Eigen::MatrixXf(got) == Eigen::MatrixXf{{INFINITY, 3, 0}, {0, 0.25F, 3}});
}

TEST_CASE("a pattern passes through a loop, and holds both sides of a branch") {
  const auto hessian = pb::sparse_hessian([](auto x, auto count) {
    const auto add_term = [x](auto total, auto i) {
      return total + pb::cond(
                         x(i) > 0, [](auto a, auto b) { return a * b; }, [](auto a, auto /*b*/) { return a * a; }, x(i),
                         x(i + 1));
    };
    return pb::fold(count, add_term, 0.0);
  });
  const Sparse got = hessian(VectorXd(Eigen::Vector4d(1, -1, 1, 1)), 3);
  CHECK(MatrixXd(got) == MatrixXd{{0, 1, 0, 0}, {1, 2, 0, 0}, {0, 0, 0, 1}, {0, 0, 1, 0}});
  CHECK(got.nonZeros() == 9);
  CHECK(hessian(VectorXd(Eigen::Vector4d(-1, 1, -1, 1)), 3).nonZeros() == 9);
  CHECK(hessian(positive(4), 1).nonZeros() == 3);
}

TEST_CASE("a branch on arrays gives the pattern of the side that runs") {
  const auto jacobian = pb::sparse_jacobian([](auto x) {
    return pb::cond(x(0) > 0, [](auto v) { return v.reverse(); }, [](auto v) { return pb::cumsum(v); }, x);
  });
  CHECK(stores(jacobian(positive(3)), MatrixXd::Identity(3, 3).rowwise().reverse()));
  CHECK(stores(jacobian((-positive(3)).eval()), MatrixXd::Ones(3, 3).triangularView<Eigen::Lower>()));
}

TEST_CASE("linear algebra is dense in each matrix of a batch") {
  const double numbers[] = {1, 2, 3, 4, 5, 6, 7, 8};
  CHECK(stores(pb::sparse_jacobian([](auto a) { return pb::det(a); })(pb::view(numbers, 2, 2, 2)),
               MatrixXd{{4, -3, -2, 1, 0, 0, 0, 0}, {0, 0, 0, 0, 8, -7, -6, 5}}));
}

TEST_CASE("a user's op is dense between its own operands and results") {
  constexpr auto twice = pb::custom([](auto v) { return 2 * v; }, [](auto g, auto /*y*/, auto /*v*/) { return 2 * g; });
  const Sparse got = pb::sparse_jacobian([twice](auto x) { return twice(x.head(2)); })(positive(3));
  CHECK(MatrixXd(got) == MatrixXd{{2, 0, 0}, {0, 2, 0}});
  CHECK(got.nonZeros() == 4);
}
