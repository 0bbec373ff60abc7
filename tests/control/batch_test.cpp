// A batched map against the same body under `scan`, which takes one item at a time.
#include <array>
#include <string>

#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::MatrixX3d, Eigen::MatrixXd, Eigen::VectorXd, Eigen::VectorXi;

namespace {

// `Body` takes the shared parameters and then an item of each array. The squares give each item another cotangent.
template <class Body>
constexpr auto mapped =
    [](auto p, auto... xs) { return pb::map([&](auto... x) { return Body{}(p, x...); }, xs...).squaredNorm(); };
template <class Body>
constexpr auto scanned = [](auto p, auto... xs) {
  const auto step = [&](auto count, auto items) {
    return std::pair{count, std::apply([&](auto... x) { return Body{}(p, x...); }, items)};
  };
  return std::get<1>(pb::scan(step, 0.0, std::tuple{xs...})).squaredNorm();
};

template <class Body>
std::string listing(Body /*body*/, const auto&... arguments) {
  return pb::show(pb::value_and_grad<0, 1>(mapped<Body>), arguments...);
}
template <class Body>
auto batched(Body /*body*/, const auto&... arguments) {
  return pb::value_and_grad<0, 1>(mapped<Body>)(arguments...);
}

template <class Body>
bool agrees(Body body, const auto&... arguments) {
  const auto [value, by_shared, by_items] = batched(body, arguments...);
  const auto want = pb::value_and_grad<0, 1>(scanned<Body>)(arguments...);
  return listing(body, arguments...).find("stays scalar") == std::string::npos && std::isfinite(value) &&
         close(value, std::get<0>(want), 1e-10) && close(by_shared, std::get<1>(want), 1e-10) &&
         close(by_items, std::get<2>(want), 1e-10);
}

const VectorXd shared = random_vector(6, 5);
const MatrixX3d points = random_matrix(37, 3);

}  // namespace

TEST_CASE("the side of a branch that an item does not take leaks no NaN") {
  constexpr auto body = [](auto p, auto x) {
    const auto inner = [&] {
      return pb::cond(x(1) > 0, [&] { return x * log(x(1)); }, [&] { return x / x.norm() * p(1); });
    };
    return pb::cond(x(0) > 0, [&] { return x * sqrt(x(0)) * p(0); }, inner);
  };
  MatrixX3d x = points;
  x.row(3) << 1, 0, 0;
  x.row(4) << 0, 0, 2;
  CHECK(agrees(body, shared, x));
  CHECK(agrees(body, shared, MatrixX3d(0, 3)));

  // The sum of x^1.5 over the positive x has the curvature 0.75 / sqrt(x) there.
  constexpr auto roots = [](auto v) {
    return pb::map([](auto s) { return pb::cond(s > 0, [&] { return s * sqrt(s); }, [&] { return -s; }); }, v).sum();
  };
  STATIC_REQUIRE(pb::hvp(roots)(std::array{4.0, 0.0, 0.25}, std::array{1.0, 1.0, 1.0}) == std::array{0.375, 0.0, 1.5});
  CHECK(pb::hvp(roots)(vector_of({4, 0, -1}), vector_of({1, 1, 1})) == vector_of({0.375, 0, 0}));
  CHECK(pb::check_finite(pb::grad(roots))(vector_of({4, -1})) == vector_of({3, -1}));
  const std::string steps = pb::show(pb::hvp(roots), shared, shared);
  CHECK(steps.find("fused loop") == steps.rfind("fused loop"));
}

TEST_CASE("checks throw only for the items that reach them") {
  constexpr auto body = [](auto p, auto x, auto k) {
    const auto nothing = [&] { return x(0); };
    const auto read = [&] { return p(k) * p(pb::stack(k, k / 2)).sum() * x(60 / (k + 1) % 3); };
    const auto beyond = [&] { return p(8) * x(2); };
    return pb::select_case(pb::where(k == -1, 0, pb::where(k == 100, 2, 1)), std::tuple{nothing, read, beyond});
  };
  VectorXi ids = VectorXi::LinSpaced(37, 0, 36).unaryExpr([](int k) { return k % 7 - 1; });
  CHECK(agrees(body, shared, points, ids));
  ids[20] = 6;
  CHECK_THROWS_WITH(batched(body, shared, points, ids),
                    "pullback: coefficient: index 6 on axis 0 is outside the size 6");
  ids[20] = 100;
  CHECK_THROWS_AS(batched(body, shared, points, ids), pb::IndexError);
  CHECK(agrees(body, random_vector(9), points, ids));
}

TEST_CASE("a check that all items share runs only if there are items") {
  constexpr auto body = [](auto p, auto x) { return p.head(x.size()).dot(x) * p(4) + x(1); };
  CHECK(agrees(body, shared, MatrixXd(points)));
  CHECK(std::get<0>(batched(body, random_vector(2), MatrixXd(0, 3))) == 0);
  CHECK_THROWS_AS(batched(body, random_vector(4), MatrixXd(points)), pb::IndexError);
  CHECK_THROWS_AS(batched(body, shared, random_matrix(5, 1)), pb::IndexError);
}

TEST_CASE("gathers and small solves go along, and a singular matrix in another branch is no error") {
  constexpr auto body = [](auto p, auto x, auto ids) {
    const auto A = pb::stack(pb::segment<2>(p, ids(0)), p(ids).cwiseProduct(pb::head<2>(x)));
    return pb::cond(
        x(0) != 0, [&] { return pb::solve(A, pb::tail<2>(x)) * A.determinant(); }, [&] { return A.col(0); });
  };
  Eigen::MatrixX2i ids(37, 2);
  for (int i = 0; i < 37; ++i) ids.row(i) << i % 5, i % 6;
  MatrixX3d x = points;
  x.row(7).setZero();
  CHECK(agrees(body, shared, x, ids));
  CHECK_THROWS_AS(batched(body, VectorXd::Zero(6).eval(), x, ids), pb::NumericError);
  ids(30, 1) = -1;
  CHECK_THROWS_AS(batched(body, shared, x, ids), pb::IndexError);
}

TEST_CASE("a choice that all items share runs one branch, and a shared matrix solves for all at once") {
  constexpr auto body = [](auto A, auto x) {
    return pb::cond(A(0, 0) > 0, [&] { return A.llt().solve(x); }, [&] { return pb::cumsum(x); });
  };
  const MatrixXd A = random_matrix(6, 6) + 7 * MatrixXd::Identity(6, 6);
  CHECK(agrees(body, A, random_matrix(9, 6)));
  CHECK(agrees(body, MatrixXd(-A), random_matrix(9, 6)));
}

TEST_CASE("a mapped determinant still pivots where its expansion would overflow") {
  constexpr auto each = [](auto X) {
    return pb::map([](auto x) { return (2 * pb::reshaped<3, 3>(x)).determinant(); }, X);
  };
  Eigen::Matrix<double, Eigen::Dynamic, 9> X(2, 9);
  X << 1e-300, 0, 0, 0, 1e200, 0, 0, 0, 1e200, 0.1, 0.2, 0.3, 0.1, 0.2, 0.3, 0.7, 0.5, 0.9;
  CHECK(close(pb::eval(each)(X)[0], 8e100));
  CHECK(pb::eval(each)(X)[1] == 0);
}

TEST_CASE("inner loops of a fixed count go along") {
  constexpr auto body = [](auto p, auto x) {
    const auto short_sum = pb::fold(3, [&](auto sum, auto i) { return sum * p(i + 1) + x(i); }, x(0));
    const auto step = [&](auto y, auto i) { return y + 0.01 * sin(y.array() * p(i % 6)).matrix(); };
    return pb::fold(100, step, x) * short_sum;
  };
  CHECK(agrees(body, shared, points));
}

TEST_CASE("a matrix times each item is one matrix product") {
  constexpr auto body = [](auto W, auto x, auto label) {
    const auto z = W.transpose() * tanh((W * x).array()).matrix() / x.norm();
    return pb::logsumexp(z) - z(label) + W.row(label).dot(x.reverse());
  };
  const MatrixXd W = random_matrix(7, 5);
  const MatrixXd X = random_matrix(9, 5, 2);
  const VectorXi labels{{0, 1, 2, 3, 4, 4, 2, 0, 1}};
  CHECK(agrees(body, W, X, labels));
  CHECK(listing(body, W, X, labels).find("matvec") == std::string::npos);
  CHECK_THROWS_AS(batched(body, W, random_matrix(9, 6), labels), pb::ShapeError);
}

TEST_CASE("a mapped norm is right at 0 and where its squares leave the range") {
  constexpr auto lengths = [](auto X) { return pb::map([](auto x) { return x.norm(); }, X).sum(); };
  for (const double scale : {1e-200, 1.0, 1e200}) {
    const auto [length, slopes] = pb::value_and_grad(lengths)(MatrixX3d{{0, 0, 0}, {3 * scale, 0, 4 * scale}});
    CHECK(close(length / scale, 5.0));
    CHECK(close(slopes, MatrixX3d{{0, 0, 0}, {0.6, 0, 0.8}}));
  }
}

TEST_CASE("small polar and singular value decompositions go along") {
  constexpr auto body = [](auto p, auto x) {
    const auto A = pb::reshaped<2, 2>(pb::stack(x(0), x(1), x(2), p(0)));
    const auto turned = [&] { return std::get<0>(pb::polar(A, pb::proper))(0, 1); };
    return pb::cond(x(0) > 0, turned, [&] { return std::get<1>(pb::svd(A))(1); });
  };
  CHECK(agrees(body, shared, points));
}

TEST_CASE("a long body is not written out for each of a few items") {
  // 40 sines in a row have the product of their cosines as slope.
  constexpr auto total = [](auto xs) {
    const auto sines = [](auto x) {
      auto y = pb::scalar(x);
      for (int k = 0; k < 40; ++k) y = sin(y);
      return y;
    };
    return pb::map(sines, xs).sum();
  };
  using Vector16d = Eigen::Vector<double, 16>;
  const Vector16d xs = random_vector(16);
  Vector16d want = Vector16d::Ones();
  Vector16d y = xs;
  for (int k = 0; k < 40; ++k) want.array() *= y.array().cos(), y = y.array().sin();
  CHECK(close(pb::grad(total)(xs), want));
  CHECK(pb::show(total, xs).find("too long to write out") != std::string::npos);
}

TEST_CASE("show says why a map stays scalar") {
  const auto says = [](auto body, const char* words) {
    return pb::show(mapped<decltype(body)>, shared, shared).find(words) != std::string::npos;
  };
  CHECK(says([](auto, auto x) { return pb::while_loop([](auto y) { return y > 1; }, [](auto y) { return y / 2; }, x); },
             "a map stays scalar: while_loop is a loop whose count is not a constant"));
  CHECK(says([](auto p, auto x) { return exp(p.array() * x).sum(); }, "would repeat a large array for every item"));
}

TEST_CASE("a batch of semidefinite systems, some of them singular") {
  const auto solved = [](auto p, auto x) {
    const auto weights = pb::stack(x(0) * x(0), pb::where(x(1) > 0, x(1), 0.0), 1.0 + x(2) * x(2));
    return weights.asDiagonal().toDenseMatrix().ldlt().solve(pb::head<3>(p)).sum();
  };
  CHECK(agrees(solved, shared, points));
}
