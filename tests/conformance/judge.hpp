// Compares a runner's numbers with a case's, by the rules of cases/README.md.
#pragma once

#include <string>

#include "conformance/case.hpp"

namespace conformance {

// The first thing that the case expects and `result` lacks or gets wrong, or an empty string.
std::string first_difference(const Case& reference, const Result& result);

}  // namespace conformance
