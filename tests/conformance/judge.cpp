#include "conformance/judge.hpp"

#include <cmath>
#include <iomanip>
#include <sstream>
#include <type_traits>

namespace conformance {
namespace {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  ((stream << std::setprecision(17)) << ... << parts);
  return stream.str();
}

std::string spell(const Shape& shape) {
  std::string extents;
  for (const std::ptrdiff_t extent : shape) extents += text(extents.empty() ? "" : ", ", extent);
  return "[" + extents + "]";
}

template <class T>
bool close(const Case& reference, T got, T want) {
  if constexpr (std::is_integral_v<T>) {
    return got == want;
  } else if (std::isfinite(std::real(want)) && std::isfinite(std::imag(want))) {
    return std::abs(got - want) <= reference.atol + reference.rtol * std::abs(want);
  } else if constexpr (std::is_same_v<T, Complex>) {
    return close(reference, got.real(), want.real()) && close(reference, got.imag(), want.imag());
  } else {
    return got == want;
  }
}

std::string compare(const Case& reference, const std::string& what, const Array& got, const Array& want) {
  if (got.shape != want.shape) return text(what, " has shape ", spell(got.shape), ", expected ", spell(want.shape));
  const auto compare_elements = [&]<class T>(const std::vector<T>& wanted) -> std::string {
    if (!got.holds<T>()) return text(what, " has the wrong element type");
    const std::vector<T>& given = got.values<T>();
    if (given.size() != wanted.size()) return text(what, " has ", given.size(), " elements, expected ", wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i)
      if (!close(reference, given[i], wanted[i]))
        return text(what, "[", i, "] is ", +given[i], ", expected ", +wanted[i]);
    return {};
  };
  return std::visit(compare_elements, want.elements);
}

std::string compare(const Case& reference, const std::string& what, const NamedArrays& got, const NamedArrays& want) {
  for (const auto& [name, wanted] : want) {
    const std::string label = text(what, " of ", name);
    if (!got.contains(name)) return label + " is missing";
    if (std::string fault = compare(reference, label, got.at(name), wanted); !fault.empty()) return fault;
  }
  return {};
}

}  // namespace

std::string first_difference(const Case& reference, const Result& result) {
  const Result& expected = reference.expected;
  if (result.outputs.size() != expected.outputs.size())
    return text("there are ", result.outputs.size(), " outputs, expected ", expected.outputs.size());
  std::string fault;
  for (std::size_t i = 0; i < expected.outputs.size() && fault.empty(); ++i)
    fault = compare(reference, text("output ", i), result.outputs[i], expected.outputs[i]);
  if (fault.empty()) fault = compare(reference, "gradient", result.gradients, expected.gradients);
  if (fault.empty()) fault = compare(reference, "hvp", result.hvp, expected.hvp);
  return fault;
}

}  // namespace conformance
