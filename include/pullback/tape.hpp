// pb::Var and pb::taped: derivatives of code in ordinary C++ control flow. docs/tape.md is the manual.
//
// Read tape/recording.hpp for the tape, tape/var.hpp for what writes to it, tape/taped.hpp for how a program calls
// such code, and tape/static_call.hpp for how such code calls a program.
#pragma once

#include "pullback/core/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/pullback.hpp"
#include "pullback/tape/standard.hpp"
#include "pullback/tape/static_call.hpp"
#include "pullback/tape/taped.hpp"

PULLBACK_DETAIL_END_QUIET
