// The ops that generated code can contain, and how each is spelt in C++. Values and rules are the ops' own.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "pullback/ops/complex.hpp"
#include "pullback/ops/special.hpp"

namespace pullback::detail {

inline constexpr const char* generate_label = "generate";

// FNV-1a, which is the same with every compiler.
constexpr std::uint64_t hash_of_text(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<std::uint8_t>(c)) * 0x100000001b3;
  return hash;
}

// One number of the generated function's arguments.
struct Input : GivenOp<trait::no_derivative> {
  static constexpr const char* name = "input";
  static constexpr Value of(Builder* builder, int array, Index element) {
    return add_step<Input>(builder, Type::f64, {}, {}, std::int64_t(array) << 32 | element);
  }
  static constexpr std::size_t array(Value x) { return std::size_t(x.attribute() >> 32); }
  static constexpr std::size_t element(Value x) { return std::size_t(x.attribute() & 0xffffffff); }
};

// A slope that does not exist. A path whose results read one is not generated.
struct MissingSlope : Map<1> {
  static constexpr const char* name = "missing_slope";
  static constexpr double apply(double /*x*/) { return std::numeric_limits<double>::quiet_NaN(); }
  static constexpr auto pull(auto g, auto y, auto /*x*/) { return g * y; }
};
// Input 0, which has no derivative in whatever input 1 depends on.
struct WithoutSlope : Map<2> {
  static constexpr const char* name = "without_slope";
  static constexpr double apply(double x, double /*sources*/) { return x; }
  static constexpr auto pull(auto g, auto /*y*/, auto /*x*/, auto sources) {
    return Cotangents{{g, g * map<MissingSlope>(sources)}};
  }
};

// The functions of <cmath> that static functions lack, and that the others cannot give exactly.
struct UnitWithSign : Map<1, trait::no_derivative> {
  static constexpr const char* name = "unit_with_sign";
  static double apply(double x) { return std::copysign(1.0, x); }
};
struct Rint : Map<1, trait::no_derivative> {
  static constexpr const char* name = "rint";
  static double apply(double x) { return std::rint(x); }
};
struct Tgamma : Costly<> {
  static constexpr const char* name = "tgamma";
  static double apply(double x) { return std::tgamma(x); }
  static constexpr auto pull(auto g, auto y, auto x) { return g * (y * digamma(x)); }
};
template <bool to_nearest>
struct Modulo : Costly<2> {
  static constexpr const char* name = to_nearest ? "nearest_remainder" : "fmod";
  static double apply(double a, double b) { return to_nearest ? std::remainder(a, b) : std::fmod(a, b); }
  static constexpr auto pull(auto g, auto y, auto a, auto b) { return Cotangents{{g, g * round((y - a) / b)}}; }
};

// D on numbers. A truth value is 0 or 1.
template <class D>
PULLBACK_INLINE constexpr double value_of_op(double a, [[maybe_unused]] double b = 0, [[maybe_unused]] double c = 0) {
  if constexpr (std::same_as<D, Where>) return a != 0 ? b : c;
  else if constexpr (std::same_as<D, And> || std::same_as<D, Or>) return double(D::apply(a != 0, b != 0));
  else if constexpr (std::same_as<D, Not>) return double(a == 0);
  else if constexpr (D::arity == 1) return double(D::apply(a));
  else if constexpr (D::arity == 2) return double(D::apply(a, b));
  else return double(D::apply(a, b, c));
}

struct ScalarOp {
  Name id;
  double (*value)(double, double, double);
  // One of the two is set: an expression in $0, $1 and $2 that serves packs too, or the body of a function of the
  // scalars a, b and c, of type T.
  const char* expression;
  const char* body;
};

template <class D>
constexpr ScalarOp as_expression(const char* text) {
  return {hash_of<D>(), &value_of_op<D>, text, nullptr};
}
template <class D>
constexpr ScalarOp as_function(const char* text) {
  return {hash_of<D>(), &value_of_op<D>, nullptr, text};
}

// By the recurrence up to where the asymptotic series holds: Abramowitz and Stegun, 6.3.18 and 6.4.11.
inline constexpr const char* polygamma_body =
    R"(const double bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
    const double n = double(a);
    double x = double(b), sum = 0;
    if (!(x > -1e6)) return T(NAN);
    for (; x < 16 + n; x += 1) sum += std::pow(x, -n - 1);
    double series = 0.5 / x, factor = (n + 1) / 2 / x / x;
    for (int k = 1; k <= 7; ++k) {
      series += bernoulli[k - 1] * factor;
      factor *= (n + 2 * k) * (n + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2)) / x / x;
    }
    sum += n == 0 ? series - std::log(x) : (series + 1 / n) * std::pow(x, -n);
    return T((int(n) % 2 == 0 ? -sum : sum) * std::tgamma(n + 1));)";

// Null if generated code cannot contain the op. A template, so that only a generator compiles the table.
template <class = void>
const ScalarOp* find_scalar_op(Name id) {
#define PULLBACK_STD(D, call) as_function<D>("return std::" call ";")
  // clang-format off
  static constexpr ScalarOp all[] = {
      as_expression<Mul>("$0 * $1"), as_expression<Add>("$0 + $1"), as_expression<Sub>("$0 - $1"),
      as_expression<Negate>("-$0"), as_expression<Div>("$0 / $1"), as_expression<Where>("$0 ? $1 : $2"),
      as_expression<GuardedMul>("$0 == T{} ? T{} : $0 * $1"), as_expression<GuardedDiv>("$0 == T{} ? T{} : $0 / $1"),
      as_expression<Less>("$0 < $1"), as_expression<LessEqual>("$0 <= $1"), as_expression<Greater>("$0 > $1"),
      as_expression<GreaterEqual>("$0 >= $1"), as_expression<Equal>("$0 == $1"), as_expression<NotEqual>("$0 != $1"),
      as_expression<And>("$0 && $1"), as_expression<Or>("$0 || $1"), as_expression<Not>("!$0"),
      as_expression<IsNan>("$0 != $0"), as_expression<IsFinite>("$0 - $0 == T{}"),
      as_expression<Max>("$0 != $0 || $0 > $1 ? $0 : $1"), as_expression<Min>("$0 != $0 || $0 < $1 ? $0 : $1"),
      PULLBACK_STD(Sqrt, "sqrt(a)"), PULLBACK_STD(Sin, "sin(a)"), PULLBACK_STD(Cos, "cos(a)"),
      PULLBACK_STD(Abs, "fabs(a)"), PULLBACK_STD(Tan, "tan(a)"), PULLBACK_STD(Asin, "asin(a)"),
      PULLBACK_STD(Acos, "acos(a)"), PULLBACK_STD(Atan, "atan(a)"), PULLBACK_STD(Atan2, "atan2(a, b)"),
      PULLBACK_STD(Sinh, "sinh(a)"), PULLBACK_STD(Cosh, "cosh(a)"), PULLBACK_STD(Tanh, "tanh(a)"),
      PULLBACK_STD(Asinh, "asinh(a)"), PULLBACK_STD(Acosh, "acosh(a)"), PULLBACK_STD(Atanh, "atanh(a)"),
      PULLBACK_STD(Exp, "exp(a)"), PULLBACK_STD(Expm1, "expm1(a)"), PULLBACK_STD(Log, "log(a)"),
      PULLBACK_STD(Log1p, "log1p(a)"), PULLBACK_STD(Log2, "log2(a)"), PULLBACK_STD(Log10, "log10(a)"),
      PULLBACK_STD(Cbrt, "cbrt(a)"), PULLBACK_STD(Pow, "pow(a, b)"), PULLBACK_STD(Hypot, "hypot(a, b)"),
      PULLBACK_STD(Erf, "erf(a)"), PULLBACK_STD(Erfc, "erfc(a)"), PULLBACK_STD(Lgamma, "lgamma(a)"),
      PULLBACK_STD(Tgamma, "tgamma(a)"), PULLBACK_STD(Floor, "floor(a)"), PULLBACK_STD(Ceil, "ceil(a)"),
      PULLBACK_STD(Round, "round(a)"), PULLBACK_STD(Rint, "rint(a)"), PULLBACK_STD(UnitWithSign, "copysign(T(1), a)"),
      PULLBACK_STD(Modulo<false>, "fmod(a, b)"), PULLBACK_STD(Modulo<true>, "remainder(a, b)"),
      as_function<Sign>("return a > 0 ? T(1) : a < 0 ? T(-1) : a;"),
      as_function<Rsqrt>("return 1 / std::sqrt(a);"),
      as_function<Sigmoid>("const T e = std::exp(-std::fabs(a));\n    return (a < 0 ? e : T(1)) / (1 + e);"),
      as_function<SigmoidSlope>("const T e = std::exp(-std::fabs(a));\n    return e / (1 + e * (2 + e));"),
      as_function<TanhSlope>("const T e = std::exp(-2 * std::fabs(a));\n    return 4 * e / (1 + e * (2 + e));"),
      as_function<Softplus>("return (a > 0 ? a : T(0)) + std::log1p(std::exp(-std::fabs(a)));"),
      as_function<LogAddExp>("return (a > b ? a : b) + std::log1p(std::exp(a == b ? T(0) : -std::fabs(a - b)));"),
      as_function<PowLog>("const T y = std::pow(a, b);\n    return c == 0 || y == 0 ? y : y * std::pow(std::log(a), c);"),
      as_function<Polygamma>(polygamma_body)};
  // clang-format on
#undef PULLBACK_STD
  const ScalarOp* found =
      std::find_if(std::begin(all), std::end(all), [id](const ScalarOp& op) { return op.id == id; });
  return found != std::end(all) ? found : nullptr;
}

}  // namespace pullback::detail
