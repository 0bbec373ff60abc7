// One reference case (cases/README.md has the format), and the registry of the functions that run cases.
//
// A file FAMILY_ops.cpp registers a runner for each op of cases/FAMILY.json:
//
//   Result run_exp(const Case& c) {
//     const Array& x = c.input("x");  // x.shape, and x.values<double>() in row-major order
//     Result result;
//     result.outputs.emplace_back(x.shape, ...);
//     if (c.expects_error()) return result;  // The forward op should have thrown.
//     result.gradients["x"] = Array(x.shape, ...);
//     if (c.expects_hvp()) result.hvp["x"] = ...;
//     return result;
//   }
//   const Register exp_runner("exp", run_exp);
//
// An op may have several runners, told apart by a third argument, and each must pass.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace conformance {

using Shape = std::vector<std::ptrdiff_t>;
using Complex = std::complex<double>;
using Integer = std::int64_t;
using Bool = unsigned char;  // std::vector<bool> has no data().

// A row-major array of any rank, of double, Complex, Integer or Bool.
struct Array {
  Shape shape;
  std::variant<std::vector<double>, std::vector<Complex>, std::vector<Integer>, std::vector<Bool>> elements;

  Array() = default;
  template <class T>
  Array(Shape extents, std::vector<T> flat) : shape(std::move(extents)), elements(std::move(flat)) {}
  // Copies as many elements as the shape holds.
  template <class T>
  Array(Shape extents, const T* flat) : shape(std::move(extents)), elements(std::vector<T>(flat, flat + size())) {}
  explicit Array(double number) : Array({}, std::vector{number}) {}
  explicit Array(Complex number) : Array({}, std::vector{number}) {}

  int rank() const { return static_cast<int>(shape.size()); }
  std::ptrdiff_t extent(int axis) const { return shape.at(static_cast<std::size_t>(axis)); }
  std::ptrdiff_t size() const {
    std::ptrdiff_t product = 1;
    for (const std::ptrdiff_t length : shape) product *= length;
    return product;
  }
  template <class T>
  bool holds() const {
    return std::holds_alternative<std::vector<T>>(elements);
  }
  template <class T>
  const std::vector<T>& values() const {
    if (!holds<T>()) throw std::invalid_argument("the array holds another element type");
    return std::get<std::vector<T>>(elements);
  }
  template <class T>
  T scalar() const {
    return values<T>().at(0);
  }
};

using NamedArrays = std::map<std::string, Array>;

struct Result {
  std::vector<Array> outputs;
  NamedArrays gradients, hvp;  // By input name. Entries that the case does not expect are ignored.
};

struct Case {
  std::string name, op;
  NamedArrays attributes, inputs, tangents;
  std::vector<Array> cotangents;
  Result expected;
  double rtol = 0, atol = 0;
  std::string error;  // Empty, "shape", "index", "singular" or "not_positive_definite".

  bool expects_error() const { return !error.empty(); }
  bool expects_hvp() const { return !expected.hvp.empty(); }

  const Array& input(const std::string& key) const { return find(inputs, key); }
  const Array& tangent(const std::string& key) const { return find(tangents, key); }
  const Array& cotangent(std::size_t output = 0) const { return cotangents.at(output); }

  // Attributes.
  bool flag(const std::string& key) const { return find(attributes, key).scalar<Bool>() != 0; }
  Integer integer(const std::string& key) const { return find(attributes, key).scalar<Integer>(); }
  const std::vector<Integer>& integers(const std::string& key) const { return find(attributes, key).values<Integer>(); }
  double number(const std::string& key) const {
    const Array& value = find(attributes, key);
    return value.holds<Integer>() ? static_cast<double>(value.scalar<Integer>()) : value.scalar<double>();
  }

 private:
  static const Array& find(const NamedArrays& arrays, const std::string& key) {
    const auto found = arrays.find(key);
    if (found == arrays.end()) throw std::invalid_argument("the case has no '" + key + "'");
    return found->second;
  }
};

struct Runner {
  std::string label;
  std::function<Result(const Case&)> run;
};

inline std::map<std::string, std::vector<Runner>>& runners() {
  static std::map<std::string, std::vector<Runner>> by_op;
  return by_op;
}

struct Register {
  Register(const std::string& op, std::function<Result(const Case&)> run, std::string label = "static") {
    runners()[op].push_back({std::move(label), std::move(run)});
  }
};

}  // namespace conformance
