// What pb::generate writes and refuses. kernels_test.cpp runs what it writes.
#include "pullback/generate.hpp"

#include "pullback/tape.hpp"
#include "support/catch.hpp"

namespace pb = pullback;
using S = pb::Symbol<double>;
using Symbols = Eigen::Matrix<S, Eigen::Dynamic, 1>;

namespace {

std::string of_scalar(const std::function<S(const S&)>& f, const pb::GenerateOptions& options = {"f"}) {
  return pb::generate(options, f, 1.0);
}
std::string jacobian_of(const std::function<Symbols(const Symbols&)>& f, Eigen::Index size) {
  return pb::generate("f", pb::jacobian(f), Eigen::VectorXd(Eigen::VectorXd::Ones(size)));
}
int count_of(const std::string& word, const std::string& text) {
  int count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}
int operations_in(const std::string& text) { return count_of("  const T v", text); }

}  // namespace

TEST_CASE("the text is the same on every run, and constants are folded") {
  const auto f = [](const S& x) { return x * S(std::exp(0.0)) + 0 * sin(x) + cos(S(0)) * x * x; };
  CHECK(of_scalar(f) == of_scalar(f));
  CHECK(operations_in(of_scalar(f)) == 2);
  CHECK(pb::generate("f", pb::grad(pb::taped(f)), 1.0) == pb::generate("f", pb::grad(f), 1.0));
}

TEST_CASE("abs, min, max and a comparison that is settled make no path") {
  const auto f = [](const S& x) {
    using std::abs, std::max, std::min;
    return x > 0 && (x <= 0 || 0 == x) ? x : max(abs(x), min(x * x, S(2)));
  };
  CHECK(count_of("if (all(", of_scalar(f, {.name = "f", .max_paths = 2})) == 0);
}

TEST_CASE("a Jacobian takes the direction with fewer operations, whatever its shape") {
  // Both are square. One passes through a single number at once, and the other only at the end.
  constexpr int n = 8, links = 50;
  const auto tail = [](S y) {
    for (int k = 0; k < links; ++k) y = sin(y);
    return y;
  };
  const auto one_column = [&](const Symbols& x) { return Symbols(Symbols::LinSpaced(n, 2, 9) * tail(x(0))); };
  const auto one_row = [&](const Symbols& x) { return Symbols(Symbols::Unit(n, 0) * tail(x.sum())); };
  CHECK(operations_in(jacobian_of(one_column, n)) <= 3 * links + n);
  CHECK(operations_in(jacobian_of(one_row, n)) <= 3 * links + n);
  CHECK(operations_in(jacobian_of([](const Symbols& x) { return Symbols(x.array().sin()); }, n)) == n);
}

TEST_CASE("mistakes and limits are errors that say what to do") {
  const auto same = [](const S& x) { return x; };
  for (const char* name : {"", "2x", "a b", "class", "a::b", "T"})
    CHECK_THROWS_WITH(of_scalar(same, {name}), ContainsSubstring("identifier"));
  CHECK_THROWS_WITH(of_scalar([](const S& x) { return S(double(x)); }), ContainsSubstring("plain number"));

  const auto halving = [](S x) {
    while (x > 1e-3) x /= 3;
    return x;
  };
  CHECK_THROWS_WITH(of_scalar(halving), ContainsSubstring("max_paths = 256"));
  const auto endless = [](S x) {
    for (;;) x = sin(x);
    return x;
  };
  CHECK_THROWS_AS(of_scalar(endless, {.name = "f", .max_operations = 100}), pb::LimitError);
  CHECK_THROWS_AS(jacobian_of([](const Symbols& x) { return x; }, 10'000), pb::LimitError);

  S kept;
  of_scalar([&](const S& x) { return kept = x; });
  CHECK_THROWS_WITH(kept * kept, ContainsSubstring("outside"));
  CHECK_THROWS_WITH(of_scalar([&](const S& x) { return kept * x; }), ContainsSubstring("outside"));

  int calls = 0;
  CHECK_THROWS_WITH(of_scalar([&](const S& x) { return x > ++calls ? x : -x; }), ContainsSubstring("same thing"));
  CHECK_THROWS_AS(jacobian_of([](const Symbols& x) { return x(0) > 0 ? x : Symbols(x.head(1)); }, 2), pb::ShapeError);
  CHECK_THROWS_AS(of_scalar([](const S& x) { return x > 0 ? throw std::domain_error("at the example") : x; }),
                  std::domain_error);
}
