// One call of a generated program: its random inputs, and the comparison of its results with the oracle's.
#pragma once

#include <array>
#include <initializer_list>

#include "oracle.hpp"

namespace fuzz {

using oracle::Index;
using Sizes = std::array<Index, 3>;

struct Table {
  Index rows = 0;
  Index cols = 0;
  std::vector<long double> elements;  // by column
};

struct Input {
  enum Role { data, variable, ids, ids_with_drops };
  Role role;
  Index rows;
  Index cols;  // for ids, their range
};

enum class Quantity { value, tangent, gradient, hessian_product, jacobian };

struct Wanted {
  Quantity quantity;
  int input = 0;
};

using Oracle = oracle::Array(const Sizes&, const std::vector<oracle::Array>&);

class Trial {
 public:
  // With `weighted`, gradients are of the result's product with a random cotangent.
  Trial(Oracle* function, const Sizes& sizes, double epsilon, bool weighted, std::initializer_list<Input> inputs,
        std::initializer_list<Wanted> wanted);

  // False if every draw of the inputs lay near a kink, or left the results too sensitive to rounding.
  bool is_usable() const { return usable_; }
  const Table& input(std::size_t k) const { return values_[k]; }
  const Table& tangent(std::size_t k) const { return tangents_[k]; }
  const Table& cotangent() const { return cotangent_; }
  const Table& expected(std::size_t k) const { return expected_[k]; }
  // Ends the process with a message if result k differs.
  void check(std::size_t k, const Table& found) const;

 private:
  void draw();
  std::vector<Table> evaluate(long double noise);
  bool find_tolerances();

  Oracle* function_;
  Sizes sizes_;
  long double epsilon_;
  bool weighted_;
  std::vector<Input> inputs_;
  std::vector<Wanted> wanted_;
  std::vector<Table> values_, tangents_, expected_;
  Table cotangent_;
  std::vector<long double> tolerances_;
  bool usable_ = false;
};

[[noreturn]] void fail(const char* reason);

}  // namespace fuzz
