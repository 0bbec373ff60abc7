// pb::Symbol and pb::generate: templated code and its derivatives, written out as C++. docs/generated-code.md is the
// manual.
//
// Read generate/symbol.hpp for the scalar, generate/tracer.hpp for how paths are followed, generate/transforms.hpp for
// derivatives, and generate/function.hpp for the way from there to the text. generate/probe.hpp starts on Ceres.
#pragma once

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/generate/eigen/refused.hpp"
#include "pullback/generate/eigen/spectra.hpp"
#include "pullback/generate/function.hpp"
#include "pullback/generate/functor.hpp"
#include "pullback/generate/transforms.hpp"
#include "pullback/pullback.hpp"

PULLBACK_DETAIL_END_QUIET
