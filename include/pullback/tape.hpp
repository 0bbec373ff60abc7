// pb::Var and pb::taped: derivatives of code in ordinary C++ control flow. docs/tape.md is the manual.
//
// Read tape/recording.hpp for the tape, tape/var.hpp for what writes to it, tape/taped.hpp for how a program calls
// such code, and tape/node.hpp for how such code calls a program.
#pragma once

#include "pullback/pullback.hpp"
#include "pullback/tape/node.hpp"
#include "pullback/tape/standard.hpp"
#include "pullback/tape/taped.hpp"
