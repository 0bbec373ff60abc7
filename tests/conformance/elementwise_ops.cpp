#include "conformance/tensors.hpp"

namespace conformance {
namespace {

PULLBACK_CASE_OP(exp);
PULLBACK_CASE_OP(expm1);
PULLBACK_CASE_OP(sin);
PULLBACK_CASE_OP(cos);
PULLBACK_CASE_OP(tan);
PULLBACK_CASE_OP(tanh);
PULLBACK_CASE_OP(erf);
PULLBACK_CASE_OP(log);
PULLBACK_CASE_OP(log1p);
PULLBACK_CASE_OP(sqrt);
PULLBACK_CASE_OP(lgamma);
PULLBACK_CASE_OP(sigmoid);
PULLBACK_CASE_OP(softplus);
PULLBACK_CASE_OP(abs);

// A scalar takes the scalar kernels, and any array the vector ones.
const bool unary = register_all<exp, expm1, sin, cos, tan, tanh, erf, log, log1p, sqrt, lgamma, sigmoid, softplus, abs>(
    [](const Case& c, auto op) {
      const Array& x = c.input("x");
      if (x.rank() == 0) return differentiate(c, {"x"}, op, std::tuple{tensor<0>(x)});
      return at_own_rank(c, differentiate(c, {"x"}, op, std::tuple{tensor<1>(x)}), 1);
    });

PULLBACK_CASE_OP(atan2);
PULLBACK_CASE_OP(hypot);
PULLBACK_CASE_OP(pow);

const bool binary = register_all<atan2, hypot, pow>([](const Case& c, auto op) {
  const auto names = c.op == "atan2" ? std::vector<std::string>{"y", "x"} : std::vector<std::string>{"x", "y"};
  const Array& a = c.input(names[0]);
  const Array& b = c.input(names[1]);
  if (a.rank() + b.rank() == 0) return differentiate(c, names, op, std::tuple{tensor<0>(a), tensor<0>(b)});
  return at_own_rank(c, differentiate(c, names, op, std::tuple{tensor<2>(a), tensor<2>(b)}), 2);
});

PULLBACK_CASE_OP(logsumexp);
PULLBACK_CASE_OP(prod);
PULLBACK_CASE_OP(norm);
PULLBACK_CASE_OP(max);

template <class Op>
struct AlongAxis : Op {
  constexpr auto operator()(const auto& x, const auto& axis) const { return Op{}(x, pb::axes(axis)); }
};

// A reduction over every axis runs along the one row that they make.
const bool reductions =
    register_all<AlongAxis<logsumexp>, AlongAxis<prod>, AlongAxis<norm>, AlongAxis<max>>([](const Case& c, auto op) {
      const Array& x = c.input("x");
      const auto& axes = c.integers("axes");
      const bool whole = std::cmp_equal(axes.size(), x.rank());
      const auto rows = tensor<2>(x, whole ? Shape{1, x.size()} : x.shape);
      return at_own_rank(c, differentiate(c, {"x"}, op, std::tuple{rows}, whole ? 1 : axes.at(0)), 1);
    });

const Register softmax_runner("softmax", [](const Case& c) {
  return at_own_rank(
      c, differentiate(c, {"x"}, [](auto x) { return pb::softmax(x); }, std::tuple{tensor<2>(c.input("x"))}), 2);
});

}  // namespace
}  // namespace conformance
