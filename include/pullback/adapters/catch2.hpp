// Catch2 matchers, for version 2 or 3: CHECK_THAT(f, pb::HasCorrectGradientAt(x, y)).
#pragma once

#if __has_include(<catch2/matchers/catch_matchers.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/transforms/check_gradient.hpp"

namespace pullback {
namespace detail {

// Catch2 asks only for `match` and `toString`. It keeps references, so it serves within one assertion.
template <int order, class Choice, class... A>
class DerivativeMatcher;
template <int order, int... Which, class... A>
class DerivativeMatcher<order, std::integer_sequence<int, Which...>, A...> {
 public:
  explicit DerivativeMatcher(const A&... arguments) : arguments_(arguments...) {}

  bool match(const auto& f) const {
    report_ = std::apply([&](const A&... x) { return check_derivatives<order, Which...>({}, f, x...); }, arguments_);
    return report_.passed;
  }
  std::string toString() const { return "matches finite differences (" + report_.text() + ")"; }

 private:
  std::tuple<const A&...> arguments_;
  mutable GradientReport report_;
};

}  // namespace detail

template <int... Which, detail::Operands... A>
auto HasCorrectGradientAt(const A&... arguments) {
  return detail::DerivativeMatcher<1, std::integer_sequence<int, Which...>, A...>(arguments...);
}
template <int... Which, detail::Operands... A>
auto HasCorrectHessianAt(const A&... arguments) {
  return detail::DerivativeMatcher<2, std::integer_sequence<int, Which...>, A...>(arguments...);
}

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
