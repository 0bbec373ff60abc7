// Reads a JSON file of cases. The parser is slow to compile, so only read_cases.cpp sees it.
#pragma once

#include <string>
#include <vector>

#include "conformance/case.hpp"

namespace conformance {

// Throws if the file does not follow cases/README.md.
std::vector<Case> read_cases(const std::string& path);

}  // namespace conformance
