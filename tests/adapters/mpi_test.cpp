// Needs: mpi
#include "pullback/adapters/mpi.hpp"

#include <string>

#include "support/catch.hpp"
#include "support/close.hpp"

namespace pb = pullback;

namespace {

int rank() {
  int own = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &own);
  return own;
}
int ranks() {
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  return count;
}

// Every rank makes all the data, for the serial result. With four ranks, the first has no rows.
struct Data {
  Eigen::MatrixXd X = Eigen::MatrixXd::NullaryExpr(
      11, 3, [](Eigen::Index i, Eigen::Index j) { return std::sin(double(i * i + 2 * j)); });
  Eigen::VectorXd y = Eigen::VectorXd::LinSpaced(11, -1, 2);
  Eigen::VectorXd w = Eigen::Vector3d(0.5, -1, 2);
  int first = 11 * rank() * rank() / (ranks() * ranks());
  int count = 11 * (rank() + 1) * (rank() + 1) / (ranks() * ranks()) - first;
  Eigen::MatrixXd own_X = X.middleRows(first, count);
  Eigen::VectorXd own_y = y.segment(first, count);
};

constexpr auto loss = [](auto w, auto X, auto y) {
  return pb::mpi::all_reduce((X * pb::mpi::broadcast(w) - y).squaredNorm()) + w.squaredNorm();
};
const auto gradient = [] { return pb::mpi::on(MPI_COMM_WORLD, pb::value_and_grad<0, 2>(loss)); };

}  // namespace

TEST_CASE("every rank gets the whole gradient in the parameters, and its own part in its shard") {
  const Data d;
  const Eigen::VectorXd residual = d.X * d.w - d.y;
  const auto [value, dw, dy] = gradient()(d.w, d.own_X, d.own_y);
  CHECK(close(value, residual.squaredNorm() + d.w.squaredNorm()));
  CHECK(close(dw, 2 * d.X.transpose() * residual + 2 * d.w));
  CHECK(close(dy, -2 * residual.segment(d.first, d.count)));
}

TEST_CASE("collectives have second derivatives") {
  const Data d;
  const Eigen::VectorXd v = Eigen::Vector3d(1, 2, -3);
  CHECK(close(pb::mpi::on(MPI_COMM_WORLD, pb::hvp(loss))(d.w, d.own_X, d.own_y, v),
              2 * d.X.transpose() * d.X * v + 2 * v));
}

TEST_CASE("broadcast gives the root's values, leaf by leaf") {
  const auto spread =
      pb::mpi::on(MPI_COMM_WORLD, pb::eval([](auto x, auto root) { return pb::mpi::broadcast(x, root); }));
  const std::tuple own{rank(), Eigen::Matrix2d(Eigen::Matrix2d{{1, 2}, {3, double(rank())}})};
  const auto [number, matrix] = spread(own, ranks() - 1);
  CHECK(number == ranks() - 1);
  CHECK(matrix == Eigen::Matrix2d{{1, 2}, {3, double(ranks() - 1)}});
  CHECK_THROWS_AS(spread(own, ranks()), pb::IndexError);
  if (ranks() > 1) CHECK_THROWS_AS(spread(own, rank()), pb::Error);
}

TEST_CASE("a common result goes back into each rank's work through broadcast, and never without") {
  const Data d;
  constexpr auto with = [](auto y) {
    return pb::mpi::all_reduce((y * pb::mpi::broadcast(pb::mpi::all_reduce(y.sum()))).sum());
  };
  CHECK(close(pb::mpi::on(MPI_COMM_WORLD, pb::grad(with))(d.own_y), Eigen::VectorXd::Constant(d.count, 2 * d.y.sum())));

  constexpr auto without = [](auto x) { return pb::mpi::all_reduce(x * pb::mpi::all_reduce(x)); };
  CHECK_THROWS_AS(pb::mpi::on(MPI_COMM_WORLD, pb::grad(without))(1.0), pb::Error);
  constexpr auto counted_on_each_rank = [](auto x) {
    const auto own = pb::mpi::broadcast(x);
    return pb::mpi::all_reduce(own) + own * own;
  };
  CHECK_THROWS_AS(pb::mpi::on(MPI_COMM_WORLD, pb::grad(counted_on_each_rank))(1.0), pb::Error);
}

TEST_CASE("a bad shard on one rank is an error on all, and the next call works") {
  const Data d;
  const bool bad = rank() == ranks() - 1;
  pb::Workspace work;
  double value = 0;
  Eigen::VectorXd dw, dy;
  const auto call = gradient().into(work, value, dw, dy);

  std::string message;
  try {
    call(d.w, d.own_X, bad ? Eigen::VectorXd::Zero(20).eval() : d.own_y);
  } catch (const pb::ShapeError& error) {
    message = error.what();
  }
  CHECK(message.find("size 20") != std::string::npos);
  if (!bad) CHECK(message.find("rank " + std::to_string(ranks() - 1) + " failed") != std::string::npos);

  // Each rank's sizes fit together, but the last has more parameters.
  const int n = bad ? 4 : 3;
  if (ranks() > 1)
    CHECK_THROWS_AS(call(Eigen::VectorXd::Zero(n).eval(), Eigen::MatrixXd::Zero(d.count, n).eval(), d.own_y),
                    pb::ShapeError);

  call(d.w, d.own_X, d.own_y);
  CHECK(close(dw, 2 * d.X.transpose() * (d.X * d.w - d.y) + 2 * d.w));
}

TEST_CASE("a collective outside mpi::on is an error") {
  const Data d;
  CHECK_THROWS_AS((pb::value_and_grad<0, 2>(loss)(d.w, d.own_X, d.own_y)), pb::Error);
}
