// Every kind of Eigen object as an argument, a capture and an output.
#include "table.hpp"

using namespace table;
using Eigen::MatrixXd, Eigen::VectorXd, Eigen::seq;
using pb::detail::InMemory;
using Strides = Eigen::Stride<Dynamic, Dynamic>;

namespace {

// Element by element, which does not depend on the strides that Eigen reports.
Result elements_of(const auto& x) {
  Result result{"matrix", Eigen::MatrixXcd(x.rows(), x.cols())};
  for (Index i = 0; i < x.rows(); ++i)
    for (Index j = 0; j < x.cols(); ++j) result.values(i, j) = x(i, j);
  return result;
}

constexpr auto copy = [](auto x) { return x.matrix(); };

template <bool in_memory, class T>
void check_read(const char* name, const T& x) {
  static_assert(InMemory<T> == in_memory);
  compare(name, {result_of(pb::eval(copy)(x))}, {elements_of(x)});
}

template <class T>
void check_written(const char* name, T x) {
  check_read<true>(name, x);
  const Eigen::Matrix<double, T::RowsAtCompileTime, T::ColsAtCompileTime> fresh = random_matrix(x.rows(), x.cols(), 7);
  pb::Workspace work;
  pb::eval(copy).into(work, x)(fresh);
  compare(name, {elements_of(x)}, {elements_of(fresh)});
}

}  // namespace

#define CHECK_COPIED(...) check_read<false>(#__VA_ARGS__, __VA_ARGS__)
#define CHECK_IN_PLACE(...) check_written(#__VA_ARGS__, __VA_ARGS__)

TEST_CASE("views with true strides are read and written in place") {
  MatrixXd m = random_matrix(4, 6);
  ByRows<> r = m;
  Eigen::VectorXcd z = random_complex(3, 1);
  CHECK_IN_PLACE(m.block(1, 2, 2, 3));
  CHECK_IN_PLACE(r.block(1, 2, 2, 3).transpose());
  CHECK_IN_PLACE(m.row(1).tail(3).array());
  CHECK_IN_PLACE(r.col(1));
  CHECK_IN_PLACE(m(seq(1, 2), seq(2, 4)));
  CHECK_IN_PLACE(m.diagonal(1));
  CHECK_IN_PLACE(m.reshaped(3, 8));
  CHECK_IN_PLACE(z.imag());
  CHECK_IN_PLACE(Eigen::Ref<MatrixXd>(m.topRows(2)));
  CHECK_IN_PLACE(MatrixXd::Map(m.data(), 2, 3, Strides(8, 2)));
  CHECK_IN_PLACE(MatrixXd::Map(&m(3, 5), 2, 3, Strides(-8, -2)));
  static_assert(InMemory<Eigen::Matrix<long double, 2, 2>> && !InMemory<double> && !InMemory<std::vector<double>>);
}

TEST_CASE("any other expression is evaluated into a copy") {
  MatrixXd m = random_matrix(4, 6);
  ByRows<> r = m;
  Eigen::MatrixXcd z = random_complex(3, 3);
  const std::vector<int> ids{3, 0, 0};
  CHECK_COPIED(m(1, seq(0, 4, 2)));
  CHECK_COPIED(r(seq(0, 3, 2), 1));
  CHECK_COPIED(m(seq(3, 0, -1), seq(0, 4, 2)));
  CHECK_COPIED(m(ids, ids));
  CHECK_COPIED(m(1, seq(0, 4, 2)).transpose().array());
  CHECK_COPIED(m.reverse());
  CHECK_COPIED(r.reshaped(3, 8));
  CHECK_COPIED(MatrixXd::Map(m.data(), 3, 3, Strides(8, 2)).diagonal());
  CHECK_COPIED(z.topRows(2).real());
  CHECK_COPIED(2 * m + r);

  const auto triangle = m.leftCols(4).triangularView<Eigen::Lower>();
  CHECK(close(pb::eval(copy)(triangle.solve<Eigen::OnTheRight>(r.leftCols(4))),
              MatrixXd(triangle.solve<Eigen::OnTheRight>(r.leftCols(4)))));
  const MatrixXd product = m * r.transpose();
  CHECK(close(pb::eval(copy)(m * r.transpose()), product));
}

TEST_CASE("an indexed view is right as an argument, in a gradient, as a capture and through pb::ref") {
  MatrixXd m = MatrixXd::Zero(3, 5);
  m.row(1) << 10, 20, 30, 40, 50;
  const auto view = m(1, seq(0, 4, 2));
  constexpr auto squares = [](auto x) { return x.squaredNorm(); };
  CHECK(pb::eval(squares)(view) == 3500);
  CHECK(close(pb::grad(squares)(view), Eigen::RowVector3d(20, 60, 100)));
  CHECK(pb::eval([&](auto s) { return (s * view).squaredNorm(); })(1.0) == 3500);
  CHECK(pb::eval([&](auto s) { return (s * pb::ref(view)).squaredNorm(); })(1.0) == 3500);
  CHECK(pb::eval([&](auto s) { return (s * pb::ref(m)(1, seq(0, 4, 2))).squaredNorm(); })(1.0) == 3500);
}

// In Eigen 3.4, making such a block asks for strides that the view does not have.
TEST_CASE("a block of an indexed view is right, although Eigen 5 itself misreads it") {
  [](auto m) {
    if constexpr (EIGEN_MAJOR_VERSION >= 5) {
      CHECK(close(pb::eval(copy)(m(1, seq(0, 4, 2)).tail(2)), Eigen::RowVector2d(m(1, 2), m(1, 4))));
      CHECK(close(pb::eval(copy)(m(1, seq(0, 4, 2)).transpose().head(2).array()), Eigen::Vector2d(m(1, 0), m(1, 2))));
    }
  }(random_matrix(3, 5));
}
