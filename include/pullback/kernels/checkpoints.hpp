// Where a loop that may keep only some of its states should keep them.
#pragma once

#include "pullback/support/type.hpp"

namespace pullback::detail {

// How far to advance before the next snapshot, when `states` states are to be visited in reverse from a snapshot of the
// first, and `spare` more snapshots fit. With c snapshots and t repeats of each step, (c + t)! / (c! t!) states can be
// reversed: Griewank, "Achieving logarithmic growth of temporal and spatial complexity" (1992).
constexpr Index binomial_advance(Index states, Index spare) {
  if (spare <= 0 || states <= 2) return states;
  const auto c = double(spare + 1);
  double reach[3] = {0, 0, 1};  // for t - 2, t - 1 and t repeats
  double t = 0;
  while (reach[2] < double(states)) {
    t += 1;
    reach[0] = reach[1], reach[1] = reach[2];
    reach[2] = reach[2] * (c + t) / t;
  }
  const double beyond = double(states) - (reach[2] - reach[1]);  // what one snapshot fewer cannot reverse
  const double advance = beyond > reach[0] ? beyond : reach[0];
  return advance < 1 ? 1 : Index(advance);
}

// The iterations whose states a forward pass keeps.
struct SnapshotSchedule {
  Index* positions;
  Index capacity;
  Index count;  // of iterations, or -1 if unknown
  Index top = -1;
  Index next = 0;
  Index spacing = 1;

  // Without a count, snapshots are evenly spaced in half the room, and every other one goes when that is full.
  constexpr bool must_thin() const { return count < 0 && top + 1 == (capacity < 4 ? 2 : capacity / 4 * 2); }
  constexpr void thin() {
    top /= 2, spacing *= 2;
    for (Index k = 0; k <= top; ++k) positions[k] = positions[2 * k];
  }
  constexpr void note() {
    positions[++top] = next;
    next += count < 0 ? spacing : binomial_advance(count - next, capacity - 1 - top);
  }
};

}  // namespace pullback::detail
