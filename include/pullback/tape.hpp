// pb::Var and pb::taped: derivatives of code in ordinary C++ control flow. docs/tape.md is the manual.
//
// Read tape/recording.hpp for the tape, tape/var.hpp for what writes to it, tape/taped.hpp for how a program calls
// such code, and tape/static_call.hpp for how such code calls a program. tape/eigen/ keeps Eigen's algorithms right.
#pragma once

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/pullback.hpp"
#include "pullback/tape/eigen/eigenvalues.hpp"
#include "pullback/tape/eigen/iterative.hpp"
#include "pullback/tape/eigen/matrix_functions.hpp"
#include "pullback/tape/eigen/sparse.hpp"
#include "pullback/tape/names.hpp"
#include "pullback/tape/taped.hpp"

PULLBACK_DETAIL_END_QUIET
