#include "conformance/judge.hpp"

#include <limits>

#include "support/catch.hpp"

using conformance::Array, conformance::Case, conformance::Complex, conformance::Result;

TEST_CASE("the conformance judge accepts only a complete result within the tolerance") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Case reference;
  reference.rtol = 1e-3;
  reference.atol = 0.5;
  reference.expected = {
      {Array({2}, std::vector{1000.0, infinity})}, {{"x", Array(Complex(3, 4))}}, {{"x", Array(1.0)}}};
  Result result = reference.expected;
  const auto with_output = [&](const Array& output) {
    return first_difference(reference, {{output}, result.gradients, result.hvp});
  };

  CHECK(with_output({{2}, std::vector{1001.4, infinity}}).empty());
  CHECK_THAT(with_output({{2}, std::vector{1001.75, infinity}}), StartsWith("output 0[0] is 1001.75"));
  CHECK_THAT(with_output({{2}, std::vector{1000.0, 1e308}}), StartsWith("output 0[1]"));
  CHECK_THAT(with_output({{2}, std::vector{std::nan(""), infinity}}), StartsWith("output 0[0]"));
  CHECK_THAT(with_output({{2, 1}, std::vector{1000.0, infinity}}), ContainsSubstring("shape [2, 1]"));
  CHECK_THAT(with_output({{2}, std::vector{1000.0}}), ContainsSubstring("1 elements"));
  CHECK_THAT(with_output({{2}, std::vector<Complex>{1000.0, infinity}}), ContainsSubstring("element type"));
  CHECK_THAT(first_difference(reference, {}), ContainsSubstring("0 outputs"));

  result.hvp.clear();
  CHECK(first_difference(reference, result) == "hvp of x is missing");
  result.gradients["x"] = Array(Complex(3, -4));
  CHECK_THAT(first_difference(reference, result), StartsWith("gradient of x[0]"));
}
