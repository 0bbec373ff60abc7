#include "trial.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

namespace fuzz {
namespace {

// The oracle's noise in units of the precision, and the tolerance in units of what that noise does.
constexpr long double noise_in_epsilons = 16;
constexpr long double safety = 16;
constexpr long double largest_usable = 1e9;
constexpr long double widest_usable_tolerance = 0.02;
constexpr int most_draws = 4;

std::mt19937 engine;

// Floats hold these exactly, so both sides get the same inputs.
Table random_table(Index rows, Index cols) {
  Table table{rows, cols, std::vector<long double>(std::size_t(rows * cols))};
  for (long double& x : table.elements) x = static_cast<long double>(engine() >> 10) / (1 << 21) - 1;
  return table;
}

Table random_ids(const Input& input) {
  Table table{input.rows, 1, std::vector<long double>(std::size_t(input.rows))};
  const Index drops = input.role == Input::ids_with_drops && (input.cols == 0 || engine() % 2 == 0) ? 1 : 0;
  for (long double& id : table.elements) id = static_cast<long double>(Index(engine()) % (input.cols + drops) - drops);
  if (engine() % 3 == 0) std::ranges::sort(table.elements);
  return table;
}

Table table_of(const oracle::Array& a, const auto& number) {
  Table table{a.rows, a.cols, {}};
  for (const oracle::Real x : a.elements) table.elements.push_back(number(x));
  return table;
}

Table jacobian(const oracle::Array& y, const oracle::Array& x) {
  Table table{std::ssize(y.elements), std::ssize(x.elements), {}};
  table.elements.resize(y.elements.size() * x.elements.size());
  for (Index i = 0; i < table.rows; ++i) {
    const std::vector<oracle::Dual> slopes = oracle::sweep(y(i));
    for (Index j = 0; j < table.cols; ++j) table.elements[std::size_t(i + j * table.rows)] = slopes[x(j).node].value;
  }
  return table;
}

}  // namespace

Trial::Trial(Oracle* function, const Sizes& sizes, double epsilon, bool weighted, std::initializer_list<Input> inputs,
             std::initializer_list<Wanted> wanted)
    : function_(function), sizes_(sizes), epsilon_(epsilon), weighted_(weighted), inputs_(inputs), wanted_(wanted) {
  for (int k = 0; k < most_draws && !usable_; ++k) {
    draw();
    expected_ = evaluate(0);
    usable_ = oracle::record().largest < largest_usable && find_tolerances();
  }
  std::printf("%s sizes %td, %td, %td\n", usable_ ? "trying" : "skipping", sizes[0], sizes[1], sizes[2]);
  std::fflush(stdout);
}

void Trial::draw() {
  values_.clear(), tangents_.clear();
  cotangent_ = {};
  for (const Input& input : inputs_) {
    values_.push_back(input.role >= Input::ids ? random_ids(input) : random_table(input.rows, input.cols));
    tangents_.push_back(input.role == Input::variable ? random_table(input.rows, input.cols) : Table{});
  }
}

std::vector<Table> Trial::evaluate(long double noise) {
  using oracle::Real;
  oracle::begin_record(noise);
  std::vector<oracle::Array> xs;
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    oracle::Array& x = xs.emplace_back(values_[k].rows, values_[k].cols);
    for (std::size_t i = 0; i < x.elements.size(); ++i)
      x.elements[i] = inputs_[k].role == Input::variable
                          ? oracle::variable(values_[k].elements[i], tangents_[k].elements[i])
                          : oracle::constant(values_[k].elements[i]);
  }
  const oracle::Array y = function_(sizes_, xs);
  if (cotangent_.elements.empty()) cotangent_ = random_table(y.rows, y.cols);
  Real total;
  for (std::size_t i = 0; i < y.elements.size(); ++i)
    total = total + y.elements[i] * oracle::constant(weighted_ ? cotangent_.elements[i] : 1);
  const std::vector<oracle::Dual> slopes = oracle::sweep(total);

  const auto find = [&](Quantity quantity, const oracle::Array& x) {
    switch (quantity) {
      case Quantity::value: return table_of(y, [](Real r) { return r.x.value; });
      case Quantity::tangent: return table_of(y, [](Real r) { return r.x.tangent; });
      case Quantity::gradient: return table_of(x, [&](Real r) { return slopes[r.node].value; });
      case Quantity::hessian_product: return table_of(x, [&](Real r) { return slopes[r.node].tangent; });
      default: return jacobian(y, x);
    }
  };
  std::vector<Table> results;
  for (const auto [quantity, input] : wanted_) results.push_back(find(quantity, xs[std::size_t(input)]));
  return results;
}

// Noise of both signs, so that one of them crosses any kink that is near.
bool Trial::find_tolerances() {
  const std::vector<int> choices = oracle::record().choices;
  const long double noise = noise_in_epsilons * epsilon_;
  tolerances_.assign(expected_.size(), 0);
  for (const long double sign : {1.0L, -1.0L}) {
    const std::vector<Table> noisy = evaluate(sign * noise);
    if (oracle::record().choices != choices) return false;
    for (std::size_t k = 0; k < expected_.size(); ++k) {
      long double scale = 1;
      long double change = 0;
      for (std::size_t i = 0; i < noisy[k].elements.size(); ++i) {
        scale = std::max(scale, std::abs(expected_[k].elements[i]));
        change = std::max(change, std::abs(noisy[k].elements[i] - expected_[k].elements[i]));
      }
      tolerances_[k] = std::max(tolerances_[k], safety * (change + noise * scale));
      if (scale > largest_usable || tolerances_[k] > widest_usable_tolerance * scale) return false;
    }
  }
  return true;
}

void Trial::check(std::size_t k, const Table& found) const {
  const Table& wanted = expected_[k];
  if (found.rows != wanted.rows || found.cols != wanted.cols) {
    std::printf("result %zu is %td by %td, not %td by %td\n", k, found.rows, found.cols, wanted.rows, wanted.cols);
    fail("wrong shape");
  }
  for (std::size_t i = 0; i < wanted.elements.size(); ++i) {
    if (std::abs(found.elements[i] - wanted.elements[i]) <= tolerances_[k]) continue;
    std::printf("element %zu of result %zu is %.17Lg, not within %.2Lg of %.17Lg\n", i, k, found.elements[i],
                tolerances_[k], wanted.elements[i]);
    fail("wrong value");
  }
}

void fail(const char* reason) {
  std::puts(reason);
  std::exit(EXIT_FAILURE);
}

}  // namespace fuzz
