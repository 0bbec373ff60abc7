// What the passes make of small functions, as `pb::show` prints it.
#include "pullback/pullback.hpp"
#include "support/catch.hpp"

namespace pb = pullback;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

int count(const std::string& text, const std::string& word) {
  int found = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++found;
  return found;
}

}  // namespace

TEST_CASE("value and gradient share one loop and one exponential") {
  CHECK(pb::show(pb::value_and_grad([](auto x) { return exp(x.array()).sum(); }), VectorXd()) ==
        "// frozen: traced once, at compile time\n"
        "%0: f64[n0] = argument 0\n"
        "fused loop over [n0]:\n"
        "  %1: f64[n0] = exp(%0) [stored]\n"
        "  %2: f64 = sum<1>(%1)\n"
        "return %2, %1\n");
}

TEST_CASE("equal steps are one, and steps that no result needs are gone") {
  const std::string text = pb::show(pb::grad([](auto x) { return sin(x) * sin(x) + log(x); }), 1.0);
  CHECK(count(text, "= sin(") == 1);
  CHECK(count(text, "= log(") == 0);
  CHECK_THAT(text, ContainsSubstring("= cos(%0)  // derivative of sin\n"));
}

TEST_CASE("a regression reads its matrix in one loop, and stores nothing as long as the data") {
  const auto loss = [](auto w, auto x) { return pb::softplus((x * w).array()).sum(); };
  const std::string text = pb::show(pb::value_and_grad(loss), VectorXd(), MatrixXd());
  CHECK(count(text, "fused loop") == 1);
  CHECK((count(text, "= matvec") == 1 && count(text, "= vecmat") == 1 && count(text, "[stored]") == 1));
}

TEST_CASE("a function beside its own gradient runs once") {
  const auto f = [](auto x) { return exp(x.array()).sum(); };
  const auto both = [f](auto x) { return f(x) * pb::grad(f)(x); };
  CHECK(count(pb::show(both, VectorXd()), "= exp(") == 1);
  CHECK(pb::eval(both)(VectorXd::Zero(3).eval()) == VectorXd::Constant(3, 3));
}

TEST_CASE("the slices of a difference get their gradient in the loop that reads them") {
  const auto f = [](auto x) { return (x.tail(x.size() - 1) - x.head(x.size() - 1)).squaredNorm(); };
  const std::string text = pb::show(pb::value_and_grad(f), VectorXd());
  CHECK((count(text, "fused loop") == 1 && count(text, "= add_slice") == 2 && count(text, "[stored]") == 2));
}

TEST_CASE("small fixed sizes are unrolled") {
  const auto f = pb::grad([](auto a, auto x) { return (a * x).squaredNorm(); });
  CHECK(count(pb::show(f, Eigen::Matrix2d(), Eigen::Vector2d()), "fused loop") == 0);
}

TEST_CASE("captures, scopes and dynamic nodes are marked, and invariant work leaves a loop") {
  const double k = std::sqrt(2.0);
  const auto f = [k](auto x, auto n) { return pb::fold(n, [&](auto s, auto) { return s * cos(k * x); }, x); };
  const std::string text = pb::show(f, 1.0, 3);
  CHECK_THAT(text,
             StartsWith("// replayed") && ContainsSubstring("= captured\n") && ContainsSubstring("[dynamic]\nloop("));
  CHECK(text.find("= cos(") < text.find("\nloop("));

  const std::string graph = pb::show_graphviz(f, 1.0, 3);
  CHECK_THAT(graph, StartsWith("digraph") && ContainsSubstring("subgraph cluster_0 { label=\"loop("));
  CHECK(count(graph, "{") == count(graph, "}"));
  // Each edge starts at a node that is drawn.
  for (auto arrow = graph.find(" -> "); arrow != std::string::npos; arrow = graph.find(" -> ", arrow + 1)) {
    const auto start = graph.rfind('s', arrow);
    CHECK_THAT(graph, ContainsSubstring(graph.substr(start, arrow - start) + " [label="));
  }
}
