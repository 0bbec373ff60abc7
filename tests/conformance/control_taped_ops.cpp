// control.json again, written with plain `if`, `for` and `while` on pb::Var.
#include "case.hpp"
#include "pullback/tape.hpp"

namespace {

namespace pb = pullback;
using namespace conformance;
using V = pb::Var<double>;
using Vars = Eigen::Array<V, Eigen::Dynamic, 1>;
using VarMatrix = Eigen::Matrix<V, Eigen::Dynamic, Eigen::Dynamic>;
using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A scalar or a vector is a matrix of one column.
Rows read(const Array& a) {
  return Rows::Map(a.values<double>().data(), a.rank() > 0 ? a.extent(0) : 1, a.rank() > 1 ? a.extent(1) : 1);
}
Rows direction(const Case& c, const std::string& key) {
  const Rows like = read(c.input(key));
  return c.expects_hvp() ? read(c.tangent(key)) : Rows::Zero(like.rows(), like.cols());
}
Array written(const Rows& x, const Array& like) { return {like.shape, x.data()}; }

using Function = Vars (*)(Vars x, const V& w, const Case& c);

// The gradient comes from a first-order tape, and the product from a second-order one.
Result run(const Case& c, Function f) {
  using Eigen::ArrayXd;

  const Array& x = c.input("x");
  const auto [first, second] = pb::jvp<0, 1>(pb::vjp<0, 1>(pb::taped(f)))(
      ArrayXd(read(x)), c.input("w").scalar<double>(), c, ArrayXd(read(c.cotangent())),
      std::tuple(ArrayXd(direction(c, "x")), direction(c, "w")(0)));
  const auto named = [&](const auto& parts) {
    return NamedArrays{{"x", written(std::get<0>(parts), x)}, {"w", Array(std::get<1>(parts))}};
  };
  return {{written(std::get<0>(first), x)}, named(std::get<1>(first)), named(std::get<1>(second))};
}

Vars branches(Vars x, const V& w, const Case& /*c*/) {
  if (x.sum() > 0) return w * x.sin();
  return x.square() * exp(w);
}

Vars guarded(Vars x, const V& w, const Case& /*c*/) {
  for (V& one : x) one = one > 0 ? w * sqrt(one) : w * one * one;
  return x;
}

Vars four(Vars x, const V& w, const Case& c) {
  switch (c.input("index").scalar<Integer>()) {
    case 0: return w * x;
    case 1: return (w * x).sin();
    case 2: return x.sqrt();
    default: return x * exp(w);
  }
}

Vars grow(Vars x, const V& w, const Case& c) {
  while (x.square().sum() < c.number("limit")) x = w * x + x.sin() / 4;
  return x;
}

Vars branch_in_loop(Vars x, const V& w, const Case& c) {
  for (Integer step = 0; step < c.integer("steps"); ++step) {
    if (x.sum() > 0) x = w * x.sin() - 0.5;
    else x = w * x + x.cos() / 2;
  }
  return x;
}

Vars loop_in_loop(Vars x, const V& w, const Case& c) {
  for (Integer step = 0; step < c.integer("steps"); ++step) {
    x += x.sin() / 2;
    while (x.square().sum() > 1) x *= w;
  }
  return x;
}

Vars loop_in_branch(Vars x, const V& w, const Case& c) {
  if (x.sum() > 0) return grow(x, w, c);
  return w * x.cos();
}

std::tuple<VarMatrix, VarMatrix> rnn(const VarMatrix& xs, VarMatrix h, const VarMatrix& w) {
  VarMatrix all(xs.rows(), xs.cols());
  for (Eigen::Index t = 0; t < xs.rows(); ++t) {
    h = (w * h + xs.row(t).transpose()).array().tanh();
    all.row(t) = h.transpose();
  }
  return {all, h};
}

Result run_rnn(const Case& c) {
  const auto [first, second] = pb::jvp<0, 1, 2>(pb::vjp<0, 1, 2>(pb::taped(rnn)))(
      read(c.input("xs")), read(c.input("h0")), read(c.input("w")),
      std::tuple(read(c.cotangent(0)), read(c.cotangent(1))),
      std::tuple(direction(c, "xs"), direction(c, "h0"), direction(c, "w")));
  const auto named = [&](const auto& parts) {
    return NamedArrays{{"xs", written(std::get<0>(parts), c.input("xs"))},
                       {"h0", written(std::get<1>(parts), c.input("h0"))},
                       {"w", written(std::get<2>(parts), c.input("w"))}};
  };
  const auto& [all, last] = std::get<0>(first);
  return {{written(all, c.input("xs")), written(last, c.input("h0"))},
          named(std::get<1>(first)),
          named(std::get<1>(second))};
}

Register taped(const char* op, Function f) {
  return {op, [f](const Case& c) { return run(c, f); }, "taped"};
}

const Register registered[] = {
    taped("cond_branches", branches),
    taped("cond_guarded_sqrt", guarded),
    taped("select_guarded_sqrt", guarded),
    taped("switch_four", four),
    taped("while_grow", grow),
    taped("cond_in_while", branch_in_loop),
    taped("while_in_while", loop_in_loop),
    taped("while_in_cond", loop_in_branch),
    {"scan_rnn", run_rnn, "taped"},
};

}  // namespace
