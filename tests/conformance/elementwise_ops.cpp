#include "conformance/tensors.hpp"

namespace conformance {
namespace {

// A scalar takes the scalar kernels, and any array the vector ones.
template <class Op>
Result unary(const Case& c) {
  const Array& x = c.input("x");
  if (x.rank() == 0) return differentiate(c, {"x"}, Op{}, std::tuple{tensor<0>(x)});
  Result result = differentiate(c, {"x"}, Op{}, std::tuple{tensor<1>(x)});
  restore_shape(c, result, [](const Shape& shape) { return at_rank(shape, 1); });
  return result;
}

template <class Op>
Result binary(const Case& c, const char* first, const char* second) {
  const Array& a = c.input(first);
  const Array& b = c.input(second);
  if (a.rank() + b.rank() == 0) return differentiate(c, {first, second}, Op{}, std::tuple{tensor<0>(a), tensor<0>(b)});
  Result result = differentiate(c, {first, second}, Op{}, std::tuple{tensor<2>(a), tensor<2>(b)});
  restore_shape(c, result, [](const Shape& shape) { return at_rank(shape, 2); });
  return result;
}

// A reduction over every axis runs as one over a vector's.
template <class Op>
Result reduction(const Case& c) {
  const Array& x = c.input("x");
  const auto& axes = c.integers("axes");
  if (std::cmp_equal(axes.size(), x.rank())) return differentiate(c, {"x"}, Op{}, std::tuple{tensor<1>(x)}, 0);
  return differentiate(c, {"x"}, Op{}, std::tuple{tensor<2>(x)}, axes.at(0));
}

#define UNARY(op) const Register op##_runner(#op, unary<decltype([](auto x) { return pb::op(x); })>);
UNARY(exp)
UNARY(expm1)
UNARY(sin)
UNARY(cos)
UNARY(tan)
UNARY(tanh)
UNARY(erf)
UNARY(log)
UNARY(log1p)
UNARY(sqrt)
UNARY(lgamma)
UNARY(sigmoid)
UNARY(softplus)
UNARY(abs)

#define BINARY(op, first, second)                                                           \
  const Register op##_runner(#op, [](const Case& c) {                                       \
    return binary<decltype([](auto a, auto b) { return pb::op(a, b); })>(c, first, second); \
  });
BINARY(atan2, "y", "x")
BINARY(hypot, "x", "y")
BINARY(pow, "x", "y")

#define REDUCTION(op) \
  const Register op##_runner(#op, reduction<decltype([](auto x, auto axis) { return pb::op(x, pb::axes(axis)); })>);
REDUCTION(logsumexp)
REDUCTION(prod)
REDUCTION(norm)
REDUCTION(max)

const Register softmax_runner("softmax", [](const Case& c) {
  Result result = differentiate(c, {"x"}, [](auto x) { return pb::softmax(x); }, std::tuple{tensor<2>(c.input("x"))});
  restore_shape(c, result, [](const Shape& shape) { return at_rank(shape, 2); });
  return result;
});

}  // namespace
}  // namespace conformance
