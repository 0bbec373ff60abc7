// Transformer blocks in float, with parameters in nested structs. Choose the depth with -DBLOCKS=1 or 2.
#include <Eigen/Dense>
#include <pullback/pullback.hpp>

namespace pb = pullback;

#ifndef BLOCKS
#define BLOCKS 1
#endif

using Mat = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vec = Eigen::VectorXf;

struct Linear {
  Mat W;
  Vec b;
};
PULLBACK_STRUCT(Linear, W, b)
struct Norm {
  Vec gain, bias;
};
PULLBACK_STRUCT(Norm, gain, bias)
struct Block {
  Norm first, second;
  Linear q, k, v, out, up, down;
};
PULLBACK_STRUCT(Block, first, second, q, k, v, out, up, down)

constexpr auto linear(auto l, auto x) { return (x * l.W).rowwise() + l.b.transpose(); }
constexpr auto normalise(auto n, auto x) {
  auto c = (x.colwise() - x.rowwise().mean()).array();
  auto s = rsqrt(c.square().rowwise().mean() + 1e-5);
  return (((c.colwise() * s).rowwise() * n.gain.transpose().array()).rowwise() + n.bias.transpose().array()).matrix();
}
constexpr auto gelu(auto m) {
  auto x = m.array();
  return (0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)))).matrix();
}
constexpr auto block(auto p, auto x) {
  auto T = x.rows(), D = x.cols();
  auto h = normalise(p.first, x);
  auto heads = [&](auto m) { return pb::permute(pb::reshape(pb::as_tensor(m), T, 4, D / 4), pb::axes(1, 0, 2)); };
  auto a =
      pb::softmax(pb::matmul(heads(linear(p.q, h)), heads(linear(p.k, h)), false, true) / sqrt(pb::cast<float>(D / 4)));
  auto y = x + linear(p.out,
                      pb::reshape(pb::permute(pb::matmul(a, heads(linear(p.v, h))), pb::axes(1, 0, 2)), T, D).matrix());
  return y + linear(p.down, gelu(linear(p.up, normalise(p.second, y))));
}

constexpr auto loss = [](auto blocks, auto x) {
  auto y = block(std::get<0>(blocks), x);
  if constexpr (BLOCKS == 2) return block(std::get<BLOCKS - 1>(blocks), y).rowwise().logsumexp().mean();
  else return y.rowwise().logsumexp().mean();
};

int main() {
  const int D = 32;
  const auto layer = [](int a, int b) {
    return Linear{Mat::Random(a, b) / std::sqrt(float(a)), 0.1F * Vec::Random(b)};
  };
  const Norm norm{Vec::Ones(D), Vec::Zero(D)};
  const Block one{norm, norm, layer(D, D), layer(D, D), layer(D, D), layer(D, D), layer(D, 4 * D), layer(4 * D, D)};
#if BLOCKS == 2
  std::tuple blocks{one, one};
#else
  std::tuple blocks{one};
#endif
  const Mat x = Mat::Random(16, D);
  pb::Workspace work;
  auto g = blocks;
  const auto value = [&] {
    float v = 0;
    pb::value_and_grad(loss).into(work, v, g)(blocks, x);
    return v;
  };
  value();
  const Mat slope = std::get<0>(g).v.W, step = 0.05F * slope.normalized();
  std::get<0>(blocks).v.W += step;
  const float above = value();
  std::get<0>(blocks).v.W -= 2 * step;
  return std::abs((above - value()) / 0.1F / slope.norm() - 1) < 0.02F ? 0 : 1;
}
