// The trace of a frozen function, which runs in a constant expression and builds its program as it goes.
#pragma once

#include "pullback/program/builder.hpp"

namespace pullback::detail {

struct FrozenTrace : Builder {
  bool dry = false;  // Nothing is lowered: the run only shows whether the function is a constant expression.

  // For a use of an expression that was made in that scope.
  constexpr void check_open(int made_in) {
    if (!encloses(made_in, scope)) report(Mistake::escaping);
  }
};

}  // namespace pullback::detail
