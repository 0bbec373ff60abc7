// Rotations and rigid motions: Eigen's quaternions and isometries in traced functions, and the groups SO(3) and SE(3).
// docs/geometry.md is the reference.
#pragma once

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/pullback.hpp"
#include "pullback/transforms/tangent_jacobian.hpp"

PULLBACK_DETAIL_END_QUIET
