// Runs the reference cases of a folder, or of one file, through every registered runner.
//
// The counts go to standard output, and the reason for each failure to standard error.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <pullback/support/error.hpp>

#include "conformance/judge.hpp"
#include "conformance/read_cases.hpp"

namespace conformance {
namespace {

// Why the runner fails the case, or an empty string.
std::string run_and_judge(const Case& reference, const Runner& runner) {
  const std::string& error = reference.error;
  const auto unless = [&](bool expected, const std::exception& thrown) {
    if (expected) return std::string();
    return (error.empty() ? "threw: " : "expected the error '" + error + "', but threw: ") + thrown.what();
  };
  try {
    const Result result = runner.run(reference);
    return error.empty() ? first_difference(reference, result) : "expected the error '" + error + "', but got a result";
  } catch (const pullback::ShapeError& thrown) {
    return unless(error == "shape", thrown);
  } catch (const pullback::IndexError& thrown) {
    return unless(error == "index", thrown);
  } catch (const pullback::NumericError& thrown) {
    return unless(error == "singular" || error == "not_positive_definite", thrown);
  } catch (const std::exception& thrown) {
    return unless(false, thrown);
  }
}

bool passes(const Case& reference) {
  const std::vector<Runner>& candidates = runners()[reference.op];
  bool passed = !candidates.empty();
  if (!passed) std::cerr << "FAILED " << reference.name << ": the op has no runner\n";
  for (const Runner& runner : candidates) {
    const std::string fault = run_and_judge(reference, runner);
    if (fault.empty()) continue;
    std::cerr << "FAILED " << reference.name << " (" << runner.label << "): " << fault << '\n';
    passed = false;
  }
  return passed;
}

struct Tally {
  int passed = 0, failed = 0;

  friend std::ostream& operator<<(std::ostream& stream, const Tally& tally) {
    return stream << tally.passed << " passed, " << tally.failed << " failed";
  }
};

Tally run_file(const std::filesystem::path& path) {
  Tally tally;
  try {
    for (const Case& reference : read_cases(path)) ++(passes(reference) ? tally.passed : tally.failed);
  } catch (const std::exception& thrown) {
    std::cerr << "FAILED " << path.string() << ": " << thrown.what() << '\n';
    ++tally.failed;
  }
  return tally;
}

std::vector<std::filesystem::path> case_files(const std::filesystem::path& path) {
  if (is_regular_file(path)) return {path};
  std::vector<std::filesystem::path> files;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(path, unreadable))
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) {
  const auto files = conformance::case_files(argc == 2 ? argv[1] : "");
  if (files.empty()) {
    std::cerr << "Expected one argument: a .json file of cases, or a folder that holds some\n";
    return 2;
  }
  conformance::Tally total;
  for (const auto& file : files) {
    const conformance::Tally tally = conformance::run_file(file);
    std::cout << file.stem().string() << ": " << tally << '\n' << std::flush;
    total.passed += tally.passed;
    total.failed += tally.failed;
  }
  std::cout << total << '\n';
  return total.failed == 0 ? 0 : 1;
}
