// Small inputs on which other tools go wrong, and the edges that docs/linear-algebra.md promises.
#include "linalg/derivatives.hpp"
#include "support/allocations.hpp"

namespace {

using Eigen::Matrix2d, Eigen::Matrix4d, Eigen::MatrixXd, Eigen::Vector2d, Eigen::VectorXd;
template <std::size_t N>
using Rows = std::array<std::array<double, N>, N>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr auto det = [](auto a) { return a.determinant(); };

static_assert(pb::grad(det)(Rows<2>{{{1, 2}, {3, 6}}}) == Rows<2>{{{6, -3}, {-2, 1}}});
static_assert(pb::det(Rows<3>{{{1, 2, 3}, {4, 5, 6}, {7, 8, 10}}}) == -3);
static_assert(pb::grad(det)(Rows<4>{{{1}, {0, 2}, {0, 0, 3}, {}}}) == Rows<4>{{{}, {}, {}, {0, 0, 0, 6}}});
static_assert(pb::cholesky(Rows<2>{{{4, 2}, {2, 10}}}) == Rows<2>{{{2, 0}, {1, 3}}});
static_assert(pb::inverse(Rows<2>{{{0, 2}, {4, 0}}}) == Rows<2>{{{0, 0.25}, {0.5, 0}}});
static_assert(
    pb::check_gradient([](auto a) { return std::get<1>(pb::slogdet(a)) + pb::cholesky(a).sum() + a.inverse().sum(); },
                       Rows<4>{{{4, 1, 0, 1}, {1, 5, 2, 0}, {0, 2, 6, 1}, {1, 0, 1, 7}}}));
// x = (2, 1) and y = (1/2, 1/4), so the gradient is -y x^T.
static_assert(pb::grad([](auto a, auto b) {
                return pb::solve(a, b).sum();
              })(Rows<2>{{{0, 2}, {4, 0}}}, std::array{2.0, 8.0}) == Rows<2>{{{-1, -0.5}, {-0.5, -0.25}}});

}  // namespace

TEST_CASE("The determinant of a singular matrix has the cofactors as its gradient", "[linalg]") {
  const Matrix4d diagonal = Eigen::Vector4d(1, 2, 3, 0).asDiagonal();
  const Matrix4d last = Eigen::Vector4d(0, 0, 0, 6).asDiagonal();
  CHECK(close(pb::grad(det)(MatrixXd{{1, 2}, {3, 6}}), MatrixXd{{6, -3}, {-2, 1}}));
  CHECK(close(pb::grad(det)(MatrixXd(diagonal)), last));
  CHECK(pb::grad(det)(diagonal) == last);
}

TEST_CASE("A Cholesky solve has its Jacobian at b = 0, and the factor a symmetric gradient", "[linalg]") {
  const Matrix2d a{{4, 2}, {2, 3}};
  const Matrix2d inverse = Matrix2d{{3, -2}, {-2, 4}} / 8;
  const auto solve = [](auto b, auto m) { return m.llt().solve(b); };
  for (int k = 0; k < 2; ++k)
    CHECK(close(std::get<1>(pb::vjp(solve)(Vector2d(0, 0), a, Vector2d::Unit(k).eval())), inverse.col(k)));
  CHECK(close(pb::grad([](auto m) { return 2 * pb::cholesky(m).diagonal().array().log().sum(); })(a), inverse));
}

TEST_CASE("A right-hand side of rank 2 is one matrix, whatever the extents", "[linalg]") {
  const pb::Tensor<double, 3> a({2, 2, 2}, {1, 0, 0, 2, 0, 4, 8, 0});
  const pb::Tensor<double, 2> b({2, 2}, {8, 16, 24, 32});
  const pb::Tensor<double, 3> x = pb::solve(a, b);
  CHECK(std::vector(x.begin(), x.end()) == std::vector<double>{8, 16, 12, 16, 3, 4, 2, 4});
  const pb::Tensor<double, 2> vectors = pb::solve(a, Vector2d(8, 24));
  CHECK(std::vector(vectors.begin(), vectors.end()) == std::vector<double>{8, 12, 3, 2});
}

TEST_CASE("Refusals name the op, the matrix and the pivot, and leave the workspace usable", "[linalg]") {
  pb::Tensor<double, 4> a(2, 3, 2, 2);
  for (int k = 0; k < 6; ++k) a(k / 3, k % 3, 0, 0) = 4, a(k / 3, k % 3, 1, 1) = k == 5 ? -2 : 1;
  pb::Workspace work;
  pb::Tensor<double, 4> l;
  const auto factor = pb::eval([](auto x) { return pb::cholesky(x); });
  CHECK_THROWS_MATCHES(
      factor.into(work, l)(a), pb::NumericError,
      Message("pullback: cholesky: the matrix of a at batch position [1, 2] is not positive definite: pivot 1 is -2"));
  CHECK_THROWS_AS(factor.into(work, l)(pb::Tensor<double, 4>(1, 1, 2, 3)), pb::ShapeError);
  a(1, 2, 1, 1) = 9;
  factor.into(work, l)(a);
  CHECK(l(1, 2, 1, 1) == 3);
}

TEST_CASE("A matrix that `where` ignores gets gradient 0, even if it is singular or NaN", "[linalg]") {
  const auto f = [](auto a, auto b, auto keep) {
    const auto terms = pb::det(a) + std::get<1>(pb::slogdet(a)) + pb::det(pb::solve(b, a)) + pb::det(pb::inverse(b));
    return pb::where(keep.array() > 0, terms, 0).sum();
  };
  for (const int n : {2, 5}) {
    pb::Tensor<double, 3> a(3, n, n);
    for (int i = 0; i < n; ++i) a(0, i, i) = a(2, i, i) = 1;
    a(2, 0, 1) = not_a_number;
    pb::Tensor<double, 3> b = a;
    for (int i = 0; i < n; ++i) b(1, i, i) = 1;
    const auto [da, db] = pb::grad<0, 1>(f)(a, b, Eigen::Vector3d(1, 0, 0));
    VectorXd first = VectorXd::Zero(3 * n * n);
    first.head(n * n) = MatrixXd::Identity(n, n).reshaped();
    CHECK(close(VectorXd::Map(da.data(), da.size()), 3 * first));
    CHECK(close(VectorXd::Map(db.data(), db.size()), -2 * first));
  }
}

TEST_CASE("A warm workspace allocates nothing, in float too", "[linalg]") {
  const auto f = [](auto a, auto b) { return a.lu().solve(b).squaredNorm() + a.llt().solve(b).sum(); };
  const Eigen::MatrixXf a = 2 * Eigen::MatrixXf::Identity(40, 40);
  const Eigen::VectorXf b = Eigen::VectorXf::Ones(40);
  pb::Workspace work;
  float value = 0;
  Eigen::MatrixXf da;
  const auto call = [&] { pb::value_and_grad(f).into(work, value, da)(a, b); };
  call();
  CHECK(count_allocations(call) == 0);
  CHECK(close(value, 30, 1e-6));
  CHECK(close(da(0, 1), -0.25, 1e-6));
  CHECK(close(da(1, 0), -0.75, 1e-6));
}

TEST_CASE("A branch that is not taken may solve a singular system", "[linalg]") {
  const auto f = [](auto a, auto b) {
    return pb::cond(a.determinant() != 0, [=] { return pb::solve(a, b).sum(); }, [=] { return a.sum() * b.sum(); });
  };
  const auto [da, db] = pb::grad<0, 1>(f)(Matrix2d{{1, 2}, {2, 4}}, Vector2d(1, 1));
  CHECK(da == Matrix2d::Constant(2));
  CHECK(db == Vector2d(9, 9));
}
