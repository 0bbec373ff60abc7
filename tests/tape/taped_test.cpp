// Functions on the tape: their memory, their threads and their mistakes.
#include <Eigen/Core>
#include <thread>

#include "support/allocations.hpp"
#include "support/small_stack.hpp"
#include "tape/vars.hpp"

namespace {

V sum_of_squares(const Vars& x) {
  V sum = 0;
  for (const V& one : x) sum += one * one;
  return sum;
}

template <class T>
T square_of(T x) {
  return x * x;
}

}  // namespace

TEST_CASE("sixty halvings of a sum have slope 1") {
  const auto halving = [](const Vars& x) {
    V y = x[0];
    for (int i = 0; i < 60; ++i) y = (y + y) / 2;
    return y;
  };
  CHECK(first_order(halving, vector_of({3})).gradient[0] == 1);
}

TEST_CASE("a million statements need no stack") {
  FirstOrder result;
  run_on_small_stack(
      [&] { result = first_order([](const Vars& x) { return sqrt(sum_of_squares(x)); }, VectorXd::Ones(1'000'000)); });
  CHECK(result.value == 1000);
  CHECK((close(result.gradient.minCoeff(), 0.001) && close(result.gradient.maxCoeff(), 0.001)));
}

TEST_CASE("an auto variable keeps the value that it was given") {
  const auto product = [](Vars x) {
    const auto scoped = [&] {
      const V b = x[1];
      return x[0] * b;
    };
    auto y = scoped();
    x[0] = 0;
    return y;
  };
  const FirstOrder result = first_order(product, vector_of({2, 3}));
  CHECK(result.value == 6);
  CHECK(result.gradient == vector_of({3, 2}));
}

TEST_CASE("an auto variable serves as a Var does") {
  const auto f = [](const Vars& x) -> V {
    auto y = x[0] * x[1];
    y += square_of(x[0] - x[1]);
    y = y > 0 ? sin(y) * x[0] : x[1];
    auto z = y--;
    return z * ++y + (x[0] < 0 ? x[0] * x[1] : -x[0]);
  };
  const auto plain = [](double a, double b) { return std::pow(std::sin(a * b + (a - b) * (a - b)) * a, 2) - a; };
  CHECK(close(first_order(f, vector_of({0.7, 1.9})).value, plain(0.7, 1.9)));
  CHECK(matches_differences(f, vector_of({0.7, 1.9})));
}

TEST_CASE("a statement of many leaves is recorded in parts") {
  const auto f = [](const Vars& x) -> V {
    const auto eight = x[0] * x[0] * x[0] * x[0] * x[0] * x[0] * x[0] * x[0];
    return eight * eight * x[0];
  };
  CHECK(first_order(f, vector_of({2})).gradient[0] == 17 * 65536);
  CHECK(second_order(f, vector_of({2}))(0, 0) == 17 * 16 * 32768);
}

TEST_CASE("what the result ignores has no effect, even if its slope is infinite") {
  const auto f = [](const Vars& x) {
    V sum = 0;
    for (const V& one : x) {
      const V root = sqrt(one);
      const V raised = pb::max(one, 1e-300) - 1e-300;
      if (one > 0) sum += root;
      else sum += sqrt(raised) + sqrt(pb::relu(one));
    }
    return sum;
  };
  const VectorXd x = vector_of({4, 0, -1});
  CHECK(first_order(f, x).gradient == vector_of({0.25, 0, 0}));
  CHECK(second_order(f, x) == MatrixXd(vector_of({-1.0 / 32, 0, 0}).asDiagonal()));
}

TEST_CASE("a result may be a constant or an argument, and an argument empty") {
  CHECK(first_order([](const Vars&) { return 4.0; }, vector_of({1, 2})).gradient == vector_of({0, 0}));
  CHECK(first_order([](const Vars& x) { return x[1]; }, vector_of({1, 2})).gradient == vector_of({0, 1}));
  CHECK(first_order(sum_of_squares, VectorXd()).gradient.size() == 0);
}

TEST_CASE("a warm tape allocates nothing, and a gradient calls the function once") {
  int calls = 0;
  const Objective f = [&](const Vars& x) { return ++calls, sum_of_squares(x); };
  const VectorXd x = random_vector(3000);
  pb::Workspace work;
  FirstOrder result;
  CHECK((count_allocations([&] { first_order(f, x, work, result); }) > 0 || !allocations::counted));
  const std::size_t bytes = work.bytes();
  CHECK(bytes > 3000 * (sizeof(V) + 32));
  CHECK(count_allocations([&] { first_order(f, x, work, result), first_order(f, x, work, result); }) == 0);
  CHECK(work.bytes() == bytes);
  CHECK(calls == 3);
  CHECK(result.gradient == 2 * x);
}

TEST_CASE("the byte limit ends a loop that does not, and leaves the workspace usable") {
  const auto endless = [](const Vars& x) {
    V y = x[0];
    while (y > 0) y = y * 1.0;
    return y;
  };
  pb::Workspace work({.bytes = 100'000});
  FirstOrder result{7, vector_of({7})};
  CHECK_THROWS_AS(first_order(sum_of_squares, VectorXd::Ones(4000), work, result), pb::LimitError);
  first_order(sum_of_squares, vector_of({3}), work, result);
  CHECK_THROWS_AS(first_order(endless, vector_of({1}), work, result), pb::LimitError);
  CHECK(work.bytes() <= 100'000);
  CHECK((result.value == 9 && result.gradient[0] == 6));
  first_order(sum_of_squares, vector_of({4}), work, result);
  CHECK(result.gradient[0] == 8);
}

TEST_CASE("a Var that outlives its call is a constant, and may not enter another") {
  V escaped;
  pb::VarExpr<double, 2> pending;
  const auto leak = [&](const Vars& x) { return pending = x[0] * x[1], escaped = x[0] + x[1]; };
  pb::Workspace work;
  FirstOrder result;
  if (GENERATE(true, false)) first_order(leak, vector_of({2, 3}), work, result);
  else first_order(leak, vector_of({2, 3}));  // Its workspace dies too.

  const V later = sin(escaped) * pending;
  CHECK(later.value() == std::sin(5.0) * 6);
  const auto refused = [&](const Objective& f) {
    CHECK_THROWS_WITH(first_order(f, vector_of({1}), work, result), ContainsSubstring("a Var from another call"));
  };
  refused([&](const Vars& x) { return x[0] * escaped; });
  refused([&](const Vars& x) { return pending - x[0]; });
  refused([&](const Vars&) { return later; });
  first_order([&](const Vars& x) { return x[0] * escaped.value(); }, vector_of({1}), work, result);
  CHECK(result.gradient[0] == 5);
  first_order(leak, vector_of({4, 5}), work, result);  // To overwrite one is fine.
  CHECK(result.gradient == vector_of({1, 1}));
}

TEST_CASE("tapes nest on one workspace, but do not mix") {
  pb::Workspace work;
  FirstOrder inner;
  FirstOrder outer;
  const auto nested = [&](const Vars& x) {
    const V before = x[0] * x[0];
    first_order(sum_of_squares, vector_of({5}), work, inner);
    return before * inner.gradient[0];
  };
  first_order(nested, vector_of({3}), work, outer);
  CHECK(outer.gradient[0] == 60);
  const auto mixed = [&](const Vars& x) {
    return first_order([&](const Vars& y) { return x[0] * y[0]; }, vector_of({1})).value;
  };
  CHECK_THROWS_AS(first_order(mixed, vector_of({3})), pb::Error);
}

TEST_CASE("threads with their own workspaces never meet") {
  std::vector<FirstOrder> results(8);
  std::vector<std::thread> threads;
  for (unsigned k = 0; k < 8; ++k)
    threads.emplace_back([&results, k] {
      pb::Workspace work;
      for (int i = 0; i < 20; ++i) first_order(sum_of_squares, random_vector(500, k), work, results[k]);
    });
  for (std::thread& thread : threads) thread.join();
  for (unsigned k = 0; k < 8; ++k) CHECK(results[k].gradient == 2 * random_vector(500, k));
}
