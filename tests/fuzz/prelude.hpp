// All that a generated program includes, as one header to precompile.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <tuple>

#include "holders.hpp"
#include "pullback/tape.hpp"

namespace pb = pullback;
