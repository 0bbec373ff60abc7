// The state that the forward and the reverse sweep share: which steps are active, and the derivative of each.
#pragma once

#include "pullback/program/activity.hpp"

namespace pullback::detail {

class Sweep {
 public:
  // `variables` are the steps that derivatives are taken in. The sweep covers the steps from the first of them up
  // to `end_step`, or all if that is 0.
  constexpr Sweep(Builder* builder, const Values& variables, bool repeats, int end_step)
      : builder_(builder),
        active_(builder, variables, end_step),
        derivatives_(end() - active_.first()),
        repeats_(repeats) {}

  constexpr Builder* builder() const { return builder_; }
  constexpr bool is_active(int id) const { return active_[id]; }
  constexpr int end() const { return active_.end(); }
  // Whether it is one of many over the same steps, as for the rows of a Jacobian.
  constexpr bool repeats() const { return repeats_; }

 protected:
  // Absent if zero by structure.
  constexpr Value derivative(int id) const { return active_[id] ? derivatives_[id - active_.first()] : Value{}; }

  Builder* builder_;
  Activity active_;
  Values derivatives_;  // from the first active step on

 private:
  bool repeats_;
};

}  // namespace pullback::detail
