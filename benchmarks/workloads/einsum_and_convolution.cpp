#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;

template <class... Extent>
auto random_tensor(Extent... extents) {
  pb::Tensor<double, sizeof...(Extent)> x(extents...);
  Eigen::VectorXd::Map(x.data(), x.size()).setRandom();
  return x;
}

// Two operands of a loss, and their gradients.
template <int Rank>
struct Operands {
  pb::Tensor<double, Rank> a, b, da, db;
  pb::Workspace work;

  double value(auto loss) {
    double y = 0;
    pb::eval(loss).into(work, y)(a, b);
    return y;
  }
  double with_gradient(auto loss) {
    double y = 0;
    pb::value_and_grad<0, 1>(loss).into(work, y, da, db)(a, b);
    return y;
  }
};

struct Batches : Operands<3> {
  Batches() { a = random_tensor(64, 32, 48), b = random_tensor(64, 48, 32); }
};
struct Images : Operands<4> {
  Images() { a = random_tensor(8, 16, 34, 34), b = random_tensor(32, 16, 3, 3); }
};
struct Signal : Operands<1> {
  Signal() { a = random_tensor(100000), b = random_tensor(31); }
};

constexpr auto by_einsum = [](auto a, auto b) { return pb::einsum<"bij,bjk->bik">(a, b).square().sum(); };
constexpr auto by_matmul = [](auto a, auto b) { return pb::matmul(a, b).square().sum(); };
constexpr auto layer = [](auto x, auto filters) { return pb::conv2d(x, filters).square().sum(); };
constexpr auto filtered = [](auto x, auto filter) { return pb::conv1d(x, filter).square().sum(); };

const bool einsum = bench::comparison<Batches>(
    "einsum: over the product written out", 1.05, bench::Results::equal,
    [](Batches& s) { return s.with_gradient(by_einsum); }, [](Batches& s) { return s.with_gradient(by_matmul); });
const bool conv2d = bench::comparison<Images>(
    "conv2d: value and both gradients over value", 3, bench::Results::equal,
    [](Images& s) { return s.with_gradient(layer); }, [](Images& s) { return s.value(layer); });
const bool conv1d = bench::comparison<Signal>(
    "conv1d: value and both gradients over value", 3, bench::Results::equal,
    [](Signal& s) { return s.with_gradient(filtered); }, [](Signal& s) { return s.value(filtered); });
