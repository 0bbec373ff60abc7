// Trains a two-layer graph attention network to find the communities of a generated graph of 100,000 edges.
//
// A node's own features hint at its community only weakly. Most of its neighbours share the community, so a model that
// attends to them does much better.
#include <cstdio>
#include <pullback/pullback.hpp>
#include <random>

namespace pb = pullback;
using Eigen::indexing::all;
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Layer {
  Matrix weights;
  Eigen::VectorXd to_source, to_target;
};
PULLBACK_STRUCT(Layer, weights, to_source, to_target);

struct Graph {
  Matrix features;
  Eigen::VectorXi source, target;  // of each edge
  Eigen::MatrixX2i labels;         // each node, and its community
};
PULLBACK_STRUCT(Graph, features, source, target, labels);

// Each node takes a weighted mean of its neighbours' messages, with weights from a softmax over its incoming edges.
constexpr auto attend(const auto& layer, const auto& h, const auto& graph) {
  const auto messages = h * layer.weights;
  const auto scores = ((messages * layer.to_source)(graph.source) + (messages * layer.to_target)(graph.target)).array();
  const auto attention = pb::unsorted_segment_softmax(pb::max(scores, 0.2 * scores), graph.target, h.rows());
  const auto weighted = messages(graph.source, all).array().colwise() * attention;
  return pb::unsorted_segment_sum(weighted, graph.target, h.rows()).matrix();
}

constexpr auto loss = [](auto first, auto second, auto graph) {
  const auto hidden = pb::tanh(attend(first, graph.features, graph));
  return -pb::gather_nd(pb::log_softmax(attend(second, hidden, graph)), graph.labels).mean();
};

int main() {
  constexpr int nodes = 10'000, edges = 100'000, communities = 4, inputs = 8, width = 16;
  std::mt19937 bits(1);
  const auto below = [&](int n) { return static_cast<int>(bits() % static_cast<unsigned>(n)); };
  const auto noise = [&](int rows, int cols, double size) -> Matrix {
    return Matrix::NullaryExpr(rows, cols, [&] { return size * (below(2001) - 1000) / 1000; });
  };

  Graph graph{noise(nodes, inputs, 1), Eigen::VectorXi(edges), Eigen::VectorXi(edges), Eigen::MatrixX2i(nodes, 2)};
  for (int i = 0; i < nodes; ++i) {
    graph.labels.row(i) << i, i % communities;
    graph.features(i, i % communities) += 0.5;
  }
  for (int e = 0; e < edges; ++e) {
    const int target = graph.target[e] = e % nodes;
    const bool within = below(10) < 8;
    graph.source[e] = within ? below(nodes / communities) * communities + target % communities : below(nodes);
  }

  Layer first{noise(inputs, width, 0.5), noise(width, 1, 0.1), noise(width, 1, 0.1)};
  Layer second{noise(width, communities, 0.5), noise(communities, 1, 0.1), noise(communities, 1, 0.1)};
  Layer d_first, d_second;
  double value = 0, start = 0;
  pb::Workspace work;
  const auto step = pb::value_and_grad<0, 1>(loss).into(work, value, d_first, d_second);
  const auto descend = [](Layer& layer, const Layer& slope) {
    constexpr double rate = 0.5;
    layer.weights -= rate * slope.weights;
    layer.to_source -= rate * slope.to_source;
    layer.to_target -= rate * slope.to_target;
  };
  for (int epoch = 0; epoch <= 60; ++epoch) {
    step(first, second, graph);
    descend(first, d_first);
    descend(second, d_second);
    if (epoch == 0) start = value;
    if (epoch % 10 == 0) std::printf("epoch %2d: loss %.4f\n", epoch, value);
  }
  return value < start / 2 ? 0 : 1;
}
