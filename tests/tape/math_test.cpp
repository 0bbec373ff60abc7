// <cmath> and the rest of what the standard library does with a double.
#include <sstream>

#include "tape/vars.hpp"

// The same expression on doubles is the reference.
#define CHECK_FUNCTION(expression)                                                              \
  do {                                                                                          \
    INFO(#expression);                                                                          \
    const auto f = []<class T>([[maybe_unused]] const T& a, [[maybe_unused]] const T& b) -> T { \
      using namespace std;                                                                      \
      return expression;                                                                        \
    };                                                                                          \
    check_function([f](const Vars& x) { return f(x[0], x[1]); }, f(0.3, 1.7));                  \
  } while (false)

namespace {

void check_function(const Objective& f, double value) {
  CHECK(close(first_order(f, vector_of({0.3, 1.7})).value, value));
  CHECK(matches_differences(f, vector_of({0.3, 1.7})));
}

}  // namespace

TEST_CASE("the functions of <cmath> are found by argument-dependent lookup") {
  CHECK_FUNCTION(-a / b + 2 / a - (+b) / 3);
  CHECK_FUNCTION(sin(a) * cos(b) + tan(a));
  CHECK_FUNCTION(asin(a) + 2 * acos(a) + atan(b) + atan2(a, b));
  CHECK_FUNCTION(sinh(a) + cosh(b) + tanh(a) + asinh(b) + acosh(b) + atanh(a));
  CHECK_FUNCTION(exp(a) + exp2(b) + expm1(a) + log(b) + log2(a) + log10(b) + log1p(a));
  CHECK_FUNCTION(sqrt(a) + cbrt(b) + pow(a, b) + pow(2.0, a) + pow(b, 3) + hypot(a, b) + hypot(a, b, 2.0));
  CHECK_FUNCTION(erf(a) + erfc(b) + lgamma(b) + tgamma(-a));
  CHECK_FUNCTION(abs(-a) * fabs(b) + fmax(a, b) + 2 * fmin(a, 1.0) + max(a, b) * fdim(b, a));
  CHECK_FUNCTION(a * (floor(b) + ceil(b) + round(b) + trunc(b) + rint(b) + double(lround(b))));
  CHECK_FUNCTION(fmod(b, a) * remainder(b, a) + copysign(b, -a) + fma(a, b, a) + ldexp(a, 3));
}

TEST_CASE("the library's element-wise functions keep their chosen slopes") {
  const auto f = [](const Vars& x) -> V {
    return pow(x[0], 2.5) + pow(x[1], 0) + abs(x[2]) + pb::max(x[3], x[4]) + pb::softplus(x[5]) +
           pb::where(x[6] > 0, sqrt(x[6]), 3 * x[6]) + pb::stop_gradient(x[7] + 2) * x[7];
  };
  CHECK(first_order(f, VectorXd::Zero(8)).gradient == vector_of({0, 0, 0, 0.5, 0.5, 0.5, 3, 2}));
  CHECK(second_order(f, VectorXd::Zero(8)) == MatrixXd((0.25 * VectorXd::Unit(8, 5)).asDiagonal()));
}

TEST_CASE("a Var compares, converts and streams as its value") {
  const V x = 2.5;
  CHECK((x == 2.5 && 3 > x && x <= x * 1 && x != 2 && (x <=> 3) == std::partial_ordering::less && !(x - x)));
  CHECK(pb::Var<float>(0.1) != 0.1);
  CHECK((static_cast<int>(x) == 2 && static_cast<double>(x * x) == 6.25));
  CHECK((isfinite(x) && isinf(x / 0) && isnan(sqrt(-x)) && signbit(-x)));
  CHECK(fmax(sqrt(-x), x) == 2.5);
  int exponent = 0;
  V whole;
  CHECK((frexp(x, &exponent) == 0.625 && exponent == 2 && modf(x, &whole) == 0.5 && whole == 2));
  static_assert(std::numeric_limits<V>::epsilon() == std::numeric_limits<double>::epsilon());
  static_assert(std::numeric_limits<pb::Var<float>>::digits == 24);

  std::stringstream text;
  text << x * 2 << ' ' << Vars::Constant(2, x).transpose();
  CHECK(text.str() == "5 2.5 2.5");
  text >> whole;
  CHECK(whole == 5);
}
