#include "conformance/read_cases.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace conformance {
namespace {

using Json = nlohmann::json;

// Non-finite numbers are the strings "nan", "inf" and "-inf".
double to_real(const Json& number) {
  return number.is_string() ? std::stod(number.get<std::string>()) : number.get<double>();
}
Complex to_complex(const Json& pair) { return {to_real(pair.at(0)), to_real(pair.at(1))}; }
Integer to_integer(const Json& number) { return number.get<Integer>(); }
Bool to_bool(const Json& value) { return static_cast<Bool>(value.is_boolean() ? value.get<bool>() : value != 0); }

template <class T>
std::vector<T> to_list(const Json& list, T (*convert)(const Json&)) {
  std::vector<T> converted;
  for (const Json& item : list) converted.push_back(convert(item));
  return converted;
}

Array to_array(const Json& tensor) {
  Array array;
  const Json &data = tensor.at("data"), &dtype = tensor.at("dtype");
  tensor.at("shape").get_to(array.shape);
  if (std::cmp_not_equal(array.size(), data.size())) throw std::invalid_argument("a tensor does not fill its shape");
  if (dtype == "f64") array.elements = to_list(data, to_real);
  else if (dtype == "c128") array.elements = to_list(data, to_complex);
  else if (dtype == "i64") array.elements = to_list(data, to_integer);
  else if (dtype == "bool") array.elements = to_list(data, to_bool);
  else throw std::invalid_argument("unknown dtype " + dtype.dump());
  return array;
}

Array to_attribute(const Json& value) {
  if (value.is_array()) return {{static_cast<std::ptrdiff_t>(value.size())}, to_list(value, to_integer)};
  if (value.is_boolean()) return {{}, std::vector{to_bool(value)}};
  if (value.is_number_integer()) return {{}, std::vector{to_integer(value)}};
  return Array(to_real(value));
}

Case to_case(const Json& json) {
  const auto list = [&](const char* key) { return to_list(json.value(key, Json::array()), to_array); };
  const auto named = [&](const char* key, Array (*convert)(const Json&)) {
    NamedArrays arrays;
    if (json.contains(key))
      for (const auto& item : json[key].items()) arrays[item.key()] = convert(item.value());
    return arrays;
  };
  return {.name = json.at("name"),
          .op = json.at("op"),
          .attributes = named("attrs", to_attribute),
          .inputs = named("inputs", to_array),
          .tangents = named("tangents", to_array),
          .cotangents = list("cotangents"),
          .expected = {list("outputs"), named("gradients", to_array), named("hvp", to_array)},
          .rtol = json.value("rtol", 0.0),
          .atol = json.value("atol", 0.0),
          .error = json.value("error", "")};
}

}  // namespace

std::vector<Case> read_cases(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::invalid_argument("cannot open " + path);
  return to_list(Json::parse(file).at("cases"), to_case);
}

}  // namespace conformance
