// Gathers, scatters and slices inside fused loops, against loops over every index. Only optimised code goes by packs.
// Flags: -O2 -march=native
#include "pullback/pullback.hpp"
#include "support/dice.hpp"

namespace pb = pullback;
using Eigen::ArrayXd, Eigen::ArrayXi, Eigen::MatrixXd;
using Rows = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

namespace {

ArrayXi random_ids(Dice& dice, long count, long low, long high) {
  ArrayXi ids(count);
  for (int& id : ids) id = static_cast<int>(dice(low, high));
  return ids;
}

}  // namespace

TEST_CASE("two scatters in one loop add into one gradient") {
  const auto energy =
      pb::value_and_grad([](auto x, auto i, auto j) { return (pb::gather(x, i) - pb::gather(x, j)).square().sum(); });
  Dice dice;
  pb::Workspace work;
  for (const long edges : {0, 5, 64, 2051}) {
    for (const long width : {1, 2, 3, 4, 5, 8, 16, 24}) {
      const Rows x = random_matrix(7, width);
      const ArrayXi i = random_ids(dice, edges, 0, 6);
      const ArrayXi j = random_ids(dice, edges, 0, 6);
      double want = 0;
      Rows want_x = Rows::Zero(7, width);
      for (long k = 0; k < edges; ++k) {
        for (long c = 0; c < width; ++c) {
          const double gap = x(i[k], c) - x(j[k], c);
          want += gap * gap, want_x(i[k], c) += 2 * gap, want_x(j[k], c) -= 2 * gap;
        }
      }
      double value = 0;
      Rows dx;
      energy.into(work, value, dx)(x, i, j);
      REQUIRE((close(value, want) && close(dx, want_x, 1e-11)));
      if (width > 1) continue;
      const auto [of_vector, dv] = energy(ArrayXd(x.col(0)), i, j);
      REQUIRE((close(of_vector, want) && close(dv, want_x, 1e-11)));
    }
  }
}

TEST_CASE("rows with a negative id are dropped, whatever they hold") {
  const auto pulled = pb::vjp([](auto x, auto ids) { return pb::unsorted_segment_sum(x.square(), ids, 3); });
  Dice dice;
  for (const long width : {3, 8, 16}) {
    Rows x = random_matrix(300, width);
    const Rows g = random_matrix(3, width, 2);
    const ArrayXi ids = random_ids(dice, 300, -1, 2);
    Rows want = Rows::Zero(3, width);
    Rows want_x = Rows::Zero(300, width);
    for (long k = 0; k < 300; ++k) {
      for (long c = 0; c < width; ++c) {
        if (ids[k] < 0) x(k, c) = std::nan("");
        else want(ids[k], c) += x(k, c) * x(k, c), want_x(k, c) = 2 * x(k, c) * g(ids[k], c);
      }
    }
    const auto [y, dx] = pulled(x, ids, g);
    REQUIRE((close(y, want) && close(dx, want_x)));
  }
}

TEST_CASE("the overlapping slices of a stencil add into one gradient") {
  const auto roughness = pb::grad([](auto u) {
    const auto window = [&](int row, int col) { return u.block(row, col, u.rows() - 1, u.cols() - 1).array(); };
    return ((window(1, 0) - window(0, 0)) * (window(0, 1) - window(0, 0))).sum();
  });
  const auto by_hand = [](const MatrixXd& u) {
    MatrixXd du = MatrixXd::Zero(u.rows(), u.cols());
    for (long i = 0; i + 1 < u.rows(); ++i) {
      for (long j = 0; j + 1 < u.cols(); ++j) {
        const double down = u(i + 1, j) - u(i, j);
        const double right = u(i, j + 1) - u(i, j);
        du(i + 1, j) += right, du(i, j + 1) += down, du(i, j) -= down + right;
      }
    }
    return du;
  };
  for (const long n : {1, 2, 9, 70}) CHECK(close(roughness(random_matrix(n, n + 3)), by_hand(random_matrix(n, n + 3))));
  // One such array fits on the stack, and two do not.
  const Eigen::Matrix<double, 40, 40> fixed = random_matrix(40, 40);
  CHECK(close(roughness(fixed), by_hand(fixed)));
}

TEST_CASE("broadcast rows and columns are read in place, whatever the length of a line") {
  const auto misfit = pb::value_and_grad<0, 1>([](auto u, auto v, auto X) {
    return ((X.colwise() - u).array().rowwise() * v.transpose().array()).square().sum();
  });
  for (const auto& [rows, cols] : {std::pair{1, 70}, {70, 1}, {5, 700}, {101, 33}, {2500, 3}, {3, 2500}}) {
    const Eigen::VectorXd u = random_vector(rows, 2);
    const Eigen::VectorXd v = random_vector(cols, 3);
    const MatrixXd X = random_matrix(rows, cols);
    const MatrixXd gaps = X.colwise() - u;
    const auto [value, du, dv] = misfit(u, v, X);
    CHECK(close(value, (gaps * v.asDiagonal()).squaredNorm()));
    CHECK(close(du, -2 * gaps * v.cwiseAbs2(), 1e-11));
    CHECK(close(dv, 2 * v.cwiseProduct(gaps.colwise().squaredNorm().transpose()), 1e-11));
  }
}

TEST_CASE("many rows of floats add into a small table without losing their digits") {
  using Floats = Eigen::Array<float, Eigen::Dynamic, 8, Eigen::RowMajor>;
  constexpr int count = 400'000;
  const auto sums = pb::eval([](auto x, auto ids) { return pb::unsorted_segment_sum(x * 2, ids, 2); })(
      Floats(Floats::Constant(count, 8, 0.05F)), ArrayXi(ArrayXi::Ones(count)));
  CHECK(close(sums.row(1), Eigen::RowVectorXd::Constant(8, 0.1 * count), 1e-5));
  CHECK(sums.row(0).isZero(0));
}
