// Static functions and ops, called on Vars.
#include "tape/vars.hpp"

TEST_CASE("a static function is one node, however much it computes") {
  constexpr auto hot_spot = [](auto v, auto scale) { return pb::softplus(v.array() * scale).sum(); };
  const auto f = [&](const Vars& x) { return sin(pb::eval(hot_spot)(x, V(x[0] * x[1]))) * x[2]; };
  CHECK(matches_differences(f, random_vector(5)));

  // For each element: a Var, an adjoint, and the node's value, number and cotangent. Statements would need edges.
  pb::Workspace work;
  FirstOrder result;
  first_order(f, random_vector(10'000), work, result);
  CHECK(work.bytes() < 10'000 * (sizeof(V) + 8 + 20 + 16));
}

TEST_CASE("a node keeps what its function captured") {
  const auto f = [](const Vars& x) {
    V y = x[0];
    for (double power = 2; power < 4; ++power) {
      const VectorXd local = VectorXd::Constant(2, power);
      y = pb::eval([&](auto v) { return (v * local).sum() * pb::pow(v, power); })(y);
    }
    return y;  // 6 (4 x^3)^4
  };
  CHECK(first_order(f, vector_of({1})).gradient[0] == 1536 * 12);
  CHECK(second_order(f, vector_of({1}))(0, 0) == 1536 * 132);
}

TEST_CASE("a segment op keeps its ids, and a result that is not used has no slope") {
  const auto f = [](const Vars& x) {
    std::vector<int> ids{1, 0, 1, 2};
    const Vars sums = pb::unsorted_segment_sqrt_n(x, ids, 3);
    ids = {0, 0, 0, 0};
    const Vars roots = pb::sqrt(sums);
    return roots[0] + sums[1] * std::sqrt(2.0);
  };
  CHECK(close(first_order(f, vector_of({1, 4, 3, 0})).gradient, vector_of({1, 0.25, 1, 0})));
}

TEST_CASE("a sparse op outlives its pattern") {
  const auto f = [](const Vars& x) {
    const pb::Pattern<2> pattern((Eigen::Matrix2i() << 0, 1, 1, 0).finished(), {2, 2});
    return pb::sparse_dense_mul(pb::sparse(pattern, x.head(2)), x.tail(2)).values().sum();
  };
  CHECK(first_order(f, vector_of({1, 2, 3, 4})).gradient == vector_of({4, 3, 2, 1}));
}

TEST_CASE("a linear algebra op has its own rule, and its own errors") {
  const auto det = [](const Vars& x) { return pb::det(VarMatrix::Map(x.data(), 2, x.size() / 2)); };
  CHECK(first_order(det, vector_of({1, 3, 2, 6})).gradient == vector_of({6, -2, -3, 1}));
  CHECK(matches_differences(det, random_vector(4)));
  CHECK_THROWS_AS(first_order(det, random_vector(6)), pb::ShapeError);
  CHECK(close(det(vector_of({1, 3, 2, 7}).cast<V>()).value(), 1));  // Constants need no tape.
}
