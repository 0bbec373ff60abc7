#include "conformance/tensors.hpp"

namespace conformance {
namespace {

// The case's pattern, with axes of size 1 in front up to the given rank.
template <int Rank>
pb::Pattern<Rank> pattern(const Case& c) {
  const auto given = tensor<2, Integer>(c.input("indices"));
  const std::ptrdiff_t added = Rank - std::ssize(c.integers("shape"));
  pb::Tensor<Integer, 2> indices(given.extent(0), added + given.extent(1));
  for (std::ptrdiff_t k = 0; k < given.extent(0); ++k)
    for (std::ptrdiff_t axis = 0; axis < given.extent(1); ++axis) indices(k, added + axis) = given(k, axis);
  return {indices, at_rank(c.integers("shape"), Rank)};
}

auto values(const Case& c) { return tensor<1>(c.input("values")); }

PULLBACK_CASE_OP(sparse_dense_mul);
PULLBACK_CASE_OP(sparse_dense_div);

template <class Op>
struct OnValues : Op {
  constexpr auto operator()(const auto& v, const auto& dense, const auto& p) const {
    return Op{}(pb::sparse(p, v), dense).values();
  }
};

const bool scaling = register_all<OnValues<sparse_dense_mul>, OnValues<sparse_dense_div>>([](const Case& c, auto op) {
  return differentiate(c, {"values", "dense"}, op, std::tuple{values(c), tensor<3>(c.input("dense"))}, pattern<3>(c));
});

const Register matmul_runner("sparse_dense_matmul", [](const Case& c) {
  const auto op = [](auto v, auto d, auto p, auto a, auto b) {
    return pb::sparse_dense_matmul(pb::sparse(p, v), d, a, b);
  };
  return differentiate(c, {"values", "dense"}, op, std::tuple{values(c), tensor<2>(c.input("dense"))}, pattern<2>(c),
                       c.flag("adjoint_a"), c.flag("adjoint_b"));
});

const Register add_runner("sparse_dense_add", [](const Case& c) {
  const auto op = [](auto v, auto d, auto p) { return pb::sparse_dense_add(pb::sparse(p, v), d); };
  return at_own_rank(
      c, differentiate(c, {"values", "dense"}, op, std::tuple{values(c), tensor<3>(c.input("dense"))}, pattern<3>(c)),
      3);
});

const Register reduce_sum_runner("sparse_reduce_sum", [](const Case& c) {
  const auto op = [](auto v, auto p, auto... axis) {
    return pb::sparse_reduce_sum(pb::sparse(p, v), pb::axes(axis...));
  };
  const auto run = [&](auto... axis) {
    const Integer added = 3 - std::ssize(c.integers("shape"));
    return at_own_rank(c, differentiate(c, {"values"}, op, std::tuple{values(c)}, pattern<3>(c), (added + axis)...),
                       3 - sizeof...(axis));
  };
  const auto& axes = c.integers("axes");
  return axes.size() == 1 ? run(axes[0]) : run(axes.at(0), axes.at(1));
});

const Register softmax_runner("sparse_softmax", [](const Case& c) {
  const auto op = [](auto v, auto p) { return pb::sparse_softmax(pb::sparse(p, v)).values(); };
  return differentiate(c, {"values"}, op, std::tuple{values(c)}, pattern<3>(c));
});

const Register to_dense_runner("sparse_to_dense", [](const Case& c) {
  const auto op = [](auto v, auto p) { return pb::sparse_to_dense(pb::sparse(p, v)); };
  return at_own_rank(c, differentiate(c, {"values"}, op, std::tuple{values(c)}, pattern<3>(c)), 3);
});

}  // namespace
}  // namespace conformance
