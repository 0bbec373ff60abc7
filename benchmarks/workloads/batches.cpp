// A function of one item under pb::map, beside the same work written for the whole batch.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;
using Eigen::Dynamic, Eigen::RowMajor;
using Rows = Eigen::Matrix<double, Dynamic, Dynamic, RowMajor>;

constexpr auto with_cond = [](auto X) {
  auto huber = [](auto x) {
    auto r = x.squaredNorm();
    return pb::cond(r < 1, [&] { return r; }, [&] { return 2 * sqrt(r) - 1; });
  };
  return pb::map(huber, X).sum();
};
constexpr auto with_where = [](auto X) {
  auto huber = [](auto x) {
    auto r = x.squaredNorm();
    return pb::where(r < 1, r, 2 * sqrt(r) - 1);
  };
  return pb::map(huber, X).sum();
};

constexpr auto mapped_det = [](auto X) {
  return pb::map([](auto x) { return pb::reshaped<4, 4>(x).determinant(); }, X).sum();
};
constexpr auto batched_det = [](auto X) { return pb::det(pb::reshape(pb::as_tensor(X), X.rows(), 4, 4)).sum(); };

constexpr auto mapped_network = [](auto W, auto V, auto X) {
  return pb::map([&](auto x) { return pb::logsumexp(V * tanh((W * x).array()).matrix()); }, X).sum();
};
constexpr auto batched_network = [](auto W, auto V, auto X) {
  return (tanh((X * W.transpose()).array()).matrix() * V.transpose()).rowwise().logsumexp().sum();
};

// The harness compares the gradients of a state that has `inputs`.
template <int cols>
struct Items {
  Eigen::Matrix<double, Dynamic, cols, RowMajor> X = Rows::Random(4096, cols), dX = X;
  pb::Workspace work;

  void inputs(const auto& visit) { visit(X, dX); }
  double gradient(const auto& f) {
    pb::grad(f).into(work, dX)(X);
    return dX(0, 0);
  }
};

struct Network {
  Rows W = Rows::Random(256, 256) / 16, V = Rows::Random(10, 256) / 16, X = Rows::Random(128, 256), dW = W;
  pb::Workspace work;

  void inputs(const auto& visit) { visit(W, dW); }
  double gradient(const auto& f) {
    pb::grad(f).into(work, dW)(W, V, X);
    return dW(0, 0);
  }
};

template <class State, class Mapped, class Whole>
bool compare(const char* name, Mapped /*mapped*/, Whole /*whole*/) {
  return bench::comparison<State>(
      name, 1.25, bench::Results::equal, [](State& s) { return s.gradient(Mapped{}); },
      [](State& s) { return s.gradient(Whole{}); });
}

const bool added = compare<Items<3>>("batches: a map with a branch over where", with_cond, with_where) &&
                   compare<Items<16>>("batches: mapped det over batched det", mapped_det, batched_det) &&
                   compare<Network>("batches: mapped network over its batched form", mapped_network, batched_network);

}  // namespace
