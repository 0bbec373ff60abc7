// Generator: generators/kernels.cpp
#include "generate/cases.hpp"
#include "pullback/tape.hpp"
#include "support/close.hpp"
// It names types of cases.hpp.
#include "generated/kernels.hpp"

namespace pb = pullback;
using Eigen::Index, Eigen::MatrixXd, Eigen::VectorXd;

namespace {

struct Derivatives {
  VectorXd y;
  MatrixXd jacobian, hessian;
};

Derivatives from_kernel(cases::Kernel kernel, const VectorXd& x, Index results) {
  Derivatives all{VectorXd(results), MatrixXd(results, x.size()), MatrixXd(x.size(), x.size())};
  REQUIRE(kernel(x.data(), all.y.data(), all.jacobian.data(), all.hessian.data()));
  return all;
}

using Vars = cases::Vector<pb::Var<double>>;

void check_against_tape(cases::Kernel kernel, const std::function<Vars(const Vars&)>& f, const VectorXd& x) {
  const Derivatives got = from_kernel(kernel, x, 2);
  const Vars y = f(x.cast<pb::Var<double>>());
  CHECK(close(got.y, y, 1e-11));
  CHECK(close(got.jacobian, pb::jacobian(pb::taped(f))(x), 1e-9));
  CHECK(close(got.hessian, pb::hessian(pb::taped([&](const Vars& v) { return cases::digest(f(v)); }))(x), 1e-8));
}

}  // namespace

TEST_CASE("generated and taped derivatives agree on random programs") {
  for (int seed = 0; seed < cases::random_programs; ++seed)
    for (unsigned point = 1; point <= 8; ++point) {
      CAPTURE(seed, point);
      check_against_tape(
          random_kernels[seed], [seed](const Vars& x) { return cases::random_program(seed, x); },
          random_vector(3, point));
    }
}

TEST_CASE("a function that is split into parts is right on both its paths") {
  for (const VectorXd& x : {vector_of({2, 0.5}), vector_of({0.5, 2}), vector_of({-2, 0.5})})
    check_against_tape(chain<double>, cases::chain<pb::Var<double>>, x);
}

TEST_CASE("Eigen's algorithms have two right derivatives, also where Eigen skips work") {
  for (int k = 0; k < int(cases::Algorithm::count); ++k)
    for (const VectorXd& x : {cases::general_point(), cases::special_point(cases::Algorithm(k))}) {
      CAPTURE(k, x(1));
      const auto f = [k](const VectorXd& at) { return cases::run(cases::Algorithm(k), at); };
      constexpr double h = 1e-3;
      const auto step = [&](Index i) -> VectorXd { return h * VectorXd::Unit(12, i); };
      const auto digest = [&](const VectorXd& at) { return cases::digest(f(at)); };
      Derivatives want{f(x), MatrixXd(3, 12), MatrixXd(12, 12)};
      for (Index j = 0; j < 12; ++j) {
        want.jacobian.col(j) = (f(x + step(j)) - f(x - step(j))) / (2 * h);
        for (Index i = 0; i <= j; ++i) {
          const VectorXd along = step(i) + step(j), across = step(i) - step(j);
          want.hessian(i, j) = want.hessian(j, i) =
              (digest(x + along) + digest(x - along) - digest(x + across) - digest(x - across)) / (4 * h * h);
        }
      }
      const Derivatives got = from_kernel(algorithm_kernels[k], x, 3);
      CHECK(close(got.y, want.y));
      CHECK(close(got.jacobian, want.jacobian, 1e-5));
      CHECK(close(got.hessian, want.hessian, 2e-4));
    }
}

TEST_CASE("every transform is generated, and they nest") {
  const float angle = 0.3F;
  float third = 0;
  REQUIRE(third_slope(&angle, &third));
  CHECK(close(third, -8 * std::cos(0.6), 1e-6));

  using Pair = std::array<double, 2>;
  const Pair x{2, 3}, t{5, 7};
  const double k = 10;
  double value = 0, by_k = 0;
  Pair by_x{}, curved{}, y{}, pushed{}, pulled{};
  REQUIRE(transforms(x.data(), &k, t.data(), &value, by_x.data(), &by_k, curved.data(), y.data(), pushed.data(),
                     pulled.data()));
  CHECK(std::tuple(value, by_x, by_k) == std::tuple(120, Pair{120, 40}, 12));
  CHECK(curved == Pair{60 * 5 + 40 * 7, 40 * 5});
  CHECK(std::tuple(y, pushed, pulled) == std::tuple(Pair{4, 6}, Pair{20, 29}, Pair{41, 14}));

  REQUIRE(static_ops(x.data(), y.data()));
  CHECK(close(y[0], 4 + 1 / (1 + std::exp(-2.0))));
}

TEST_CASE("matrices lie by column, and a result may overwrite an argument") {
  std::array<double, 6> a{1, 2, 3, 4, 5, 6};
  REQUIRE(transposed(a.data(), a.data()));
  CHECK(a == std::array<double, 6>{1, 3, 5, 2, 4, 6});
}

TEST_CASE("each side of a comparison is generated, and a missing path writes nothing") {
  const auto at = [](double x) {
    std::array<double, 2> y{99, 99};
    const bool done = pieces(&x, y.data(), y.data() + 1);
    return std::tuple(done, y[0], y[1]);
  };
  CHECK(at(-0.5) == std::tuple(true, -0.25, 1));
  CHECK(at(0.5) == std::tuple(true, 0.125, 0.75));
  CHECK(at(4) == std::tuple(true, 2, 0.25));
  CHECK(at(-2) == std::tuple(false, 99, 99));

  for (const double x : {-2.0, -0.25, 0.25, 4.0}) {
    double y = 99;
    CHECK(some_pieces(&x, &y) == (std::abs(x) < 1));
    CHECK((y == 99) == (std::abs(x) > 1));
  }

  const double origin[2] = {}, axis[2] = {2, 0};
  std::array<double, 4> slope{};
  CHECK(!unit_slope(origin, slope.data()));
  CHECK(unit_slope(axis, slope.data()));
  CHECK(slope == std::array<double, 4>{0, 0, 0, 0.5});
}

TEST_CASE("the lanes of a pack may take different paths") {
  using Pack = double __attribute__((vector_size(16)));
  Pack y{99, 99}, slope{};
  const Pack failing{0.5, -2}, together{4, 16}, apart{-0.5, 4};
  CHECK(!pieces(&failing, &y, &slope));
  CHECK(std::tuple(+y[0], +y[1]) == std::tuple(99, 99));
  CHECK(pieces(&together, &y, &slope));
  CHECK(std::tuple(+y[0], +y[1], +slope[1]) == std::tuple(2, 4, 0.125));
  CHECK(pieces(&apart, &y, &slope));
  CHECK(std::tuple(+y[0], +y[1], +slope[0], +slope[1]) == std::tuple(-0.25, 2, 1, 0.25));

  const VectorXd first = random_vector(3, 1), second = random_vector(3, 2);
  const Pack x[] = {{first(0), second(0)}, {first(1), second(1)}, {first(2), second(2)}};
  Pack values[2], jacobian[6], hessian[9];
  REQUIRE(random1(x, values, jacobian, hessian));
  CHECK(close(hessian[4][0], from_kernel(random_kernels[1], first, 2).hessian(4)));
  CHECK(close(hessian[4][1], from_kernel(random_kernels[1], second, 2).hessian(4)));
}
