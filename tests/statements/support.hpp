// Runs a function's statements both traced and on plain Eigen values, which are the reference.
#pragma once

#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace statements {

// The value must be Eigen's own, and the first and second derivatives those of finite differences.
void check(const auto& f, const auto&... x) {
  CHECK(close(pullback::eval(f)(x...), f(x...)));
  CHECK(pullback::check_hessian(f, x...));
}

// Weighs every element differently, so that a misplaced one shows.
constexpr auto digest(const auto& x, const auto& weights) { return (x.array().sin() * weights.array()).sum(); }

}  // namespace statements
