// Tables of spellings. One generic lambda runs traced and on plain Eigen, and each result must agree in kind (scalar,
// matrix or array), shape and values.
#pragma once

#include <complex>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <Eigen/Dense>

#include "pullback/pullback.hpp"
#include "support/close.hpp"

// The spellings on the operand x, or on x and y.
#define SPELLINGS_OF_X(...)                                                \
  table::Table {                                                           \
    #__VA_ARGS__, [](const auto& x) { return table::gather(__VA_ARGS__); } \
  }
#define SPELLINGS_OF_XY(...)                                                              \
  table::Table {                                                                          \
    #__VA_ARGS__, [](const auto& x, const auto& y) { return table::gather(__VA_ARGS__); } \
  }

namespace table {

namespace pb = pullback;
using Eigen::Dynamic, Eigen::Index;

template <class T = double, int Rows = Dynamic, int Cols = Dynamic>
using ByRows = Eigen::Matrix<T, Rows, Cols, Eigen::RowMajor>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Result {
  std::string kind;
  Eigen::MatrixXcd values;
};
using Results = std::vector<Result>;

template <class T>
Result result_of(const T& x) {
  if constexpr (pb::detail::Number<T>) {
    if constexpr (pb::detail::Complex<T>) return {"scalar", Eigen::MatrixXcd::Constant(1, 1, x)};
    else return {"scalar", Eigen::MatrixXcd::Constant(1, 1, static_cast<double>(x))};
  } else if constexpr (pb::detail::EigenDense<T>) {
    const auto& plain = x.eval();
    Result result{pb::detail::Plain<T>::is_array ? "array" : "matrix", Eigen::MatrixXcd(x.rows(), x.cols())};
    for (Index i = 0; i < x.rows(); ++i)
      for (Index j = 0; j < x.cols(); ++j) result.values(i, j) = result_of(plain.coeff(i, j)).values(0, 0);
    return result;
  } else if constexpr (requires { x.toDenseMatrix(); }) {
    return result_of(x.toDenseMatrix());
  } else {
    return {"sparse", result_of(x.toDense()).values};
  }
}

template <class... T>
constexpr auto gather(const T&... x) {
  if constexpr (pb::detail::AnyTraced<T...>) return std::tuple<T...>{x...};
  else return Results{result_of(x)...};
}

// Splits at the commas that no bracket holds. A `<` with a space before it is a comparison.
inline std::vector<std::string> split(std::string_view text) {
  std::vector<std::string> names(1);
  int depth = 0;
  char before = ' ';
  for (const char c : text) {
    depth += int(c == '(' || c == '{' || (c == '<' && before != ' '));
    depth -= int(c == ')' || c == '}' || (c == '>' && before != ' '));
    if (c == ',' && depth == 0) names.emplace_back();
    else names.back() += c;
    before = c;
  }
  return names;
}

inline bool agree(const Result& got, const Result& want) {
  const auto same = [](double a, double b) { return close(a, b, 1e-11) || (std::isnan(a) && std::isnan(b)); };
  const Eigen::MatrixXcd& a = got.values;
  const Eigen::MatrixXcd& b = want.values;
  bool all = got.kind == want.kind && a.rows() == b.rows() && a.cols() == b.cols();
  for (Index k = 0; all && k < a.size(); ++k) all = same(a(k).real(), b(k).real()) && same(a(k).imag(), b(k).imag());
  return all;
}

inline std::string describe(const Result& x) {
  std::string text = std::to_string(x.values.rows()) + "x" + std::to_string(x.values.cols()) + " " + x.kind + ":";
  for (Index k = 0; k < x.values.size() && k < 20; ++k) {
    text += " " + std::to_string(x.values(k).real());
    if (x.values(k).imag() != 0) text += "+" + std::to_string(x.values(k).imag()) + "i";
  }
  return text;
}

inline void compare(std::string_view text, const Results& got, const Results& want) {
  const auto names = split(text);
  REQUIRE(names.size() == want.size());
  REQUIRE(got.size() == want.size());
  for (std::size_t k = 0; k < want.size(); ++k) {
    INFO(names[k] << "\n traced " << describe(got[k]) << "\n Eigen  " << describe(want[k]));
    CHECK(agree(got[k], want[k]));
  }
}

template <class F>
struct Table {
  const char* text;
  F f;

  Results traced(const auto&... x) const {
    return std::apply([](const auto&... y) { return gather(y...); }, pb::eval(f)(x...));
  }
  void check(const auto&... x) const { compare(text, traced(x...), f(x...)); }
};
template <class F>
Table(const char*, F) -> Table<F>;

inline Eigen::MatrixXcd random_complex(Index rows, Index cols, unsigned long long seed = 1) {
  Eigen::MatrixXcd z(rows, cols);
  z.real() = random_matrix(rows, cols, seed);
  z.imag() = random_matrix(rows, cols, seed + 100);
  return z;
}

}  // namespace table
